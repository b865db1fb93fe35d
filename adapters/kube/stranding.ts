import { nameOf, workloadOf, type PodView } from '../../model/kube/cluster.js';
import { isDaemonSetPod, isLive } from '../../model/kube/drain.js';
import { isDnsPod, isTemporalPod, isWorkerPod, needsDns } from '../../model/kube/own-pods.js';
import { CORDON_TAINT, couldMoveTo, satisfies, withoutCordon } from '../../model/kube/placement.js';
import type { DrainSpec, HookSpec } from '../../model/api/pool.js';
import { matchesAny } from '../../model/kube/selector.js';
import type { Cause } from '../../model/status/status.js';
import type { KubeClient } from './client.js';
import type { ClusterCache } from './cluster-cache.js';
import { readVolumeAffinities } from './pod-reads.js';

const TOLERATION = `the toleration {key: ${CORDON_TAINT.key}, operator: Exists, effect: NoSchedule}`;

interface NodeToDrain {
  name: string;
  pods: readonly PodView[];
  leaving: readonly PodView[];
  drain: DrainSpec;
  hooks: readonly HookSpec[];
}

/**
 * Whether rebooting this node would leave no worker, or no Temporal, to uncordon it again. A pod that
 * stays is at risk too: a graceful node shutdown ends it for good, and the cordon keeps its replacement out.
 */
export async function findStranding(
  kube: KubeClient,
  cache: ClusterCache,
  { name, pods, leaving, drain, hooks }: NodeToDrain,
): Promise<Cause | undefined> {
  const staying = pods.filter((pod) => matchesAny(drain.skipPods, pod.labels) && !returnsToCordonedNode(pod));
  const candidates = [...leaving, ...staying, ...podsThatMayMoveTo(name, cache)].filter(
    (pod) => isLive(pod) && (isWorkerPod(pod) || isTemporalPod(pod) || isDnsPod(pod) || pod.claims.length > 0),
  );
  if (candidates.length === 0) return undefined;
  const all = cache.pods.values();
  const dependents = all.filter((pod) => !pod.finished && (isWorkerPod(pod) || isTemporalPod(pod)) && needsDns(pod));
  const temporalNamespaces = new Set(dependents.filter(isTemporalPod).map(({ namespace }) => namespace));
  // A worker calls these while the node is cordoned, and a failed one would leave it so.
  const callsHooks = hooks.some(({ type }) => type === 'pre-reboot' || type === 'post-reboot') && all.some(isWorkerPod);
  const isDnsNeeded = dependents.length > 0 || callsHooks;
  for (const pod of candidates) {
    const role = roleOf(pod, temporalNamespaces, isDnsNeeded);
    if (!role || all.some((other) => isPeerOf(pod, other, cache))) continue;
    const affinities = await readVolumeAffinities(kube, pod);
    const canMove = cache.nodes
      .values()
      .some(
        (node) => node.name !== name && couldMoveTo(pod, node) && affinities.every((terms) => satisfies(node, terms)),
      );
    if (canMove && pod.controller) continue;
    const why =
      pod.node === name
        ? `can run nowhere else. ${remedyFor(pod, staying.includes(pod))}`
        : `needs this node until its own, ${pod.node}, is uncordoned.`;
    return { reason: 'WouldStrand', message: `Pod ${nameOf(pod)} ${role} and ${why}` };
  }
  return undefined;
}

/** Another node may have been cleared to reboot only because its pods could be replaced on this one. */
function podsThatMayMoveTo(name: string, cache: ClusterCache): PodView[] {
  const node = cache.nodes.get(name);
  if (!node) return [];
  const uncordoned = withoutCordon(node);
  return cache.nodes
    .values()
    .filter(({ ours }) => ours.cordon)
    .flatMap((other) => cache.podsOn(other.name))
    .filter((pod) => !returnsToCordonedNode(pod) && couldMoveTo(pod, uncordoned));
}

function returnsToCordonedNode(pod: PodView): boolean {
  return pod.mirror || isDaemonSetPod(pod) || (pod.controller !== undefined && pod.ignoresCordon);
}

/** A replica on a node that we have also cordoned does not count, because it is about to stop too. */
function isPeerOf(pod: PodView, other: PodView, cache: ClusterCache): boolean {
  if (!pod.controller || other.node === pod.node || !other.ready || !isLive(other)) return false;
  if (workloadOf(other) !== workloadOf(pod)) return false;
  return returnsToCordonedNode(other) || !cache.nodes.get(other.node ?? '')?.ours.cordon;
}

function roleOf(pod: PodView, temporalNamespaces: ReadonlySet<string>, isDnsNeeded: boolean): string | undefined {
  if (isWorkerPod(pod)) return 'is the only worker';
  if (isTemporalPod(pod)) return 'is part of Temporal';
  if (isDnsPod(pod)) return isDnsNeeded ? "is the cluster's only DNS" : undefined;
  return temporalNamespaces.has(pod.namespace) ? "may be Temporal's database" : undefined;
}

function remedyFor(pod: PodView, isStaying: boolean): string {
  const steps = [
    !pod.controller && 'run it from a Deployment or StatefulSet',
    !pod.ignoresCordon && `give it ${TOLERATION}`,
    !isStaying && 'add it to drain.skipPods',
  ];
  return `So that it is back after the reboot, ${steps.filter(Boolean).join(', and ')}.`;
}
