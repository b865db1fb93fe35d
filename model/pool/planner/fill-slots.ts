import { MAX_NODES_IN_WAIT, type Cause } from '../../status/status.js';
import { listSome, plural } from '../../text/text.js';
import { isFailedInSlot, isFailedNonMember, type Child } from '../child.js';
import { haltForFailedAmong, haltForRelapses } from '../evidence.js';
import { dismiss } from './children.js';
import type { Draft } from './draft.js';
import { inCurrentBatch, type FlowState } from './flow.js';
import { hasFailed, stopsGrants, type Holds } from './holds.js';
import { willBeRetried, type Candidate } from './membership.js';
import type { Queued } from './order.js';
import { haltForBudget, haltForRemaining, servesOnRejected } from './rollback.js';
import { grantSlots } from './slots.js';
import { updatedMachines } from './suspicions.js';

/** Drained and refused its permit, but not known to be healthy, so it cannot give its slot back. */
function isRefusedPermit(child: Child | undefined): boolean {
  return child?.phase === 'Drained' && !child.permit && !child.dismissal && child.retryAtMs === undefined;
}

export function isPutOff(draft: Draft, { name, canStart }: Candidate): boolean {
  return !canStart || isRefusedPermit(draft.child(name));
}

export function failedNonMembers(draft: Draft): string[] {
  return draft.children().flatMap(([name, child]) => (isFailedNonMember(draft.state, name, child) ? [name] : []));
}

export function isActive(draft: Draft): boolean {
  return draft.children().some(([, child]) => child.slot && !isFailedInSlot(child) && !isRefusedPermit(child));
}

/** Grants what slots it may. If that leaves the pool at a standstill, it says why, and halts if failures are why. */
export function fillSlots(
  draft: Draft,
  holds: Holds,
  flow: FlowState,
  queue: readonly Queued[],
  candidates: readonly Candidate[],
): Cause | undefined {
  if (stopsGrants(holds).length > 0 || flow.waits.length > 0) return undefined;
  const due = queue.filter(
    (queued) => queued.canStart && !draft.child(queued.name)?.slot && inCurrentBatch(draft, queued),
  );
  const { whyNoSlot, expecting } = flow.open ? grantSlots(draft, due) : { whyNoSlot: undefined, expecting: false };
  const { refusal, mustWatch } = draft.clusterSlots;
  if (isActive(draft)) return undefined;
  // Room that is kept for a node of its own, which is still staging, is nothing to report.
  if (expecting) return mustWatch ? undefined : refusal;

  const outsiders = failedNonMembers(draft);
  const isInTheWay = (name: string): boolean => due.length > 0 || !outsiders.includes(name);
  const failed = draft.children().filter(([name, child]) => hasFailed(draft, child) && isInTheWay(name));
  // The cluster's budgets will have room again, unless it is this pool's failed nodes that fill them.
  const isOwnFailure = (node: string): boolean => failed.some(([name]) => name === node);
  if (refusal && !(refusal.nodes?.length && refusal.nodes.every(isOwnFailure))) return refusal;
  const putOff = candidates.filter((each) => isPutOff(draft, each));
  if (draft.isRollback && due.length === 0 && !putOff.some(willBeRetried)) {
    const remaining = candidates.filter((each) => servesOnRejected(draft, each));
    if (remaining.length > 0) holds.halt = haltForRemaining(remaining);
    else for (const [name, child] of failed) dismiss(draft, name, child, 'abort');
    if (remaining.length + failed.length > 0) return undefined;
  }
  if (failed.length > 0) {
    const names = failed.map(([name]) => name);
    const message = `Nothing more can start while these have failed: ${listSome(names)}.`;
    // A rollback has no other way on, so it gives the command for each.
    holds.halt = {
      reason: 'FailedNodes',
      message,
      ...(draft.isRollback && { nodes: names.slice(0, MAX_NODES_IN_WAIT) }),
    };
    return undefined;
  }
  if (whyNoSlot) {
    if (draft.isRollback) holds.halt = haltForBudget(draft, whyNoSlot);
    else if (whyNoSlot.reason !== 'NoBudget')
      holds.halt =
        haltForRelapses(draft.state, updatedMachines(draft)) ?? haltForFailedAmong(draft.state, whyNoSlot.nodes);
    return whyNoSlot;
  }
  if (flow.open && due.length > 0 && outsiders.length > 0) {
    return {
      reason: 'BudgetFull',
      message: `One zone goes at a time, and these are out in another: ${listSome(outsiders)}.`,
    };
  }
  if (putOff.length === 0) return undefined;
  const names = listSome(putOff.map(({ name }) => name));
  return { reason: 'NodesPutOff', message: `${plural(putOff.length, 'node')} cannot start: ${names}.` };
}
