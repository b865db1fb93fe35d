import type { Labels } from '../../model/kube/objects.js';
import type { LabelSelector } from '../../model/kube/selector.js';
import type { HostFacts, Moment, NodeFacts, PodFacts } from './facts.js';
import type { Terms } from './terms.js';

/** What the referee knows at one moment of the history, and the questions that the rules ask of it. */

/** From a permission until the node is back in service. */
export interface Trip {
  wish: string;
  bootIdBefore?: string;
  daemonSets: string[];
  /** Those of them whose pod has ended, as in a graceful shutdown. Having no pod does not excuse these. */
  endedDaemonSets: Set<string>;
  /** The boot in which the daemon said that it was rebooting. */
  announcedIn?: string;
  /** The daemon has answered the revocation, and did not reboot. */
  isCalledOff?: boolean;
  /** The target has changed since, so the node may be well on any image. */
  isSuperseded?: boolean;
  wellSinceMs?: number;
  longestWellMs?: number;
}

/** One Node object. A replacement under the same name is another machine. */
export interface Machine {
  node: NodeFacts;
  trip?: Trip;
  /** A permission for this led to a reboot, and nobody has asked for another. */
  spentWish?: string;
  /** It was in its slot when the target changed, so a permission for this may have been on its way. */
  abandoned?: Moment & { wish?: string };
  stagedAt?: Moment;
  cordonedAt?: Moment;
  uncordonedAt?: Moment;
  hasForeignCordon?: boolean;
  adminUncordons?: boolean;
  /** Its labels, annotations and taints from before it was taken out. */
  belongings?: string[];
}

export interface Resident extends PodFacts {
  arrivedAt: Moment;
  /** It named its node, so no cordon could keep it away. */
  passedScheduler: boolean;
}

export class World {
  readonly machines = new Map<string, Machine>();
  readonly hosts = new Map<string, HostFacts>();
  readonly pods = new Map<string, Map<string, Resident>>();
  readonly unscheduledPods = new Set<string>();
  readonly out = new Set<string>();
  readonly unavailableSince = new Map<string, Moment>();
  readonly skipped = new Set<string>();
  /** By Node UID, oldest first. */
  readonly failures = new Map<string, Moment & { node: string }>();
  budget: number;
  isRollback = false;
  closed?: { unknown?: boolean };
  /** No slot that is taken from now on can have been granted before this version. */
  grantsSince = 0;

  constructor(readonly terms: Terms) {
    this.budget = terms.maxUnavailable;
  }

  /** A BootcNode outlives its Node for a moment, and says nothing about a replacement. */
  hostOf({ node }: Machine): HostFacts | undefined {
    const host = this.hosts.get(node.name);
    return (host?.nodeUid ?? node.uid) === node.uid ? host : undefined;
  }

  podsOn({ node }: Machine): Resident[] {
    return [...(this.pods.get(node.name)?.values() ?? [])];
  }

  slotHolders(): string[] {
    return [...this.out].filter((name) => !this.skipped.has(name));
  }
}

export function hasLabels(labels: Labels, wanted: Labels = {}): boolean {
  return Object.entries(wanted).every(([key, value]) => labels[key] === value);
}

function selects({ matchLabels, matchExpressions = [] }: LabelSelector, labels: Labels): boolean {
  const holds = matchExpressions.map(({ key, operator, values }) => {
    const found = key in labels && (values?.length ? values.includes(labels[key] ?? '') : true);
    return found === (operator === 'In' || operator === 'Exists');
  });
  return hasLabels(labels, matchLabels) && holds.every(Boolean);
}

export function isOut(world: World, machine: Machine): boolean {
  const host = world.hostOf(machine);
  const { ours } = machine.node;
  return ours.includes('cordon') || ours.includes('slot') || (host?.permitted === true && !host.runsWish);
}

export function isUnavailable({ terms }: World, { node }: Machine): boolean {
  const { countAsUnavailable: counted = ['NotReady'] } = terms;
  if (!hasLabels(node.labels, terms.nodeSelector)) return false;
  return (counted.includes('NotReady') && !node.ready) || (counted.includes('Cordoned') && node.cordoned);
}

export function isEvictable({ terms }: World, { node, cordonedAt }: Machine, pod: Resident): boolean {
  if (pod.mirror || pod.daemonSet || pod.finished || (pod.terminating && !node.ready)) return false;
  if (terms.skipPods?.some((selector) => selects(selector, pod.labels))) return false;
  const cameAfterCordon = pod.arrivedAt.version > (cordonedAt?.version ?? Infinity);
  return !(cameAfterCordon && (pod.toleratesCordon || pod.passedScheduler));
}

export function readyDaemonSets(world: World, machine: Machine): string[] {
  return world.podsOn(machine).flatMap((pod) => (pod.daemonSet && pod.ready && !pod.terminating ? pod.daemonSet : []));
}

export function hasBooted({ node }: Machine, trip: Trip): boolean {
  return node.bootId !== trip.bootIdBefore;
}

export function cameBackOnOldImage(world: World, machine: Machine, trip: Trip): boolean {
  const host = world.hostOf(machine);
  if (!host || trip.isSuperseded || !hasBooted(machine, trip) || host.bootId !== machine.node.bootId) return false;
  return host.wish === trip.wish && !host.runsWish && !host.rebooting;
}

/** Why a node that was permitted to reboot is not well, if it is not. */
export function ailment(world: World, machine: Machine, trip: Trip): string | undefined {
  const { node } = machine;
  const host = world.hostOf(machine);
  if (!host?.hasReported || host.rebooting) return 'its daemon has not reported back';
  if (!host.runsWish && !trip.isSuperseded) return 'it does not run the target';
  if (host.degraded) return 'it is Degraded';
  if (!node.ready) return 'it is not Ready';
  const isFresh = (host.bootId ?? node.bootId) === node.bootId && (hasBooted(machine, trip) || host.allowsSoftReboot);
  if (!isFresh) return 'its Ready dates from before the reboot';
  const ready = readyDaemonSets(world, machine);
  const lagging = world
    .podsOn(machine)
    .find(({ daemonSet }) => daemonSet && trip.daemonSets.includes(daemonSet) && !ready.includes(daemonSet));
  if (lagging) return `pod ${lagging.name} is not Ready again`;
  const missing = [...trip.endedDaemonSets].find((daemonSet) => !ready.includes(daemonSet));
  return missing && `the pod of ${missing} has not been replaced`;
}
