import { afterAll, beforeAll, expect, it } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { ChaosEnvironment } from '../../bench/chaos/environment.js';
import { CALL_POINTS } from '../../bench/chaos/fault-points.js';
import { Operator } from '../../bench/chaos/operator.js';
import { ChaosPool } from '../../bench/chaos/pool.js';
import { describeSeed } from '../../bench/chaos/report.js';
import { runChaos } from '../../bench/chaos/run.js';
import { Referee } from '../../sandbox/referee/referee.js';
import { eventually } from '../support/wait.js';

// It kills servers, so it has a sandbox of its own.
let env: ChaosEnvironment;
beforeAll(async () => void (env = await ChaosEnvironment.start()));
afterAll(() => env?.stop());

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

  for (const { proxy } of env.proxiedWorkers)
    for (const watch of proxy.watches) if (watch.resource === 'nodes') watch.silence();
  await pool.patchNode(name, { spec: { unschedulable: null } });
  // The read before the last try is trusted for a moment.
  await eventually(() => Date.now() - lastTryMs > 2_000);
  await allow(1);

  await eventually(async () => (await operator.status())?.nodes.some(({ wait }) => wait.reason === 'CordonLifted'));
  expect((await pool.referee.violations()).filter(({ rule }) => rule === 2)).toEqual([]);
  await operator.end('cancel');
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
