import { workloadOf, type ClusterView, type PodView } from './cluster.js';
import { isDaemonSetPod, isLive } from './drain.js';

/** How the pods of a workload are doing on some nodes. */

/** A pod may take twice as long to start as its siblings did, and this much more, before it counts as unready. */
const START_MARGIN_MS = 3_000;
/** A pod that turned Ready longer than this after its start had been Ready before. */
const LONGEST_START_MS = 3_600_000;

type PodHealth = 'healthy' | 'starting' | 'crashing' | 'unready' | 'notStarted';

/** Jobs end, and often by failing. Nothing stands behind a pod that has no controller. */
export function isServing(pod: PodView): boolean {
  return isLive(pod) && pod.controller !== undefined && pod.controller.kind !== 'Job';
}

/** Pods of one workload and one template, so that a bad release of an app is compared only with itself. */
export function revisionOf(pod: PodView): string {
  const hash = pod.labels['controller-revision-hash'];
  return hash === undefined ? `${workloadOf(pod)}` : `${workloadOf(pod)} ${hash}`;
}

/** The same for a pod and its successor, if the workload gives its pods an identity. */
export function replicaOf(pod: PodView): string {
  return `${revisionOf(pod)} ${isDaemonSetPod(pod) ? pod.node : pod.name}`;
}

/** How long a pod of this workload may be unready and still be starting. Undefined if no sibling tells. */
function startAllowanceMs(pods: readonly PodView[]): number | undefined {
  const starts = pods
    .map(({ ready, readySinceMs = NaN, startedAtMs = NaN }) => (ready ? readySinceMs - startedAtMs : NaN))
    .filter((ms) => ms >= 0 && ms <= LONGEST_START_MS)
    .sort((a, b) => a - b);
  const median = starts[Math.floor(starts.length / 2)];
  return median === undefined ? undefined : 2 * median + START_MARGIN_MS;
}

function healthOf(pod: PodView, allowanceMs: number | undefined, nowMs: number): PodHealth {
  if (pod.ready) return 'healthy';
  if (pod.containers === 'crashing') return 'crashing';
  if (nowMs < (pod.readySinceMs ?? nowMs) + (allowanceMs ?? START_MARGIN_MS)) return 'starting';
  return pod.containers === 'creating' || allowanceMs === undefined ? 'notStarted' : 'unready';
}

export function isUnhealthy(health: PodHealth): boolean {
  return health !== 'healthy' && health !== 'starting';
}

export type Replicas = { pod: PodView; health: PodHealth }[];

/** By revision, each workload that has an unhealthy pod on these nodes, with its pods on all nodes. */
export function unhealthyWorkloads(
  cluster: ClusterView,
  nodes: readonly string[],
  nowMs: number,
): Map<string, Replicas> {
  const mayBeUnhealthy = (pod: PodView): boolean =>
    isUnhealthy(healthOf(pod, START_MARGIN_MS, nowMs)) && isServing(pod);
  const doubtful = nodes.flatMap((node) => cluster.podsOn(node).filter(mayBeUnhealthy));
  if (doubtful.length === 0) return new Map();
  // This reads every pod of the cluster, so most are ruled out before their revision is worked out.
  const controllers = new Set(doubtful.map(({ controller }) => controller?.name));
  const siblings = new Map(doubtful.map((pod): [string, PodView[]] => [revisionOf(pod), []]));
  for (const { name } of cluster.nodes) {
    for (const pod of cluster.podsOn(name))
      if (controllers.has(pod.controller?.name) && isServing(pod)) siblings.get(revisionOf(pod))?.push(pod);
  }
  const chosen = new Set<string | undefined>(nodes);
  const found = new Map<string, Replicas>();
  for (const [revision, pods] of siblings) {
    const allowanceMs = startAllowanceMs(pods);
    const replicas = pods.map((pod) => ({ pod, health: healthOf(pod, allowanceMs, nowMs) }));
    if (replicas.some(({ pod, health }) => isUnhealthy(health) && chosen.has(pod.node))) found.set(revision, replicas);
  }
  return found;
}

/** Leaves out the pods that every node has, which do not show that a node can carry work. */
export function countWorkloadPods(cluster: ClusterView, nodes: readonly string[]): number {
  const counts = (pod: PodView): boolean => isLive(pod) && !pod.pending && !pod.mirror && !isDaemonSetPod(pod);
  return nodes.reduce((sum, node) => sum + cluster.podsOn(node).filter(counts).length, 0);
}
