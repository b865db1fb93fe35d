import { Command } from 'commander';
import { rollBaseline } from './baseline.js';
import { rollOurs, type Measured } from './ours.js';
import { NODES, SHAPES, SLOTS, TIMINGS, type Shape } from './shapes.js';
import { median, onFreshTrack, type Timing, type Track } from './track.js';

const {
  runs,
  baselineRuns = runs,
  shape: chosen,
} = new Command('npm run bench --')
  .description('Rolls 30 nodes with bootc-rollout and with a baseline, each on a fresh sandbox.')
  .option('--runs <n>', 'runs of each', Number, 3)
  .option('--baseline-runs <n>', 'runs of the baseline, if not the same', Number)
  .option('--shape <n...>', `only these shapes, of 1 to ${SHAPES.length}`)
  .parse()
  .opts<{ runs: number; baselineRuns?: number; shape?: string[] }>();

async function race<Result extends Timing>(
  shape: Shape,
  who: string,
  roll: (track: Track, slots: number) => Promise<Result>,
): Promise<Result> {
  const result = await onFreshTrack(NODES, TIMINGS, async (track) => {
    await shape.create(track);
    return roll(track, SLOTS);
  });
  console.error(`${shape.name}, ${who}: ${result.seconds.toFixed(1)} s`);
  return result;
}

function row(shape: Shape, timings: readonly Timing[]): Record<string, number> {
  const middle = (of: (timing: Timing) => number, digits: number): number =>
    Number(median(timings.map(of)).toFixed(digits));
  return {
    runs: timings.length,
    seconds: middle(({ seconds }) => seconds, 1),
    'x floor': middle(({ seconds }) => seconds / shape.floorSeconds, 2),
    'slot held, s': middle(({ slotSeconds }) => slotSeconds, 1),
    'hand-over, ms': middle(({ handOverMs }) => handOverMs, 0),
    'evictions a pod': middle(({ evictions }) => evictions / shape.pods, 2),
  };
}

function judge(what: string, ratio: number, target: number | undefined): void {
  if (Number.isNaN(ratio)) return;
  const verdict = target === undefined ? '' : ` (target ${target}: ${ratio <= target ? 'met' : 'MISSED'})`;
  console.log(`${ratio.toFixed(2)} times the ${what}${verdict}`);
}

for (const shape of SHAPES.filter((_, index) => chosen?.includes(`${index + 1}`) ?? true)) {
  const ours: Measured[] = [];
  const baseline: Timing[] = [];
  for (let run = 0; run < Math.max(runs, baselineRuns); run++) {
    if (run < runs) ours.push(await race(shape, 'ours', rollOurs));
    if (run < baselineRuns) baseline.push(await race(shape, 'baseline', rollBaseline));
  }
  const secondsOf = (timings: readonly Timing[]): number => median(timings.map(({ seconds }) => seconds));
  console.log(`\n${shape.name}; the floor is ${shape.floorSeconds} s. Medians:`);
  console.table({ ours: row(shape, ours), baseline: row(shape, baseline) });
  judge('baseline', secondsOf(ours) / secondsOf(baseline), shape.target.baseline);
  judge('floor', secondsOf(ours) / shape.floorSeconds, shape.target.floor);
  console.log(`${median(ours.map(({ events }) => events / NODES)).toFixed(1)} history events a node`);
}
