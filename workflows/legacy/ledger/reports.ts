import { answers, type Ending, type Report } from '../orders.js';
import { waitFor, type Cause, type Reason } from '../../../model/status/status.js';
import {
  entry,
  forgetCordon,
  IMAGE_FAILURES,
  isOnTrial,
  isOutdated,
  NO_ROUND,
  shortId,
  type Child,
  type Ledger,
  type Member,
} from './ledger.js';

const DRAIN_RETRY_MS = [10_000, 60_000, 300_000];
const RESTART_DELAY_MS = [250, 1_000, 2_000, 5_000, 15_000];
const LAST_RESTART_DELAY_MS = 30_000;
const SLOT_SAMPLES = 9;
const MAX_WORKLOADS = 2_000;

/** These end when the daemon gets there by itself, so no clock retries them. */
export const STAGING_SETBACKS: readonly Reason[] = ['DaemonSilent', 'StageFailed', 'StageTimeout'];

export function applyReport(ledger: Ledger, report: Report, nowMs: number): void {
  const child = entry(ledger.children, report.node);
  if (child?.ticket !== report.ticket || report.rolloutId !== ledger.rollout.id) return;
  if (report.end) return endChild(ledger, report, child, report.end.ending, nowMs);
  if (report.sequence < child.reported) return;
  // The permit has overtaken a report that was sent twice.
  if (report.phase === 'Drained' && answers(child.permit, report)) return;
  child.reported = report.sequence;
  child.unproven = report.unproven;
  delete child.losses;
  if (report.goal !== child.goal) return;
  // The same, for the grant.
  if (report.phase === 'Staged' && child.slot) return;

  child.phase = report.phase;
  child.wait = report.wait;
  if (['Staging', 'Draining', 'Drained'].includes(report.phase)) delete child.permit;
  if (report.phase === 'Verifying') delete child.untried;
  if (report.drained) {
    const { workloads, ...drained } = report.drained;
    child.drained = drained;
    noteWorkloads(ledger, workloads);
  }
  if (report.phase === 'Failed') noteFailure(ledger, report.node, child, report.wait, nowMs);
}

/** Its workflow has closed without a last word, or could not be started because the node has another. */
export function loseChild(
  ledger: Ledger,
  node: string,
  ticket: number,
  how: 'closed' | 'collided',
  nowMs: number,
): void {
  const child = entry(ledger.children, node);
  if (child?.ticket !== ticket || child.retryAtMs !== undefined) return;
  const losses = child.losses ?? 0;
  child.losses = losses + 1;
  child.retryAtMs = nowMs + (RESTART_DELAY_MS[losses] ?? LAST_RESTART_DELAY_MS);
  if (how === 'collided' && child.phase !== 'Failed') {
    const cause: Cause = {
      reason: 'OtherWorkflow',
      message: `Workflow node/${node} of another rollout is still running.`,
    };
    child.wait = waitFor(cause, nowMs, child.wait);
  }
}

function noteWorkloads({ flow }: Ledger, workloads: Record<string, number>): void {
  if (Object.keys(flow.workloads).length >= MAX_WORKLOADS) return;
  for (const [name, ready] of Object.entries(workloads))
    flow.workloads[name] = Math.max(ready, flow.workloads[name] ?? 0);
}

function noteFailure(ledger: Ledger, node: string, child: Child, cause: Cause, nowMs: number): void {
  delete child.retried;
  delete child.slotAtMs;
  if (child.round !== ledger.round || child.dismissal === 'skip') return;
  if (cause.reason === 'HookFailed') ledger.halt = cause;
  if (IMAGE_FAILURES.includes(cause.reason) && isOnTrial(ledger, child))
    countFailure(ledger, node, shortId(child.uid), cause, nowMs);
}

/** By name and UID, so that a replacement under the same name neither hides a failure nor clears it. */
export function countFailure(ledger: Ledger, node: string, id: string, cause: Cause | undefined, nowMs: number): void {
  ledger.failures = ledger.failures.filter((failure) => failure.node !== node || failure.id !== id);
  if (cause) ledger.failures.push({ node, id, wait: waitFor(cause, nowMs) });
}

function endChild(ledger: Ledger, report: Report, child: Child, ending: Ending, nowMs: number): void {
  const { node } = report;
  const id = shortId(child.uid);
  if (ending.kind === 'leftCordoned' && child.dismissal !== 'abort') {
    return keepFailedSlot(ledger, node, child, ending.cause, nowMs);
  }
  delete ledger.children[node];
  const found = entry(ledger.members, node);
  const member = found?.id === id && found.state === 'pending' ? found : undefined;
  // A retry keeps the target, so a recovery that crosses it still counts.
  const isCurrent = (report.goal === child.goal || child.retried) && child.round === ledger.round;
  if (child.slot) forgetCordon(ledger, node);
  switch (ending.kind) {
    case 'updated':
    case 'unchanged':
      countFailure(ledger, node, id, undefined, nowMs);
      ledger.progressAtMs = nowMs;
      if (member && isCurrent && child.origin !== 'startup') complete(ledger, member, child, report, nowMs);
      return;
    case 'putOff':
      if (!isCurrent || isOutdated(ledger, child)) return;
      // Nothing halts a rollback, so there the node has to wait its turn like any other that was put off.
      if (ending.cause.reason === 'HookFailed' && ledger.direction === 'forward') ledger.halt = ending.cause;
      else if (member) setBack(member, ending.cause, nowMs);
      return;
    case 'leftCordoned': {
      // A new image has come since it was given up on, so the next plan adopts it again.
      const hasNewImage = member && child.round !== ledger.round && ledger.direction === 'forward' && !ledger.aborting;
      if (!hasNewImage) ledger.leftCordoned.push(node);
      return;
    }
    case 'gone':
      if (!ending.unproven || child.dismissal === 'skip' || !isOnTrial(ledger, child)) return;
      return countFailure(
        ledger,
        node,
        id,
        { reason: 'Deleted', message: 'It was deleted before it was well.' },
        nowMs,
      );
    case 'returned':
      return;
  }
}

/** The rollout goes on and the node is still out, so a successor keeps its slot. */
function keepFailedSlot(ledger: Ledger, node: string, child: Child, cause: Cause, nowMs: number): void {
  const failedOnThisTarget = isOnTrial(ledger, child) && (child.phase === 'Failed' || child.retried);
  if (!failedOnThisTarget) child.round = NO_ROUND;
  Object.assign(child, { phase: 'Failed', wait: waitFor(cause, nowMs, child.wait), unproven: true, retryAtMs: nowMs });
  if (child.dismissal !== 'skip') delete child.dismissal;
  noteFailure(ledger, node, child, cause, nowMs);
}

function complete(ledger: Ledger, member: Member, child: Child, report: Report, nowMs: number): void {
  member.state = 'done';
  delete member.setback;
  delete member.blocked;
  // A node that was retried or adopted can have rebooted on a permit that this child no longer holds.
  if (!child.permit && !report.unproven) return;
  member.updated = true;
  if (child.slotAtMs === undefined) return;
  ledger.recentSlotMs = [...ledger.recentSlotMs, nowMs - child.slotAtMs].slice(-SLOT_SAMPLES);
}

function setBack(member: Member, cause: Cause, nowMs: number): void {
  const tries = member.setback?.tries ?? 0;
  const delayMs = STAGING_SETBACKS.includes(cause.reason) ? undefined : DRAIN_RETRY_MS[tries];
  member.setback = { wait: waitFor(cause, nowMs), tries: tries + 1, retryAtMs: delayMs && nowMs + delayMs };
  member.deferred = true;
}
