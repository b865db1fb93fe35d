import type * as k8s from '@kubernetes/client-node';
import { workloadOf, type PodView } from '../../model/kube/cluster.js';
import { isDaemonSetPod } from '../../model/kube/drain.js';
import type { KubeObject, Stored } from '../../model/kube/objects.js';
import type { KubeClient, Query } from './client.js';
import { ignoreStatus } from './errors.js';
import { paths } from './paths.js';
import { viewPod, type RawPod } from './views.js';

/** Reads about pods that the cache cannot, or must not, answer. */

const FEW_PODS = 2_000;

const onNode = (node: string): Query => ({ fieldSelector: `spec.nodeName=${node}` });

/** From the API server's own cache, which is cheap. Asking for pages would send an older server to etcd. */
export async function readRecentPodsOn(kube: KubeClient, node: string, resourceVersion = '0'): Promise<PodView[]> {
  const query = { ...onNode(node), resourceVersion, resourceVersionMatch: 'NotOlderThan' };
  return (await kube.get<{ items: RawPod[] }>(paths.pods(), query)).items.map(viewPod);
}

/**
 * A consistent read. With an old etcd, or before Kubernetes 1.31, the plain one decodes every pod of the cluster. So a
 * large cluster is asked for its present version, and then its cache for nothing older.
 */
export async function readLatestPodsOn(kube: KubeClient, node: string, podsInCluster: number): Promise<PodView[]> {
  if (podsInCluster > FEW_PODS) {
    const { resourceVersion } = (await kube.get<KubeObject>(paths.pods(), { limit: '1' })).metadata;
    // A 504: if no pod has changed since, that cache cannot tell that it has caught up.
    const pods = await readRecentPodsOn(kube, node, resourceVersion).catch(ignoreStatus(504));
    if (pods) return pods;
  }
  return (await kube.list(paths.pods(), onNode(node), viewPod)).items;
}

/** Takes a name as `workloadOf` gives it. */
export function readDaemonSet(kube: KubeClient, workload: string): Promise<Stored<k8s.V1DaemonSet> | undefined> {
  const [namespace, , name] = workload.split('/');
  return kube.find(paths.daemonSets(namespace, name));
}

/** How many pods a ReplicaSet or StatefulSet asks for: none once it is gone. */
export async function readReplicas(kube: KubeClient, workload: string): Promise<number> {
  const [namespace, kind, name] = workload.split('/');
  const path = kind === 'StatefulSet' ? paths.statefulSets(namespace, name) : paths.replicaSets(namespace, name);
  return (await kube.find<Stored<k8s.V1ReplicaSet | k8s.V1StatefulSet>>(path))?.spec.replicas ?? 0;
}

const DAEMON_SET_TRUST_MS = 30_000;

/** Which DaemonSets exist. Every node has the same few, so one that exists is remembered for a while. */
export class DaemonSets {
  private readonly seenAtMs = new Map<string, number>();

  constructor(private readonly kube: KubeClient) {}

  /** Looks up these pods' DaemonSets, and returns the test that `DrainRules` needs. */
  async lookUp(pods: readonly PodView[]): Promise<(pod: PodView) => boolean> {
    const missing = new Set<string | undefined>();
    for (const workload of new Set(pods.filter(isDaemonSetPod).flatMap((pod) => workloadOf(pod) ?? []))) {
      if ((this.seenAtMs.get(workload) ?? 0) > Date.now() - DAEMON_SET_TRUST_MS) continue;
      if (await readDaemonSet(this.kube, workload)) this.seenAtMs.set(workload, Date.now());
      else missing.add(workload);
    }
    return (pod) => !missing.has(workloadOf(pod));
  }
}

/** The names of the PersistentVolumes that these pods use. */
export async function readVolumeNames(kube: KubeClient, pods: readonly PodView[]): Promise<string[]> {
  const claims = pods.flatMap(({ namespace, claims }) => claims.map((claim) => paths.claims(namespace, claim)));
  const found = await Promise.all(claims.map((path) => kube.find<Stored<k8s.V1PersistentVolumeClaim>>(path)));
  return found.flatMap((claim) => claim?.spec.volumeName ?? []);
}

/** For each of the pod's volumes that only some nodes can reach, which nodes. */
export async function readVolumeAffinities(kube: KubeClient, pod: PodView): Promise<k8s.V1NodeSelectorTerm[][]> {
  const names = await readVolumeNames(kube, [pod]);
  const volumes = await Promise.all(
    names.map((name) => kube.find<Stored<k8s.V1PersistentVolume>>(paths.volumes(name))),
  );
  return volumes.flatMap((volume) => {
    const terms = volume?.spec.nodeAffinity?.required?.nodeSelectorTerms;
    return terms ? [terms] : [];
  });
}
