import type { HostFacts, Moment, NodeFacts, PodFacts } from './facts.js';
import type { Ending } from './terms.js';
import { ailment, hasBooted, isEvictable, type Machine, type Resident, type World } from './world.js';

/** The safety rules. Each function looks at one kind of act, and yields the rules that it breaks. */

export type Breaches = Generator<[rule: number, message: string]>;

/** For terms that name none: enough while the workers and servers stay up. */
const CALM_LAGS = { grantLagMs: 5_000, writeLagMs: 250 };
/** Events reach the referee a little late, and not all equally late. */
const CLOCK_SLACK_MS = 500;

/** Set before a node is taken out, and ours all the same. */
const OUR_LABEL = 'bootc.dev/managed';
export const OPERATOR_SLOT = 'bootc.dev/in-reboot-slot';
/** Other programs' interfaces, which are not memory of ours. */
const INTERFACE_ANNOTATIONS = [
  'cluster-autoscaler.kubernetes.io/scale-down-disabled',
  'karpenter.sh/do-not-disrupt',
  OPERATOR_SLOT,
  'bootc.dev/was-cordoned',
];

function couldBeMissed({ terms }: World, change: Moment | undefined, write: Moment): boolean {
  return change !== undefined && write.atMs - change.atMs < (terms.writeLagMs ?? CALM_LAGS.writeLagMs);
}

/** Whatever was decided before the change has been written by now. */
export function hasTakenHold({ terms }: World, change: Moment, now: Moment): boolean {
  return now.atMs - change.atMs > (terms.grantLagMs ?? CALM_LAGS.grantLagMs);
}

/** Called before the node joins `world.out`. */
export function* takingOut(world: World, machine: Machine, now: Moment): Breaches {
  const { terms, budget } = world;
  const { node } = machine;
  const earliestGrant = Math.max(world.grantsSince, machine.stagedAt?.version ?? 0);
  const isOld = (change: Moment): boolean => hasTakenHold(world, change, now);

  const holders = world.slotHolders();
  const others = new Set(holders);
  for (const [name, since] of world.unavailableSince) {
    if (!world.skipped.has(name) && (since.version <= earliestGrant || isOld(since))) others.add(name);
  }
  if (others.size >= budget && !world.unavailableSince.has(node.name)) {
    yield [1, `Taken out with maxUnavailable ${budget}, while these were out: ${[...others].join(', ') || 'none'}.`];
  }

  const { topologyKey } = terms;
  if (topologyKey && node.ready) {
    const elsewhere = holders.find((name) => {
      const other = world.machines.get(name);
      return !other?.trip?.isSuperseded && other?.node.labels[topologyKey] !== node.labels[topologyKey];
    });
    if (elsewhere) yield [1, `Taken out while ${elsewhere}, of another zone, was out.`];
  }

  const failures = [...world.failures.values()];
  const lastStraw = failures[(terms.haltAfterFailures ?? 2) - 1];
  if (lastStraw && !world.isRollback && (lastStraw.version === earliestGrant || isOld(lastStraw))) {
    yield [5, `Taken out after these had failed: ${failures.map((failure) => failure.node).join(', ')}.`];
  }
}

/** `before` is the BootcNode as whoever wrote the permission saw it. */
export function* permitting(
  world: World,
  machine: Machine,
  { before, host }: { before?: HostFacts; host: HostFacts },
  now: Moment,
): Breaches {
  if (!machine.node.cordoned && !couldBeMissed(world, machine.uncordonedAt, now)) {
    yield [2, 'Permitted to reboot while not cordoned.'];
  }
  for (const pod of world.podsOn(machine)) {
    const slippedIn = pod.arrivedAt.version > (machine.cordonedAt?.version ?? Infinity);
    if (isEvictable(world, machine, pod) && !(slippedIn && couldBeMissed(world, pod.arrivedAt, now))) {
      yield [2, `Permitted to reboot with pod ${pod.name} on it.`];
    }
  }
  if (before?.wish !== host.wish || !before.reportIsCurrent || !before.hasStagedWish) {
    yield [2, `Permitted to reboot with no current report that ${host.wish} is staged.`];
  }
  if (machine.spentWish === host.wish) yield [3, `Permitted to boot ${host.wish} a second time, unasked.`];
  if (world.closed?.unknown) yield [9, 'Permitted to reboot while a check could not be made.'];
  else if (world.closed) yield [6, 'Permitted to reboot while reboots were stopped.'];
}

/** The daemon has begun to report `Rebooting`. */
export function* announcingReboot({ trip }: Machine, host: HostFacts): Breaches {
  if (trip?.announcedIn !== undefined && host.bootId !== undefined && trip.announcedIn !== host.bootId) {
    yield [3, 'Rebooted twice on one permission.'];
  }
}

export function* givingBack(world: World, machine: Machine, now: Moment): Breaches {
  const { trip, node } = machine;
  if (!trip || world.skipped.has(node.name) || machine.adminUncordons) return;
  if (world.hostOf(machine)?.permitted) yield [3, 'Back in service with its permission standing.'];
  if (trip.isCalledOff) return;
  // Versions give the order. Times are of arrival, on separate watches, so a later change can have an earlier one.
  const latelyMs = trip.wellSinceMs === undefined ? -1 : Math.max(0, now.atMs - trip.wellSinceMs);
  const wellMs = Math.max(trip.longestWellMs ?? -1, latelyMs);
  const { minReadySeconds = 0 } = world.terms;
  if (wellMs >= 0) {
    if (wellMs + CLOCK_SLACK_MS < minReadySeconds * 1000) yield [4, `Back in service after only ${wellMs} ms well.`];
  } else if (hasBooted(machine, trip) || world.hostOf(machine)?.runsWish) {
    yield [4, `Back in service although ${ailment(world, machine, trip)}.`];
  } else {
    yield [3, 'Back in service before a boot was seen or the daemon answered the revocation.'];
  }
}

export function belongingsOf(node: NodeFacts): string[] {
  return [
    ...Object.keys(node.labels).flatMap((key) => (key === OUR_LABEL ? [] : `label ${key}`)),
    ...node.annotations.map((key) => `annotation ${key}`),
    ...node.taints.map((key) => `taint ${key}`),
  ];
}

export function* changingNode(machine: Machine, before: NodeFacts): Breaches {
  const { node } = machine;
  for (const key of node.ourAnnotations) {
    if (!before.ourAnnotations.includes(key) && !INTERFACE_ANNOTATIONS.includes(key)) yield [8, `Annotated ${key}.`];
  }
  const undone = before.ours.filter((concern) => !node.ours.includes(concern));
  if (undone.includes('cordon') && !node.cordoned && machine.hasForeignCordon && !machine.adminUncordons) {
    yield [7, "Lifted someone else's cordon."];
  }
  if (undone.length === 0) return;
  const [had, has] = [belongingsOf(before), belongingsOf(node)];
  for (const thing of machine.belongings ?? []) {
    if (had.includes(thing) && !has.includes(thing)) yield [7, `Removed ${thing}, which was there before.`];
  }
}

/** Only the worker writes a BootcNode's spec, so an annotation that comes with such a write is its own. */
export function* changingSpec(before: HostFacts | undefined, host: HostFacts): Breaches {
  for (const key of host.annotations) {
    if (!before?.annotations.includes(key) && !INTERFACE_ANNOTATIONS.includes(key)) {
      yield [8, `Annotated its BootcNode with ${key}.`];
    }
  }
}

export function* changingPod(world: World, machine: Machine, before: Resident, pod: PodFacts, now: Moment): Breaches {
  const { node } = machine;
  if (pod.evicted && !before.evicted && !node.cordoned && !couldBeMissed(world, machine.uncordonedAt, now)) {
    yield [2, `Pod ${pod.name} was evicted while the node was not cordoned.`];
  }
  const isDeleted = pod.terminating && !before.terminating && !pod.evicted;
  const isDraining = node.ours.includes('cordon') && node.ready && !machine.trip;
  if (world.terms.podsLeaveOnlyByEviction && isDeleted && isDraining && isEvictable(world, machine, before)) {
    yield [2, `Pod ${pod.name} was deleted, not evicted.`];
  }
}

export function* leaving(world: World, machine: Machine, { leftCordoned = [] }: Ending): Breaches {
  const { name, ours } = machine.node;
  const allowed = leftCordoned.includes(name) ? ['managed', 'cordon'] : ['managed'];
  for (const concern of ours) if (!allowed.includes(concern)) yield [7, `Our ${concern} is left on it.`];
  const host = world.hostOf(machine);
  if (host?.permitted && (machine.trip || !host.runsWish)) yield [7, 'A permission to reboot is left on it.'];
}

export function* telling({ terms }: World, source: string, text: string): Breaches {
  for (const [index, secret] of (terms.secrets ?? []).entries()) {
    const forms = [secret, encodeURIComponent(secret), Buffer.from(secret).toString('base64')];
    if (forms.some((form) => text.includes(form))) yield [10, `Secret number ${index + 1} is in ${source}.`];
  }
}
