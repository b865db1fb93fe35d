/** How the pool's memory changes. Each function edits the copy that it is given. */
import { digestIn, hasDigest } from '../model/api/bootc-node.js';
import { digestsOf, type ResolvedImage } from '../model/image/image.js';
import { RETRY_NODES_ANNOTATION, RETRY_ROLLOUT_ANNOTATION } from '../model/api/names.js';
import { hasLeftovers } from '../model/node/predicates.js';
import { hasPassed, isHealthy } from '../model/pool/evidence.js';
import type { Machine } from '../model/pool/planner/draft.js';
import type { PoolMemory } from '../model/api/pool-status.js';
import type { RolloutBrief } from '../model/api/requests.js';
import { timestamp, type Pause } from '../model/status/status.js';
import type { PoolResource } from '../starter/pool-resources.js';
import { allRun, type Membership } from './membership.js';
import type { ValidPool } from './dependencies.js';
import type { ClosedRollout, OpenRollout, Snapshot, TemporalView } from './snapshot.js';

const MAX_APPROVED_IMAGES = 3;
const MAX_REJECTED_DIGESTS = 50;

export function isRejected(memory: PoolMemory, image: ResolvedImage): boolean {
  return digestsOf(image).some((digest) => memory.rejectedDigests?.includes(digest));
}

export function isSkipped(memory: PoolMemory, { name, node }: Machine): boolean {
  return memory.skippedNodes?.some((skipped) => skipped.name === name && skipped.uid === node.uid) ?? false;
}

/** What `spec.image.ref` names, if that is known. */
export function targetIn(memory: PoolMemory, valid: ValidPool | undefined): ResolvedImage | undefined {
  return !valid || memory.resolved?.ref === valid.pool.spec.image.ref ? memory.resolved?.image : undefined;
}

export function noteLookup(memory: PoolMemory, { lookup }: Snapshot, { pool, fleet, digestSource }: ValidPool): void {
  const { ref } = pool.spec.image;
  if (lookup) memory.lookupProblem = lookup.problem;
  const inherited = digestSource?.status?.memory?.resolved;
  const image = digestSource ? (inherited?.ref === ref ? inherited.image : undefined) : lookup?.image;
  if (!image) return;
  const before = memory.resolved?.ref === ref ? memory.resolved : undefined;
  if (before?.image.digest === image.digest) return learnArchitectures(memory, image);
  memory.resolved = { ref, image, moved: before !== undefined || fleet !== undefined };
  delete memory.clearedDigest;
  delete memory.refusal;
}

/** Hosts report the digest for their architecture. Without those, a node that is done would look behind. */
function learnArchitectures({ resolved }: PoolMemory, { digest, architectures, manifests }: ResolvedImage): void {
  if (resolved?.image.digest !== digest) return;
  resolved.image.architectures ??= architectures;
  if (manifests) resolved.image.manifests ??= manifests;
}

/** Updates the memory from the closed rollouts and the open one, whoever started them. */
export function noteRollouts(memory: PoolMemory, snapshot: Snapshot, view: TemporalView, membership: Membership): void {
  const { generation } = snapshot.resource.metadata;
  // A new resource ignores the rollouts that ran under its name before it was created.
  memory.seenUntil ??= view.lastEventAt ?? timestamp(0);
  for (const closed of view.closedRollouts) {
    noteClosed(memory, closed, snapshot, membership);
    memory.seenUntil = closed.finishedAt;
  }
  if (snapshot.refusal) refuse(memory, snapshot.refusal, snapshot);
  if (memory.generation !== generation) delete memory.refusal;
  if (memory.abortedGeneration !== generation) liftAbort(memory);
  if (memory.promotion?.fleet !== snapshot.resource.spec?.image?.fleet) delete memory.promotion;
  if (view.open) noteOpen(memory, view.open, membership);
}

function liftAbort(memory: PoolMemory): void {
  if (memory.abortedGeneration !== undefined) holdPromotion(memory);
  delete memory.abortedGeneration;
}

/** A stopped pool refuses its hub's requests and may have missed one, so it only stages until the next promotion. */
function holdPromotion({ promotion }: PoolMemory): void {
  if (promotion) promotion.stageOnly = true;
}

/** Recorded while the rollout is open, because one that is terminated or lost with Temporal leaves no summary. */
function noteOpen(memory: PoolMemory, open: OpenRollout, membership: Membership): void {
  const { isRollback, status } = open;
  delete memory.nodesAtRest;
  notePause(memory, status.pause);
  if (isRollback && status.image.digest) reject(memory, status.image.digest);
  noteBrief(memory, open, membership);
}

function noteBrief(memory: PoolMemory, brief: RolloutBrief, membership: Membership): void {
  const { pool, owner, isRollback, skipped, next } = brief;
  if (next) memory.clearedDigest = next.isApproved && next.image.digest;
  else if (digestIn(pool.spec.image.ref) === memory.clearedDigest) delete memory.clearedDigest;
  // The CLI may start a rollback or a reboot without our list of skipped nodes.
  const hadList = owner === 'resource' && !isRollback && !pool.spec.reboot?.keepImage;
  noteSkipped(memory, skipped, hadList, membership);
}

/** If the rollout started with our list of skipped nodes, a node that it no longer skips was retried. */
function noteSkipped(memory: PoolMemory, skipped: readonly string[], hadList: boolean, { members }: Membership): void {
  const names = new Set(skipped);
  if (hadList) memory.skippedNodes = memory.skippedNodes?.filter(({ name }) => names.has(name));
  for (const member of members) if (names.has(member.name)) skip(memory, member);
}

function notePause(memory: PoolMemory, pause: Pause | undefined): void {
  memory.pause = pause && { by: pause.by, reason: pause.reason, fleet: pause.fleet };
}

function noteClosed(memory: PoolMemory, closed: ClosedRollout, snapshot: Snapshot, membership: Membership): void {
  if (closed.kind === 'refused') return refuse(memory, closed.message, snapshot);
  const wasAborted = closed.kind === 'terminated' || closed.summary.phase === 'Aborted';
  // The generation that the rollout last saw is stored, so that any later edit starts a new rollout.
  if (wasAborted) memory.abortedGeneration = memory.generation;
  memory.nodesAtRest = closed.kind === 'finished';
  if (closed.brief) noteBrief(memory, closed.brief, membership);
  if (closed.kind === 'terminated') return;

  const { image, rejectedDigest, rebootId, skipped } = closed.summary;
  notePause(memory, wasAborted ? undefined : closed.pause);
  if (image) learnArchitectures(memory, image);
  if (rejectedDigest) reject(memory, rejectedDigest);
  if (!wasAborted && rebootId !== undefined && rebootId === memory.rebootIdUnderWay) noteRebootDone(memory, rebootId);
  if (image && hasPassed(closed.summary)) approve(memory, image);
  noteSkipped(memory, skipped, false, membership);
}

function refuse(memory: PoolMemory, message: string, { nowMs, tagIntervalMs }: Snapshot): void {
  memory.refusal = { message, retryAt: timestamp(nowMs + tagIntervalMs) };
}

function approve(memory: PoolMemory, image: ResolvedImage): void {
  if (memory.approvedImages?.[0]?.digest === image.digest) return;
  const others = memory.approvedImages?.filter(({ digest }) => digest !== image.digest) ?? [];
  memory.approvedImages = [image, ...others].slice(0, MAX_APPROVED_IMAGES);
}

export function reject(memory: PoolMemory, digest: string): void {
  memory.rejectedDigests = [...new Set([...(memory.rejectedDigests ?? []), digest])].slice(-MAX_REJECTED_DIGESTS);
  memory.approvedImages = memory.approvedImages?.filter((image) => image.digest !== digest);
}

function skip(memory: PoolMemory, member: Machine): void {
  if (!isSkipped(memory, member)) (memory.skippedNodes ??= []).push({ name: member.name, uid: member.node.uid });
}

function noteRebootDone(memory: PoolMemory, id: string): void {
  memory.rebootId = id;
  delete memory.rebootIdUnderWay;
}

/** Updates the memory from the nodes while no rollout is open. Returns those newly rolled back by hand. */
export function noteNodes(memory: PoolMemory, valid: ValidPool, { members }: Membership): Machine[] {
  const uids = new Set(members.map(({ node }) => node.uid));
  memory.skippedNodes = memory.skippedNodes?.filter(({ uid }) => uids.has(uid));
  const drifted = members.filter((member) => hasDrifted(member, memory));
  const rolledBack = drifted.filter((each) => memory.nodesAtRest && hasRolledBack(each) && !isSkipped(memory, each));
  for (const member of rolledBack) skip(memory, member);
  if (drifted.length === 0) memory.nodesAtRest = true;

  const target = targetIn(memory, valid);
  if (target && !isRejected(memory, target) && isProven(memory, members, target)) approve(memory, target);
  const { reboot } = valid.pool.spec;
  if (reboot && members.length === 0) noteRebootDone(memory, reboot.id);
  return rolledBack;
}

/** An image that every node booted has passed nothing if they all failed on it, or if its rollout was stopped. */
function isProven({ abortedGeneration }: PoolMemory, members: readonly Machine[], image: ResolvedImage): boolean {
  const isOut = members.some(({ node, bootc }) => hasLeftovers(node, bootc));
  return abortedGeneration === undefined && !isOut && allRun(members, image) && members.some((each) => isHealthy(each));
}

/** The nodes rolled back by hand while a rollout awaits approval. To that rollout they only look out of date. */
export function manualRollbacks(memory: PoolMemory, { members }: Membership): Machine[] {
  const approved = memory.approvedImages?.slice(0, 1).flatMap(digestsOf) ?? [];
  return members
    .filter(({ bootc }) => approved.includes(digestIn(bootc?.spec.desiredImage ?? '') ?? ''))
    .filter((member) => hasRolledBack(member) && hasDrifted(member, memory) && !isSkipped(memory, member));
}

/** The desired image is the node's rollback entry, so the node once ran it and is not merely out of date. */
function hasRolledBack({ bootc }: Machine): boolean {
  return hasDigest(bootc?.status?.rollback, [digestIn(bootc?.spec.desiredImage ?? '') ?? '']);
}

/** It runs something other than what it was asked to, and no failed rollout or rollback explains that. */
function hasDrifted({ node, bootc }: Machine, { rejectedDigests = [] }: PoolMemory): boolean {
  const booted = bootc?.status?.booted;
  if (!bootc || !booted || hasLeftovers(node, bootc)) return false;
  return !hasDigest(booted, [digestIn(bootc.spec.desiredImage) ?? '', ...rejectedDigests]);
}

export interface RetryRequests {
  rollout: boolean;
  nodes: string[];
}

export function retriesOn({ metadata: { annotations = {} } }: PoolResource): RetryRequests | undefined {
  const { [RETRY_ROLLOUT_ANNOTATION]: rollout, [RETRY_NODES_ANNOTATION]: nodes } = annotations;
  if (rollout === undefined && nodes === undefined) return undefined;
  return { rollout: rollout !== undefined, nodes: nodes?.split(/[\s,]+/).filter(Boolean) ?? [] };
}

export function noteRetries(memory: PoolMemory, requests: RetryRequests): void {
  memory.skippedNodes = memory.skippedNodes?.filter(({ name }) => !requests.nodes.includes(name));
  if (!requests.rollout) return;
  holdPromotion(memory);
  delete memory.abortedGeneration;
  delete memory.refusal;
  const retried = memory.resolved ? digestsOf(memory.resolved.image) : [];
  memory.rejectedDigests = memory.rejectedDigests?.filter((digest) => !retried.includes(digest));
}
