import { Command } from 'commander';
import { rollBaseline } from './baseline.js';
import { median, printFigure, round, rowsOf } from './figures.js';
import { rollOperator } from './operator.js';
import { MAX_EVENTS_A_NODE, rollOurs, type Measured } from './ours.js';
import { createNodeAgent, NODES, SHAPES, SLOTS, TIMINGS, type Shape } from './shapes.js';
import type { Timing } from './timing.js';
import { createBudget, withFreshCluster, type BenchCluster } from './cluster.js';

const MAX_BUDGET_COST = 1.05;
const PEER = process.env.BOOTC_ROLLOUT_OPERATOR_CONTROLLER
  ? { name: 'bootc-operator', roll: rollOperator }
  : { name: 'the kubectl baseline', roll: rollBaseline };

const {
  runs,
  baselineRuns = runs,
  shape: chosen,
  pull,
  budget,
} = new Command('npm run bench --')
  .description(
    'Rolls 30 nodes with bootc-rollout and with a baseline, each on a fresh sandbox. The baseline is the program ' +
      'in BOOTC_ROLLOUT_OPERATOR_CONTROLLER if that is set, and else a loop around kubectl drain.',
  )
  .option('--runs <n>', 'runs of each', Number, 3)
  .option('--baseline-runs <n>', 'runs of the baseline, if not the same', Number)
  .option('--shape <n...>', `only these shapes, of 1 to ${SHAPES.length}`)
  .option('--pull <seconds>', "how long each pull takes, if not the shape's own time", Number)
  .option('--budget', 'compare ours under a BootcDisruptionBudget with ours under none')
  .parse()
  .opts<{ runs: number; baselineRuns?: number; shape?: string[]; pull?: number; budget?: true }>();

const pullSecondsOf = (shape: Shape): number => pull ?? shape.pullSeconds ?? 0;
/** Only the first pulls have to be waited for. */
const floorOf = (shape: Shape): number => shape.floorSeconds + pullSecondsOf(shape);

async function measure<Result extends Timing>(
  shape: Shape,
  who: string,
  roll: (cluster: BenchCluster, slots: number) => Promise<Result>,
): Promise<Result> {
  const result = await withFreshCluster(NODES, { ...TIMINGS, pullMs: pullSecondsOf(shape) * 1000 }, async (cluster) => {
    await Promise.all([shape.create(cluster), createNodeAgent(cluster)]);
    return roll(cluster, SLOTS);
  });
  console.error(`${shape.name}, ${who}: ${result.seconds.toFixed(1)} s`);
  return result;
}

function row(shape: Shape, timings: readonly Timing[]): Record<string, number> {
  const middle = (of: (timing: Timing) => number, digits: number): number => round(median(timings.map(of)), digits);
  return {
    runs: timings.length,
    seconds: middle(({ seconds }) => seconds, 1),
    'x floor': middle(({ seconds }) => seconds / floorOf(shape), 2),
    'slot held, s': middle(({ slotSeconds }) => slotSeconds, 1),
    'hand-over, ms': middle(({ handOverMs }) => handOverMs, 0),
    'evictions a pod': middle(({ evictions }) => evictions / shape.pods, 2),
  };
}

const secondsOf = (timings: readonly Timing[]): number => median(timings.map(({ seconds }) => seconds));

function medianRunOf<Run extends Timing>(timings: readonly Run[]): Run | undefined {
  return timings.find(({ seconds }) => seconds === secondsOf(timings));
}

function printProfiles(ours: readonly Measured[], baseline: readonly Timing[]): void {
  const [ourRun, theirRun] = [medianRunOf(ours), medianRunOf(baseline)];
  const inTenths = (profile: Record<string, number> = {}): Record<string, number> =>
    rowsOf(profile, '', (seconds) => round(seconds, 1));
  console.log("A slot's seconds in the median run:");
  console.table({ ours: inTenths(ourRun?.profile), [PEER.name]: inTenths(theirRun?.profile) });
  console.log('CPU seconds in ours:');
  console.table(inTenths(ourRun?.cpu));
}

/** The budget allows as many nodes as the pool does. */
async function rollUnderBudget(cluster: BenchCluster, maxUnavailable: number): Promise<Measured> {
  await createBudget(cluster, maxUnavailable);
  return rollOurs(cluster, maxUnavailable);
}

async function compareWithBudget(shape: Shape): Promise<void> {
  const [under, without]: [Measured[], Measured[]] = [[], []];
  for (let run = 0; run < runs; run++) {
    under.push(await measure(shape, 'under a budget', rollUnderBudget));
    without.push(await measure(shape, 'without', rollOurs));
  }
  console.log(`\n${shape.name}. Medians:`);
  console.table({ 'under a budget': row(shape, under), without: row(shape, without) });
  printFigure('Times the run without', secondsOf(under) / secondsOf(without), MAX_BUDGET_COST);
}

async function compareWithBaseline(shape: Shape): Promise<void> {
  const ours: Measured[] = [];
  const baseline: Timing[] = [];
  for (let run = 0; run < Math.max(runs, baselineRuns); run++) {
    if (run < runs) ours.push(await measure(shape, 'ours', rollOurs));
    if (run < baselineRuns) baseline.push(await measure(shape, PEER.name, PEER.roll));
  }
  console.log(`\n${shape.name}; the floor is ${floorOf(shape)} s. Medians:`);
  console.table({ ours: row(shape, ours), [PEER.name]: row(shape, baseline) });
  printProfiles(ours, baseline);
  printFigure(`Times ${PEER.name}`, secondsOf(ours) / secondsOf(baseline), shape.target.baseline);
  printFigure('Times the floor', secondsOf(ours) / floorOf(shape), shape.target.floor);
  printFigure('History events a node', median(ours.map(({ events }) => events / NODES)), MAX_EVENTS_A_NODE);
}

for (const shape of SHAPES.filter((_, index) => chosen?.includes(`${index + 1}`) ?? true))
  await (budget ? compareWithBudget : compareWithBaseline)(shape);
