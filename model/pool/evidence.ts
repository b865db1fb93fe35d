import { degradation, digestIn, hasDigest } from '../api/bootc-node.js';
import { amountOf, type RolloutSpec } from '../api/pool.js';
import { digestsOf } from '../image/image.js';
import type { NodeView } from '../kube/cluster.js';
import { isUnhealthy, type Replicas } from '../kube/workloads.js';
import type { Cause, Reason, RolloutSummary } from '../status/status.js';
import { clipCause, listSome, plural } from '../text/text.js';
import type { Machine } from './planner/draft.js';
import type { Failure, Halt, Member, PoolState } from './state.js';

/** What counts for an image, against it, as a suspicion or as nothing. `docs/evidence.md` has the same as a table. */

export const DEFAULT_GRACE_SECONDS = 120;
/** A large workload always has a few pods that are unhealthy. */
const LEAST_UNHEALTHY_SHARE = 0.1;

/** Only a failure in a slot for one of these reasons counts against the image. */
export const IMAGE_FAILURES: readonly Reason[] = [
  'OldImage',
  'Degraded',
  'RebootTimeout',
  'CheckTimeout',
  'HookFailed',
];

export function graceMsOf({ failureGraceSeconds = DEFAULT_GRACE_SECONDS }: RolloutSpec): number {
  return failureGraceSeconds * 1000;
}

export function runsImage({ image }: Pick<PoolState, 'image'>, { bootc }: Machine): boolean {
  return image !== undefined && hasDigest(bootc?.status?.booted, digestsOf(image));
}

export function isImage({ image }: Pick<PoolState, 'image'>, reference: string): boolean {
  return image !== undefined && digestsOf(image).includes(digestIn(reference) ?? '');
}

/** What is wrong with a node, as the end of a sentence. */
export function symptomOf({ node, bootc }: Machine): string | undefined {
  const complaint = bootc && degradation(bootc);
  return complaint ? `is Degraded: ${clipCause(complaint)}` : node.ready ? undefined : 'is NotReady.';
}

export function isHealthy(machine: Machine): boolean {
  return symptomOf(machine) === undefined;
}

/** Whether its health speaks for or against the image: this rollout booted it there, and nobody is removing it. */
export function isEvidence(member: Member | undefined, node: NodeView | undefined): boolean {
  return member?.updated === true && member.state === 'done' && node?.retiring === false;
}

/** Unchanged nodes are down about as often. With none to compare, it takes the whole cluster being down. */
export function isOutage(updated: readonly Machine[], unchanged: readonly Machine[]): boolean {
  const downShare = (all: readonly Machine[]): number => all.filter(({ node }) => !node.ready).length / all.length;
  const inService = unchanged.filter(({ node }) => !node.ours.cordon && !node.retiring);
  if (inService.length === 0) return updated.length > 1 && downShare(updated) === 1;
  return downShare(updated) <= 2 * downShare(inService);
}

/** Preemption also takes a node that is NotReady. But so does auto-repair, which would use up every canary in turn. */
export function haltForLosses(lost: readonly string[], updated: readonly Machine[]): Halt | undefined {
  if (lost.length <= Math.max(1, updated.filter(isHealthy).length)) return undefined;
  const message = `These were unhealthy after their update, and were then removed: ${listSome(lost)}.`;
  return inconclusive({ reason: 'NodesLost', message });
}

/**
 * Compares a workload's pods on updated nodes with their siblings on unchanged ones. `suspect` can halt a rollout.
 * `against` can also reject the image, so pods must have run, and failed, and only there.
 */
export function judgeWorkload(
  updated: Replicas,
  unchanged: Replicas,
  wasHealthy: boolean,
): 'against' | 'suspect' | 'neither' {
  const [here, elsewhere] = [unhealthyShare(updated), unhealthyShare(unchanged)];
  if (here === undefined || here < LEAST_UNHEALTHY_SHARE) return 'neither';
  if (elsewhere === undefined) return wasHealthy ? 'suspect' : 'neither';
  if (here <= 2 * elsewhere) return 'neither';
  const hasRun = updated.some(({ health }) => health === 'crashing' || health === 'unready');
  return hasRun && here >= 0.5 && elsewhere === 0 ? 'against' : 'suspect';
}

function unhealthyShare(replicas: Replicas): number | undefined {
  const judged = replicas.filter(({ health }) => health !== 'starting');
  return judged.length === 0 ? undefined : judged.filter(({ health }) => isUnhealthy(health)).length / judged.length;
}

export function inconclusive(cause: Cause): Halt {
  return { ...cause, isInconclusive: true };
}

/** A cloud controller may delete the Node of a host that is only rebooting, so that counts fully after the grace. */
export function firmAtMs({ wait, isInconclusive }: Failure, spec: RolloutSpec): number | undefined {
  if (isInconclusive) return undefined;
  return wait.reason === 'Deleted' ? Date.parse(wait.since) + graceMsOf(spec) : 0;
}

export function haltForFailures({ failures, pool }: PoolState, members: number, nowMs: number): Halt | undefined {
  const { rollout } = pool.spec;
  const limit = Math.max(1, amountOf(rollout.haltAfterFailures, members));
  if (failures.length < limit) return undefined;
  const names = listSome(failures.map(({ node }) => node));
  const message = `${plural(failures.length, 'node')} failed on this image: ${names}.`;
  const cause: Cause = { reason: 'TooManyFailures', message };
  const isFirm = (failure: Failure): boolean => (firmAtMs(failure, rollout) ?? Infinity) <= nowMs;
  return failures.filter(isFirm).length < limit ? inconclusive(cause) : cause;
}

/** One relapse keeps a batch from passing. It rejects the image only if no updated node is healthy. */
export function haltForRelapses({ failures }: PoolState, updated: readonly Machine[]): Halt | undefined {
  const relapses = failures.filter(({ wait }) => wait.reason === 'Relapsed');
  if (relapses.length === 0) return undefined;
  const nodes = relapses.map(({ node }) => node);
  const cause: Cause = { reason: 'FailedNodes', message: `These failed after their update: ${listSome(nodes)}.` };
  const isUnclear = updated.some(isHealthy) || relapses.every(({ isInconclusive }) => isInconclusive);
  return isUnclear ? inconclusive(cause) : cause;
}

/** `out` fill the budget. One of them may have been deleted in its reboot, and have registered again unhealthy. */
export function haltForFailedAmong({ failures }: PoolState, out: readonly string[] = []): Halt | undefined {
  const nodes = out.filter((name) => failures.some(({ node }) => node === name));
  const message = `Nothing more can start while these have failed: ${listSome(nodes)}.`;
  return nodes.length > 0 ? inconclusive({ reason: 'FailedNodes', message }) : undefined;
}

/** An image that no node runs has passed nothing, however its rollout ended. */
export function hasPassed({ phase, counts }: RolloutSummary): boolean {
  return phase === 'Succeeded' && counts.done > 0;
}
