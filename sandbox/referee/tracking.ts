import type { NodeFacts, ObjectChange, PodFacts, Revision } from './facts.js';
import { hasLabels, type ClusterState, type TrackedNode, type TrackedPod } from './state.js';

/** Records since when things have been as they are, which the objects themselves tell only to the second. */

export function recordNodeTimes(state: ClusterState, tracked: TrackedNode, before: NodeFacts, now: Revision): void {
  const { node } = tracked;
  const isSelected = hasLabels(node.labels, state.options.nodeSelector);
  if (tracked.selectedSince && !isSelected) state.lastDeparture = now;
  tracked.selectedSince = isSelected ? (tracked.selectedSince ?? now) : undefined;
  tracked.removalSince = node.isBeingRemoved ? (tracked.removalSince ?? now) : undefined;
  if (node.ready !== before.ready) tracked.readinessSince = now;
}

export function recordBootedImage(state: ClusterState, tracked: TrackedNode, now: Revision): void {
  const digests = state.hostOf(tracked)?.bootedDigests ?? [];
  if (digests.length === 0 || digests.join() === tracked.runs?.digests.join()) return;
  tracked.runs = { digests, since: now };
  tracked.formerDigests = new Set([...(tracked.formerDigests ?? []), ...digests]);
}

/** `pods` are those of its node. */
export function recordPod(state: ClusterState, pods: Map<string, TrackedPod>, change: ObjectChange<PodFacts>): void {
  const { facts: pod, gone, ...now } = change;
  const before = pods.get(pod.uid);
  const { arrivedAt = now, bypassedScheduler = !state.unscheduledPods.delete(pod.uid) } = before ?? {};
  const readinessSince = before?.ready === pod.ready ? before.readinessSince : now;
  const crashingSince = pod.crashing ? (before?.crashingSince ?? now) : undefined;
  const tracked = { ...pod, arrivedAt, bypassedScheduler, readinessSince, crashingSince };
  if (gone) pods.delete(pod.uid);
  else pods.set(pod.uid, tracked);
  if (pod.ready) state.workloadsOnceReady.add(pod.workload);
  if (gone || pod.ready || pod.terminating || pod.finished) state.unreadyPods.delete(pod.uid);
  else state.unreadyPods.set(pod.uid, tracked);
}
