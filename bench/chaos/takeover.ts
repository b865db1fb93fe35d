import { paths } from '../../adapters/kube/paths.js';
import { nodeWorkflowId } from '../../model/api/names.js';
import { waitFor } from '../../sandbox/wait.js';
import { NAMESPACE, type Ambush, type Arena } from './arena.js';
import { Operator } from './operator.js';
import { ChaosPool } from './pool.js';

const POOLS = 6;
/** Clear of the seeds that anyone would run. */
export const FIRST_TAKEOVER_POOL = 1_000_000;

/**
 * Holds some drains up with their budgets, kills the worker that has the most of them, and frees the budgets at once.
 * Returns, for each drain that was on that worker, the time from the kill to its next eviction.
 */
export async function measureTakeover(arena: Arena, round: number): Promise<number[]> {
  const pools = Array.from(
    { length: POOLS },
    (_, index) => new ChaosPool(arena, FIRST_TAKEOVER_POOL + round * POOLS + index),
  );
  const drains = await Promise.all(pools.map(blockDrain));
  const [victim] = arena.seats
    .map((seat) => ({ seat, own: drains.filter(({ pid }) => pid === seat.worker.pid) }))
    .sort((a, b) => b.own.length - a.own.length);
  if (!victim?.own.length) throw new Error('No drain is on any worker.');

  const resumedAtMs = new Map<string, number>();
  const listen: Ambush = (aim) => {
    if (aim?.moment !== 'evict') return undefined;
    return { after: () => Promise.resolve(resumedAtMs.set(aim.pool, resumedAtMs.get(aim.pool) ?? Date.now())) };
  };
  const killedAtMs = Date.now();
  await victim.seat.worker.kill();
  arena.ambushes.add(listen);
  await Promise.all(victim.own.map(({ pool }) => allow(pool, 1)));
  await waitFor(() => victim.own.every(({ pool }) => resumedAtMs.has(pool.name)), { what: 'the drains to resume' });
  arena.ambushes.delete(listen);

  await Promise.all([victim.seat.restart(), ...drains.map(({ operator }) => operator.end('terminate'))]);
  await Promise.all(pools.map((pool) => pool.tearDown()));
  return victim.own.map(({ pool }) => (resumedAtMs.get(pool.name) ?? Infinity) - killedAtMs);
}

async function allow({ arena, name }: ChaosPool, maxUnavailable: number): Promise<void> {
  await arena.kube.patch(paths.budgets(NAMESPACE, `${name}-web`), { spec: { maxUnavailable } });
}

/** Resolves once the status says so, after which the drain stays in one activity. */
async function blockDrain(pool: ChaosPool): Promise<{ pool: ChaosPool; operator: Operator; pid: number }> {
  const operator = new Operator(pool);
  await pool.setUp();
  await allow(pool, 0);
  await operator.start();
  const pid = await waitFor(async () => {
    const node = (await operator.status())?.nodes.find(({ wait }) => wait?.reason === 'DisruptionBudget');
    const workflow = node && (await pool.arena.parts.temporal.workflow.getHandle(nodeWorkflowId(node.name)).describe());
    // A worker's identity begins with its process ID.
    return Number.parseInt(workflow?.raw.pendingActivities?.[0]?.lastWorkerIdentity ?? '') || undefined;
  });
  return { pool, operator, pid };
}
