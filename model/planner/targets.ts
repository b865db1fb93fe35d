import type { ResolvedImage } from '../image.js';
import { batchesOf, batchIsApproved, closedGates, priorImageOf, type Ledger, type Member } from '../ledger/ledger.js';
import { asksForReboot, bootedImage, hasStartupTaint, targetAt, targetFor } from '../node-state.js';
import type { Target } from '../orders.js';
import type { Machine } from './draft.js';

/** What a member should run. Undefined if there is no such image, or in a rollback if it was never changed. */
export function targetOf(ledger: Ledger, machine: Machine, member: Member): Target | undefined {
  const { spec } = ledger.pool;
  const build = (image?: ResolvedImage): Target | undefined =>
    image && targetFor(image, machine.node.architecture, spec.image.requireSignature);
  if (isStartingUp(ledger, machine)) return build(lastApprovedImage(ledger));
  if (ledger.direction === 'back') {
    const prior = priorImageOf(ledger, member);
    return prior === undefined ? undefined : { ...targetAt(prior), isRollback: true };
  }
  const booted = spec.reboot?.keepImage ? bootedImage(machine.bootc) : undefined;
  const target = booted === undefined ? build(ledger.image) : targetAt(booted);
  if (!target || !spec.reboot || member.late || member.updated) return target;
  const wanted = !spec.reboot.onlyRequested || asksForReboot(machine.node, machine.bootc, spec.rollout);
  return wanted ? { ...target, rebootId: spec.reboot.id } : target;
}

export function isStartingUp({ pool }: Ledger, { node }: Machine): boolean {
  return pool.spec.rollout.startupTaint && hasStartupTaint(node);
}

/** The target once it has reached the last batch; until then the image before it, if we were told of one. */
function lastApprovedImage(ledger: Ledger): ResolvedImage | undefined {
  const { consent, flow, approvedImage } = ledger;
  const lastBatch = batchesOf(ledger).length - 1;
  const approved = consent.image && closedGates(ledger).length === 0 && batchIsApproved(ledger, lastBatch);
  const doubted = ledger.direction === 'back' || ledger.halt !== undefined || ledger.failures.length > 0;
  if (!approved || doubted || ledger.heldBy?.length || !ledger.image) return approvedImage;
  return flow.stage === 'rest' || flow.batch >= lastBatch ? ledger.image : (approvedImage ?? ledger.image);
}
