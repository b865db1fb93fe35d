import { isDeepStrictEqual } from 'node:util';
import { digestIn } from '../model/api/bootc-node.js';
import type { ResolvedImage } from '../model/image/image.js';
import { asksForReboot, hasLeftovers, holdsOperatorSlot, isRebootPaused } from '../model/node/predicates.js';
import type { Machine } from '../model/pool/planner/draft.js';
import type { PoolMemory } from '../model/api/pool-status.js';
import type { Pool, RebootSpec } from '../model/api/pool.js';
import { formatReference, parseReference } from '../model/image/reference.js';
import type { RolloutOptions } from '../model/api/requests.js';
import { timestamp } from '../model/status/status.js';
import { awaitsStartup, isBehind, type Membership } from './membership.js';
import type { ValidPool } from './dependencies.js';
import { isRejected, isSkipped, targetIn } from './memory.js';
import { isReleased } from './promotion.js';
import { awaitsApproval, isHalted, type OpenRollout } from './snapshot.js';

const REQUESTED_REBOOT = 'requested-';

/** The workflow's arguments, for a start or an update. */
export interface DesiredRollout {
  pool: Pool;
  options: RolloutOptions;
}

export interface Facts extends ValidPool {
  memory: PoolMemory;
  membership: Membership;
  nowMs: number;
  /** Spaces out the reboots that nodes ask for. */
  mayRebootAtMs: number;
}

/** The image that the pool may roll out now, and the nodes that need it. */
interface Work {
  image: ResolvedImage;
  behind: Machine[];
}

function workOf(facts: Facts): Work | undefined {
  const { memory, pool, membership } = facts;
  const target = targetIn(memory, facts);
  if (!target || memory.abortedGeneration !== undefined) return undefined;
  const image = isRejected(memory, target) ? memory.approvedImages?.[0] : target;
  if (!image) return undefined;
  const behind = membership.members.filter((member) => isBehind(member, pool, image) && !isSkipped(memory, member));
  // After a rollback, only a node that joins is a reason to disturb the pool.
  const newMembers = behind.filter((member) => !member.bootc || awaitsStartup(member, pool));
  return { image, behind: image === target ? behind : newMembers };
}

function dueReboot({ pool, memory }: Facts): RebootSpec | undefined {
  return pool.spec.reboot?.id === memory.rebootId ? undefined : pool.spec.reboot;
}

/** The reboot that nodes ask for, if it is time. */
function requestedReboot({ pool, memory, membership, nowMs, mayRebootAtMs }: Facts): RebootSpec | undefined {
  const { rollout } = pool.spec;
  const asks = (member: Machine): boolean =>
    asksForReboot(member.node, member.bootc, rollout) &&
    !isRebootPaused(member.node, rollout) &&
    !isSkipped(memory, member);
  if (!rollout.rebootOnRequest || nowMs < mayRebootAtMs || !membership.members.some(asks)) return undefined;
  return { id: REQUESTED_REBOOT + timestamp(nowMs), onlyRequested: true, keepImage: true };
}

/** The rollout that the pool needs while it has none. */
export function nextRollout(facts: Facts): DesiredRollout | undefined {
  const { membership } = facts;
  const work = workOf(facts);
  if (!work || membership.members.length === 0) return undefined;
  const due = dueReboot(facts);
  if (work.behind.length > 0 || membership.departed.some(({ node, bootc }) => node && holdsOperatorSlot(bootc))) {
    return interimRollout(facts, work) ?? rolloutFor(facts, work.image, due?.keepImage ? undefined : due);
  }
  const reboot = due ?? requestedReboot(facts);
  return reboot && rolloutFor(facts, work.image, reboot);
}

/** While the target waits for approval, the last approved image serves nodes that join or ask for a reboot. */
function interimRollout(facts: Facts, work: Work, open?: OpenRollout): DesiredRollout | undefined {
  const { pool, memory, membership, heldBy } = facts;
  const approved = memory.approvedImages?.[0];
  if (!approved || !needsApproval(facts, work.image) || open?.isRollback) return undefined;
  const rolloutWith = (reboot: RebootSpec | undefined): DesiredRollout =>
    withOptions(rolloutFor(facts, approved, reboot), { nextImage: work.image });
  if (open?.next) return rolloutWith(open.pool.spec.reboot);
  if (heldBy.length > 0 || (open && (!awaitsApproval(open) || isHalted(open)))) return undefined;

  // The rollout that waits for approval updates nodes with the startup taint itself.
  const members = membership.members.filter((member) => !awaitsStartup(member, pool) && !isSkipped(memory, member));
  const behind = members.filter((member) => isBehind(member, pool, approved));
  // A managed node that is behind may be partway to a later image, which the approved one would undo.
  if (behind.some(({ bootc }) => bootc)) return undefined;
  const reboot = requestedReboot(facts);
  return reboot || behind.length > 0 ? rolloutWith(reboot && { ...reboot, keepImage: false }) : undefined;
}

/** Whether a node is out of service. A rollout then starts despite `dependsOn`, and holds back only the other nodes. */
export function isUrgent({ pool, memory, membership }: Facts): boolean {
  const isOut = (member: Machine): boolean => awaitsStartup(member, pool) || hasLeftovers(member.node, member.bootc);
  return membership.members.some((member) => isOut(member) && !isSkipped(memory, member));
}

/** The update that an open rollout needs, if any. Every edit goes through, even while a new image has to wait. */
export function nextUpdate(facts: Facts, open: OpenRollout): DesiredRollout | undefined {
  const work = workOf(facts);
  const desired = (work && interimRollout(facts, work, open)) ?? updateFor(facts, work, open);
  const wanted = [desired.pool, facts.heldBy, desired.options.nextImage?.digest, desired.options.awaitsFleet];
  const has = [open.pool, open.heldBy ?? [], open.next?.image.digest, open.awaitsFleet];
  const isSame = isDeepStrictEqual(asJson(wanted), asJson(has));
  const isNowApproved = awaitsApproval(open) && desired.options.needsApproval === false;
  return isSame && !isNowApproved && open.owner === 'resource' ? undefined : desired;
}

function updateFor(facts: Facts, work: Work | undefined, open: OpenRollout): DesiredRollout {
  const { memory } = facts;
  const { spec } = open.pool;
  const isFromSpec = spec.reboot !== undefined && spec.reboot.id === memory.rebootIdUnderWay;
  const due = work && !open.isRollback ? dueReboot(facts) : undefined;
  let reboot = isFromSpec && work && !open.isRollback ? due : (due ?? spec.reboot);

  const image = work && mayRetarget(facts, open, work) ? work.image : undefined;
  // `keepImage` is dropped if a node needs the image, and is never added to a rollout that began without it.
  const keepsImage = spec.reboot?.keepImage === true && !(image && work?.behind.length);
  if (reboot?.keepImage && !keepsImage) reboot = spec.reboot ? { ...reboot, keepImage: false } : undefined;
  // With no image that it may roll out, a `keepImage` reboot stays as it is.
  if (spec.reboot?.keepImage && !image && !reboot?.keepImage) reboot = spec.reboot;

  if (!image) return withOptions(baseRollout(facts, spec.image.ref, reboot), { nextImage: open.next?.image });
  const desired = rolloutFor(facts, image, reboot);
  // The approval may have been withdrawn since we read it, so the workflow is left to check its own copy.
  return open.next && memory.clearedDigest === image.digest ? withOptions(desired, { needsApproval: true }) : desired;
}

function withOptions({ pool, options }: DesiredRollout, more: RolloutOptions): DesiredRollout {
  return { pool, options: { ...options, ...more } };
}

/** Whether an open rollout may be pointed at this image now. */
function mayRetarget(facts: Facts, open: OpenRollout, { image }: Work): boolean {
  const { isRollback, status } = open;
  if (status.image.digest === image.digest) return !isRollback;
  if (facts.heldBy.length > 0 || image !== targetIn(facts.memory, facts)) return false;
  // A rollback finishes first, unless it cannot.
  if (isRollback) return status.phase === 'Halted' && !needsApproval(facts, image);
  // The fleet has gone on to another image, so this one would wait for ever.
  if (open.awaitsFleet) return true;
  // An image that nobody has approved does not interrupt one that somebody has.
  return status.phase === 'Halted' || awaitsApproval(open) || !needsApproval(facts, image);
}

function isApproved({ approvedImages }: PoolMemory, image: ResolvedImage): boolean {
  return approvedImages?.[0]?.digest === image.digest;
}

function needsApproval({ pool, memory }: Facts, image: ResolvedImage): boolean {
  if (isApproved(memory, image) || memory.clearedDigest === image.digest) return false;
  return pool.spec.image.updatePolicy === 'Manual' && memory.resolved?.moved === true;
}

function rolloutFor(facts: Facts, image: ResolvedImage, reboot: RebootSpec | undefined): DesiredRollout {
  const { repository, digest } = image;
  const reference = parseReference(facts.pool.spec.image.ref);
  const tag = image === targetIn(facts.memory, facts) ? reference.tag : undefined;
  const { pool, options } = baseRollout(facts, formatReference({ ...reference, repository, tag, digest }), reboot);
  const catchUp = isApproved(facts.memory, image) && (!reboot || reboot.id.startsWith(REQUESTED_REBOOT));
  return { pool, options: { ...options, catchUp, needsApproval: needsApproval(facts, image) } };
}

function baseRollout(
  { pool, fleet, memory, membership, heldBy }: Facts,
  ref: string,
  reboot: RebootSpec | undefined,
): DesiredRollout {
  return {
    pool: { ...pool, spec: { ...pool.spec, image: { ...pool.spec.image, ref }, reboot } },
    options: {
      owner: 'resource',
      heldBy,
      awaitsFleet: isReleased(memory, membership, digestIn(ref)) ? undefined : fleet,
      approvedImage: memory.approvedImages?.[0],
      skip: memory.skippedNodes?.map(({ name }) => name),
      paused: memory.pause,
    },
  };
}

/** As it is after a round trip through a server, which drops what is undefined. */
function asJson<T>(value: T): T {
  return JSON.parse(JSON.stringify(value)) as T;
}
