import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeError } from '../../adapters/kube/errors.js';
import type { ClusterView } from '../../model/kube/cluster.js';
import type { Interest } from '../../model/pool/interest.js';
import type { PoolState } from '../../model/pool/state.js';
import type { RolloutRef } from '../../model/node/orders.js';
import { factsAbout } from '../../model/pool/planner/facts.js';
import type { Seen } from '../../model/pool/reconcile.js';
import { Attempt } from '../attempt.js';
import { WrongCluster, type Services } from '../services.js';

/** A local activity holds up its workflow task, and with it signals and queries. */
const LOOK_TIMEOUT_MS = 4_000;
const DEPENDENCY_POLL_MS = 2_000;
/** A pod stops counting as starting with no event to say so. */
const POD_POLL_MS = 1_000;
const SHORTEST_PAUSE_MS = 100;
const OUTAGE_PAUSE_MS = 1_000;
/** The watcher spends at most this share of its time on the facts. */
const DUTY_CYCLE = 0.02;

async function busyAmong({ rollouts }: Services, pools: readonly string[]): Promise<string[]> {
  const ids = await Promise.all(pools.map((pool) => rollouts.idOf(pool, DEPENDENCY_POLL_MS / 4)));
  return pools.filter((_, index) => ids[index] !== undefined);
}

/** The same on every worker, whatever order its cache is in. */
function fingerprintOf(interest: Interest, cluster: ClusterView, busy: readonly string[], nowMs: number): string {
  const facts = [...factsAbout(interest, cluster, nowMs), ...busy].sort();
  return createHash('sha256').update(facts.join('\n')).digest('base64url').slice(0, 16);
}

/** The cluster as the worker's cache has it, once that has caught up with the API server. */
export function observe(services: Services, state: PoolState): Promise<Seen> {
  return seeAfter(services, async () => {
    await services.requireCluster(state.rollout);
    const [busy] = await Promise.all([busyAmong(services, state.pool.spec.dependsOn), services.cache.fresh()]);
    return busy;
  });
}

/** `catchUp` returns the dependencies that are busy. */
async function seeAfter(services: Services, catchUp: () => Promise<string[]>): Promise<Seen> {
  const { cache, kube } = services;
  const timeout = new AbortController();
  try {
    const busyDependencies = await Promise.race([catchUp(), sleep(LOOK_TIMEOUT_MS, undefined, timeout)]);
    if (!busyDependencies) return { outage: `The Kubernetes API at ${kube.server} is slow to answer.` };
    const cluster = cache.view();
    return {
      cluster,
      busyDependencies,
      fingerprintOf: (interest, nowMs) => fingerprintOf(interest, cluster, busyDependencies, nowMs),
      confirm: () => seeAfter(services, () => cache.confirmNodes().then(() => busyDependencies)),
    };
  } catch (error) {
    if (error instanceof KubeError || error instanceof WrongCluster) return { outage: error.message };
    throw error;
  } finally {
    timeout.abort();
  }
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
    attempt.defer(cache.subscribe('nodes', attempt.wake));
    attempt.defer(cache.subscribe('outage', attempt.wake));
    if (interest.blockingPods.length > 0) attempt.defer(cache.subscribe('pods', attempt.wake));
    await services.requireCluster(rollout);
    await cache.fresh().catch(() => undefined);
    while (cache.error === undefined) {
      const busy = await busyAmong(services, interest.dependsOn);
      const startedAtMs = performance.now();
      if (fingerprintOf(interest, cache.view(), busy, Date.now()) !== fingerprint) return;
      await sleep(Math.max(SHORTEST_PAUSE_MS, (performance.now() - startedAtMs) / DUTY_CYCLE), undefined, attempt);
      await attempt.sleep(
        interest.evidence ? POD_POLL_MS : interest.dependsOn.length > 0 ? DEPENDENCY_POLL_MS : Infinity,
      );
    }
    // The plan that follows may be made on a worker that sees no outage.
    await sleep(OUTAGE_PAUSE_MS, undefined, attempt);
  });
}

/** Returns once the cluster answers again, so that a long outage adds nothing to the history. */
export function awaitCluster(services: Services, rollout: RolloutRef): Promise<void> {
  return Attempt.run({ temporal: services.temporal, memory: undefined, isUrgent: false }, async (attempt) => {
    for (;;) {
      await attempt.sleep(OUTAGE_PAUSE_MS);
      try {
        await services.requireCluster(rollout);
        await services.cache.fresh();
        return;
      } catch (error) {
        // A worker of another cluster fails the attempt, which may then go to the right one.
        if (!(error instanceof KubeError)) throw error;
      }
    }
  });
}
