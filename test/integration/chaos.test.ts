import { afterAll, beforeAll, expect, it } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { Arena } from '../../bench/chaos/arena.js';
import { CALL_MOMENTS } from '../../bench/chaos/moments.js';
import { Operator } from '../../bench/chaos/operator.js';
import { ChaosPool } from '../../bench/chaos/pool.js';
import { describeSeed } from '../../bench/chaos/report.js';
import { runChaos } from '../../bench/chaos/run.js';
import { Referee } from '../../sandbox/referee/referee.js';
import { eventually } from '../support/wait.js';

// It kills servers, so it has a sandbox of its own.
let arena: Arena;
beforeAll(async () => void (arena = await Arena.start()));
afterAll(() => arena?.stop());

/** Starts a rollout, and keeps its first write of one kind from the API server until `deliver`. */
async function holdFirst(moment: string, seed: number) {
  const pool = new ChaosPool(arena, seed);
  const operator = new Operator(pool);
  const held = { node: undefined, deliver: undefined, status: undefined };
  arena.ambushes.add((aim) => {
    if (held.node || aim?.pool !== pool.name || aim.moment !== moment) return undefined;
    held.node = aim.node;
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
])("voids a dead worker's write of the %s that arrives after the node was restored", async (moment, seed) => {
  const { pool, operator, held } = await holdFirst(moment, seed);
  await Promise.all(arena.seats.map(({ worker }) => worker.kill()));
  if (moment === 'permit') {
    await pool.referee.note({ kind: 'uncordon', node: held.node });
    await pool.patchNode(held.node, { spec: { unschedulable: null } });
  }
  // A skip or an abort would go on to withdraw the image, and that write would hide the fault.
  await operator.signal('pause');
  await Promise.all(arena.seats.map((seat) => seat.restart()));

  await eventually(async () => (await operator.status())?.slots.used === 0);
  held.deliver();
  expect(await eventually(() => held.status)).toBe(409);
  expect(await pool.referee.violations({ ended: true })).toEqual([]);
  expect(pool.machine(held.node).reboots).toBe(0);
  await operator.end('cancel');
});

it('breaks no rule and leaves nothing behind in a fixed set of seeds', async () => {
  const weather = () => [['API server killed'], ['watch ends with 410', 'Temporal killed']];
  const moments = new Set();
  arena.ambushes.add((aim) => void moments.add(aim?.moment));
  // Seed 33 once failed: a node that was adopted after its reboot could not show that it was alive.
  const report = await runChaos(arena, { seeds: [33, 4, 5, 6], weather });
  expect(report.results.filter(({ problems }) => problems.length > 0).map((result) => describeSeed(result))).toEqual(
    [],
  );
  expect(report.problems).toEqual([]);
  expect(report.happenings.filter(({ pool }) => pool).length).toBeGreaterThan(8);
  expect(report.happenings.map(({ fault }) => fault)).toEqual(
    expect.arrayContaining(['API server killed', 'Temporal killed']),
  );
  // If the worker's calls change shape, faults that are aimed at them never fire, and every seed passes.
  expect(CALL_MOMENTS.filter((moment) => !moments.has(moment))).toEqual([]);
});

it('has a referee that still sees a breach after the API server was restarted', async () => {
  const { kube, parts } = arena;
  const labels = { pool: 'rogue' };
  const referee = new Referee(parts.recording, { nodeSelector: labels, maxUnavailable: 1 });
  for (const name of ['rogue-1', 'rogue-2']) {
    await arena.fleet.addNodes({ names: [name], labels, image: parts.images.old.pinned });
    const cordon = { apiVersion: 'v1', kind: 'Node', metadata: { name }, spec: { unschedulable: true } };
    await kube.apply(paths.nodes(name), cordon, 'bootc-rollout/cordon');
  }
  expect(await referee.violations()).toEqual([expect.objectContaining({ rule: 1, node: 'rogue-2' })]);
});
