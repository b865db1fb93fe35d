import type { Attempted, Baseline, Instructions } from '../node/orders.js';
import { ORDINARY_WAITS } from '../status/ordinary-waits.js';
import { waitFor, type NodePhase, type Wait } from '../status/status.js';
import { IMAGE_FAILURES } from './evidence.js';
import { entry, type PoolState } from './state.js';

/** The round of a child whose node is no member, and is expected on none of this rollout's targets. */
export const NO_ROUND = 0;

/** A node's workflow: its orders, and what it last reported. */
export interface Child extends Instructions {
  uid: string;
  /** The state's `round` (which rises with a new target) and `generation` (with new staging settings) at its last target. */
  round: number;
  generation: number;
  /** The `sequence` of the last orders that were dispatched to it, or 0 before its start. */
  delivered: number;
  /** The `sequence` of its last report. A grant or a permit changes nothing below until it reports again. */
  reported: number;
  phase: NodePhase;
  wait: Wait;
  attempted?: Attempted;
  drained?: { baseline: Baseline; previousImage: string };
  /** As reported, and also from a permit or an adoption until the next report, since it may reboot meanwhile. */
  unverified: boolean;
  /** Unset once it has failed or started over, when its time says nothing about other nodes. */
  slotAtMs?: number;
  /** How it came by its slot, if not by a grant. A `startup` node has run nothing, so it is outside the budget. */
  origin?: 'leftovers' | 'startup';
  /** `retryNode` lets it reboot during a halt. */
  retried?: true;
  /** Set while no workflow of ours is running for it: when to start a successor. */
  retryAtMs?: number;
  /** Workflows lost, or not started, since its last report. */
  losses?: number;
  /** The ticket of its workflow, if release 0.1.0 started that. */
  legacyTicket?: number;
}

export function isFailedInSlot({ phase, dismissal }: Child): boolean {
  return phase === 'Failed' && !dismissal;
}

/** It failed in its slot and is no member. It keeps the slot until it is healthy, skipped or deleted, or the rollout ends. */
export function isFailedNonMember({ members }: PoolState, name: string, child: Child): boolean {
  return isFailedInSlot(child) && !entry(members, name);
}

export function isWaitingForSlot({ phase, slot }: Child): boolean {
  return phase === 'Staged' && !slot;
}

/** From its permit until it has failed or ended. */
export function isRebooting({ phase, permit }: Child): boolean {
  return permit !== undefined && phase !== 'Failed';
}

/** Whether what it attempted is the rollout's current target, so that its failure counts against that image. */
export function hasAttemptedTarget(state: PoolState, { round, attempted, target }: Child): boolean {
  return (
    round === state.round &&
    target.digests.includes(attempted?.digest ?? 'none') &&
    attempted?.rebootId === target.rebootId
  );
}

/** It is permitted to boot the current target, or has failed on it. */
export function hasTriedTarget(state: PoolState, child: Child): boolean {
  if (child.permit) return child.round === state.round;
  return hasAttemptedTarget(state, child) && child.phase === 'Failed' && IMAGE_FAILURES.includes(child.wait.reason);
}

/** It has to start over. The same image under another name is no reason for a second reboot. */
export function isOutdated(state: PoolState, child: Child): boolean {
  return child.round !== state.round || (child.generation !== state.generation && !hasTriedTarget(state, child));
}

/** Makes a child start over, keeping its slot. What it has reported was about the last goal. */
export function setNewGoal(child: Child, nowMs: number): void {
  child.goal++;
  child.sequence++;
  child.phase = 'Staging';
  child.wait = waitFor(ORDINARY_WAITS.Staging, nowMs);
  delete child.permit;
  delete child.drained;
  delete child.slotAtMs;
}
