import { isOrdinary } from '../../../model/status/ordinary-waits.js';
import type { RolloutBrief } from '../../../model/api/requests.js';
import {
  describeLateJoiners,
  timestamp,
  type Counts,
  type FinalPhase,
  type NodeGroup,
  type NodeStatus,
  type RolloutStatus,
  type RolloutSummary,
} from '../../../model/status/status.js';
import { listSome, plural } from '../../../model/text/text.js';
import { batchesOf, entry, priorImageOf, shortId, type Child, type Ledger, type Member } from './ledger.js';

const MAX_NODES_SHOWN = 100;

type Count = Exclude<keyof Counts, 'total'>;

/** What people are shown, worked out from the ledger alone. */
export function statusOf(ledger: Ledger): RolloutStatus {
  const { pool, flow } = ledger;
  const next = ledger.direction === 'forward' && !ledger.aborting ? ledger.next : undefined;
  const batches = batchesOf(ledger).length;
  const inBatch = batches > 0 && flow.stage !== 'rest' && ledger.direction === 'forward';
  return {
    pool: pool.metadata.name,
    rolloutId: ledger.rollout.id,
    ...ledger.outlook,
    image: { ref: pool.spec.image.ref, digest: ledger.image?.digest },
    nextImage: next && { digest: next.image.digest, isApproved: next.isApproved ?? false },
    rebootId: pool.spec.reboot?.id,
    startedAt: timestamp(ledger.startedAtMs),
    counts: countsOf(ledger),
    batch: inBatch ? { index: flow.batch, count: Math.max(batches, flow.batch + 1), size: flow.size } : undefined,
    nodes: notableNodes(ledger),
    notices: ledger.notices,
    pause: ledger.pause,
  };
}

export function briefOf({ pool, owner, heldBy, direction, members, foreknown, next }: Ledger): RolloutBrief {
  const known = Object.entries({ ...foreknown, ...members });
  const skipped = known.flatMap(([name, { state }]) => (state === 'skipped' ? [name] : []));
  return { pool, owner, heldBy, isRollback: direction === 'back', skipped, next };
}

export function memberStatusOf(ledger: Ledger, name: string): NodeStatus | undefined {
  const member = entry(ledger.members, name);
  const child = entry(ledger.children, name);
  const failure = ledger.failures.findLast(({ node }) => node === name);
  const known = { name, holdsSlot: child?.slot ?? false, batch: member?.batch };
  const status = { ...known, previousImage: member && priorImageOf(ledger, member) };
  if (child && !member) return { ...status, phase: child.phase, wait: child.wait, hasLeft: true };
  if (child) return { ...status, phase: child.phase, wait: (!child.slot && member?.blocked) || child.wait };
  if (failure) return { ...status, phase: 'Failed', wait: failure.wait };
  if (!member) return undefined;
  if (member.state !== 'pending') return { ...status, phase: member.state === 'done' ? 'Done' : 'Skipped' };
  const { blocked, setback } = member;
  if (blocked) return { ...status, phase: 'PutOff', wait: blocked };
  if (setback) {
    const retryAt = setback.retryAtMs === undefined ? undefined : timestamp(setback.retryAtMs);
    return { ...status, phase: 'PutOff', wait: setback.wait, retryAt };
  }
  const since = timestamp(ledger.startedAtMs);
  return { ...status, phase: 'Pending', wait: { reason: 'Queued', message: 'Waiting for its turn to stage.', since } };
}

function countOf(member: Member, child: Child | undefined, relapsed: boolean): Count {
  if (member.state === 'skipped') return 'skipped';
  if (child?.phase === 'Failed' || (relapsed && !child)) return 'failed';
  if (child?.slot) return 'active';
  if (member.state === 'done') return 'done';
  if (member.blocked || (member.setback && !child)) return 'putOff';
  if (!child) return 'pending';
  return child.phase === 'Staged' ? 'staged' : 'staging';
}

function countsOf(ledger: Ledger): Counts {
  const counts = { total: 0, done: 0, pending: 0, staging: 0, staged: 0, active: 0, failed: 0, putOff: 0, skipped: 0 };
  const failed = new Set(ledger.failures.map(({ node, id }) => node + id));
  for (const [name, member] of Object.entries(ledger.members)) {
    const child = entry(ledger.children, name);
    const own = child && shortId(child.uid) === member.id ? child : undefined;
    counts[countOf(member, own, failed.size > 0 && failed.has(name + member.id))]++;
    counts.total++;
  }
  return counts;
}

function urgency({ phase, holdsSlot, wait }: NodeStatus): number {
  if (phase === 'Failed') return 0;
  if (!wait || !isOrdinary(wait.reason)) return holdsSlot ? 1 : 2;
  return holdsSlot ? 3 : 4;
}

function notableNodes(ledger: Ledger): NodeStatus[] {
  const names = new Set(ledger.failures.map(({ node }) => node));
  for (const [name, child] of Object.entries(ledger.children)) if (child.phase !== 'Staged') names.add(name);
  for (const [name, { state, blocked, setback }] of Object.entries(ledger.members)) {
    if (state === 'pending' && (blocked || setback)) names.add(name);
  }
  return [...names]
    .flatMap((name) => memberStatusOf(ledger, name) ?? [])
    .sort((a, b) => urgency(a) - urgency(b) || (a.name < b.name ? -1 : 1))
    .slice(0, MAX_NODES_SHOWN);
}

export function membersWhere(ledger: Ledger, test: (member: Member) => unknown): string[] {
  return Object.entries(ledger.members).flatMap(([name, member]) => (test(member) ? [name] : []));
}

function unreachedOf(ledger: Ledger): string[] {
  const leavers = Object.entries(ledger.foreknown).filter(([, { id, from }]) => id !== undefined && from !== undefined);
  const members = membersWhere(ledger, (member) => member.from !== undefined && member.state !== 'done');
  return [...members, ...leavers.map(([name]) => name)];
}

export function summaryOf(ledger: Ledger, phase: FinalPhase, nowMs: number): RolloutSummary {
  const changed: NodeGroup[] = ledger.priorImages.map((previousImage, index) => ({
    previousImage,
    nodes: membersWhere(ledger, (member) => member.from === index),
  }));
  const isRollback = ledger.direction === 'back';
  const summary = {
    pool: ledger.pool.metadata.name,
    phase,
    image: ledger.image,
    rejectedDigest: isRollback ? ledger.image?.digest : undefined,
    rebootId: ledger.pool.spec.reboot?.id,
    startedAt: timestamp(ledger.startedAtMs),
    finishedAt: timestamp(nowMs),
    counts: countsOf(ledger),
    changed: changed.filter(({ nodes }) => nodes.length > 0),
    skipped: membersWhere(ledger, (member) => member.state === 'skipped'),
    leftCordoned: ledger.leftCordoned,
    unreached: isRollback ? unreachedOf(ledger) : [],
    conflicts: ledger.outlook.conflicts,
  };
  const message = describe(summary, membersWhere(ledger, (member) => member.updated).length);
  const late = describeLateJoiners(ledger.outlook);
  return { ...summary, message: late ? `${message} ${late}` : message };
}

function describe(summary: Omit<RolloutSummary, 'message'>, rebooted: number): string {
  const { phase, counts, rejectedDigest } = summary;
  const opening = {
    Succeeded: `${counts.done} of ${plural(counts.total, 'node')} are up to date; ${rebooted} rebooted.`,
    RolledBack: `Rejected ${rejectedDigest ?? 'the reboot'}; ${plural(rebooted, 'node')} went back.`,
    Aborted: `Aborted with ${counts.done} of ${plural(counts.total, 'node')} done.`,
  }[phase];
  const exceptions = {
    Skipped: summary.skipped,
    'Failed and left cordoned': summary.leftCordoned,
    'Not reached': summary.unreached,
    'Owned by another pool': summary.conflicts.map(({ node }) => node),
  };
  const named = Object.entries(exceptions).filter(([, nodes]) => nodes.length > 0);
  return [opening, ...named.map(([label, nodes]) => `${label}: ${listSome(nodes, 10)}.`)].join(' ');
}
