import { Command } from 'commander';
import { rollBaseline } from './baseline.js';
import { printFigure, median } from './figures.js';
import { MAX_EVENTS_A_NODE, rollOurs, type Measured } from './ours.js';
import { NODES, SHAPES, SLOTS, TIMINGS, type Shape } from './shapes.js';
import type { Timing } from './timing.js';
import { withFreshCluster, type BenchCluster } from './cluster.js';

const {
  runs,
  baselineRuns = runs,
  shape: chosen,
  pull,
} = new Command('npm run bench --')
  .description('Rolls 30 nodes with bootc-rollout and with a baseline, each on a fresh sandbox.')
  .option('--runs <n>', 'runs of each', Number, 3)
  .option('--baseline-runs <n>', 'runs of the baseline, if not the same', Number)
  .option('--shape <n...>', `only these shapes, of 1 to ${SHAPES.length}`)
  .option('--pull <seconds>', 'how long each pull takes', Number, 0)
  .parse()
  .opts<{ runs: number; baselineRuns?: number; shape?: string[]; pull: number }>();

/** Only the first pulls have to be waited for. */
const floorOf = (shape: Shape): number => shape.floorSeconds + pull;

async function measure<Result extends Timing>(
  shape: Shape,
  who: string,
  roll: (cluster: BenchCluster, slots: number) => Promise<Result>,
): Promise<Result> {
  const result = await withFreshCluster(NODES, { ...TIMINGS, pullMs: pull * 1000 }, async (cluster) => {
    await shape.create(cluster);
    return roll(cluster, SLOTS);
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
    'x floor': middle(({ seconds }) => seconds / floorOf(shape), 2),
    'slot held, s': middle(({ slotSeconds }) => slotSeconds, 1),
    'hand-over, ms': middle(({ handOverMs }) => handOverMs, 0),
    'evictions a pod': middle(({ evictions }) => evictions / shape.pods, 2),
  };
}

for (const shape of SHAPES.filter((_, index) => chosen?.includes(`${index + 1}`) ?? true)) {
  const ours: Measured[] = [];
  const baseline: Timing[] = [];
  for (let run = 0; run < Math.max(runs, baselineRuns); run++) {
    if (run < runs) ours.push(await measure(shape, 'ours', rollOurs));
    if (run < baselineRuns) baseline.push(await measure(shape, 'baseline', rollBaseline));
  }
  const secondsOf = (timings: readonly Timing[]): number => median(timings.map(({ seconds }) => seconds));
  console.log(`\n${shape.name}; the floor is ${floorOf(shape)} s. Medians:`);
  console.table({ ours: row(shape, ours), baseline: row(shape, baseline) });
  printFigure('Times the baseline', secondsOf(ours) / secondsOf(baseline), shape.target.baseline);
  printFigure('Times the floor', secondsOf(ours) / floorOf(shape), shape.target.floor);
  printFigure('History events a node', median(ours.map(({ events }) => events / NODES)), MAX_EVENTS_A_NODE);
}
