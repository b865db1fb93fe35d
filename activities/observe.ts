import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeError } from '../adapters/kube/errors.js';
import type { ClusterView } from '../model/kube/cluster.js';
import { Attempt } from './attempt.js';
import { WrongCluster, type Services } from './services.js';

/** How a workflow that decides sees the cluster, and waits for it to change. */

/** A local activity holds up its workflow task, and with it signals and queries. */
const LOOK_TIMEOUT_MS = 4_000;
const SHORTEST_PAUSE_MS = 100;
const OUTAGE_PAUSE_MS = 1_000;
/** No event says that a Lease has run out, or that a permission has been granted. */
const SILENT_CHANGE_POLL_MS = 2_000;
/** A watcher spends at most this share of its time on the facts. */
const DUTY_CYCLE = 0.02;

/** The same on every worker, whatever order its cache is in. */
export function fingerprintOf(facts: readonly string[]): string {
  return createHash('sha256').update(facts.toSorted().join('\n')).digest('base64url').slice(0, 16);
}

/** The cluster as the worker's cache has it once `catchUp` is done, or why it cannot be seen. */
export async function lookAfter<Found>(
  { cache, kube }: Services,
  catchUp: () => Promise<Found>,
): Promise<{ cluster: ClusterView; found: Found } | { outage: string }> {
  const timeout = new AbortController();
  try {
    const caughtUp = catchUp().then((found) => ({ found }));
    const result = await Promise.race([caughtUp, sleep(LOOK_TIMEOUT_MS, undefined, timeout)]);
    if (!result) return { outage: `The Kubernetes API at ${kube.server} is slow to answer.` };
    return { ...result, cluster: cache.view() };
  } catch (error) {
    if (error instanceof KubeError || error instanceof WrongCluster) return { outage: error.message };
    throw error;
  } finally {
    timeout.abort();
  }
}

/** Returns when the facts no longer have the fingerprint, or the cluster cannot be seen. Call it with a fresh cache. */
export async function untilChanged(
  { cache }: Services,
  attempt: Attempt,
  fingerprint: string,
  readFacts: () => Promise<string[]> | string[],
  pollMs = Infinity,
): Promise<void> {
  attempt.defer(cache.subscribe('nodes', attempt.wake));
  attempt.defer(cache.subscribe('outage', attempt.wake));
  while (cache.error === undefined) {
    const startedAtMs = performance.now();
    if (fingerprintOf(await readFacts()) !== fingerprint) return;
    const spentMs = Math.min(performance.now() - startedAtMs, LOOK_TIMEOUT_MS * DUTY_CYCLE);
    await sleep(Math.max(SHORTEST_PAUSE_MS, spentMs / DUTY_CYCLE), undefined, attempt);
    const isRefused = (cache.disruptionBudgets.refusal ?? cache.leases.refusal) !== undefined;
    await attempt.sleep(
      Math.min(pollMs, isRefused || cache.leases.values().length > 0 ? SILENT_CHANGE_POLL_MS : Infinity),
    );
    if (isRefused) await cache.fresh().catch(() => undefined);
  }
  // The decision that follows may be made on a worker that sees no outage.
  await sleep(OUTAGE_PAUSE_MS, undefined, attempt);
}

/** Returns once the cluster answers again, so that a long outage adds nothing to the history. */
export function awaitCluster(services: Services, rollout: { clusterUid: string; pool?: string }): Promise<void> {
  return Attempt.run({ temporal: services.temporal, memory: undefined, isUrgent: false }, async (attempt) => {
    if (rollout.pool) attempt.defer(services.telemetry.watching(rollout.pool));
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
