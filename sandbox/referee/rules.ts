import type { HostFacts, Revision, NodeFacts, PodFacts } from './facts.js';
import { CLOCK_SLACK_MS, couldBeMissed, hasTakenEffect } from './lags.js';
import type { EndState } from './options.js';
import { healthIssue, hasBooted, isEvictable, type TrackedNode, type TrackedPod, type ClusterState } from './state.js';

/** Safety rules 1 to 10. Each function looks at one kind of act, and yields the rules that it breaks. */

export type Breaches = Generator<[rule: number, message: string]>;

/** We set this label before a node is taken out, so it must not be counted as someone else's. */
const OUR_LABEL = 'bootc.dev/managed';
export const OPERATOR_SLOT = 'bootc.dev/in-reboot-slot';
/** Annotations that other programs read. They hold no state of ours, so rule 8 allows them. */
const INTERFACE_ANNOTATIONS = [
  'cluster-autoscaler.kubernetes.io/scale-down-disabled',
  'karpenter.sh/do-not-disrupt',
  OPERATOR_SLOT,
  'bootc.dev/was-cordoned',
];

/** Called before the node joins `state.out`. */
export function* checkTakeOut(state: ClusterState, tracked: TrackedNode, now: Revision): Breaches {
  const { options, budget } = state;
  const { node } = tracked;
  const earliestGrant = Math.max(state.grantsSince.version, tracked.stagedAt?.version ?? 0);
  const isOld = (change: Revision): boolean => hasTakenEffect(state, change, now);

  const holders = state.slotHolders();
  const others = new Set(holders);
  for (const [name, since] of state.unavailableSince) {
    if (!state.skipped.has(name) && (since.version <= earliestGrant || isOld(since))) others.add(name);
  }
  if (others.size >= budget && !state.unavailableSince.has(node.name)) {
    yield [1, `Taken out with maxUnavailable ${budget}, while these were out: ${[...others].join(', ') || 'none'}.`];
  }

  const { topologyKey } = options;
  if (topologyKey && node.ready) {
    const elsewhere = holders.find((name) => {
      const other = state.nodes.get(name);
      return !other?.reboot?.isSuperseded && other?.node.labels[topologyKey] !== node.labels[topologyKey];
    });
    if (elsewhere) yield [1, `Taken out while ${elsewhere}, of another zone, was out.`];
  }

  const failures = [...state.failures.values()];
  const halting = failures[(options.haltAfterFailures ?? 2) - 1];
  if (halting && !state.isRollback && (halting.version === earliestGrant || isOld(halting))) {
    yield [5, `Taken out after these had failed: ${failures.map((failure) => failure.node).join(', ')}.`];
  }
}

/** `before` is the BootcNode as whoever wrote the permission saw it. */
export function* checkPermission(
  state: ClusterState,
  tracked: TrackedNode,
  { before, host }: { before?: HostFacts; host: HostFacts },
  now: Revision,
): Breaches {
  if (!tracked.node.cordoned && !couldBeMissed(state, tracked.uncordonedAt, now)) {
    yield [2, 'Permitted to reboot while not cordoned.'];
  }
  for (const pod of state.podsOn(tracked)) {
    const slippedIn = pod.arrivedAt.version > (tracked.cordonedAt?.version ?? Infinity);
    if (isEvictable(state, tracked, pod) && !(slippedIn && couldBeMissed(state, pod.arrivedAt, now))) {
      yield [2, `Permitted to reboot with pod ${pod.name} on it.`];
    }
  }
  if (before?.desired !== host.desired || !before.reportIsCurrent || !before.hasStagedDesired) {
    yield [2, `Permitted to reboot with no current report that ${host.desired} is staged.`];
  }
  if (tracked.rebootedFor === host.desired) yield [3, `Permitted to boot ${host.desired} a second time, unasked.`];
  if (state.closed?.unknown) yield [9, 'Permitted to reboot while a check could not be made.'];
  else if (state.closed) yield [6, 'Permitted to reboot while reboots were stopped.'];
}

/** The daemon has begun to report `Rebooting`. */
export function* checkRebootReport({ reboot }: TrackedNode, host: HostFacts): Breaches {
  if (reboot?.announcedIn !== undefined && host.bootId !== undefined && reboot.announcedIn !== host.bootId) {
    yield [3, 'Rebooted twice on one permission.'];
  }
}

export function* checkReturn(state: ClusterState, tracked: TrackedNode, now: Revision): Breaches {
  const { reboot, node } = tracked;
  if (!reboot || state.skipped.has(node.name) || tracked.adminUncordons) return;
  if (state.hostOf(tracked)?.permitted) yield [3, 'Back in service with its permission standing.'];
  if (reboot.isCancelled) return;
  // Versions give the order. Times are of arrival, on separate watches, so a later change can have an earlier one.
  const latestMs = reboot.healthySinceMs === undefined ? -1 : Math.max(0, now.atMs - reboot.healthySinceMs);
  const healthyMs = Math.max(reboot.longestHealthyMs ?? -1, latestMs);
  const { minReadySeconds = 0 } = state.options;
  if (healthyMs >= 0) {
    if (healthyMs + CLOCK_SLACK_MS < minReadySeconds * 1000)
      yield [4, `Back in service after only ${healthyMs} ms healthy.`];
  } else if (hasBooted(tracked, reboot) || state.hostOf(tracked)?.runsDesired) {
    yield [4, `Back in service although ${healthIssue(state, tracked, reboot)}.`];
  } else {
    yield [3, 'Back in service before a boot was seen or the daemon answered the revocation.'];
  }
}

function metadataKeysOf(node: NodeFacts): string[] {
  return [
    ...Object.keys(node.labels).flatMap((key) => (key === OUR_LABEL ? [] : `label ${key}`)),
    ...node.annotations.map((key) => `annotation ${key}`),
    ...node.taints.map((key) => `taint ${key}`),
  ];
}

/** A canary has our annotations while it is in service. One that was there before we set it stays someone else's. */
export function othersKeysOf({ node, originalKeys = [] }: TrackedNode): string[] {
  const ours = node.ourAnnotations.map((key) => `annotation ${key}`);
  return metadataKeysOf(node).filter((key) => !ours.includes(key) || originalKeys.includes(key));
}

export function* checkNodeChange(tracked: TrackedNode, before: NodeFacts): Breaches {
  const { node } = tracked;
  for (const key of node.ourAnnotations) {
    if (!before.ourAnnotations.includes(key) && !INTERFACE_ANNOTATIONS.includes(key)) yield [8, `Annotated ${key}.`];
  }
  const undone = before.ours.filter((concern) => !node.ours.includes(concern));
  if (undone.includes('cordon') && !node.cordoned && tracked.hasForeignCordon && !tracked.adminUncordons) {
    yield [7, "Lifted someone else's cordon."];
  }
  if (undone.length === 0) return;
  const [had, has] = [metadataKeysOf(before), metadataKeysOf(node)];
  for (const thing of tracked.originalKeys ?? []) {
    if (had.includes(thing) && !has.includes(thing)) yield [7, `Removed ${thing}, which was there before.`];
  }
}

/** Only the worker writes a BootcNode's spec, so an annotation that comes with such a write is its own. */
export function* checkSpecChange(before: HostFacts | undefined, host: HostFacts): Breaches {
  for (const key of host.annotations) {
    if (!before?.annotations.includes(key) && !INTERFACE_ANNOTATIONS.includes(key)) {
      yield [8, `Annotated its BootcNode with ${key}.`];
    }
  }
}

export function* checkPodChange(
  state: ClusterState,
  tracked: TrackedNode,
  before: TrackedPod,
  pod: PodFacts,
  now: Revision,
): Breaches {
  const { node } = tracked;
  if (pod.evicted && !before.evicted && !node.cordoned && !couldBeMissed(state, tracked.uncordonedAt, now)) {
    yield [2, `Pod ${pod.name} was evicted while the node was not cordoned.`];
  }
  const isDeleted = pod.terminating && !before.terminating && !pod.evicted;
  const isDraining = node.ours.includes('cordon') && node.ready && !tracked.reboot;
  if (state.options.podsLeaveOnlyByEviction && isDeleted && isDraining && isEvictable(state, tracked, before)) {
    yield [2, `Pod ${pod.name} was deleted, not evicted.`];
  }
}

export function* checkEndState(state: ClusterState, tracked: TrackedNode, { leftCordoned = [] }: EndState): Breaches {
  const { name, ours } = tracked.node;
  const allowed = leftCordoned.includes(name) ? ['managed', 'cordon'] : ['managed'];
  for (const concern of ours) if (!allowed.includes(concern)) yield [7, `Our ${concern} is left on it.`];
  const host = state.hostOf(tracked);
  if (host?.permitted && (tracked.reboot || !host.runsDesired)) yield [7, 'A permission to reboot is left on it.'];
}

export function* checkSecrets({ options }: ClusterState, source: string, text: string): Breaches {
  for (const [index, secret] of (options.secrets ?? []).entries()) {
    const forms = [secret, encodeURIComponent(secret), Buffer.from(secret).toString('base64')];
    if (forms.some((form) => text.includes(form))) yield [10, `Secret number ${index + 1} is in ${source}.`];
  }
}
