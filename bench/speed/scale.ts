import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, Command } from 'commander';
import { poolWorkflowId } from '../../model/names.js';
import { waitFor } from '../../sandbox/wait.js';
import { rollOurs, withWorkers } from './ours.js';
import { createDeployments } from './shapes.js';
import { manifestFor, median, onFreshTrack, POOL, sum } from './track.js';

/** Leases are off: 5,000 simulated kubelets renewing theirs would take the machine from the rollout. */
const NODE = { rebootMs: 1_000, shutdownMs: 0, pullMs: 0, leasePeriodMs: 0 };
const IDLE_MS = 60_000;
const HOUR_MS = 3_600_000;

type Figures = Record<string, number | string>;

const round = (value: number, digits = 0): number => Number(value.toFixed(digits));

function roll(nodes: number, { workers = 1, podsEach = 0 } = {}): Promise<Figures> {
  return onFreshTrack(nodes, NODE, async (track) => {
    const replicas = 200;
    await createDeployments(track, (nodes * podsEach) / replicas, replicas, { maxUnavailable: replicas / 10 });
    const measured = await rollOurs(track, nodes / 10, workers);
    const { seconds, usage, statusMs } = measured;
    return {
      seconds: round(seconds),
      'ms a node': round((seconds * 1000) / nodes),
      'worker CPU, ms a node': usage.map(({ cpuSeconds }) => round((cpuSeconds * 1000) / nodes)).join(' + '),
      'worker peak, MB': round(Math.max(...usage.map(({ peakMegabytes }) => peakMegabytes))),
      'API requests a node': round(sum(usage.map(({ requests }) => requests)) / nodes, 1),
      'events a node': round(measured.events / nodes, 1),
      'longest history': measured.longestHistory,
      'largest payload, KB': round(measured.largestPayloadBytes / 1000),
      'status, median ms': median(statusMs),
      'status, slowest ms': Math.max(...statusMs),
    };
  });
}

function waitForWindow(nodes: number): Promise<Figures> {
  return onFreshTrack(nodes, NODE, (track) =>
    withWorkers(track, 1, async (crew) => {
      const start = new Date(Date.now() + 12 * HOUR_MS).toISOString().slice(11, 16);
      await crew.rollouts.start(manifestFor(track, { windows: [{ start, length: '1h' }] }));
      await waitFor(async () => (await crew.rollouts.status(POOL)).counts.staged === nodes, { timeoutMs: 600_000 });
      const handle = crew.rollouts.client.workflow.getHandle(poolWorkflowId(POOL));
      const read = async (): Promise<number[]> => {
        const [usage] = await crew.usage();
        return [usage?.cpuSeconds ?? NaN, usage?.requests ?? NaN, (await handle.describe()).historyLength];
      };
      const before = await read();
      await sleep(IDLE_MS);
      const [cpu = NaN, requests = NaN, events = NaN] = (await read()).map(
        (value, index) => value - (before[index] ?? NaN),
      );
      return {
        'worker CPU in a minute, s': round(cpu, 2),
        'API requests in a minute': requests,
        'events in a minute': events,
      };
    }),
  );
}

const CASES: Record<string, () => Promise<Figures>> = {
  '500': () => roll(500),
  '5000': () => roll(5_000),
  'two-workers': () => roll(500, { workers: 2 }),
  pods: () => roll(1_000, { podsEach: 10 }),
  window: () => waitForWindow(500),
};

const { args } = new Command('npm run bench:scale --')
  .description('Rolls large pools, a tenth at a time and with 1 s reboots, each on a fresh sandbox.')
  .addArgument(new Argument('[case...]', 'only these cases').choices(Object.keys(CASES)))
  .parse();

const msPerNode: Record<string, number> = {};
for (const [name, run] of Object.entries(CASES).filter(([name]) => args.length === 0 || args.includes(name))) {
  const figures = await run();
  msPerNode[name] = Number(figures['ms a node']);
  console.log(`\n${name}:`);
  console.table(figures);
}
if (msPerNode['500'] && msPerNode['5000']) {
  console.log(
    `Time a node at 5,000 is ${round(msPerNode['5000'] / msPerNode['500'], 2)} times that at 500 (target 1.3).`,
  );
}
