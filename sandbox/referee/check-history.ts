import { checkClaim } from './claims.js';
import type { ObjectChange, HostFacts, Revision, NodeFacts, PodFacts, RecordedChange } from './facts.js';
import { ImageRules } from './image-rules.js';
import { couldBeMissed, hasTakenEffect } from './lags.js';
import * as rules from './rules.js';
import type { Claim, EndState, RefereeOptions, TimedNote, Violation } from './options.js';
import {
  healthIssue,
  cameBackOnOldImage,
  hasBooted,
  hasLabels,
  isOut,
  isUnavailable,
  readyDaemonSets,
  ClusterState,
  type TrackedNode,
  type TrackedPod,
  type TrackedReboot,
} from './state.js';
import { recordBootedImage, recordNodeTimes, recordPod } from './tracking.js';

export interface History {
  changes: readonly RecordedChange[];
  notes: readonly TimedNote[];
  /** Changes up to this version are the fixture, and are not checked. */
  startVersion: number;
}

export interface SafetyReport {
  violations: Violation[];
  /** A node appears once for each time that we cordoned it. */
  cordonOrder: string[];
  permissions: Map<string, number>;
  peakOut: number;
}

/** Replays a history in the API server's order. A note comes after the write that has its version. */
export function checkHistory(history: History, options: RefereeOptions, endState: EndState = {}): SafetyReport {
  const { changes, notes, startVersion } = history;
  const members = new Set<string | undefined>();
  for (const { kind, facts } of changes) {
    if (kind === 'node' && hasLabels(facts.labels, options.nodeSelector)) members.add(facts.name);
  }
  const ours = changes.filter(({ kind, facts }) =>
    kind === 'pod' ? !facts.node || members.has(facts.node) : members.has(facts.name),
  );
  const replay = new Replay(new ClusterState(options), startVersion);
  for (const entry of [...ours, ...notes].sort((a, b) => a.version - b.version)) replay.apply(entry);
  if (endState.ended) replay.end(endState);
  return replay.result;
}

class Replay {
  /** To the next Node of that name, the deletion is an uncordon. */
  private readonly deletedWhileCordoned = new Map<string, Revision>();
  readonly result: SafetyReport = { violations: [], cordonOrder: [], permissions: new Map(), peakOut: 0 };
  private isChecking = false;
  private imageRules: ImageRules;

  constructor(
    private readonly state: ClusterState,
    private readonly startVersion: number,
  ) {
    this.imageRules = new ImageRules(state);
  }

  apply(entry: RecordedChange | TimedNote): void {
    this.isChecking = entry.version > this.startVersion || !('facts' in entry);
    if (entry.kind === 'node') this.applyNode(entry);
    else if (entry.kind === 'host') this.applyHost(entry);
    else if (entry.kind === 'pod') this.applyPod(entry);
    else this.applyNote(entry);
  }

  end(endState: EndState): void {
    this.isChecking = true;
    for (const [name, tracked] of this.state.nodes)
      this.report(name, rules.checkEndState(this.state, tracked, endState));
  }

  private report(node: string, breaches: Iterable<[number, string]>): void {
    for (const [rule, message] of breaches) if (this.isChecking) this.result.violations.push({ rule, node, message });
  }

  private applyNote(note: TimedNote): void {
    const { state } = this;
    if (note.kind === 'text') return this.report('', rules.checkSecrets(state, note.source, note.text));
    if (note.kind === 'claim') return this.applyClaim(note);
    if (note.kind === 'blame') this.imageRules.evidence.blame(note.digest);
    if (note.kind === 'dismiss') this.imageRules.evidence.dismissWorkloads();
    if (note.kind === 'budget') state.budget = note.maxUnavailable;
    if (note.kind === 'closed') state.closed = note;
    if (note.kind === 'open') {
      if (state.closed) state.grantsSince = note;
      state.closed = undefined;
    }
    if (note.kind === 'reset') state.resetAt = note;
    if (note.kind === 'retarget' && note.newRollout) state.startedAt = note;
    if (note.kind === 'retarget' || note.kind === 'reset') this.retarget(note);
    if (!('node' in note)) return;
    const tracked = state.nodes.get(note.node);
    if (note.kind === 'uncordon') {
      if (tracked) tracked.adminUncordons = true;
      return;
    }
    this.clearFailures(note.node);
    if (note.kind === 'skip') {
      this.imageRules.evidence.forget(note.node);
      return void state.skipped.add(note.node);
    }
    this.imageRules.retry(note.node);
    state.skipped.delete(note.node);
    if (tracked) this.supersedeReboot(tracked);
  }

  private applyClaim(claim: Claim & Revision): void {
    for (const [node, message] of checkClaim(this.state, claim)) this.report(node, [[13, message]]);
    if (claim.allRun) this.report('', this.imageRules.checkSuccess(claim.allRun, { ...claim, atMs: claim.madeAtMs }));
  }

  private retarget({ rollback, newImage, version, atMs }: Revision & { rollback?: boolean; newImage?: boolean }): void {
    const { state } = this;
    const isChange = newImage ?? (rollback && !state.isRollback);
    state.isRollback = rollback ?? false;
    state.failures.clear();
    this.imageRules = new ImageRules(state);
    for (const tracked of state.nodes.values()) {
      this.supersedeReboot(tracked);
      if (isChange && state.out.has(tracked.node.name) && !tracked.reboot)
        tracked.abandoned = { version, atMs, desired: state.hostOf(tracked)?.desired };
    }
  }

  private supersedeReboot(tracked: TrackedNode): void {
    tracked.rebootedFor = undefined;
    if (tracked.reboot) tracked.reboot.isSuperseded = true;
  }

  private applyNode({ facts: node, gone, ...now }: ObjectChange<NodeFacts>): void {
    const { state } = this;
    const known = state.nodes.get(node.name);
    if (known && (gone || known.node.uid !== node.uid)) this.removeNode(known, now);
    if (gone) return;
    const tracked = state.nodes.get(node.name) ?? { node, uncordonedAt: this.deletedWhileCordoned.get(node.name) };
    const before = tracked.node;
    tracked.node = node;
    state.nodes.set(node.name, tracked);
    this.report(node.name, rules.checkNodeChange(tracked, before));
    recordNodeTimes(state, tracked, before, now);

    if (node.ours.includes('cordon') && !before.ours.includes('cordon')) {
      if (this.isChecking) this.result.cordonOrder.push(node.name);
      tracked.cordonedAt = now;
    }
    if (before.cordoned && !node.cordoned) tracked.uncordonedAt = now;
    if (!node.ours.includes('cordon')) tracked.hasForeignCordon = node.cordoned;
    // bootc-operator's cordon becomes ours with its slot.
    else if (state.hostOf(tracked)?.annotations.includes(rules.OPERATOR_SLOT)) tracked.hasForeignCordon = false;
    if (!isOut(state, tracked)) tracked.originalKeys = rules.othersKeysOf(tracked);
    this.review(tracked, now);
  }

  private removeNode(tracked: TrackedNode, now: Revision): void {
    if (tracked.node.cordoned) this.deletedWhileCordoned.set(tracked.node.name, now);
    const { state } = this;
    const { node, reboot } = tracked;
    const wasHealthy = reboot?.healthySinceMs !== undefined || reboot?.longestHealthyMs !== undefined;
    const isFailure = reboot && !wasHealthy && !reboot.isCancelled && !reboot.isSuperseded && !node.isBeingRemoved;
    if (isFailure && !reboot.isForgotten) this.fail(node, now);
    this.imageRules.evidence.remove(tracked, now);
    state.lastDeparture = now;
    this.releaseSlot(node.name, now);
    state.nodes.delete(node.name);
    state.unavailableSince.delete(node.name);
  }

  private fail({ name, uid }: NodeFacts, now: Revision): void {
    const { failures, skipped } = this.state;
    if (!failures.has(uid) && !skipped.has(name)) failures.set(uid, { ...now, node: name });
  }

  private clearFailures(name: string): void {
    const { failures } = this.state;
    for (const [uid, { node }] of failures) if (node === name) failures.delete(uid);
  }

  private releaseSlot(name: string, now: Revision): void {
    const { state } = this;
    const holders = state.slotHolders();
    if (holders.length >= state.budget && holders.includes(name)) state.grantsSince = now;
    state.out.delete(name);
  }

  private applyHost({ facts: host, gone, ...now }: ObjectChange<HostFacts>): void {
    const { state, result } = this;
    const known = state.hosts.get(host.name);
    const before = known?.uid === host.uid ? known : undefined;
    if (!gone) state.hosts.set(host.name, host);
    else if (before) state.hosts.delete(host.name);
    const tracked = state.nodes.get(host.name);
    if (!tracked) return;
    if (gone) return this.review(tracked, now);

    const isNewSpec = before?.desired !== host.desired || before.permitted !== host.permitted;
    recordBootedImage(state, tracked, now);
    if (isNewSpec) this.report(host.name, rules.checkSpecChange(before, host));
    const rejected = isNewSpec && state.options.onFailure && this.imageRules.rejectedBy(tracked, host);
    if (rejected) {
      this.report(host.name, this.imageRules.checkRollback(rejected, now));
      this.retarget({ ...now, rollback: true });
    }
    if (isNewSpec && host.permitted && !host.runsDesired && this.isChecking) {
      result.permissions.set(host.name, (result.permissions.get(host.name) ?? 0) + 1);
      if (!state.hostOf(tracked)) this.report(host.name, [[2, 'Permitted to reboot as the Node that it replaced.']]);
      this.report(host.name, rules.checkPermission(state, tracked, { before, host }, now));
      this.report(host.name, this.imageRules.checkPermission(tracked, now));
      tracked.reboot = {
        desired: host.desired,
        bootIdBefore: tracked.node.bootId,
        daemonSets: readyDaemonSets(state, tracked),
        endedDaemonSets: new Set(),
        isSuperseded: tracked.abandoned?.desired === host.desired && !hasTakenEffect(state, tracked.abandoned, now),
        isForgotten: couldBeMissed(state, state.resetAt, now),
        mayPredateStart: mayPredateStart(state, tracked, now),
      };
      tracked.abandoned = undefined;
    }
    if (host.rebooting && host.permitted && tracked.reboot) {
      if (!before?.rebooting || before.bootId !== host.bootId) {
        this.report(host.name, rules.checkRebootReport(tracked, host));
      }
      tracked.reboot.announcedIn = host.bootId;
    }
    if (host.hasStagedDesired) tracked.stagedAt ??= now;
    this.review(tracked, now);
  }

  private applyPod({ facts: pod, gone, ...now }: ObjectChange<PodFacts>): void {
    const { state } = this;
    if (!pod.node) return void state.unscheduledPods.add(pod.uid);
    const pods = state.pods.get(pod.node) ?? new Map<string, TrackedPod>();
    state.pods.set(pod.node, pods);
    const before = pods.get(pod.uid);
    if (before) this.imageRules.evidence.reviewPod(before, now);
    recordPod(state, pods, { facts: pod, gone, ...now });
    const tracked = state.nodes.get(pod.node);
    if (!tracked) return;
    if (pod.finished && pod.daemonSet && tracked.reboot?.daemonSets.includes(pod.daemonSet)) {
      tracked.reboot.endedDaemonSets.add(pod.daemonSet);
    }
    const after = { ...pod, terminating: pod.terminating || gone === true };
    if (before) this.report(pod.node, rules.checkPodChange(state, tracked, before, after, now));
    this.review(tracked, now);
  }

  /** Updates a node's state and checks the rules after any change to it, its BootcNode or its pods. */
  private review(tracked: TrackedNode, now: Revision): void {
    const { state, result } = this;
    const { name } = tracked.node;
    if (tracked.reboot) this.trackReboot(tracked, tracked.reboot, now);
    if (isOut(state, tracked) && !state.out.has(name)) {
      this.report(name, rules.checkTakeOut(state, tracked, now));
      this.report(name, this.imageRules.checkTakeOut(tracked, now));
      state.out.add(name);
      result.peakOut = Math.max(result.peakOut, state.out.size);
    } else if (!isOut(state, tracked) && state.out.has(name)) {
      this.report(name, rules.checkReturn(state, tracked, now));
      this.releaseSlot(name, now);
      tracked.reboot = tracked.adminUncordons = tracked.abandoned = undefined;
    }
    const { evidence } = this.imageRules;
    evidence.review(tracked, now);
    // A Node that was deleted has registered again, and is healthy.
    if (evidence.updates.get(name)?.vanishedAt && evidence.updates.get(name)?.healthyAt) this.clearFailures(name);
    if (!isUnavailable(state, tracked)) state.unavailableSince.delete(name);
    else if (!state.unavailableSince.has(name)) state.unavailableSince.set(name, now);
  }

  private trackReboot(tracked: TrackedNode, reboot: TrackedReboot, now: Revision): void {
    const { state } = this;
    const host = state.hostOf(tracked);
    const isSameBoot = !hasBooted(tracked, reboot) && (host?.bootId ?? reboot.bootIdBefore) === reboot.bootIdBefore;
    if (host?.reportIsCurrent && !host.permitted && !host.rebooting && isSameBoot) {
      reboot.isCancelled ||= !(host.desired === reboot.desired && host.runsDesired);
    }
    if (reboot.isCancelled) return;
    // The earlier rollout's child gives up the slot as it ends.
    reboot.predatesStart ||= reboot.mayPredateStart && !tracked.node.ours.includes('slot');
    if (reboot.predatesStart) tracked.rebootedFor = undefined;
    else if (hasBooted(tracked, reboot) && !reboot.isSuperseded) tracked.rebootedFor = reboot.desired;
    if (host && cameBackOnOldImage(state, tracked, reboot)) {
      this.fail(tracked.node, now);
      this.imageRules.evidence.blame(host.desiredDigest);
    }
    if (healthIssue(state, tracked, reboot) === undefined) {
      reboot.healthySinceMs ??= now.earliestMs ?? now.atMs;
      state.failures.delete(tracked.node.uid);
    } else if (reboot.healthySinceMs !== undefined) {
      reboot.longestHealthyMs = Math.max(reboot.longestHealthyMs ?? 0, now.atMs - reboot.healthySinceMs);
      reboot.healthySinceMs = undefined;
    }
  }
}

/** Whether a permission may rest on a permit of the rollout before this one. */
function mayPredateStart(state: ClusterState, { cordonedAt, reboot }: TrackedNode, now: Revision): boolean {
  const { startedAt } = state;
  if (!startedAt || !cordonedAt || reboot) return false;
  return cordonedAt.version <= startedAt.version && !hasTakenEffect(state, startedAt, now);
}
