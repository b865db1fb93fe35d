import { nameOf, workloadOf, type PodView } from '../../model/cluster.js';
import { isLive } from '../../model/drain.js';
import { couldMoveTo, isTemporalPod, isWorkerPod, satisfies } from '../../model/placement.js';
import type { Cause } from '../../model/status.js';
import type { KubeClient } from './client.js';
import type { ClusterCache } from './cluster-cache.js';
import { readVolumeAffinities } from './pod-reads.js';

/** Whether evicting these pods would leave no worker, or no Temporal, to uncordon their node again. */
export async function findStranding(
  kube: KubeClient,
  cache: ClusterCache,
  leaving: readonly PodView[],
): Promise<Cause | undefined> {
  const suspects = leaving.filter(
    (pod) => isLive(pod) && (isWorkerPod(pod) || isTemporalPod(pod) || pod.claims.length > 0),
  );
  if (suspects.length === 0) return undefined;
  const all = cache.pods.values();
  const temporalNamespaces = new Set(all.filter(isTemporalPod).map(({ namespace }) => namespace));
  for (const pod of suspects) {
    const role = roleOf(pod, temporalNamespaces);
    const isPeer = (other: PodView): boolean =>
      other.node !== pod.node &&
      other.ready &&
      isLive(other) &&
      pod.controller !== undefined &&
      workloadOf(other) === workloadOf(pod);
    if (!role || all.some(isPeer)) continue;
    const affinities = await readVolumeAffinities(kube, pod);
    const hasRefuge = cache.nodes
      .values()
      .some((node) => couldMoveTo(pod, node) && affinities.every((terms) => satisfies(node, terms)));
    if (hasRefuge && pod.controller) continue;
    const message = `Pod ${nameOf(pod)} ${role} and can run nowhere else. Add it to drain.skipPods to reboot with it in place.`;
    return { reason: 'WouldStrand', message };
  }
  return undefined;
}

function roleOf(pod: PodView, temporalNamespaces: ReadonlySet<string>): string | undefined {
  if (isWorkerPod(pod)) return 'is the only worker';
  if (isTemporalPod(pod)) return 'is part of Temporal';
  return temporalNamespaces.has(pod.namespace) ? "may be Temporal's database" : undefined;
}
