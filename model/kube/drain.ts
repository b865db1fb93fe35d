import { nameOf, type PodView } from './cluster.js';
import type { DrainSpec } from '../api/pool.js';
import { skipsDrain } from './own-pods.js';
import { matchesAny, type LabelSelector } from './selector.js';
import type { Cause } from '../status/status.js';

/** How long past its grace period a pod on a dead kubelet may hold up a rollback. */
export const DEAD_KUBELET_GRACE_MS = 10_000;

export const CORDON_LIFTED: Cause = { reason: 'CordonLifted', message: 'Someone lifted the cordon.' };

export interface DrainRules {
  drain: DrainSpec;
  /** A DaemonSet's pod stays only while the DaemonSet exists. */
  daemonSetExists(pod: PodView): boolean;
  /** The UIDs of the pods that ignore a cordon and were there before ours. Unset before the cordon. */
  earlyTolerators?: readonly string[];
  /** Pods that should have ended before this time are not waited for. */
  abandonBeforeMs?: number;
}

export function isDaemonSetPod({ controller }: PodView): boolean {
  return controller?.kind === 'DaemonSet' && controller.apiVersion === 'apps/v1';
}

/** kubectl's filters, and ours. */
export function mustLeave(pod: PodView, rules: DrainRules): boolean {
  if (pod.mirror || skipsDrain(pod) || matchesAny(rules.drain.skipPods, pod.labels)) return false;
  if (isDaemonSetPod(pod) && !pod.finished && rules.daemonSetExists(pod)) return false;
  // Nothing of a finished pod runs, so a finalizer that keeps it after its eviction holds no reboot.
  if (pod.deletionMs !== undefined && (pod.finished || pod.deletionMs < (rules.abandonBeforeMs ?? 0))) return false;
  // A pod that ignores the cordon and came after it would be recreated here after every eviction.
  return !(pod.ignoresCordon && rules.earlyTolerators && !rules.earlyTolerators.includes(pod.uid));
}

/** For forecasts, which take every DaemonSet to exist. */
export function likelyToLeave(pods: readonly PodView[], drain: DrainSpec): PodView[] {
  const rules = { drain, daemonSetExists: () => true };
  return pods.filter((pod) => isLive(pod) && mustLeave(pod, rules));
}

export function isLive(pod: PodView): boolean {
  return !pod.finished && pod.deletionMs === undefined;
}

export function endsByItself(pod: PodView, { waitForPods = [] }: DrainSpec): boolean {
  return !pod.finished && matchesAny(waitForPods, pod.labels);
}

/** Critical pods, such as a storage driver's, serve the others until those have ended. */
export function nextToEvict(leaving: readonly PodView[]): readonly PodView[] {
  const ordinary = leaving.filter((pod) => !pod.critical);
  return ordinary.length > 0 ? ordinary : leaving;
}

/** As with kubectl, one pod that may not be evicted stops the drain before any is. */
export function refusalAmong(leaving: readonly PodView[], drain: DrainSpec): Cause | undefined {
  for (const pod of leaving.filter((each) => isLive(each) && !endsByItself(each, drain))) {
    if (pod.hasEmptyDir && !drain.deleteEmptyDirData) {
      return {
        reason: 'DrainRefused',
        message: `Pod ${nameOf(pod)} has emptyDir data, and drain.deleteEmptyDirData is off.`,
      };
    }
    if (!pod.controller && !drain.force) {
      return { reason: 'DrainRefused', message: `Pod ${nameOf(pod)} has no controller, and drain.force is off.` };
    }
  }
  return undefined;
}

export function blockerAmong(pods: readonly PodView[], blockingPods: readonly LabelSelector[]): Cause | undefined {
  // The same on every worker, whatever order its cache is in.
  const [name] = pods
    .filter((pod) => !pod.finished && matchesAny(blockingPods, pod.labels))
    .map(nameOf)
    .sort();
  return name === undefined ? undefined : { reason: 'BlockingPod', message: `Pod ${name} matches blockingPods.` };
}
