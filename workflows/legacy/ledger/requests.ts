import { digestsOf, referenceTo, type ResolvedImage } from '../../../model/image/image.js';
import { nodeSettingsOf } from '../orders.js';
import type { Pool } from '../../../model/api/pool.js';
import type { Request, Requests, RolloutOptions } from '../../../model/api/requests.js';
import { timestamp } from '../../../model/status/status.js';
import {
  batchIsApproved,
  beginRound,
  entry,
  forgetCordon,
  isOnApprovedImage,
  isStranded,
  isStuck,
  newConsent,
  newFlow,
  notify,
  setNewGoal,
  type Ledger,
} from './ledger.js';

type Answer = { done: string } | { refused: string };

/** Records what someone asked for. Every request leaves one notice that says what came of it. */
export function applyRequest(ledger: Ledger, request: Request, nowMs: number): void {
  const answer = answerTo(ledger, request, nowMs);
  const asked = [request.name, request.by && ` by ${request.by}`, request.reason && ` (${request.reason})`].join('');
  if ('done' in answer) notify(ledger, 'info', `${asked}: ${answer.done}`, nowMs);
  else notify(ledger, 'warning', `${asked} was refused: ${answer.refused}`, nowMs);
}

function answerTo(ledger: Ledger, request: Request, nowMs: number): Answer {
  if (ledger.aborting && request.name !== 'skipNode') return { refused: 'the rollout is being aborted.' };
  switch (request.name) {
    case 'pause':
      ledger.pause ??= { by: request.by, reason: request.reason, since: timestamp(nowMs) };
      return { done: 'no more reboots will be permitted.' };
    case 'resume':
      return resume(ledger, nowMs);
    case 'rollback':
      return rollback(ledger, nowMs);
    case 'retryNode':
      return retryNode(ledger, request.node, nowMs);
    case 'skipNode':
      return skipNode(ledger, request.node);
    case 'clearGate':
      return clearGate(ledger, request.gate);
    case 'approve':
      return approve(ledger, request);
    case 'expedite':
      if (Date.parse(request.until) <= nowMs) return { refused: `${request.until} has passed.` };
      ledger.consent.expediteUntilMs = Date.parse(request.until);
      return { done: `windows, freezes and soaks are lifted for this image until ${request.until}.` };
  }
}

function resume(ledger: Ledger, nowMs: number): Answer {
  delete ledger.pause;
  delete ledger.halt;
  ledger.progressAtMs = nowMs;
  if (ledger.pool.spec.rollout.paused) return { refused: 'spec.rollout.paused still holds the rollout.' };
  return { done: 'the rollout may go on.' };
}

function rollback(ledger: Ledger, nowMs: number): Answer {
  const { next, direction } = ledger;
  const withdrawal = next?.isApproved ? ` The approval of ${next.image.digest} is withdrawn.` : '';
  delete next?.isApproved;
  if (direction === 'forward' && isOnApprovedImage(ledger)) {
    return {
      refused: `nodes are only catching up or rebooting on the approved image. To stop that, pause or abort.${withdrawal}`,
    };
  }
  if (direction === 'forward') beginRound(ledger, 'back', nowMs);
  return { done: `the nodes that were changed will go back.${withdrawal}` };
}

function retryNode(ledger: Ledger, node: string, nowMs: number): Answer {
  const member = entry(ledger.members, node);
  const child = entry(ledger.children, node);
  if (child && isStranded(ledger, node, child)) {
    return { refused: `${node} has left the pool. It keeps its slot until it is well, skipped or deleted.` };
  }
  if (child && isStuck(child)) {
    setNewGoal(child, nowMs);
    child.retried = true;
    return { done: `${node} starts over in its slot.` };
  }
  // The node that failed has since been deleted or has left, so all that can be retried is the rollout.
  const remaining = ledger.failures.filter((failure) => failure.node !== node || failure.id === member?.id);
  if (remaining.length < ledger.failures.length) {
    ledger.failures = remaining;
    return { done: `${node} has gone, and its failure no longer counts.` };
  }
  if (member?.setback || member?.state === 'skipped') {
    delete member.setback;
    // Another node may have taken its place in the batch.
    if (!member.updated) delete member.batch;
    member.state = 'pending';
    return { done: `${node} will be tried again.` };
  }
  if (!member) return { refused: `${node} is not a member of the pool.` };
  return { refused: `${node} has not failed in a slot, been given up on or been skipped.` };
}

function skipNode(ledger: Ledger, node: string): Answer {
  const member = entry(ledger.members, node);
  const child = entry(ledger.children, node);
  const failed = ledger.failures.some((failure) => failure.node === node);
  const isCordoned = ledger.leftCordoned.includes(node);
  if (!member && !child && !failed && !isCordoned) return { refused: `${node} is not a member of the pool.` };
  ledger.failures = ledger.failures.filter((failure) => failure.node !== node);
  if (member) member.state = 'skipped';
  else if (isCordoned || (child && isStuck(child)))
    ledger.foreknown[node] = { ...entry(ledger.foreknown, node), state: 'skipped' };
  forgetCordon(ledger, node);
  if (child && child.dismissal !== 'skip') {
    child.dismissal = 'skip';
    child.sequence++;
  }
  const warning = child?.permit || child?.unproven ? ' It was permitted to reboot, and may yet do so.' : '';
  return { done: `${node} is left out.${warning}` };
}

function clearGate({ pool, consent }: Ledger, gate: string): Answer {
  const { gates } = pool.spec.rollout;
  if (!gates.includes(gate))
    return { refused: `there is no gate "${gate}". The gates are: ${gates.join(', ') || 'none'}.` };
  if (!consent.gates.includes(gate)) consent.gates.push(gate);
  return { done: `gate ${gate} is open.` };
}

function approve(ledger: Ledger, { batch, digest }: Requests['approve']): Answer {
  const { consent, flow, next } = ledger;
  const image = next?.image ?? ledger.image;
  if (digest && !(image && digestsOf(image).includes(digest))) {
    return { refused: `the target is ${image?.digest ?? 'no image'}, not ${digest}.` };
  }
  if (next) {
    if (ledger.direction === 'back') return { refused: 'a rollback is under way. Approve once it has ended.' };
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
  if (flow.stage !== 'admission' || batchIsApproved(ledger, flow.batch)) {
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

export function applySpec(ledger: Ledger, { pool, image, options }: SpecChange, nowMs: number): void {
  const { pool: oldPool, image: oldImage, next } = ledger;
  if (options.owner && image?.digest !== oldImage?.digest && isOvertaken(ledger, options)) {
    return notify(ledger, 'info', 'updateSpec: dropped, because a request came first.', nowMs);
  }
  Object.assign(ledger, { pool, image, owner: options.owner ?? ledger.owner });
  ledger.approvedImage = options.approvedImage ?? ledger.approvedImage;
  ledger.heldBy = options.heldBy ?? ledger.heldBy;
  if (options.nextImage?.digest !== next?.image.digest) ledger.next = options.nextImage && { image: options.nextImage };
  // A reboot that becomes a rollout of an image may have been started without the list.
  for (const node of image && !oldImage ? (options.skip ?? []) : []) skipNode(ledger, node);
  if (options.needsApproval === false) ledger.consent.image = true;
  if (same([pool, image], [oldPool, oldImage])) return;

  const newRebootId = pool.spec.reboot && pool.spec.reboot.id !== oldPool.spec.reboot?.id;
  // Nodes that a new selector brings in were asked for, so the limit on joiners is not for them.
  if (!same(pool.spec.nodeSelector, oldPool.spec.nodeSelector)) delete ledger.lateSeats;
  if (newRebootId) for (const member of Object.values(ledger.members)) delete member.late;
  if (image?.digest !== oldImage?.digest || (newRebootId && ledger.direction === 'forward')) {
    if (next && !ledger.next) endCatchUp(ledger, nowMs);
    beginRound(ledger, 'forward', nowMs);
    ledger.consent = newConsent(options);
    if (next?.isApproved && next.image.digest === image?.digest) ledger.consent.image = true;
    notify(ledger, 'info', `updateSpec: the target is now ${image ? referenceTo(image) : 'a reboot'}.`, nowMs);
  } else {
    // The same image, asked for in another way: children are retargeted, and what was approved stays approved.
    if (!same(spelling(pool, image), spelling(oldPool, oldImage)))
      for (const child of Object.values(ledger.children)) child.respelt = true;
    notify(ledger, 'info', 'updateSpec: the spec has changed.', nowMs);
  }
  if (same(nodeSettingsOf(pool), nodeSettingsOf(oldPool))) return;
  // New settings may be the cure for what a node gave up on. A node that waits for a slot gets them with the slot.
  for (const member of Object.values(ledger.members)) delete member.setback;
  for (const child of Object.values(ledger.children)) if (child.phase !== 'Staged') child.sequence++;
}

/** The image that waited starts as a rollout of its own would: with its hooks, and from what the nodes run now. */
function endCatchUp(ledger: Ledger, nowMs: number): void {
  ledger.flow = newFlow('initialize', nowMs);
  for (const member of Object.values(ledger.members)) if (member.state === 'done') delete member.from;
}

/** The controller chose a new image before it could see this. It looks again, and sends what is still due. */
function isOvertaken({ direction, consent, next }: Ledger, { nextImage }: RolloutOptions): boolean {
  return direction === 'back' || (nextImage !== undefined && !next && consent.image);
}

function spelling({ spec }: Pool, image?: ResolvedImage): unknown {
  return [image?.repository, spec.image.requireSignature, spec.reboot, spec.disruption, spec.pullSecretRef];
}

function same(a: unknown, b: unknown): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}
