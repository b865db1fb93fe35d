import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, Command } from 'commander';
import { poolWorkflowId } from '../../model/api/names.js';
import { waitFor } from '../../sandbox/wait.js';
import { closedWindow, manifestFor, POOL, withFreshCluster } from './cluster.js';
import { cpuSecondsOf } from './cpu.js';
import { median, percentile, printFigure, round, rowsOf, sum } from './figures.js';
import { MAX_EVENTS_A_NODE, rollOurs } from './ours.js';
import { useOwnTemporal } from './own-temporal.js';
import { createDeployments } from './shapes.js';
import { profileStatus, SLOW_STATUS_MS } from './status-profile.js';
import { withWorkers } from './workers.js';

/** Status is posted as often as by a real kubelet. Leases are off: renewing 5,000 would take the machine from the rollout. */
const NODE = { shutdownMs: 0, pullMs: 0, leasePeriodMs: 0, statusPeriodMs: 300_000 };
/** A tenth of each pool may be out. */
const WAVES = 10;
const USUAL_REBOOT_SECONDS = 120;
const REPLICAS = 200;
/** Long enough for the worker to list the cluster again, and for each child to ask after its pool once. */
const IDLE_MINUTES = 13;

type Figures = Record<string, number>;

function roll(nodes: number, { workers = 1, podsEach = 0, poolCount = 1 } = {}): Promise<Figures> {
  return withFreshCluster(nodes, { ...NODE, rebootMs: reboot * 1000, poolCount }, async (cluster) => {
    if (temporal) await useOwnTemporal(cluster.sandbox, temporal);
    await createDeployments(cluster, (nodes * podsEach) / REPLICAS, REPLICAS, { maxUnavailable: REPLICAS / WAVES });
    const measured = await rollOurs(cluster, nodes / poolCount / WAVES, workers);
    const { seconds, usage, statuses } = measured;
    for (const { error } of statuses) if (error) console.log(`A status query failed: ${error}`);
    const statusMs = statuses.map(({ ms }) => ms);
    const largestBytes = Math.max(measured.largestPayloadBytes, ...statuses.map(({ bytes }) => bytes));
    return {
      seconds: round(seconds),
      // With short reboots, the cores set the pace.
      ...(reboot >= USUAL_REBOOT_SECONDS && { 'times the floor': round(seconds / (WAVES * reboot), 2) }),
      'ms a node': round((seconds * 1000) / nodes),
      'ramp-up, s': round(measured.rampUpSeconds),
      'most nodes cordoned': measured.mostCordoned,
      'slot held, s': round(measured.slotSeconds, 1),
      'from healthy to the next cordon, s': round(measured.handOverMs / 1000, 1),
      'worker peak, MB': round(Math.max(...usage.map(({ peakMegabytes }) => peakMegabytes))),
      'API requests a node': round(sum(usage.map(({ requests }) => requests)) / nodes, 1),
      'cache misses a node': round(measured.cacheMisses / nodes, 2),
      'events a node': round(measured.events / nodes, 1),
      'longest history': measured.longestHistory,
      'largest payload, KB': round(largestBytes / 1000),
      'status, queries': statusMs.length,
      'status, over 1 s': statusMs.filter((ms) => ms > SLOW_STATUS_MS).length,
      'status, median ms': median(statusMs),
      'status, 99th percentile ms': percentile(statusMs, 99),
      'status, slowest ms': Math.max(...statusMs),
      ...rowsOf(profileStatus(statuses, measured.taskSpans), 'slow status, % with a task '),
      ...rowsOf(measured.profile, "a slot's seconds: "),
      ...rowsOf(measured.cpu, 'CPU ms a node: ', (used) => round((used * 1000) / nodes)),
    };
  });
}

function waitForWindow(nodes: number): Promise<Figures> {
  return withFreshCluster(nodes, NODE, async (cluster) => {
    if (temporal) await useOwnTemporal(cluster.sandbox, temporal);
    return withWorkers(cluster, 1, async ({ rollouts, pids: [pid], usage }) => {
      await rollouts.start(manifestFor(cluster, closedWindow()));
      await waitFor(async () => (await rollouts.status(POOL)).counts.staged === nodes, { timeoutMs: 600_000 });
      const handle = rollouts.client.workflow.getHandle(poolWorkflowId(POOL));
      const read = async (): Promise<number[]> => [
        cpuSecondsOf(pid),
        sum((await usage()).map(({ requests }) => requests)),
        (await handle.describe()).historyLength,
      ];
      const before = await read();
      await sleep(IDLE_MINUTES * 60_000);
      const [cpu = NaN, requests = NaN, events = NaN] = (await read()).map(
        (value, index) => (value - (before[index] ?? NaN)) / IDLE_MINUTES,
      );
      return {
        'worker CPU a minute, s': round(cpu, 2),
        'API requests a minute': round(requests, 1),
        "the pool's events a minute": round(events, 1),
      };
    });
  });
}

const CASES: Record<string, () => Promise<Figures>> = {
  '500': () => roll(500),
  '1000': () => roll(1_000),
  '5000': () => roll(5_000),
  'five-pools': () => roll(5_000, { poolCount: 5 }),
  'two-workers': () => roll(500, { workers: 2 }),
  pods: () => roll(1_000, { podsEach: 10 }),
  window: () => waitForWindow(500),
};

const command = new Command('npm run bench:scale --')
  .description('Rolls large pools, a tenth at a time, each on a fresh sandbox.')
  .addArgument(new Argument('[case...]', 'only these cases').choices(Object.keys(CASES)))
  .option('--reboot <seconds>', 'how long a reboot takes', Number, USUAL_REBOOT_SECONDS)
  .option('--temporal <address>', "a Temporal with no TLS, in place of the sandbox's. It gains a namespace")
  .parse();
const { args } = command;
const { reboot, temporal } = command.opts<{ reboot: number; temporal?: string }>();

const TARGETS = {
  'times the floor': 1.15,
  'worker peak, MB': 1_000,
  'events a node': MAX_EVENTS_A_NODE,
  'longest history': 10_000,
  'largest payload, KB': 512,
  'status, 99th percentile ms': 1_000,
  'status, slowest ms': 2_000,
};

const results: Record<string, Figures> = {};
for (const [name, run] of Object.entries(CASES).filter(([name]) => args.length === 0 || args.includes(name))) {
  const figures = (results[name] = await run());
  console.log(`\n${name}:`);
  console.table(figures);
  for (const [figure, most] of Object.entries(TARGETS)) printFigure(figure, Number(figures[figure]), most);
}
const growthOf = (figure: string): number => Number(results['5000']?.[figure]) / Number(results['500']?.[figure]);
printFigure('Time a node at 5,000, as a multiple of that at 500', growthOf('ms a node'), 1.3);
printFigure('API requests a node, likewise', growthOf('API requests a node'), 1.1);
