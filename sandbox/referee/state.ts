import type { Labels } from '../../model/kube/objects.js';
import type { LabelSelector } from '../../model/kube/selector.js';
import type { HostFacts, Revision, NodeFacts, PodFacts } from './facts.js';
import type { RefereeOptions } from './options.js';

/** What the referee knows at one moment of the history, and the questions that the rules ask of it. */

/** From a permission until the node is back in service. */
export interface TrackedReboot {
  desired: string;
  bootIdBefore?: string;
  daemonSets: string[];
  /** Those whose pod has ended, as in a graceful shutdown. Each must have a Ready pod again. */
  endedDaemonSets: Set<string>;
  /** The boot in which the daemon said that it was rebooting. */
  announcedIn?: string;
  /** The daemon has answered the revocation, and did not reboot. */
  isCancelled?: boolean;
  /** The target has changed since, so the node may count as healthy on any image. */
  isSuperseded?: boolean;
  /** It was on its way when the pool's workflow was reset. */
  isForgotten?: boolean;
  /** It was written just after a new rollout's start, for a node that was out already. */
  mayPredateStart?: boolean;
  /** It has proved to be the earlier rollout's, so the new one may write its own. */
  predatesStart?: boolean;
  healthySinceMs?: number;
  longestHealthyMs?: number;
}

/** One Node object. A replacement under the same name is tracked separately. */
export interface TrackedNode {
  node: NodeFacts;
  reboot?: TrackedReboot;
  /** A permission for this led to a reboot, and nobody has asked for another. */
  rebootedFor?: string;
  /** It was in its slot when the target changed, so a permission for this may have been on its way. */
  abandoned?: Revision & { desired?: string };
  /** What its host last reported. It is kept when the BootcNode is deleted. */
  runs?: { digests: string[]; since: Revision };
  /** Every digest that its host has reported, the present one too. */
  formerDigests?: Set<string>;
  selectedSince?: Revision;
  readinessSince?: Revision;
  removalSince?: Revision;
  stagedAt?: Revision;
  cordonedAt?: Revision;
  uncordonedAt?: Revision;
  hasForeignCordon?: boolean;
  adminUncordons?: boolean;
  /** Its labels, annotations and taints from before it was taken out. */
  originalKeys?: string[];
}

export interface TrackedPod extends PodFacts {
  arrivedAt: Revision;
  /** When it last turned Ready or unready, or else arrived. */
  readinessSince: Revision;
  crashingSince?: Revision;
  /** It named its node, so no cordon could keep it away. */
  bypassedScheduler: boolean;
}

export class ClusterState {
  readonly nodes = new Map<string, TrackedNode>();
  readonly hosts = new Map<string, HostFacts>();
  readonly pods = new Map<string, Map<string, TrackedPod>>();
  readonly unscheduledPods = new Set<string>();
  /** By UID. Those that are ending or have ended are left out. */
  readonly unreadyPods = new Map<string, TrackedPod>();
  readonly workloadsOnceReady = new Set<string | undefined>();
  readonly out = new Set<string>();
  readonly unavailableSince = new Map<string, Revision>();
  readonly skipped = new Set<string>();
  /** By Node UID, oldest first. */
  readonly failures = new Map<string, Revision & { node: string }>();
  budget: number;
  isRollback = false;
  closed?: { unknown?: boolean };
  resetAt?: Revision;
  startedAt?: Revision;
  /** No slot that is taken from now on can have been granted before this. */
  grantsSince: Revision = { version: 0, atMs: 0 };
  /** When a node was last deleted or left the pool. */
  lastDeparture?: Revision;

  constructor(readonly options: RefereeOptions) {
    this.budget = options.maxUnavailable;
  }

  /** A BootcNode outlives its Node for a moment, and says nothing about a replacement. */
  hostOf({ node }: TrackedNode): HostFacts | undefined {
    const host = this.hosts.get(node.name);
    return (host?.nodeUid ?? node.uid) === node.uid ? host : undefined;
  }

  podsOn({ node }: TrackedNode): TrackedPod[] {
    return [...(this.pods.get(node.name)?.values() ?? [])];
  }

  slotHolders(): string[] {
    return [...this.out].filter((name) => !this.skipped.has(name));
  }
}

export function hasLabels(labels: Labels, wanted: Labels = {}): boolean {
  return Object.entries(wanted).every(([key, value]) => labels[key] === value);
}

export function selects({ matchLabels, matchExpressions = [] }: LabelSelector, labels: Labels): boolean {
  const holds = matchExpressions.map(({ key, operator, values }) => {
    const found = key in labels && (values?.length ? values.includes(labels[key] ?? '') : true);
    return found === (operator === 'In' || operator === 'Exists');
  });
  return hasLabels(labels, matchLabels) && holds.every(Boolean);
}

export function isOut(state: ClusterState, tracked: TrackedNode): boolean {
  const host = state.hostOf(tracked);
  const { ours } = tracked.node;
  return ours.includes('cordon') || ours.includes('slot') || (host?.permitted === true && !host.runsDesired);
}

export function isUnavailable({ options }: ClusterState, { node }: TrackedNode): boolean {
  const { countAsUnavailable: counted = ['NotReady'] } = options;
  if (!hasLabels(node.labels, options.nodeSelector)) return false;
  return (counted.includes('NotReady') && !node.ready) || (counted.includes('Cordoned') && node.cordoned);
}

export function isEvictable({ options }: ClusterState, { node, cordonedAt }: TrackedNode, pod: TrackedPod): boolean {
  if (pod.mirror || pod.daemonSet || pod.finished || (pod.terminating && !node.ready)) return false;
  if (options.skipPods?.some((selector) => selects(selector, pod.labels))) return false;
  const isOurs = hasLabels(pod.labels, { 'app.kubernetes.io/name': 'bootc-rollout', 'bootc.dev/skip-drain': 'true' });
  if (isOurs && pod.toleratesCordon) return false;
  const cameAfterCordon = pod.arrivedAt.version > (cordonedAt?.version ?? Infinity);
  return !(cameAfterCordon && (pod.toleratesCordon || pod.bypassedScheduler));
}

export function readyDaemonSets(state: ClusterState, tracked: TrackedNode): string[] {
  return state.podsOn(tracked).flatMap((pod) => (pod.daemonSet && pod.ready && !pod.terminating ? pod.daemonSet : []));
}

export function hasBooted({ node }: TrackedNode, reboot: TrackedReboot): boolean {
  return node.bootId !== reboot.bootIdBefore;
}

export function cameBackOnOldImage(state: ClusterState, tracked: TrackedNode, reboot: TrackedReboot): boolean {
  const host = state.hostOf(tracked);
  if (!host || reboot.isSuperseded || !hasBooted(tracked, reboot) || host.bootId !== tracked.node.bootId) return false;
  return host.desired === reboot.desired && !host.runsDesired && !host.rebooting;
}

/** Why a node that was permitted to reboot is not healthy, if it is not. */
export function healthIssue(state: ClusterState, tracked: TrackedNode, reboot: TrackedReboot): string | undefined {
  const { node } = tracked;
  const host = state.hostOf(tracked);
  if (!host?.hasReported || host.rebooting) return 'its daemon has not reported back';
  if (!host.runsDesired && !reboot.isSuperseded) return 'it does not run the target';
  if (host.degraded) return 'it is Degraded';
  if (!node.ready) return 'it is not Ready';
  const isFresh = (host.bootId ?? node.bootId) === node.bootId && (hasBooted(tracked, reboot) || host.allowsSoftReboot);
  if (!isFresh) return 'its Ready dates from before the reboot';
  const ready = readyDaemonSets(state, tracked);
  const lagging = state
    .podsOn(tracked)
    .find(({ daemonSet }) => daemonSet && reboot.daemonSets.includes(daemonSet) && !ready.includes(daemonSet));
  if (lagging) return `pod ${lagging.name} is not Ready again`;
  const missing = [...reboot.endedDaemonSets].find((daemonSet) => !ready.includes(daemonSet));
  return missing && `the pod of ${missing} has not been replaced`;
}
