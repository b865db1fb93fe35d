import { SLOTS_WORKFLOW_ID } from '../../model/api/names.js';
import type { RolloutRef } from '../../model/node/orders.js';
import type { Interest } from '../../model/pool/interest.js';
import { factsAbout } from '../../model/pool/planner/facts.js';
import type { Seen } from '../../model/pool/reconcile.js';
import type { PoolState } from '../../model/pool/state.js';
import { Attempt } from '../attempt.js';
import { fingerprintOf, lookAfter, untilChanged } from '../observe.js';
import { openRunOf } from '../open-rollouts.js';
import type { Services } from '../services.js';

const DEPENDENCY_POLL_MS = 2_000;
/** A pod stops counting as starting with no event to say so. */
const POD_POLL_MS = 1_000;

interface Found {
  busyDependencies: string[];
  isAllocationVoid?: boolean;
}

async function busyAmong({ rollouts }: Services, pools: readonly string[]): Promise<string[]> {
  const ids = await Promise.all(pools.map((pool) => rollouts.idOf(pool, DEPENDENCY_POLL_MS / 4)));
  return pools.filter((_, index) => ids[index] !== undefined);
}

/** The cluster as the worker's cache has it, once that has caught up with the API server. */
export function observe(services: Services, state: PoolState): Promise<Seen> {
  return see(services, state, async () => {
    await services.requireCluster(state.rollout);
    const [busy] = await Promise.all([busyAmong(services, state.pool.spec.dependsOn), services.cache.fresh()]);
    return { busyDependencies: busy };
  });
}

async function see(services: Services, state: PoolState, catchUp: () => Promise<Found>): Promise<Seen> {
  const seen = await lookAfter(services, catchUp);
  if ('outage' in seen) return seen;
  const { cluster, found } = seen;
  const confirm = async (): Promise<Found> => {
    const [isAllocationVoid] = await Promise.all([hasVoidAllocation(services, state), services.cache.confirm()]);
    return { ...found, isAllocationVoid };
  };
  return {
    ...found,
    cluster,
    fingerprintOf: (interest, nowMs) =>
      fingerprintOf([...factsAbout(interest, cluster, nowMs), ...found.busyDependencies]),
    confirm: () => see(services, state, confirm),
  };
}

async function hasVoidAllocation({ temporal }: Services, { clusterSlots }: PoolState): Promise<boolean> {
  const { from, isSole, granted = [] } = clusterSlots?.allocation ?? {};
  if (!isSole && granted.length === 0) return false;
  return (await openRunOf(temporal, SLOTS_WORKFLOW_ID))?.firstRunId !== from;
}

/** Returns when the cluster no longer has the fingerprint that the last plan saw, or cannot be seen. */
export function watchPool(
  services: Services,
  rollout: RolloutRef,
  interest: Interest,
  fingerprint: string,
): Promise<void> {
  const { cache, temporal } = services;
  return Attempt.run({ temporal, memory: undefined, isUrgent: false }, async (attempt) => {
    attempt.defer(services.telemetry.watching(rollout.pool));
    if (interest.blockingPods.length > 0) attempt.defer(cache.subscribe('pods', attempt.wake));
    await services.requireCluster(rollout);
    await cache.fresh().catch(() => undefined);
    const readFacts = async (): Promise<string[]> => {
      const busy = await busyAmong(services, interest.dependsOn);
      return [...factsAbout(interest, cache.view(), Date.now()), ...busy];
    };
    const pollMs = interest.evidence ? POD_POLL_MS : interest.dependsOn.length > 0 ? DEPENDENCY_POLL_MS : Infinity;
    await untilChanged(services, attempt, fingerprint, readFacts, pollMs);
  });
}

/** In place of `watchPool` while there is no plan, so that the pool's gauges and alerts go on. It ends when cancelled. */
export function exportMetrics({ temporal, telemetry }: Services, pool: string): Promise<void> {
  return Attempt.run({ temporal, memory: undefined, isUrgent: false }, async (attempt) => {
    attempt.defer(telemetry.watching(pool));
    for (;;) await attempt.sleep(Infinity);
  });
}
