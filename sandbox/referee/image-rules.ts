import { Evidence, type Suspicion, type Update } from './evidence.js';
import type { HostFacts, Revision } from './facts.js';
import { CLOCK_SLACK_MS, hasTakenEffect, noticedByMs } from './lags.js';
import type { Breaches } from './rules.js';
import type { ClusterState, TrackedNode } from './state.js';

/** Rule 12, for one rollout: a batch passes on evidence, and an image is blamed on evidence. */
export class ImageRules {
  readonly evidence: Evidence;
  private readonly retried = new Set<string>();
  private batchIndex = 0;
  private batchNodes = new Set<string>();

  constructor(private readonly state: ClusterState) {
    this.evidence = new Evidence(state);
  }

  retry(name: string): void {
    this.retried.add(name);
    const update = this.evidence.updates.get(name);
    if (update?.returnedAt) this.evidence.forget(name);
  }

  *checkTakeOut(tracked: TrackedNode, now: Revision): Breaches {
    const { state, evidence } = this;
    const { name } = tracked.node;
    const earliestGrantMs = Math.max(state.grantsSince.atMs, tracked.stagedAt?.atMs ?? 0);
    const { removalSince } = tracked;
    if (removalSince && this.wasKnown(removalSince, earliestGrantMs, now)) {
      yield [12, 'Taken out while it was being removed.'];
    }
    const digest = this.newDigestOf(tracked);
    if (digest === undefined) return;
    evidence.forget(name);
    if (!this.retried.has(name)) {
      const passedAtMs = yield* this.checkBatch(name, now);
      const decidedAtMs = Math.max(earliestGrantMs, passedAtMs ?? 0);
      const known = evidence.suspicions(digest, now).filter((each) => this.wasKnown(each, decidedAtMs, now));
      const [hold] = passedAtMs === undefined ? this.withoutTolerated(known) : known;
      if (hold) yield [12, `Taken out while ${hold.text}.`];
    }
    evidence.updates.set(name, { digest });
  }

  *checkPermission(tracked: TrackedNode, now: Revision): Breaches {
    const { state, evidence } = this;
    const { name } = tracked.node;
    const digest = this.newDigestOf(tracked);
    if (digest === undefined) return;
    const lostAt = evidence.updates.get(name)?.lostAt;
    evidence.forget(name);
    evidence.updates.set(name, { digest, permittedAt: now, lostAt });
    const known = evidence.suspicions(digest, now).filter((each) => hasTakenEffect(state, each, now));
    const [hold] = this.withoutTolerated(known);
    if (hold && !this.retried.has(name)) yield [12, `Permitted to reboot while ${hold.text}.`];
  }

  /** The end of a rollout passes its last batch. */
  *checkSuccess(digests: readonly string[], now: Revision): Breaches {
    const returns = [...this.evidence.updates.values()].map(({ returnedAt }) => returnedAt?.atMs ?? 0);
    const earliestEndMs = returns.reduce((latest, atMs) => Math.max(latest, atMs), 0);
    const suspicions = digests.flatMap((digest) => this.evidence.suspicions(digest, now));
    const hold = suspicions.find((each) => this.wasKnown(each, earliestEndMs, now));
    if (hold) yield [12, `The rollout succeeded while ${hold.text}.`];
  }

  /** The digest from which this write takes the node back. One that was asked for has a note, which ends the rollout. */
  rejectedBy({ node, formerDigests }: TrackedNode, host: HostFacts): string | undefined {
    const digest = this.evidence.updates.get(node.name)?.digest;
    const goesBack = host.desiredDigest !== digest && formerDigests?.has(host.desiredDigest);
    return digest && goesBack && host.bootedDigests.includes(digest) ? digest : undefined;
  }

  *checkRollback(rejected: string, now: Revision): Breaches {
    if (this.state.options.onFailure === 'Halt') yield [12, 'Rolled back unasked, in a pool that halts on failure.'];
    else if (!this.evidence.blames(rejected, now)) yield [12, `Rolled back with no evidence against ${rejected}.`];
  }

  /** Undefined for a node that goes back to a digest, or reboots into the one that it runs. Nothing holds those. */
  private newDigestOf(tracked: TrackedNode): string | undefined {
    const { state } = this;
    const digest = state.hostOf(tracked)?.desiredDigest;
    const isExempt = state.isRollback || state.skipped.has(tracked.node.name);
    return isExempt || tracked.formerDigests?.has(digest ?? '') ? undefined : digest;
  }

  /** Whether a decision that was made no sooner than `earliestMs`, and shows only now, came after the change. */
  private wasKnown(change: { atMs: number }, earliestMs: number, now: Revision): boolean {
    const { state } = this;
    return noticedByMs(state, change) <= Math.min(earliestMs, now.atMs) || hasTakenEffect(state, change, now);
  }

  /** Within a batch, the pool goes on past fewer relapsed nodes than would halt it. */
  private withoutTolerated(suspicions: Suspicion[]): Suspicion[] {
    const suspects = suspicions.filter(({ hasRelapsed }) => !hasRelapsed);
    const relapses = suspicions.length - suspects.length;
    return relapses >= (this.state.options.haltAfterFailures ?? 2) ? suspicions : suspects;
  }

  /** Adds the node to a batch. If it can only be of the next one, returns the earliest time at which this one passed. */
  private *checkBatch(name: string, now: Revision): Generator<[rule: number, message: string], number | undefined> {
    const { batches = [] } = this.state.options;
    const { size, soakSeconds = 0 } = batches[this.batchIndex] ?? {};
    if (size === undefined || this.batchIndex === batches.length - 1) return undefined;
    const members = [...this.batchNodes].flatMap((each) => this.evidence.updates.get(each) ?? []);
    const isFull = members.filter(({ lostAt }) => !lostAt).length >= size;
    const obstacle = this.obstacleTo(members, soakSeconds * 1000, now);
    // A batch that has lost a node may have passed without it, or may take another in its place.
    if (!isFull && (members.length < size || obstacle)) return void this.batchNodes.add(name);
    if (obstacle) yield [12, `Taken out beyond batch ${this.batchIndex}, ${obstacle}.`];
    this.batchIndex++;
    this.batchNodes = new Set([name]);
    const returnedAtMs = Math.max(...members.map(({ returnedAt }) => returnedAt?.atMs ?? 0));
    return isFull ? returnedAtMs + soakSeconds * 1000 : undefined;
  }

  private obstacleTo(members: readonly Update[], soakMs: number, now: Revision): string | undefined {
    const present = members.filter(({ lostAt }) => !lostAt);
    if (present.some(({ returnedAt }) => !returnedAt)) return 'whose nodes were not all back in service';
    const healthyAtMs = (present.length > 0 ? present : members).map(({ healthyAt }) => healthyAt?.atMs ?? 0);
    const endsAtMs = Math.max(...healthyAtMs) + soakMs;
    const isProof = ({ healthyAt, lostAt }: Update): boolean =>
      healthyAt !== undefined &&
      (!lostAt || lostAt.version < healthyAt.version || noticedByMs(this.state, lostAt) >= endsAtMs);
    if (!members.some(isProof)) return 'which had no updated node';
    const leftMs = endsAtMs - now.atMs;
    return leftMs > CLOCK_SLACK_MS ? `with ${leftMs} ms of its soak to go` : undefined;
  }
}
