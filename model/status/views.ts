/** A pool's status, spec and summary, worked out from its state alone. */
import { isOrdinary } from './ordinary-waits.js';
import type { RolloutBrief } from '../api/requests.js';
import {
  describeLateJoiners,
  timestamp,
  waitFor,
  type Counts,
  type FinalPhase,
  type NodeGroup,
  type NodeStatus,
  type RolloutStatus,
  type RolloutSummary,
  type Wait,
} from './status.js';
import { listSome, plural } from '../text/text.js';
import { isWaitingForSlot, type Child } from '../pool/child.js';
import { batchesOf, plannedBatchSize } from '../pool/batches.js';
import { entry, priorImageOf, shortId, type PoolState, type Member } from '../pool/state.js';

const MAX_NODES_SHOWN = 100;

type Count = Exclude<keyof Counts, 'total'>;

export function statusOf(state: PoolState): RolloutStatus {
  const { pool, flow } = state;
  const next = state.direction === 'forward' && !state.aborting ? state.next : undefined;
  const batches = batchesOf(state).length;
  const inBatch = batches > 0 && flow.phase !== 'rest' && state.direction === 'forward';
  const counts = countsOf(state);
  const isAdmitted = flow.phase !== 'initialize' && flow.phase !== 'admission';
  const size = isAdmitted ? flow.size : plannedBatchSize(state, counts.total);
  const { expediteUntilMs } = state.consent;
  return {
    pool: pool.metadata.name,
    rolloutId: state.rollout.id,
    ...state.status,
    waits: waitsOf(state),
    image: { ref: pool.spec.image.ref, digest: state.image?.digest },
    imageDetails: imageDetailsOf(state, next?.image ?? state.image),
    nextImage: next && { digest: next.image.digest, isApproved: next.isApproved ?? false },
    isRollback: state.direction === 'back' || undefined,
    rebootId: pool.spec.reboot?.id,
    startedAt: timestamp(state.startedAtMs),
    expeditedUntil: expediteUntilMs && !state.result ? timestamp(expediteUntilMs) : undefined,
    counts,
    batch: inBatch ? { index: flow.batch, count: Math.max(batches, flow.batch + 1), size } : undefined,
    nodes: notableNodes(state),
    notices: state.notices,
    requests: state.requests && Object.values(state.requests.records),
    pause: state.pause,
    summary: state.result,
    refusal: state.closing?.failure?.message,
  };
}

function imageDetailsOf(
  { inspection, direction }: PoolState,
  image: PoolState['image'],
): RolloutStatus['imageDetails'] {
  return direction === 'forward' && inspection?.details?.digest === image?.digest ? inspection?.details : undefined;
}

/** With no child left to show, the last cleanups would be a wait with no reason. */
function waitsOf({ status, children, run, progressAtMs }: PoolState): Wait[] {
  if (status.waits.length + Object.keys(children).length > 0 || !run.operations.cleanups) return status.waits;
  return [waitFor({ reason: 'Cleanup', message: 'Tidying up staged images and labels.' }, progressAtMs)];
}

export function briefOf(state: PoolState): RolloutBrief {
  const { pool, image, owner, heldBy, awaitsFleet, direction, members, nonMembers, next } = state;
  const known = Object.entries({ ...nonMembers, ...members });
  const skipped = known.flatMap(([name, { state }]) => (state === 'skipped' ? [name] : []));
  return { pool, image, owner, heldBy, awaitsFleet, isRollback: direction === 'back', skipped, next };
}

export function memberStatusOf(state: PoolState, name: string): NodeStatus | undefined {
  const member = entry(state.members, name);
  const child = entry(state.children, name);
  const failure = state.failures.findLast(({ node }) => node === name);
  const known = { name, holdsSlot: child?.slot ?? false, batch: member?.batch };
  const status = { ...known, previousImage: member && priorImageOf(state, member) };
  // A replacement that is being staged must not hide why the pool is halted.
  if (failure && !child?.slot) return { ...status, phase: 'Failed', wait: failure.wait };
  if (child && !member) return { ...status, phase: child.phase, wait: child.wait, hasLeft: true };
  if (child) return { ...status, phase: child.phase, wait: (!child.slot && member?.blocked) || child.wait };
  if (!member) return undefined;
  if (member.suspect) {
    const { cause, sinceMs = state.progressAtMs } = member.suspect;
    return { ...status, phase: 'Done', wait: waitFor(cause, sinceMs) };
  }
  if (member.state !== 'pending') return { ...status, phase: member.state === 'done' ? 'Done' : 'Skipped' };
  const { blocked, backOff } = member;
  if (blocked) return { ...status, phase: 'PutOff', wait: blocked };
  if (backOff) {
    const retryAt = backOff.retryAtMs === undefined ? undefined : timestamp(backOff.retryAtMs);
    return { ...status, phase: 'PutOff', wait: backOff.wait, retryAt };
  }
  const since = timestamp(state.startedAtMs);
  return { ...status, phase: 'Pending', wait: { reason: 'Queued', message: 'Waiting for its turn to stage.', since } };
}

function countOf(member: Member, child: Child | undefined, hasFailed: boolean): Count {
  if (member.state === 'skipped') return 'skipped';
  if (child?.phase === 'Failed' || (hasFailed && !child)) return 'failed';
  if (child?.slot) return 'active';
  if (member.state === 'done') return 'done';
  if (member.blocked || (member.backOff && !child)) return 'putOff';
  if (!child) return 'pending';
  return child.phase === 'Staged' ? 'staged' : 'staging';
}

function countsOf(state: PoolState): Counts {
  const counts = { total: 0, done: 0, pending: 0, staging: 0, staged: 0, active: 0, failed: 0, putOff: 0, skipped: 0 };
  const failed = new Set(state.failures.map(({ node, id }) => node + id));
  for (const [name, member] of Object.entries(state.members)) {
    const child = entry(state.children, name);
    const own = child && shortId(child.uid) === member.id ? child : undefined;
    const hasFailed = (failed.size > 0 && failed.has(name + member.id)) || state.leftCordoned.includes(name);
    counts[countOf(member, own, hasFailed)]++;
    counts.total++;
  }
  return counts;
}

function urgency({ phase, holdsSlot, wait }: NodeStatus): number {
  if (phase === 'Failed') return 0;
  if (!wait || !isOrdinary(wait.reason)) return holdsSlot ? 1 : 2;
  return holdsSlot ? 3 : 4;
}

function notableNodes(state: PoolState): NodeStatus[] {
  const names = new Set(state.failures.map(({ node }) => node));
  for (const [name, child] of Object.entries(state.children)) if (!isWaitingForSlot(child)) names.add(name);
  for (const [name, member] of Object.entries(state.members)) {
    if (member.suspect || (member.state === 'pending' && (member.blocked || member.backOff))) names.add(name);
  }
  return [...names]
    .flatMap((name) => memberStatusOf(state, name) ?? [])
    .sort((a, b) => urgency(a) - urgency(b) || (a.name < b.name ? -1 : 1))
    .slice(0, MAX_NODES_SHOWN);
}

export function membersWhere(state: PoolState, test: (member: Member) => unknown): string[] {
  return Object.entries(state.members).flatMap(([name, member]) => (test(member) ? [name] : []));
}

function unreachedOf(state: PoolState): string[] {
  const leavers = Object.entries(state.nonMembers).filter(([, { id, from }]) => id !== undefined && from !== undefined);
  const members = membersWhere(state, (member) => member.from !== undefined && member.state !== 'done');
  const differing = state.closing?.differences?.flatMap(({ nodes }) => nodes) ?? [];
  return [...new Set([...members, ...differing, ...leavers.map(([name]) => name)])];
}

export function summaryOf(state: PoolState, phase: FinalPhase, nowMs: number): RolloutSummary {
  const changed: NodeGroup[] = state.priorImages.map((previousImage, index) => ({
    previousImage,
    nodes: membersWhere(state, (member) => member.from === index),
  }));
  const isRollback = state.direction === 'back';
  const summary = {
    pool: state.pool.metadata.name,
    phase,
    image: state.image,
    rejectedDigest: isRollback ? state.image?.digest : undefined,
    rebootId: state.pool.spec.reboot?.id,
    startedAt: timestamp(state.startedAtMs),
    finishedAt: timestamp(nowMs),
    counts: countsOf(state),
    changed: changed.filter(({ nodes }) => nodes.length > 0),
    skipped: membersWhere(state, (member) => member.state === 'skipped'),
    leftCordoned: state.leftCordoned,
    unreached: isRollback ? unreachedOf(state) : [],
    differences: state.closing?.differences ?? [],
    conflicts: state.status.conflicts,
    refused: state.refused,
    failedHooks: state.failedHooks,
  };
  const message = describe(summary, state);
  const late = describeLateJoiners(state.status);
  return { ...summary, message: late ? `${message} ${late}` : message };
}

function describe(summary: Omit<RolloutSummary, 'message'>, state: PoolState): string {
  const { unreported = [], skippedOnRejected = [] } = state.closing ?? {};
  const rebooted = membersWhere(state, (member) => member.updated).length;
  const { phase, counts, rejectedDigest } = summary;
  const opening = {
    Succeeded: `${counts.done} of ${plural(counts.total, 'node')} are up to date; ${rebooted} rebooted.`,
    RolledBack: `Rejected ${rejectedDigest ?? 'the reboot'}; ${plural(rebooted, 'node')} went back${state.rollbackTo ? ` to ${state.rollbackTo}` : ''}.`,
    Aborted: `Aborted with ${counts.done} of ${plural(counts.total, 'node')} done.`,
  }[phase];
  const exceptions = {
    Skipped: summary.skipped,
    'Skipped and still on that image, which another rollback would mend': skippedOnRejected,
    'Failed and left cordoned': summary.leftCordoned,
    'Not cleaned up, as the API server refused': summary.refused?.map(({ node }) => node) ?? [],
    'A release hook was given up for': [...new Set(summary.failedHooks?.map(({ node }) => node))],
    'Not reached': summary.unreached,
    'Not checked, as no daemon has reported their image': unreported,
    'Owned by another pool': summary.conflicts.map(({ node }) => node),
  };
  const named = Object.entries(exceptions).filter(([, nodes]) => nodes.length > 0);
  const sentences = named.map(([label, nodes]) => `${label}: ${listSome(nodes, 10)}.`);
  return [opening, ...sentences, ...(summary.failedHooks?.slice(0, 1).map(({ message }) => message) ?? [])].join(' ');
}
