import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { wholeNumber } from '../../cli/arguments.js';
import { fleetWorkflowId } from '../../model/api/names.js';
import { fleetManifest, registerCluster } from '../../sandbox/clusters.js';
import { kubeconfigOf } from '../../sandbox/control-plane.js';
import { nodeNames } from '../../sandbox/fleet.js';
import { startSandbox } from '../../sandbox/sandbox.js';
import { Stack } from '../../sandbox/stack.js';
import { waitFor } from '../../sandbox/wait.js';
import { median, printFigure } from '../speed/figures.js';
import { withWorkers, type WorkerGroup } from '../speed/workers.js';
import { StandInCluster } from './stand-ins.js';

const FLEET = 'os';
const [OLD = '', NEW = ''] = ['0', '1'].map((digit) => `sha256:${digit.repeat(64)}`);
const TARGETS = { handOverSeconds: 5, megabytes: 1000, eventsAtRest: 0 };
const SETTLE_MS = 15_000;

const {
  clusters: count,
  slots,
  rest,
} = new Command('npm run bench:fleet --')
  .description("Promotes an image across stand-in clusters. The hub's Temporal, API server and worker are real.")
  .option('--clusters <n>', 'how many', wholeNumber(3, 1000), 100)
  .option('--slots <n>', 'how many update at once', wholeNumber(1), 10)
  .option('--rest <seconds>', 'how long to watch the history during the wait for approval', wholeNumber(1), 60)
  .parse()
  .opts<{ clusters: number; slots: number; rest: number }>();

async function promote({ rollouts, usage }: WorkerGroup, manifest: object, standIns: StandInCluster[]): Promise<void> {
  const { fleets, client } = rollouts;
  const handle = client.workflow.getHandle(fleetWorkflowId(FLEET));
  await fleets.start(manifest);
  const isPulled = (): boolean => standIns.every(({ pool }) => pool.rollout !== undefined || pool.isReady);
  await waitFor(async () => isPulled() && (await fleets.status(FLEET)).waits[0]?.reason === 'Approval', {
    timeoutMs: 600_000,
  });
  // The last observations are still on their way.
  await sleep(SETTLE_MS);
  const before = await handle.describe();
  await sleep(rest * 1000);
  const after = await handle.describe();
  await fleets.approve(FLEET, { digest: NEW });
  await handle.result();

  if (!standIns.every(({ pool }) => pool.isReady)) throw new Error('A cluster is not on the image.');
  const times = (key: 'orderedAtMs' | 'finishedAtMs'): number[] =>
    standIns
      .slice(1)
      .map((each) => each[key] ?? NaN)
      .sort((a, b) => a - b);
  const finishes = times('finishedAtMs');
  const handOvers = times('orderedAtMs')
    .slice(slots)
    .map((atMs, index) => (atMs - (finishes[index] ?? NaN)) / 1000);
  if (handOvers.some((seconds) => seconds < 0)) throw new Error('More clusters were updating than the stage allows.');
  console.log(`${count} clusters, ${slots} at a time. Their API servers, controllers and pools are stand-ins.`);
  printFigure("From one cluster's finish to the next one's order, median, s", median(handOvers), undefined);
  printFigure('The same, longest, s', Math.max(...handOvers), TARGETS.handOverSeconds);
  printFigure(
    "The hub worker's peak memory, MB",
    Math.round((await usage())[0]?.peakMegabytes ?? NaN),
    TARGETS.megabytes,
  );
  const grown = after.runId === before.runId ? after.historyLength - before.historyLength : Infinity;
  printFigure(`History events in ${rest} s of waiting`, grown, TARGETS.eventsAtRest);
}

const stack = new Stack();
try {
  const sandbox = stack.add(await startSandbox());
  const names = nodeNames('cluster', count);
  // They take from 3 to 5 s, so that they do not all finish together.
  const behaviorOf = (index: number) => ({
    name: 'workers',
    fleet: FLEET,
    digest: OLD,
    waves: 2,
    waveMs: 1500 + ((index * 370) % 1000),
  });
  const standIns = names.map((name, index) => stack.add(new StandInCluster(name, behaviorOf(index))));
  const register = async (each: StandInCluster) =>
    registerCluster(sandbox.kube, each.name, kubeconfigOf('stand-in', { server: await each.listen() }, {}));
  const stages = [
    { name: 'canary', clusterSelector: { matchLabels: { cluster: names[0] } } },
    { name: 'prod', clusterSelector: {}, approval: 'Manual', maxConcurrent: slots },
  ];
  const clusters = await Promise.all(standIns.map(register));
  const manifest = fleetManifest(FLEET, { image: { ref: `registry.invalid/os@${NEW}` }, clusters, stages });
  await withWorkers({ sandbox }, 1, (group) => promote(group, manifest, standIns));
} finally {
  await stack.stop();
}
