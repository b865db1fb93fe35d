import { setTimeout as sleep } from 'node:timers/promises';
import { Command } from 'commander';
import { paths } from '../../adapters/kube/paths.js';
import type { NodeOptions } from '../../sandbox/fleet.js';
import { waitFor } from '../../sandbox/wait.js';
import { startControllerProcess } from '../../sandbox/worker-process.js';
import { createDeployment } from '../../sandbox/workloads.js';
import { findRollout } from '../../starter/runs.js';
import { Gateway } from '../../starter/gateway.js';
import {
  closedWindow,
  createBudget,
  LABELS,
  manifestFor,
  POOL,
  withFreshCluster,
  type BenchCluster,
} from './cluster.js';
import { printFigure, sum } from './figures.js';
import { withWorkers, type WorkerGroup } from './workers.js';
import { createDeployments } from './shapes.js';

const NODES = 10;
const MINUTE_MS = 60_000;
const SCRAPE_MS = 30_000;
/** By then, heartbeats and refused evictions have slowed as far as they do. */
const SETTLE_MINUTES = 10;
const MEASURED_MINUTES = 5;
const MINUTES_A_MONTH = 30 * 24 * 60;
const MAX_POLLS_A_MINUTE = 12;

/** By type, as the server's metric `action` counts them. */
type Actions = Map<string, number>;

async function readActions({ sandbox }: BenchCluster): Promise<Actions> {
  const metrics = await (await fetch(sandbox.temporalMetricsUrl)).text();
  const actions: Actions = new Map();
  for (const [, type = '', count] of metrics.matchAll(/^action\{action_type="(.+?)".*namespace="default".* (\S+)$/gm))
    actions.set(type, (actions.get(type) ?? 0) + Number(count));
  if (actions.size === 0) throw new Error('Temporal has counted no actions.');
  return actions;
}

/** A pool resource under the chart's two workers and two controllers, with the workers' metrics being scraped. */
function withPool(
  options: Partial<NodeOptions>,
  prepare: (cluster: BenchCluster) => object | Promise<object>,
  measure: (cluster: BenchCluster, group: WorkerGroup) => Promise<Actions>,
): Promise<Actions> {
  return withFreshCluster(NODES, options, (cluster) =>
    withWorkers(cluster, 2, async (group) => {
      const { env, kube } = cluster.sandbox;
      const controllers = await Promise.all([startControllerProcess(env), startControllerProcess(env)]);
      const scraping = setInterval(() => void group.usage(), SCRAPE_MS);
      try {
        await kube.create(paths.pools(), manifestFor(cluster, await prepare(cluster)));
        return await measure(cluster, group);
      } finally {
        clearInterval(scraping);
        await Promise.all(controllers.map((controller) => controller.kill()));
      }
    }),
  );
}

function waitingFor(reason: string) {
  return async (cluster: BenchCluster, { rollouts }: WorkerGroup): Promise<Actions> => {
    await sleep(SETTLE_MINUTES * MINUTE_MS);
    const before = await readActions(cluster);
    await sleep(MEASURED_MINUTES * MINUTE_MS);
    const after = await readActions(cluster);
    const { waits, nodes } = await rollouts.status(POOL);
    const reasons = [...waits, ...nodes.flatMap(({ wait }) => wait ?? [])].map((wait): string => wait.reason);
    if (!reasons.includes(reason)) throw new Error(`The pool waits for ${reasons.join()}, and not for ${reason}.`);
    return new Map([...after].map(([type, count]) => [type, (count - (before.get(type) ?? 0)) / MEASURED_MINUTES]));
  };
}

async function wholeRollout(cluster: BenchCluster, { rollouts }: WorkerGroup): Promise<Actions> {
  const hasSucceeded = async (): Promise<boolean> =>
    (await findRollout(new Gateway(rollouts.client), POOL))?.state === 'Succeeded';
  await waitFor(hasSucceeded, { timeoutMs: 15 * MINUTE_MS, longestIntervalMs: 1_000 });
  return new Map([...(await readActions(cluster))].map(([type, count]) => [type, count / NODES]));
}

async function blockedDrain({ sandbox: { kube } }: BenchCluster): Promise<object> {
  const workload = { namespace: POOL, name: 'app', nodeSelector: LABELS, replicas: 1 };
  await createDeployment(kube, { ...workload, budget: { maxUnavailable: 0 } });
  return { maxUnavailable: NODES };
}

async function busyNodes(cluster: BenchCluster): Promise<object> {
  await createDeployments(cluster, 5, NODES);
  return { maxUnavailable: NODES / 5 };
}

function underBudget(prepare: (cluster: BenchCluster) => object | Promise<object>) {
  return async (cluster: BenchCluster): Promise<object> => {
    await createBudget(cluster, NODES);
    return prepare(cluster);
  };
}

function print(what: string, actions: Actions): void {
  console.log();
  console.table(Object.fromEntries([...actions].filter(([, count]) => count > 0)));
  printFigure(what, sum([...actions.values()]), undefined);
}

/** The rest of a wait's actions are the timers of staged nodes, which double until each fires once a day. */
function pollsIn(actions: Actions): number {
  return sum(['grpc_QueryWorkflow', 'grpc_RecordActivityTaskHeartbeat'].map((type) => actions.get(type) ?? 0));
}

new Command('npm run bench:cost --')
  .description("Counts Temporal's actions for a rollout, and for pools that wait. It takes a quarter of an hour.")
  .parse();

// These are counts and not times, so the cases may share the machine.
const [rollout, waiting, gated, blocked, waitingUnderBudget, blockedUnderBudget] = await Promise.all([
  withPool({ pullMs: MINUTE_MS, rebootMs: 2 * MINUTE_MS }, busyNodes, wholeRollout),
  withPool({}, closedWindow, waitingFor('Window')),
  withPool({}, () => ({ gates: ['review'] }), waitingFor('Gate')),
  withPool({}, blockedDrain, waitingFor('DisruptionBudget')),
  withPool({}, underBudget(closedWindow), waitingFor('Window')),
  withPool({}, underBudget(blockedDrain), waitingFor('DisruptionBudget')),
]);
print('Actions a node, with pulls of 1 min and reboots of 2 min', rollout);
print('Actions a minute behind a closed window', waiting);
printFigure('Queries and heartbeats among them', pollsIn(waiting), MAX_POLLS_A_MINUTE);
printFigure('Those in 30 days', pollsIn(waiting) * MINUTES_A_MONTH, undefined);
print('Actions a minute behind a gate that a person has to clear', gated);
printFigure('Queries and heartbeats among them', pollsIn(gated), MAX_POLLS_A_MINUTE);
print('Actions a minute with one drain blocked', blocked);
printFigure("The blocked node's queries and heartbeats", pollsIn(blocked) - pollsIn(waiting), MAX_POLLS_A_MINUTE);
print('Actions a minute behind a closed window, under a BootcDisruptionBudget', waitingUnderBudget);
printFigure('Queries and heartbeats among them', pollsIn(waitingUnderBudget), MAX_POLLS_A_MINUTE);
print('Actions a minute with one drain blocked, under that budget', blockedUnderBudget);
printFigure(
  "The blocked node's queries and heartbeats",
  pollsIn(blockedUnderBudget) - pollsIn(waitingUnderBudget),
  MAX_POLLS_A_MINUTE,
);
