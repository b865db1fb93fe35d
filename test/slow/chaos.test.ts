import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { ChaosEnvironment } from '../../bench/chaos/environment.js';
import { CALL_POINTS } from '../../bench/chaos/fault-points.js';
import { Operator } from '../../bench/chaos/operator.js';
import { ChaosPool } from '../../bench/chaos/pool.js';
import { describeSeed } from '../../bench/chaos/report.js';
import { runChaos } from '../../bench/chaos/run.js';
import { POD_ANNOTATIONS } from '../../sandbox/fleet.js';
import { Referee } from '../../sandbox/referee/referee.js';
import { createDaemonSet } from '../../sandbox/workloads.js';
import { eventually } from '../support/wait.js';

// It kills servers, so it has a sandbox of its own.
let env: ChaosEnvironment;
beforeAll(async () => void (env = await ChaosEnvironment.start()));
afterAll(() => env?.stop());

function silenceWatches(resource: string) {
  for (const { proxy } of env.proxiedWorkers)
    for (const watch of proxy.watches) if (watch.resource === resource) watch.silence();
}

/** Starts a rollout, and keeps its first write of one kind from the API server until `deliver`. */
async function holdFirst(point: string, seed: number) {
  const pool = new ChaosPool(env, seed);
  const operator = new Operator(pool);
  const held = { node: undefined, deliver: undefined, status: undefined };
  env.interceptors.add((call) => {
    if (held.node || call?.pool !== pool.name || call.point !== point) return undefined;
    held.node = call.node;
    return {
      before: () => new Promise((resolve) => (held.deliver = resolve)),
      onAnswer: (status) => (held.status = status),
    };
  });
  await pool.setUp();
  await operator.start();
  await eventually(() => held.deliver);
  return { pool, operator, held };
}

it.each([
  ['permit', 9001],
  ['slot', 9003],
])("voids a dead worker's write of the %s that arrives after the node was restored", async (point, seed) => {
  const { pool, operator, held } = await holdFirst(point, seed);
  await Promise.all(env.proxiedWorkers.map(({ worker }) => worker.kill()));
  if (point === 'permit') {
    await pool.referee.note({ kind: 'uncordon', node: held.node });
    await pool.patchNode(held.node, { spec: { unschedulable: null } });
  }
  // A skip or an abort would go on to withdraw the image, and that write would hide the fault.
  await operator.signal('pause');
  await Promise.all(env.proxiedWorkers.map((proxied) => proxied.restart()));

  await eventually(async () => (await operator.status())?.slots.used === 0);
  held.deliver();
  expect(await eventually(() => held.status)).toBe(409);
  expect(await pool.referee.violations({ ended: true })).toEqual([]);
  expect(pool.machine(held.node).reboots).toBe(0);
  await operator.end('cancel');
});

it.each([
  [403, 9005],
  [409, 9007],
])('names an uncordon that is answered with %d for good, and can be aborted', async (refuse, seed) => {
  const pool = new ChaosPool(env, seed);
  const operator = new Operator(pool);
  env.interceptors.add((call) => (call?.pool === pool.name && call.point === 'uncordon' ? { refuse } : undefined));
  await pool.setUp();
  await operator.start();
  const isRefused = ({ wait }) => wait.reason === 'ApiRefused' && wait.message.includes(`${refuse}`);
  const { name } = await eventually(async () => (await operator.status())?.nodes.find(isRefused));

  await operator.end('cancel');

  const { refused } = await eventually(async () => (await operator.status())?.summary);
  expect(refused).toContainEqual({ node: name, message: expect.stringContaining(`${refuse}`) });
});

it('evicts nothing after an uncordon that a silent watch hides', async () => {
  const pool = new ChaosPool(env, 9009);
  const operator = new Operator(pool);
  const allow = (maxUnavailable) =>
    env.kube.patch(paths.budgets('chaos', `${pool.name}-web`), { spec: { maxUnavailable } });
  let lastTryMs = 0;
  await pool.setUp();
  await allow(0);
  await operator.start();
  const { name } = await eventually(async () =>
    (await operator.status())?.nodes.find(({ wait }) => wait.reason === 'DisruptionBudget'),
  );
  await eventually(async () => (await operator.status())?.counts.staging === 0);
  env.interceptors.add((call) => {
    if (call?.pool === pool.name && call.point === 'evict') lastTryMs = Date.now();
  });
  await eventually(() => lastTryMs > 0);

  silenceWatches('nodes');
  await pool.patchNode(name, { spec: { unschedulable: null } });
  // The read before the last try is trusted for a moment.
  await eventually(() => Date.now() - lastTryMs > 2_000);
  await allow(1);

  await eventually(async () => (await operator.status())?.nodes.some(({ wait }) => wait.reason === 'CordonLifted'));
  expect((await pool.referee.violations()).filter(({ rule }) => rule === 2)).toEqual([]);
  await operator.end('cancel');
});

it('keeps a node in its slot that turns NotReady behind a silent watch', async () => {
  // Long enough for the status to show the wait, and short enough to end before the silence is noticed.
  const pool = new ChaosPool(env, 9012, { size: 2, checked: { maxUnavailable: 1, minReadySeconds: 25 } });
  const operator = new Operator(pool);
  const waitingFor = async (reason) => (await operator.status())?.nodes.find(({ wait }) => wait.reason === reason);
  await pool.setUp();
  await operator.start();
  const { name } = await eventually(() => waitingFor('MinReady'));
  const isCordoned = async () => (await env.kube.get(paths.nodes(name))).spec.unschedulable === true;

  silenceWatches('nodes');
  await pool.machine(name).setReady(false);

  await eventually(async () => (await waitingFor('Kubelet')) ?? !(await isCordoned()));
  expect(await isCordoned()).toBe(true);
  await operator.end('terminate');
});

describe('a pod on an updated node, whose failure a silent watch hides', () => {
  /** Rolls three nodes with a DaemonSet, one at a time, and calls `atPermit` as the first is permitted to reboot. */
  async function startWithDaemonSet(seed: number, annotations, atPermit) {
    const pool = new ChaosPool(env, seed, { size: 3, checked: { maxUnavailable: 1 } });
    const operator = new Operator(pool);
    const interceptor = (call) => {
      if (call?.pool !== pool.name || call.point !== 'permit') return undefined;
      env.interceptors.delete(interceptor);
      return { after: async () => atPermit(operator) };
    };
    env.interceptors.add(interceptor);
    await pool.setUp();
    const name = `${pool.name}-agent`;
    await createDaemonSet(env.kube, { namespace: 'chaos', name, nodeSelector: { site: pool.name }, annotations });
    await operator.start();
    const until = (check) => eventually(async () => [await operator.status()].find((each) => each && check(each)));
    return { pool, operator, until };
  }

  it('keeps that node in its slot', async () => {
    const crashes = { [POD_ANNOTATIONS.crashesOn]: env.services.images.new.digest };
    const { pool, operator, until } = await startWithDaemonSet(9010, crashes, () => silenceWatches('pods'));
    // From the cache alone, the wait is for the pod's status to be corrected, and it ends after 10 s.
    const hasOutlasted = ({ wait }) => wait?.reason === 'DaemonSets' && Date.now() - Date.parse(wait.since) > 15_000;

    const { counts } = await until(({ counts, nodes }) => counts.done > 0 || nodes.some(hasOutlasted));

    expect(counts.done).toBe(0);
    expect(pool.referee.cordonOrder()).toHaveLength(1);
    await operator.end('terminate');
  });

  it('holds the next node back', async () => {
    const { pool, operator, until } = await startWithDaemonSet(9011, {}, (operator) => operator.signal('pause'));
    await until(({ phase, counts }) => phase === 'Paused' && counts.done === 1);
    const [updated] = pool.referee.cordonOrder();
    const { items } = await env.kube.list(paths.pods('chaos'), { fieldSelector: `spec.nodeName=${updated}` });
    const path = paths.pods('chaos', items.find(({ metadata }) => metadata.name.includes('agent')).metadata.name);

    silenceWatches('pods');
    const silencedAtMs = Date.now();
    await env.kube.patch(path, { metadata: { annotations: { [POD_ANNOTATIONS.crashesOn]: '*' } } });
    await eventually(async () => (await env.kube.get(path)).status.containerStatuses[0].state.waiting);
    // A watch is trusted for a moment after its last event.
    await eventually(() => Date.now() - silencedAtMs > 2_000);
    await operator.signal('resume');

    const { waits } = await until(({ phase, waits, counts }) => phase !== 'Paused' && waits.length + counts.active > 0);
    expect(waits).toMatchObject([{ reason: 'WorkloadSuspect' }]);
    expect(pool.referee.cordonOrder()).toEqual([updated]);
    await operator.end('terminate');
  });
});

it('breaks no rule and leaves nothing behind in a fixed set of seeds', async () => {
  const sharedFaults = () => [['API server killed'], ['watch ends with 410', 'Temporal killed']];
  const points = new Set();
  env.interceptors.add((call) => void points.add(call?.point));
  // In seed 33, a node that is adopted after its reboot has to show that it is alive.
  const report = await runChaos(env, { seeds: [33, 4, 5, 6], sharedFaults });
  expect(report.results.filter(({ problems }) => problems.length > 0).map((result) => describeSeed(result))).toEqual(
    [],
  );
  expect(report.problems).toEqual([]);
  expect(report.faultEvents.filter(({ pool }) => pool).length).toBeGreaterThan(8);
  expect(report.faultEvents.map(({ fault }) => fault)).toEqual(
    expect.arrayContaining(['API server killed', 'Temporal killed']),
  );
  // If the worker's calls change shape, faults that are aimed at them never fire, and every seed passes.
  expect(CALL_POINTS.filter((point) => !points.has(point))).toEqual([]);
});

it('has a referee that still sees a breach after the API server was restarted', async () => {
  const { kube, services } = env;
  const labels = { pool: 'rogue' };
  const referee = new Referee(services.recording, { nodeSelector: labels, maxUnavailable: 1 });
  for (const name of ['rogue-1', 'rogue-2']) {
    await env.fleet.addNodes({ names: [name], labels, image: services.images.old.pinned });
    const cordon = { apiVersion: 'v1', kind: 'Node', metadata: { name }, spec: { unschedulable: true } };
    await kube.apply(paths.nodes(name), cordon, 'bootc-rollout/cordon');
  }
  expect(await referee.violations()).toEqual([expect.objectContaining({ rule: 1, node: 'rogue-2' })]);
});
