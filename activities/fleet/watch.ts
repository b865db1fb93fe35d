import { once, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { readClusterUid } from '../../adapters/kube/access.js';
import type { KubeClient } from '../../adapters/kube/client.js';
import { Informer } from '../../adapters/kube/informer.js';
import { withMember } from '../../adapters/kube/member-clusters.js';
import { paths } from '../../adapters/kube/paths.js';
import { fleetWorkflowId, OBSERVED_SIGNAL } from '../../model/api/names.js';
import type { ClusterAddress } from '../../model/api/schema/fleet.js';
import { MAX_MESSAGE_LENGTH, milestonesOf, viewOfPool } from '../../model/fleet/observation.js';
import type { ClusterView, Observation, ObservedPool, PoolView } from '../../model/fleet/observation.js';
import type { WatchJob } from '../../model/fleet/reconcile.js';
import type { KubeObject } from '../../model/kube/objects.js';
import { isSame } from '../../model/pool/patch.js';
import { clipCause, messageOf } from '../../model/text/text.js';
import { Attempt } from '../attempt.js';
import type { Services } from '../services.js';

const CLUSTERS_A_SIGNAL = 100;
/** Changes that come this close together share a signal. */
const GATHER_MS = 100;
/** Progress alone is reported no more often than this, because each report adds to the history. */
const PROGRESS_INTERVAL_MS = 10_000;
const FIRST_RETRY_MS = 1_000;
const LAST_RETRY_MS = 10_000;

/** Watches the pools of every cluster, and signals what changes. It never returns, and is silent while nothing happens. */
export function watchFleet({ kube, temporal }: Services, job: WatchJob): Promise<void> {
  return Attempt.run({ temporal, memory: undefined, isUrgent: false }, async (attempt) => {
    const ended = new AbortController();
    attempt.defer(() => ended.abort());
    setMaxListeners(0, ended.signal);
    const sent = new Map<string, ClusterView>();
    const unsent = new Map<string, ClusterView>();
    for (const cluster of job.clusters) {
      void watchCluster(kube, job.fleet, cluster, ended.signal, (view) => {
        const last = sent.get(cluster.name);
        // An outage may be worded differently each time.
        if (isSame(last, view) || (last && 'problem' in last && 'problem' in view)) unsent.delete(cluster.name);
        else unsent.set(cluster.name, view);
        attempt.wake();
      });
    }
    const isMilestone = ([name, view]: [string, ClusterView]): boolean => {
      const last = sent.get(name);
      return !last || !isSame(milestonesOf(last), milestonesOf(view));
    };
    for (let progressAtMs = 0; ;) {
      const hasMilestone = [...unsent].some(isMilestone);
      if (unsent.size === 0 || (!hasMilestone && Date.now() < progressAtMs)) {
        await attempt.sleep(unsent.size === 0 ? Infinity : progressAtMs - Date.now());
        continue;
      }
      await sleep(GATHER_MS, undefined, attempt);
      await attempt.sharedFence();
      const due = [...unsent].slice(0, CLUSTERS_A_SIGNAL);
      for (const [name, view] of due) {
        sent.set(name, view);
        unsent.delete(name);
      }
      const observation: Observation = {
        watch: job.key,
        attempt: Context.current().info.attempt,
        clusters: Object.fromEntries(due),
      };
      await temporal.workflow.getHandle(fleetWorkflowId(job.fleet)).signal(OBSERVED_SIGNAL, observation);
      progressAtMs = Date.now() + PROGRESS_INTERVAL_MS;
    }
  });
}

type Report = (view: ClusterView) => void;

async function watchCluster(
  hub: KubeClient,
  fleet: string,
  cluster: ClusterAddress,
  signal: AbortSignal,
  report: Report,
): Promise<void> {
  for (let retryMs = FIRST_RETRY_MS; !signal.aborted;) {
    try {
      // A watch that breaks is opened again, and only a failure of that is an outage.
      await withMember(hub, cluster, (kube) => watchUntilBroken(kube, fleet, signal, report));
      retryMs = FIRST_RETRY_MS;
    } catch (error) {
      report({ problem: clipCause(messageOf(error), MAX_MESSAGE_LENGTH) });
      retryMs = Math.min(2 * retryMs, LAST_RETRY_MS);
    }
    await sleep(retryMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => undefined);
  }
}

async function watchUntilBroken(kube: KubeClient, fleet: string, stop: AbortSignal, report: Report): Promise<void> {
  const uid = await readClusterUid(kube);
  const broken = new AbortController();
  let isListed = false;
  const publish = (): void => {
    const pools = informer.values().flatMap((view) => view ?? []);
    if (isListed) report({ uid, pools: pools.sort((a, b) => (a.name < b.name ? -1 : 1)) });
  };
  const informer: Informer<KubeObject & ObservedPool, PoolView | undefined> = new Informer(kube, {
    path: paths.pools(),
    keep: (pool) =>
      pool.spec?.image?.fleet === fleet && !pool.metadata.deletionTimestamp ? viewOfPool(pool) : undefined,
    onChange: publish,
    onError: () => broken.abort(),
  });
  try {
    await informer.ready();
    isListed = true;
    publish();
    const either = AbortSignal.any([stop, broken.signal]);
    if (!either.aborted) await once(either, 'abort');
  } finally {
    informer.stop();
  }
}
