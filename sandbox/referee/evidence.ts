import type { Revision } from './facts.js';
import { CLOCK_SLACK_MS, ROUNDING_MS } from './lags.js';
import { hasLabels, isOut, type ClusterState, type TrackedNode, type TrackedPod } from './state.js';

/** What the nodes and their pods show about an image. Only what is plain counts: the product may be more careful. */

const DEFAULT_GRACE_SECONDS = 120;
const DEFAULT_REBOOT_TIMEOUT_SECONDS = 1800;

/** One node's update to a digest that is new to it. It is kept by name, so it outlives a Node that is deleted. */
export interface Update {
  digest: string;
  permittedAt?: Revision;
  /** When it was first healthy on the digest. */
  healthyAt?: Revision;
  /** When it was back in service after that. */
  returnedAt?: Revision;
  unhealthySince?: Revision;
  /** When it was deleted, left the pool, or was marked for removal. */
  lostAt?: Revision;
  /** It was deleted before it was healthy, and not by an autoscaler or a preemption. */
  vanishedAt?: Revision;
}

export interface Suspicion {
  /** Completes "while …". */
  text: string;
  atMs: number;
  /** The node has been unhealthy for the whole grace, so it is a failure that the pool may tolerate. */
  hasRelapsed?: boolean;
}

/** The updates of one rollout. A new image, a new rollout or a rollback begins with none. */
export class Evidence {
  readonly updates = new Map<string, Update>();
  /** The digests against which there has been evidence. */
  private readonly blamed = new Set<string>();
  private readonly unhealthy = new Set<string>();
  private readonly dismissed = new Set<string | undefined>();

  constructor(private readonly state: ClusterState) {}

  /** Call after any change to the node or its BootcNode. */
  review(tracked: TrackedNode, now: Revision): void {
    const { node } = tracked;
    const update = this.updates.get(node.name);
    if (!update) return;
    const out = isOut(this.state, tracked);
    if (!out && !update.permittedAt) return this.forget(node.name);
    const isLost = node.isBeingRemoved || !hasLabels(node.labels, this.state.options.nodeSelector);
    if (isLost) update.lostAt ??= now;
    const host = this.state.hostOf(tracked);
    const runsIt = host?.bootedDigests.includes(update.digest) === true;
    if (tracked.reboot?.isCancelled && !runsIt) return this.forget(node.name);
    const isHealthy = runsIt && node.ready && !host.degraded;
    if (isHealthy && (!tracked.reboot || tracked.reboot.healthySinceMs !== undefined)) {
      if (!update.healthyAt && this.isOverdue(update, now)) this.blame(update.digest);
      update.healthyAt ??= now;
    }
    if (update.healthyAt && !out) update.returnedAt ??= now;
    // A node that fails in its slot needs no grace.
    if (runsIt && host.degraded && !update.returnedAt) this.blame(update.digest);

    if (update.healthyAt && runsIt && !isHealthy && !isLost) {
      update.unhealthySince ??= now;
      this.unhealthy.add(node.name);
    } else this.endSuspicion(node.name, update, now);
  }

  /** The Node is gone. */
  remove({ node }: TrackedNode, now: Revision): void {
    const update = this.updates.get(node.name);
    if (!update) return;
    if (update.permittedAt && !update.healthyAt && !update.lostAt) update.vanishedAt = now;
    update.lostAt ??= now;
    this.endSuspicion(node.name, update, now);
  }

  forget(name: string): void {
    this.updates.delete(name);
    this.unhealthy.delete(name);
  }

  blame(digest: string): void {
    this.blamed.add(digest);
  }

  /** Call before a pod's record changes, since a pod that has been unhealthy for the whole grace stays evidence. */
  reviewPod(pod: TrackedPod, now: Revision): void {
    const digest = this.updates.get(pod.node ?? '')?.digest;
    if (digest && !pod.ready && this.outlastsGrace(pod.readinessSince, now) && !this.failsElsewhere(pod, digest)) {
      this.blame(digest);
    }
  }

  dismissWorkloads(): void {
    for (const { workload } of this.state.unreadyPods.values()) this.dismissed.add(workload);
  }

  /** Whether anything so far could justify a rollback. */
  blames(digest: string, now: Revision): boolean {
    for (const pod of this.state.unreadyPods.values()) this.reviewPod(pod, now);
    const counts = (update: Update): boolean =>
      this.outlastsGrace(update.unhealthySince, now) || (!update.healthyAt && this.isOverdue(update, now));
    return this.blamed.has(digest) || [...this.updates.values()].some((each) => each.digest === digest && counts(each));
  }

  /** Nodes in their slots are left to rules 4 and 5. */
  suspicions(digest: string, now: Revision): Suspicion[] {
    const found: Suspicion[] = [];
    for (const name of this.unhealthy) {
      const since = this.inService(name, digest)?.unhealthySince;
      const hasRelapsed = this.outlastsGrace(since, now);
      if (since) found.push({ text: `the updated node ${name} was unhealthy`, atMs: since.atMs, hasRelapsed });
    }
    for (const pod of this.state.unreadyPods.values()) {
      const atMs = this.suspectSinceMs(pod, digest);
      const text = `pod ${pod.name} ${pod.crashing ? 'crashed' : 'stayed unready'} on the updated node ${pod.node}`;
      if (atMs !== undefined) found.push({ text, atMs });
    }
    return found;
  }

  private inService(name: string, digest: string): Update | undefined {
    const update = this.updates.get(name);
    const isCounted = update?.digest === digest && update.returnedAt && !update.lostAt;
    return isCounted && !this.state.out.has(name) ? update : undefined;
  }

  private suspectSinceMs(pod: TrackedPod, digest: string): number | undefined {
    const update = this.inService(pod.node ?? '', digest);
    if (!update || update.unhealthySince || !pod.workload || this.dismissed.has(pod.workload)) return undefined;
    const { longestPodStartMs = Infinity } = this.state.options;
    const sinceMs = pod.crashingSince?.atMs ?? pod.readinessSince.atMs + longestPodStartMs;
    if (sinceMs === Infinity) return undefined;
    const siblings = this.siblingsElsewhere(pod, digest);
    if (siblings.length === 0 || siblings.some(({ ready }) => !ready)) return undefined;
    return siblings.reduce((latest, { readinessSince }) => Math.max(latest, readinessSince.atMs), sinceMs);
  }

  private failsElsewhere(pod: TrackedPod, digest: string): boolean {
    return this.siblingsElsewhere(pod, digest).some(({ crashing }) => crashing) || this.hasNeverBeenReady(pod);
  }

  private hasNeverBeenReady({ workload }: TrackedPod): boolean {
    return !this.state.workloadsOnceReady.has(workload);
  }

  private siblingsElsewhere({ workload }: TrackedPod, digest: string): TrackedPod[] {
    const { state } = this;
    return [...state.nodes.values()]
      .filter((tracked) => !tracked.runs?.digests.includes(digest))
      .flatMap((tracked) => state.podsOn(tracked))
      .filter((pod) => pod.workload === workload && !pod.terminating && !pod.finished);
  }

  private endSuspicion(name: string, update: Update, now: Revision): void {
    if (this.outlastsGrace(update.unhealthySince, now)) this.blame(update.digest);
    update.unhealthySince = undefined;
    this.unhealthy.delete(name);
  }

  private isOverdue({ permittedAt, vanishedAt, lostAt }: Update, now: Revision): boolean {
    if (vanishedAt) return this.outlastsGrace(vanishedAt, now);
    const { rebootTimeoutSeconds = DEFAULT_REBOOT_TIMEOUT_SECONDS } = this.state.options;
    return hasLasted(permittedAt, lostAt ?? now, rebootTimeoutSeconds);
  }

  private outlastsGrace(since: Revision | undefined, now: Revision): boolean {
    return hasLasted(since, now, this.state.options.failureGraceSeconds ?? DEFAULT_GRACE_SECONDS);
  }
}

function hasLasted(since: Revision | undefined, now: Revision, seconds: number): boolean {
  return since !== undefined && now.atMs - since.atMs + ROUNDING_MS + CLOCK_SLACK_MS >= seconds * 1000;
}
