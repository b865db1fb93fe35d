import { digestsOf, referenceTo, type ResolvedImage } from '../image/image.js';
import type { Pool } from '../api/pool.js';
import type { Request, Requests, RolloutOptions } from '../api/requests.js';
import { warnOfExpedite } from '../status/expedite.js';
import { HALT_REASONS, timestamp } from '../status/status.js';
import { listSome } from '../text/text.js';
import { nodeSettingsOf } from './orders.js';
import { isSame } from './patch.js';
import { recordRequest, type Reply } from './request-log.js';
import { isFailedNonMember, isFailedInSlot, isWaitingForSlot, setNewGoal } from './child.js';
import { batchIsApproved, isOnApprovedImage } from './batches.js';
import { beginRound, newConsent, newFlow } from './rounds.js';
import { entry, forgetCordon, isPaused, notify, refusalFor, type PoolState } from './state.js';

/** Records what someone asked for. Every request leaves one notice that says what came of it. */
export function applyRequest(state: PoolState, request: Request, nowMs: number): void {
  recordRequest(state, { request, reply: answerTo(state, request, nowMs) }, nowMs);
}

export function refusalOnceEnded({ closing }: PoolState): Reply | undefined {
  return closing && { refused: ['the rollout has ended.', closing.failure?.message].filter(Boolean).join(' ') };
}

/** Carries the request out, if it can be. */
export function answerTo(state: PoolState, request: Request, nowMs: number): Reply {
  const ended = refusalOnceEnded(state);
  if (ended) return ended;
  if (state.aborting && request.name !== 'skipNode') return { refused: 'the rollout is being aborted.' };
  switch (request.name) {
    case 'pause':
      // A hub lifts its own pause, so a person's takes its place.
      if (!state.pause || state.pause.fleet)
        state.pause = { by: request.by, reason: request.reason, since: timestamp(nowMs) };
      return { done: 'no more reboots will be permitted.' };
    case 'resume':
      return resume(state, nowMs);
    case 'rollback':
      return rollback(state, request.to, nowMs);
    case 'retryNode':
      return retryNode(state, request.node, nowMs);
    case 'skipNode':
      return skipNode(state, request.node);
    case 'clearGate':
      return clearGate(state, request.gate);
    case 'approve':
      return approve(state, request);
    case 'expedite':
      return expedite(state, request.until, nowMs);
  }
}

/** A time that has passed ends the expedite that is in force. */
function expedite({ consent, rollout }: PoolState, until: string, nowMs: number): Reply {
  if (Date.parse(until) > nowMs) {
    consent.expediteUntilMs = Date.parse(until);
    const warning = warnOfExpedite({ pool: rollout.pool, expeditedUntil: until }, nowMs);
    return { done: `windows, freezes and soaks are lifted for this image until ${until}. ${warning ?? ''}`.trim() };
  }
  if ((consent.expediteUntilMs ?? 0) <= nowMs) return { refused: `no expedite is in force, and ${until} has passed.` };
  delete consent.expediteUntilMs;
  return { done: 'the expedite has ended. Windows, freezes and soaks apply again.' };
}

/** It lifts only what its sender could see in the status, and so never a halt that came during a pause. */
function resume(state: PoolState, nowMs: number): Reply {
  const { status, halt, workloads } = state;
  const wasPaused = state.pause !== undefined;
  delete state.pause;
  state.progressAtMs = nowMs;
  const stillHeld = (why: string): Reply =>
    wasPaused ? { done: `the pause is lifted, but ${why}` } : { refused: why };
  if (state.pool.spec.rollout.paused) return stillHeld('spec.rollout.paused still holds the rollout.');
  const isSeen =
    !wasPaused && status.phase === 'Halted' && status.waits.some(({ message }) => message === halt?.message);
  if (halt && !isSeen) return stillHeld(`the rollout is halted: ${halt.message} Resume again to go on all the same.`);
  delete state.halt;
  // Whoever lifts a pause or another halt has said nothing about the workloads.
  const liftsOther = wasPaused || status.phase === 'Paused' || (halt !== undefined && halt.reason !== 'WorkloadFailed');
  const dismissed = liftsOther ? [] : Object.keys(workloads.suspect);
  if (dismissed.length === 0) {
    const standing = !halt && status.waits.find(({ reason }) => HALT_REASONS.some((each) => each === reason));
    return {
      done: standing ? `no pause holds it, but it stays halted. ${standing.message}` : 'the rollout may go on.',
    };
  }
  state.workloads = { ...workloads, suspect: {}, dismissed: [...workloads.dismissed, ...dismissed] };
  const names = listSome(dismissed.map((revision) => revision.split(' ')[0] ?? ''));
  return { done: `the rollout may go on. No longer held against this image: ${names}.` };
}

/** A fleet rejects an image by name, so it also turns around nodes that only catch up on it. */
export function rollBackForFleet(state: PoolState, nowMs: number): Reply {
  if (state.direction === 'forward') beginRound(state, 'back', nowMs);
  return rollback(state, undefined, nowMs);
}

function rollback(state: PoolState, to: string | undefined, nowMs: number): Reply {
  const { next, direction, image } = state;
  if (to && !image) return { refused: 'a reboot changes no image, so there is none to go back from.' };
  if (to && image && digestsOf(image).includes(to)) return { refused: `${to} is the image that would be rejected.` };
  const withdrawal = next?.isApproved ? ` The approval of ${next.image.digest} is withdrawn.` : '';
  delete next?.isApproved;
  if (direction === 'forward' && isOnApprovedImage(state)) {
    return {
      refused: `nodes are only catching up or rebooting on the approved image. To stop that, pause or abort.${withdrawal}`,
    };
  }
  if (direction === 'forward' || (to && to !== state.rollbackTo)) {
    beginRound(state, 'back', nowMs);
    state.rollbackTo = to;
  }
  const nodes = image ? `nodes that were changed or run ${image.digest}` : 'nodes that were changed';
  const pause = isPaused(state) ? ' They wait until the pause is lifted.' : '';
  return { done: `the ${nodes} will go back${to ? ` to ${to}` : ''}.${withdrawal}${pause}` };
}

function retryNode(state: PoolState, node: string, nowMs: number): Reply {
  const member = entry(state.members, node);
  const child = entry(state.children, node);
  if (child && isFailedNonMember(state, node, child)) {
    return { refused: `${node} has left the pool. It keeps its slot until it is healthy, skipped or deleted.` };
  }
  if (child && isFailedInSlot(child)) {
    setNewGoal(child, nowMs);
    child.retried = true;
    return { done: `${node} starts over in its slot.` };
  }
  if (refusalFor(state, node)) {
    state.refused = state.refused?.filter((each) => each.node !== node);
    if (!member?.backOff && member?.state !== 'skipped') return { done: `${node} will be cleaned up again.` };
  }
  // The node that failed has since been deleted or has left, so all that can be retried is the rollout.
  const remaining = state.failures.filter((failure) => failure.node !== node || failure.id === member?.id);
  if (remaining.length < state.failures.length) {
    state.failures = remaining;
    return { done: `${node} has gone, and its failure no longer counts.` };
  }
  if (member?.backOff || member?.state === 'skipped') {
    delete member.backOff;
    state.failures = state.failures.filter((failure) => failure.node !== node);
    // Another node may have taken its place in the batch.
    if (!member.updated) delete member.batch;
    member.state = 'pending';
    return { done: `${node} will be tried again.` };
  }
  if (!member) return { refused: `${node} is not a member of the pool.` };
  return { refused: `${node} has not failed in a slot, been given up on or been skipped.` };
}

function skipNode(state: PoolState, node: string): Reply {
  const member = entry(state.members, node);
  const child = entry(state.children, node);
  const failed = state.failures.some((failure) => failure.node === node);
  const isCordoned = state.leftCordoned.includes(node);
  if (!member && !child && !failed && !isCordoned) return { refused: `${node} is not a member of the pool.` };
  state.failures = state.failures.filter((failure) => failure.node !== node);
  delete member?.suspect;
  if (member) member.state = 'skipped';
  else if (isCordoned || (child && isFailedInSlot(child)))
    state.nonMembers[node] = { ...entry(state.nonMembers, node), state: 'skipped' };
  forgetCordon(state, node);
  if (child && child.dismissal !== 'skip') {
    child.dismissal = 'skip';
    child.sequence++;
  }
  const warning = child?.permit || child?.unverified ? ' It was permitted to reboot, and may yet do so.' : '';
  return { done: `${node} is left out.${warning}` };
}

function clearGate({ pool, consent }: PoolState, gate: string): Reply {
  const { gates } = pool.spec.rollout;
  if (!gates.includes(gate))
    return { refused: `there is no gate "${gate}". The gates are: ${gates.join(', ') || 'none'}.` };
  if (!consent.gates.includes(gate)) consent.gates.push(gate);
  return { done: `gate ${gate} is open.` };
}

function approve(state: PoolState, { batch, digest }: Requests['approve']): Reply {
  const { consent, flow, next } = state;
  const image = next?.image ?? state.image;
  if (digest && !(image && digestsOf(image).includes(digest))) {
    return { refused: `the target is ${image?.digest ?? 'no image'}, not ${digest}.` };
  }
  if (next) {
    if (state.direction === 'back') return { refused: 'a rollback is under way. Approve once it has ended.' };
    if (batch !== undefined)
      return { refused: 'nodes are catching up. Approve the image first, and then its batches.' };
    next.isApproved = true;
    return { done: `${next.image.digest} may roll out.` };
  }
  if (batch !== undefined) {
    consent.image = true;
    consent.throughBatch = Math.max(consent.throughBatch, batch);
    return { done: `batches up to ${batch} may run.` };
  }
  if (!consent.image) {
    consent.image = true;
    return { done: 'the image may roll out.' };
  }
  if (flow.phase !== 'admission' || batchIsApproved(state, flow.batch)) {
    return { refused: 'nothing is waiting for approval.' };
  }
  consent.throughBatch = flow.batch;
  return { done: `batch ${flow.batch} may run.` };
}

export interface SpecChange {
  pool: Pool;
  image?: ResolvedImage;
  options: RolloutOptions;
}

export function applySpec(state: PoolState, { pool, image, options }: SpecChange, nowMs: number): void {
  const { pool: oldPool, image: oldImage, next } = state;
  if (options.owner && image?.digest !== oldImage?.digest && isOvertaken(state, options)) {
    return notify(state, 'info', 'updateSpec: dropped, because a request came first.', nowMs);
  }
  Object.assign(state, { pool, image, owner: options.owner ?? state.owner });
  state.approvedImage = options.approvedImage ?? state.approvedImage;
  state.heldBy = options.heldBy ?? state.heldBy;
  if (options.owner) state.awaitsFleet = options.awaitsFleet;
  if (options.nextImage?.digest !== next?.image.digest) state.next = options.nextImage && { image: options.nextImage };
  // A reboot that becomes a rollout of an image may have been started without the list.
  for (const node of image && !oldImage ? (options.skip ?? []) : []) skipNode(state, node);
  if (options.needsApproval === false) state.consent.image = true;
  if (isSame([pool, image], [oldPool, oldImage])) return;

  const newRebootId = pool.spec.reboot && pool.spec.reboot.id !== oldPool.spec.reboot?.id;
  // Nodes that a new selector brings in were asked for, so the limit on joiners is not for them.
  if (!isSame(pool.spec.nodeSelector, oldPool.spec.nodeSelector)) delete state.lateSeats;
  if (newRebootId) for (const member of Object.values(state.members)) delete member.late;
  if (image?.digest !== oldImage?.digest || (newRebootId && state.direction === 'forward')) {
    if (next && !state.next) endCatchUp(state, nowMs);
    beginRound(state, 'forward', nowMs);
    state.consent = newConsent(options);
    if (next?.isApproved && next.image.digest === image?.digest) state.consent.image = true;
    notify(state, 'info', `updateSpec: the target is now ${image ? referenceTo(image) : 'a reboot'}.`, nowMs);
  } else {
    // The same image, asked for in another way: children are retargeted, and what was approved stays approved.
    if (!isSame(stagingSettings(pool, image), stagingSettings(oldPool, oldImage))) state.generation++;
    notify(state, 'info', 'updateSpec: the spec has changed.', nowMs);
  }
  if (isSame(nodeSettingsOf(pool), nodeSettingsOf(oldPool))) return;
  // New settings may be the cure for what a node gave up on. A node that waits for a slot gets them with the slot.
  for (const member of Object.values(state.members)) delete member.backOff;
  for (const child of Object.values(state.children)) if (!isWaitingForSlot(child)) child.sequence++;
}

/** The image that waited starts as a rollout of its own would: with its hooks, and from what the nodes run now. */
function endCatchUp(state: PoolState, nowMs: number): void {
  state.flow = newFlow('initialize', nowMs);
  for (const member of Object.values(state.members)) if (member.state === 'done') delete member.from;
}

/** Whether a rollback or an approval came after the controller chose this image. The controller then decides again. */
function isOvertaken({ direction, consent, next, status }: PoolState, { nextImage }: RolloutOptions): boolean {
  // A rollback that has halted may never end, so it makes way for a new image.
  return (direction === 'back' && status.phase !== 'Halted') || (nextImage !== undefined && !next && consent.image);
}

function stagingSettings({ spec }: Pool, image?: ResolvedImage): unknown {
  return [image?.repository, spec.image.requireSignature, spec.reboot, spec.disruption, spec.pullSecretRef];
}
