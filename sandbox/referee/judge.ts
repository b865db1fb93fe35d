import type { Change, HostFacts, Moment, NodeFacts, PodFacts, Sighting } from './facts.js';
import * as rules from './rules.js';
import type { Ending, Terms, TimedNote, Violation } from './terms.js';
import {
  ailment,
  cameBackOnOldImage,
  hasBooted,
  hasLabels,
  isOut,
  isUnavailable,
  readyDaemonSets,
  World,
  type Machine,
  type Resident,
  type Trip,
} from './world.js';

export interface History {
  sightings: readonly Sighting[];
  notes: readonly TimedNote[];
  /** Sightings up to this version set the fixture, and are not judged. */
  startVersion: number;
}

export interface Verdict {
  violations: Violation[];
  /** A node appears once for each time that we cordoned it. */
  cordonOrder: string[];
  permissions: Map<string, number>;
  peakOut: number;
}

/** Replays a history in the API server's order. A note comes after the write that has its version. */
export function judge({ sightings, notes, startVersion }: History, terms: Terms, ending: Ending = {}): Verdict {
  const members = new Set<string | undefined>();
  for (const { kind, facts } of sightings) {
    if (kind === 'node' && hasLabels(facts.labels, terms.nodeSelector)) members.add(facts.name);
  }
  const ours = sightings.filter(({ kind, facts }) =>
    kind === 'pod' ? !facts.node || members.has(facts.node) : members.has(facts.name),
  );
  const replay = new Replay(new World(terms), startVersion);
  for (const entry of [...ours, ...notes].sort((a, b) => a.version - b.version)) replay.take(entry);
  if (ending.ended) replay.end(ending);
  return replay.verdict;
}

class Replay {
  readonly verdict: Verdict = { violations: [], cordonOrder: [], permissions: new Map(), peakOut: 0 };
  private isJudging = false;

  constructor(
    private readonly world: World,
    private readonly startVersion: number,
  ) {}

  take(entry: Sighting | TimedNote): void {
    this.isJudging = entry.version > this.startVersion || !('facts' in entry);
    if (entry.kind === 'node') this.seeNode(entry);
    else if (entry.kind === 'host') this.seeHost(entry);
    else if (entry.kind === 'pod') this.seePod(entry);
    else this.heed(entry);
  }

  end(ending: Ending): void {
    this.isJudging = true;
    for (const [name, machine] of this.world.machines) this.report(name, rules.leaving(this.world, machine, ending));
  }

  private report(node: string, breaches: Iterable<[number, string]>): void {
    for (const [rule, message] of breaches) if (this.isJudging) this.verdict.violations.push({ rule, node, message });
  }

  private heed(note: TimedNote): void {
    const { world } = this;
    if (note.kind === 'text') return this.report('', rules.telling(world, note.source, note.text));
    if (note.kind === 'budget') world.budget = note.maxUnavailable;
    if (note.kind === 'closed') world.closed = note;
    if (note.kind === 'open') {
      if (world.closed) world.grantsSince = note.version;
      world.closed = undefined;
    }
    if (note.kind === 'retarget') {
      const isChange = note.newImage ?? (note.rollback && !world.isRollback);
      world.isRollback = note.rollback ?? false;
      world.failures.clear();
      for (const machine of world.machines.values()) {
        this.forgive(machine);
        if (isChange && world.out.has(machine.node.name) && !machine.trip)
          machine.abandoned = { version: note.version, atMs: note.atMs, wish: world.hostOf(machine)?.wish };
      }
    }
    if (!('node' in note)) return;
    const machine = world.machines.get(note.node);
    if (note.kind === 'uncordon') {
      if (machine) machine.adminUncordons = true;
      return;
    }
    for (const [uid, { node }] of world.failures) if (node === note.node) world.failures.delete(uid);
    if (note.kind === 'skip') return void world.skipped.add(note.node);
    world.skipped.delete(note.node);
    if (machine) this.forgive(machine);
  }

  private forgive(machine: Machine): void {
    machine.spentWish = undefined;
    if (machine.trip) machine.trip.isSuperseded = true;
  }

  private seeNode({ facts: node, gone, ...now }: Change<NodeFacts>): void {
    const { world } = this;
    const known = world.machines.get(node.name);
    if (known && (gone || known.node.uid !== node.uid)) this.lose(known, now);
    if (gone) return;
    const machine = world.machines.get(node.name) ?? { node };
    const before = machine.node;
    machine.node = node;
    world.machines.set(node.name, machine);
    this.report(node.name, rules.changingNode(machine, before));

    if (node.ours.includes('cordon') && !before.ours.includes('cordon')) {
      if (this.isJudging) this.verdict.cordonOrder.push(node.name);
      machine.cordonedAt = now;
    }
    if (before.cordoned && !node.cordoned) machine.uncordonedAt = now;
    if (!node.ours.includes('cordon')) machine.hasForeignCordon = node.cordoned;
    // bootc-operator's cordon becomes ours with its slot.
    else if (world.hostOf(machine)?.annotations.includes(rules.OPERATOR_SLOT)) machine.hasForeignCordon = false;
    if (!isOut(world, machine)) machine.belongings = rules.belongingsOf(node);
    this.review(machine, now);
  }

  private lose({ node, trip }: Machine, now: Moment): void {
    const { world } = this;
    const wasWell = trip?.wellSinceMs !== undefined || trip?.longestWellMs !== undefined;
    if (trip && !wasWell && !trip.isCalledOff && !trip.isSuperseded) this.fail(node, now);
    this.free(node.name, now);
    world.machines.delete(node.name);
    world.unavailableSince.delete(node.name);
  }

  private fail({ name, uid }: NodeFacts, now: Moment): void {
    const { failures, skipped } = this.world;
    if (!failures.has(uid) && !skipped.has(name)) failures.set(uid, { ...now, node: name });
  }

  private free(name: string, now: Moment): void {
    const { world } = this;
    const holders = world.slotHolders();
    if (holders.length >= world.budget && holders.includes(name)) world.grantsSince = now.version;
    world.out.delete(name);
  }

  private seeHost({ facts: host, gone, ...now }: Change<HostFacts>): void {
    const { world, verdict } = this;
    const known = world.hosts.get(host.name);
    const before = known?.uid === host.uid ? known : undefined;
    if (!gone) world.hosts.set(host.name, host);
    else if (before) world.hosts.delete(host.name);
    const machine = world.machines.get(host.name);
    if (!machine) return;
    if (gone) return this.review(machine, now);

    const isNewSpec = before?.wish !== host.wish || before.permitted !== host.permitted;
    if (isNewSpec) this.report(host.name, rules.changingSpec(before, host));
    if (isNewSpec && host.permitted && !host.runsWish && this.isJudging) {
      verdict.permissions.set(host.name, (verdict.permissions.get(host.name) ?? 0) + 1);
      if (!world.hostOf(machine)) this.report(host.name, [[2, 'Permitted to reboot as the Node that it replaced.']]);
      this.report(host.name, rules.permitting(world, machine, { before, host }, now));
      machine.trip = {
        wish: host.wish,
        bootIdBefore: machine.node.bootId,
        daemonSets: readyDaemonSets(world, machine),
        endedDaemonSets: new Set(),
        isSuperseded: machine.abandoned?.wish === host.wish && !rules.hasTakenHold(world, machine.abandoned, now),
      };
      machine.abandoned = undefined;
    }
    if (host.rebooting && host.permitted && machine.trip) {
      if (!before?.rebooting || before.bootId !== host.bootId) {
        this.report(host.name, rules.announcingReboot(machine, host));
      }
      machine.trip.announcedIn = host.bootId;
    }
    if (host.hasStagedWish) machine.stagedAt ??= now;
    this.review(machine, now);
  }

  private seePod({ facts: pod, gone, ...now }: Change<PodFacts>): void {
    const { world } = this;
    if (!pod.node) return void world.unscheduledPods.add(pod.uid);
    const residents = world.pods.get(pod.node) ?? new Map<string, Resident>();
    world.pods.set(pod.node, residents);
    const before = residents.get(pod.uid);
    const { arrivedAt = now, passedScheduler = !world.unscheduledPods.delete(pod.uid) } = before ?? {};
    if (gone) residents.delete(pod.uid);
    else residents.set(pod.uid, { ...pod, arrivedAt, passedScheduler });
    const machine = world.machines.get(pod.node);
    if (!machine) return;
    if (pod.finished && pod.daemonSet && machine.trip?.daemonSets.includes(pod.daemonSet)) {
      machine.trip.endedDaemonSets.add(pod.daemonSet);
    }
    const after = { ...pod, terminating: pod.terminating || gone === true };
    if (before) this.report(pod.node, rules.changingPod(world, machine, before, after, now));
    this.review(machine, now);
  }

  /** Draws the consequences of any change to a node, its BootcNode or its pods. */
  private review(machine: Machine, now: Moment): void {
    const { world, verdict } = this;
    const { name } = machine.node;
    if (machine.trip) this.follow(machine, machine.trip, now);
    if (isOut(world, machine) && !world.out.has(name)) {
      this.report(name, rules.takingOut(world, machine, now));
      world.out.add(name);
      verdict.peakOut = Math.max(verdict.peakOut, world.out.size);
    } else if (!isOut(world, machine) && world.out.has(name)) {
      this.report(name, rules.givingBack(world, machine, now));
      this.free(name, now);
      machine.trip = machine.adminUncordons = machine.abandoned = undefined;
    }
    if (!isUnavailable(world, machine)) world.unavailableSince.delete(name);
    else if (!world.unavailableSince.has(name)) world.unavailableSince.set(name, now);
  }

  private follow(machine: Machine, trip: Trip, now: Moment): void {
    const { world } = this;
    const host = world.hostOf(machine);
    const isSameBoot = !hasBooted(machine, trip) && (host?.bootId ?? trip.bootIdBefore) === trip.bootIdBefore;
    if (host?.reportIsCurrent && !host.permitted && !host.rebooting && isSameBoot) {
      trip.isCalledOff ||= !(host.wish === trip.wish && host.runsWish);
    }
    if (trip.isCalledOff) return;
    if (hasBooted(machine, trip) && !trip.isSuperseded) machine.spentWish = trip.wish;
    if (cameBackOnOldImage(world, machine, trip)) this.fail(machine.node, now);
    if (ailment(world, machine, trip) === undefined) {
      trip.wellSinceMs ??= now.atMs;
      world.failures.delete(machine.node.uid);
    } else if (trip.wellSinceMs !== undefined) {
      trip.longestWellMs = Math.max(trip.longestWellMs ?? 0, now.atMs - trip.wellSinceMs);
      trip.wellSinceMs = undefined;
    }
  }
}
