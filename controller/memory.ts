import { digestIn, hasDigest } from '../model/api/bootc-node.js';
import { digestsOf, type ResolvedImage } from '../model/image/image.js';
import { RETRY_NODES_ANNOTATION, RETRY_ROLLOUT_ANNOTATION } from '../model/api/names.js';
import { hasLeftovers } from '../model/node/predicates.js';
import type { Machine } from '../model/pool/planner/draft.js';
import type { PoolMemory } from '../model/api/pool-status.js';
import type { RolloutBrief } from '../model/api/requests.js';
import { timestamp, type Attribution } from '../model/status/status.js';
import type { PoolResource } from '../starter/pool-resources.js';
import { allRun, type Census } from './census.js';
import type { Placed } from './dependencies.js';
import type { Ending, OpenRollout, Situation, TemporalView } from './situation.js';

/** How the pool's memory changes. Each function edits the copy that it is given. */

const MAX_APPROVED_IMAGES = 3;
const MAX_REJECTED_DIGESTS = 50;

export function isRejected(memory: PoolMemory, image: ResolvedImage): boolean {
  return digestsOf(image).some((digest) => memory.rejectedDigests?.includes(digest));
}

export function isSkipped(memory: PoolMemory, { name, node }: Machine): boolean {
  return memory.skippedNodes?.some((skipped) => skipped.name === name && skipped.uid === node.uid) ?? false;
}

/** What `spec.image.ref` names, if that is known. */
export function targetIn(memory: PoolMemory, placed: Placed | undefined): ResolvedImage | undefined {
  return !placed || memory.resolved?.ref === placed.pool.spec.image.ref ? memory.resolved?.image : undefined;
}

export function noteLookup(memory: PoolMemory, { lookup }: Situation, { pool, leader }: Placed): void {
  const { ref } = pool.spec.image;
  if (lookup) memory.lookupProblem = lookup.problem;
  const led = leader?.status?.memory?.resolved;
  const image = leader ? (led?.ref === ref ? led.image : undefined) : lookup?.image;
  if (!image) return;
  const before = memory.resolved?.ref === ref ? memory.resolved : undefined;
  if (before?.image.digest === image.digest) return learnArchitectures(memory, image);
  memory.resolved = { ref, image, moved: before !== undefined };
  delete memory.clearedDigest;
  delete memory.refusal;
}

/** Hosts report the digest for their architecture. Without those, a node that is done would look behind. */
function learnArchitectures({ resolved }: PoolMemory, { digest, architectures }: ResolvedImage): void {
  if (resolved?.image.digest === digest) resolved.image.architectures ??= architectures;
}

/** Takes in how rollouts have ended, whoever started them. */
export function noteRollouts(memory: PoolMemory, situation: Situation, temporal: TemporalView, census: Census): void {
  const { generation } = situation.resource.metadata;
  // What happened under this name before the resource was made is not its past.
  memory.seenUntil ??= temporal.lastEventAt ?? timestamp(0);
  for (const ending of temporal.endings) {
    noteEnding(memory, ending, situation, census);
    memory.seenUntil = ending.finishedAt;
  }
  if (situation.refusal) refuse(memory, situation.refusal, situation);
  if (memory.generation !== generation) delete memory.refusal;
  if (memory.abortedGeneration !== generation) delete memory.abortedGeneration;
  if (temporal.open) noteOpen(memory, temporal.open, census);
}

/** Not left to the summary, which a rollout that is terminated, or lost with Temporal's database, never gives. */
function noteOpen(memory: PoolMemory, open: OpenRollout, census: Census): void {
  const { isRollback, status } = open;
  delete memory.nodesAtRest;
  notePause(memory, status.pause);
  if (isRollback && status.image.digest) reject(memory, status.image.digest);
  noteBrief(memory, open, census);
}

function noteBrief(memory: PoolMemory, brief: RolloutBrief, census: Census): void {
  const { pool, owner, isRollback, skipped, next } = brief;
  if (next) memory.clearedDigest = next.isApproved && next.image.digest;
  else if (digestIn(pool.spec.image.ref) === memory.clearedDigest) delete memory.clearedDigest;
  // The CLI may start a rollback or a reboot without our list.
  const hadList = owner === 'resource' && !isRollback && !pool.spec.reboot?.keepImage;
  noteSkipped(memory, skipped, hadList, census);
}

/** If the rollout was given our list, whoever is missing from its own was retried. */
function noteSkipped(memory: PoolMemory, skipped: readonly string[], hadList: boolean, { members }: Census): void {
  const names = new Set(skipped);
  if (hadList) memory.skippedNodes = memory.skippedNodes?.filter(({ name }) => names.has(name));
  for (const member of members) if (names.has(member.name)) skip(memory, member);
}

function notePause(memory: PoolMemory, pause: Attribution | undefined): void {
  memory.pause = pause && { by: pause.by, reason: pause.reason };
}

function noteEnding(memory: PoolMemory, ending: Ending, situation: Situation, census: Census): void {
  if (ending.kind === 'refused') return refuse(memory, ending.message, situation);
  const wasCut = ending.kind === 'terminated' || ending.summary.phase === 'Aborted';
  // Not the current generation: an edit that the rollout never saw is a change.
  if (wasCut) memory.abortedGeneration = memory.generation;
  memory.nodesAtRest = ending.kind === 'finished';
  if (ending.brief) noteBrief(memory, ending.brief, census);
  if (ending.kind === 'terminated') return;

  const { phase, image, rejectedDigest, rebootId, skipped } = ending.summary;
  notePause(memory, wasCut ? undefined : ending.pause);
  if (image) learnArchitectures(memory, image);
  if (rejectedDigest) reject(memory, rejectedDigest);
  if (!wasCut && rebootId !== undefined && rebootId === memory.rebootIdUnderWay) noteRebootDone(memory, rebootId);
  if (phase === 'Succeeded' && image) approve(memory, image);
  noteSkipped(memory, skipped, false, census);
}

function refuse(memory: PoolMemory, message: string, { nowMs, tagIntervalMs }: Situation): void {
  memory.refusal = { message, retryAt: timestamp(nowMs + tagIntervalMs) };
}

function approve(memory: PoolMemory, image: ResolvedImage): void {
  if (memory.approvedImages?.[0]?.digest === image.digest) return;
  const others = memory.approvedImages?.filter(({ digest }) => digest !== image.digest) ?? [];
  memory.approvedImages = [image, ...others].slice(0, MAX_APPROVED_IMAGES);
}

function reject(memory: PoolMemory, digest: string): void {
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

/** Takes in what the nodes show while no rollout is open. Returns those that were newly rolled back by hand. */
export function noteNodes(memory: PoolMemory, placed: Placed, { members }: Census): Machine[] {
  const uids = new Set(members.map(({ node }) => node.uid));
  memory.skippedNodes = memory.skippedNodes?.filter(({ uid }) => uids.has(uid));
  const strays = members.filter((member) => hasStrayed(member, memory));
  const rescued = memory.nodesAtRest ? strays.filter((member) => wentBack(member) && !isSkipped(memory, member)) : [];
  for (const member of rescued) skip(memory, member);
  if (strays.length === 0) memory.nodesAtRest = true;

  const target = targetIn(memory, placed);
  if (target && !isRejected(memory, target) && allRun(members, target)) approve(memory, target);
  const { reboot } = placed.pool.spec;
  if (reboot && members.length === 0) noteRebootDone(memory, reboot.id);
  return rescued;
}

/** A rollout that waits for approval cannot tell these from the rest, as none runs its image yet. */
export function rescuedWhileWaiting(memory: PoolMemory, { members }: Census): Machine[] {
  const approved = memory.approvedImages?.slice(0, 1).flatMap(digestsOf) ?? [];
  return members
    .filter(({ bootc }) => approved.includes(digestIn(bootc?.spec.desiredImage ?? '') ?? ''))
    .filter((member) => wentBack(member) && hasStrayed(member, memory) && !isSkipped(memory, member));
}

/** It has run what it was asked to. One that never got there is only behind. */
function wentBack({ bootc }: Machine): boolean {
  return hasDigest(bootc?.status?.rollback, [digestIn(bootc?.spec.desiredImage ?? '') ?? '']);
}

/** It runs something other than what it was asked to, and no failed rollout or rollback explains that. */
function hasStrayed({ node, bootc }: Machine, { rejectedDigests = [] }: PoolMemory): boolean {
  const booted = bootc?.status?.booted;
  if (!bootc || !booted || hasLeftovers(node, bootc)) return false;
  return !hasDigest(booted, [digestIn(bootc.spec.desiredImage) ?? '', ...rejectedDigests]);
}

export interface Asks {
  rollout: boolean;
  nodes: string[];
}

export function asksOn({ metadata: { annotations = {} } }: PoolResource): Asks | undefined {
  const { [RETRY_ROLLOUT_ANNOTATION]: rollout, [RETRY_NODES_ANNOTATION]: nodes } = annotations;
  if (rollout === undefined && nodes === undefined) return undefined;
  return { rollout: rollout !== undefined, nodes: nodes?.split(/[\s,]+/).filter(Boolean) ?? [] };
}

export function noteAsks(memory: PoolMemory, asks: Asks): void {
  memory.skippedNodes = memory.skippedNodes?.filter(({ name }) => !asks.nodes.includes(name));
  if (!asks.rollout) return;
  delete memory.abortedGeneration;
  delete memory.refusal;
  const forgiven = memory.resolved ? digestsOf(memory.resolved.image) : [];
  memory.rejectedDigests = memory.rejectedDigests?.filter((digest) => !forgiven.includes(digest));
}
