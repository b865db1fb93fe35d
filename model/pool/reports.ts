import { answers, type Ending, type Report } from '../node/orders.js';
import { waitFor, type Cause, type Reason } from '../status/status.js';
import { hasAttemptedTarget, isOutdated, NO_ROUND, type Child } from './child.js';
import { IMAGE_FAILURES, inconclusive } from './evidence.js';
import { entry, forgetCordon, noteRefusal, notify, shortId, type Halt, type PoolState, type Member } from './state.js';

const DRAIN_RETRY_MS = [10_000, 60_000, 300_000];
const DEADLOCK_RETRY_MS = 3_600_000;
const RESTART_DELAY_MS = [250, 1_000, 2_000, 5_000, 15_000];
const LAST_RESTART_DELAY_MS = 30_000;
const SLOT_SAMPLES = 9;
const MAX_HOOK_MESSAGES = 20;
const MAX_WORKLOADS = 2_000;

/** The daemon keeps trying after these, so the node is taken up again once it is staged, and not on a timer. */
export const STAGING_FAILURES: readonly Reason[] = ['DaemonSilent', 'StageFailed', 'StageTimeout'];

export function applyReport(state: PoolState, report: Report, nowMs: number): void {
  const child = entry(state.children, report.node);
  if (child?.ticket !== report.ticket || report.rolloutId !== state.rollout.id) return;
  if (report.sequence < child.reported && !report.end) return;
  // A report can be sent twice. The second `Drained` must not cancel the permit that answered the first.
  if (report.phase === 'Drained' && !report.end && answers(child.permit, report)) return;
  child.reported = report.sequence;
  delete child.losses;
  if (child.permit && !report.end && isUnableToLook(report)) return void (child.wait = report.wait);
  // A workflow that was replaced or reset cannot learn from a deleted Node what had been done to it.
  const known = report.end?.ending.kind === 'gone' ? child : undefined;
  child.unverified = report.unverified || known?.unverified === true;
  child.attempted = report.attempted ?? known?.attempted;
  if (report.end?.refused) noteRefusal(state, report.node, report.end.refused.message, nowMs);
  for (const message of report.end?.failedHooks ?? []) noteFailedHook(state, report.node, message, nowMs);
  if (report.end) return endChild(state, report, child, report.end.ending, nowMs);
  if (report.goal !== child.goal) return;

  child.phase = report.phase;
  child.wait = report.wait;
  if (['Staging', 'Draining', 'Drained'].includes(report.phase)) delete child.permit;
  if (report.drained) {
    const { workloads, ...drained } = report.drained;
    child.drained = drained;
    noteWorkloads(state, workloads);
  }
  if (report.phase === 'Failed') noteFailure(state, report.node, child, report.wait, nowMs);
}

/** A successor reports `Staging` until it has seen the node, so this says nothing about the permit. */
function isUnableToLook({ phase, wait }: Report): boolean {
  return phase === 'Staging' && (wait.reason === 'ClusterUnreachable' || wait.reason === 'ApiRefused');
}

/** Its workflow has closed without a last report, or could not be started because the node has another. */
export function loseChild(
  state: PoolState,
  node: string,
  ticket: number,
  how: 'closed' | 'collided',
  nowMs: number,
): void {
  const child = entry(state.children, node);
  if (child?.ticket !== ticket || child.retryAtMs !== undefined) return;
  const losses = child.losses ?? 0;
  child.losses = losses + 1;
  child.retryAtMs = nowMs + (RESTART_DELAY_MS[losses] ?? LAST_RESTART_DELAY_MS);
  if (how === 'collided' && child.phase !== 'Failed') {
    const cause: Cause = {
      reason: 'OtherWorkflow',
      message: `An earlier workflow node/${node} is still running.`,
    };
    child.wait = waitFor(cause, nowMs, child.wait);
  }
}

function noteFailedHook(state: PoolState, node: string, message: string, nowMs: number): void {
  // With thousands of nodes, the words of the first few are enough.
  const isAmongFirst = (state.failedHooks ??= []).length < MAX_HOOK_MESSAGES;
  state.failedHooks.push({ node, message: isAmongFirst ? message : 'It failed.' });
  if (isAmongFirst) notify(state, 'warning', `A hook for ${node} was given up. ${message}`, nowMs);
}

function noteWorkloads({ flow }: PoolState, workloads: Record<string, number>): void {
  if (Object.keys(flow.workloads).length >= MAX_WORKLOADS) return;
  for (const [name, ready] of Object.entries(workloads))
    flow.workloads[name] = Math.max(ready, flow.workloads[name] ?? 0);
}

function noteFailure(state: PoolState, node: string, child: Child, cause: Cause, nowMs: number): void {
  delete child.retried;
  delete child.slotAtMs;
  if (child.round !== state.round || child.dismissal === 'skip') return;
  if (cause.reason === 'HookFailed') state.halt = cause;
  if (IMAGE_FAILURES.includes(cause.reason) && hasAttemptedTarget(state, child))
    countFailure(state, node, shortId(child.uid), cause, nowMs);
}

/** By name and UID, so that a replacement under the same name neither hides a failure nor clears it. */
export function countFailure(state: PoolState, node: string, id: string, cause: Halt | undefined, nowMs: number): void {
  state.failures = state.failures.filter((failure) => failure.node !== node || failure.id !== id);
  if (cause) state.failures.push({ node, id, wait: waitFor(cause, nowMs), isInconclusive: cause.isInconclusive });
}

function endChild(state: PoolState, report: Report, child: Child, ending: Ending, nowMs: number): void {
  const { node } = report;
  const id = shortId(child.uid);
  if (ending.kind === 'leftCordoned' && child.dismissal !== 'abort') {
    return keepFailedSlot(state, node, child, ending.cause, nowMs);
  }
  delete state.children[node];
  const found = entry(state.members, node);
  const member = found?.id === id && found.state === 'pending' ? found : undefined;
  // A recovery can cross a retry, which is a new goal with the same target.
  const isCurrent = (report.goal === child.goal && child.round === state.round) || hasAttemptedTarget(state, child);
  if (child.slot) forgetCordon(state, node);
  switch (ending.kind) {
    case 'updated':
    case 'unchanged':
      countFailure(state, node, id, undefined, nowMs);
      state.progressAtMs = nowMs;
      if (member && isCurrent && child.origin !== 'startup') complete(state, member, child, nowMs);
      return;
    case 'putOff':
      if (report.goal !== child.goal || isOutdated(state, child)) return;
      // Nothing halts a rollback, so there the node has to wait its turn like any other that was put off.
      if (ending.cause.reason === 'HookFailed' && state.direction === 'forward')
        state.halt ??= inconclusive(ending.cause);
      else if (member) putOff(member, ending.cause, nowMs);
      return;
    case 'leftCordoned': {
      // A new image has come since it was given up on, so the next plan adopts it again.
      const hasNewImage = member && child.round !== state.round && state.direction === 'forward' && !state.aborting;
      if (!hasNewImage) state.leftCordoned.push(node);
      return;
    }
    case 'gone':
      return noteDeletion(state, node, child, nowMs);
    case 'returned':
      return;
  }
}

/** A permit that is not known to have been used counts towards a halt, but rejects no image. */
export function noteDeletion(state: PoolState, node: string, child: Child, nowMs: number): void {
  const wasUsed = child.unverified && hasAttemptedTarget(state, child);
  if (child.dismissal === 'skip' || !(wasUsed || (child.permit && child.round === state.round))) return;
  const cause: Cause = { reason: 'Deleted', message: 'It was deleted before it was healthy.' };
  countFailure(state, node, shortId(child.uid), wasUsed ? cause : inconclusive(cause), nowMs);
}

/** The rollout goes on and the node is still out, so a successor keeps its slot. */
function keepFailedSlot(state: PoolState, node: string, child: Child, cause: Cause, nowMs: number): void {
  if (!hasAttemptedTarget(state, child)) child.round = NO_ROUND;
  Object.assign(child, {
    phase: 'Failed',
    wait: waitFor(cause, nowMs, child.wait),
    unverified: true,
    retryAtMs: nowMs,
  });
  if (child.dismissal !== 'skip') delete child.dismissal;
  noteFailure(state, node, child, cause, nowMs);
}

function complete(state: PoolState, member: Member, child: Child, nowMs: number): void {
  member.state = 'done';
  delete member.backOff;
  delete member.blocked;
  // A node that was retried or adopted can have rebooted on a permit that this child no longer holds.
  if (!child.permit && !child.unverified) return;
  member.updated = true;
  if (child.slotAtMs === undefined) return;
  state.recentSlotMs = [...state.recentSlotMs, nowMs - child.slotAtMs].slice(-SLOT_SAMPLES);
}

function putOff(member: Member, cause: Cause, nowMs: number): void {
  const tries = member.backOff?.tries ?? 0;
  // A node that gave way to another, or to another tool, has done nothing wrong, so it never runs out of tries.
  const lastMs = cause.reason === 'DrainDeadlock' || cause.reason === 'Maintenance' ? DEADLOCK_RETRY_MS : undefined;
  const delayMs = STAGING_FAILURES.includes(cause.reason) ? undefined : (DRAIN_RETRY_MS[tries] ?? lastMs);
  member.backOff = { wait: waitFor(cause, nowMs), tries: tries + 1, retryAtMs: delayMs && nowMs + delayMs };
  member.deferred = true;
}
