import { isFailedInSlot, type Child } from '../child.js';
import { firmAtMs, haltForFailures, inconclusive } from '../evidence.js';
import { closedGates } from '../batches.js';
import type { Halt } from '../state.js';
import { amountOf, type FreezeSpec } from '../../api/pool.js';
import type { DisruptionBudget } from '../../kube/cluster.js';
import { matches } from '../../kube/selector.js';
import { dependencyOn, describePause, timestamp, type Cause } from '../../status/status.js';
import { listSome } from '../../text/text.js';
import { nextOpening, openness } from '../windows.js';
import type { Draft } from './draft.js';
import { suspicionWaits } from './suspicions.js';

/** What holds the whole pool, grouped by whether it stops grants, permits or both. */
export interface Holds {
  /** No grant and no permit. */
  pause: Cause[];
  /** The same, except that a node that is retried may reboot. */
  halt?: Halt;
  /** The same, and no batch passes. A node that is drained keeps its slot, because most suspicions are soon over. */
  suspicions: Cause[];
  /** An approval or a gate is outstanding, or the cluster's budgets cannot be read. No grant and no permit. */
  approvals: Cause[];
  /** No grant and no permit. */
  windowClosed?: Cause;
  /** No grant, but nodes under way go on. */
  grantsOnly: Cause[];
  closesAtMs?: number;
  opensAtMs?: number;
}

export function slotLimit({ spec, survey }: Draft): number {
  const limit = amountOf(spec.maxUnavailable, survey.selected.size);
  return spec.order === 'OrderedReady' ? Math.min(limit, 1) : limit;
}

/** A failure on an earlier target says nothing about this one. */
export function hasFailed({ state }: Draft, child: Child): boolean {
  return isFailedInSlot(child) && child.round === state.round;
}

export function isExpedited(draft: Draft): boolean {
  const untilMs = draft.state.consent.expediteUntilMs ?? 0;
  draft.wakeAt(untilMs);
  return untilMs > draft.nowMs;
}

/** The median, so that one drain that was blocked for hours does not close every window. */
export function typicalSlotMs({ state }: Draft): number | undefined {
  return state.recentSlotMs.toSorted((a, b) => a - b)[Math.floor(state.recentSlotMs.length / 2)];
}

export function findHolds(draft: Draft, workloadHalt?: Halt): Holds {
  const holds: Holds = { pause: pauses(draft), halt: conflict(draft), suspicions: [], approvals: [], grantsOnly: [] };
  if (draft.cluster.unreadable) holds.approvals.push({ reason: 'Unreadable', message: draft.cluster.unreadable });
  // Nothing else holds a rollback.
  if (draft.isRollback) return holds;
  const halts = [draft.state.halt, tooManyFailures(draft), failedInEverySlot(draft), workloadHalt, holds.halt];
  holds.halt = halts.find((halt) => halt && !halt.isInconclusive) ?? halts.find(Boolean);
  holds.suspicions = suspicionWaits(draft).filter(
    ({ reason }) => reason !== 'WorkloadSuspect' || holds.halt?.reason !== 'WorkloadFailed',
  );
  if (!draft.state.consent.image) {
    holds.approvals.push({
      reason: 'ImageApproval',
      message: `The new image ${draft.state.image?.digest} needs approval.`,
    });
  }
  for (const gate of closedGates(draft.state))
    holds.approvals.push({ reason: 'Gate', message: `Gate ${gate} is closed.` });
  if (draft.state.awaitsFleet) {
    const message = `Fleet ${draft.state.awaitsFleet} has not given this cluster its turn. Nodes only pull the image.`;
    holds.approvals.push({ reason: 'Promotion', message });
  }
  const dependencies = [...new Set([...draft.busyDependencies, ...(draft.state.heldBy ?? [])])];
  if (dependencies.length > 0) holds.grantsOnly.push(dependencyOn(dependencies));
  checkWindows(draft, holds);
  return holds;
}

export function stopsGrants({ pause, halt, suspicions, approvals, windowClosed, grantsOnly }: Holds): Cause[] {
  return [
    ...pause,
    ...(halt ? [halt] : []),
    ...suspicions,
    ...approvals,
    ...(windowClosed ? [windowClosed] : []),
    ...grantsOnly,
  ];
}

/** The BootcDisruptionBudgets that select any of the pool's nodes. */
function budgetsOver({ cluster, survey }: Draft): DisruptionBudget[] {
  const selectsOne = ({ spec }: DisruptionBudget): boolean =>
    [...survey.selected.values()].some(({ node }) => matches(spec.nodeSelector, node.labels));
  return cluster.disruptionBudgets.filter(selectsOne);
}

export function budgetFreezes(draft: Draft): FreezeSpec[] {
  return budgetsOver(draft).flatMap(({ spec }) => spec.freezes);
}

export function budgetPauses(draft: Draft): Cause[] {
  const paused = budgetsOver(draft).filter(({ spec }) => spec.paused);
  return paused.map(({ name }) => ({ reason: 'BudgetPaused', message: `Budget ${name} is paused.` }));
}

function pauses(draft: Draft): Cause[] {
  const {
    spec,
    state: { pause },
  } = draft;
  const causes: Cause[] = [];
  if (pause) causes.push({ reason: 'Paused', message: describePause(pause) });
  if (spec.paused) causes.push({ reason: 'PausedInSpec', message: 'spec.rollout.paused is true.' });
  return [...causes, ...budgetPauses(draft)];
}

function conflict({ survey: { selected, conflicts } }: Draft): Halt | undefined {
  if (selected.size > 0 || conflicts.length === 0) return undefined;
  const owners = listSome([...new Set(conflicts.map(({ pool }) => pool))].sort());
  return inconclusive({ reason: 'NodeConflict', message: `Every node that it selects belongs to pool ${owners}.` });
}

function tooManyFailures(draft: Draft): Halt | undefined {
  const halt = haltForFailures(draft.state, draft.survey.selected.size, draft.nowMs);
  if (halt?.isInconclusive) for (const failure of draft.state.failures) draft.wakeAt(firmAtMs(failure, draft.spec));
  return halt;
}

function failedInEverySlot(draft: Draft): Halt | undefined {
  const failed = draft.holders().flatMap(([name, child]) => (hasFailed(draft, child) ? [name] : []));
  if (failed.length === 0 || failed.length < slotLimit(draft)) return undefined;
  return { reason: 'FailedNodes', message: `Failed nodes hold every slot: ${listSome(failed)}.` };
}

function checkWindows(draft: Draft, holds: Holds): void {
  const { spec, nowMs } = draft;
  // `expedite` lifts the pool's own calendar, and not one that binds the whole cluster.
  const own = isExpedited(draft) ? { windows: [], freezes: [] } : spec;
  const [windows, freezes] = [own.windows, [...own.freezes, ...budgetFreezes(draft)]];
  if (own !== spec) {
    const untilMs = draft.state.consent.expediteUntilMs ?? nowMs;
    const then = openness(spec.windows, spec.freezes, untilMs);
    holds.closesAtMs = then.open ? then.closesAtMs : untilMs;
  }
  if (windows.length + freezes.length === 0) return;
  const now = openness(windows, freezes, nowMs);
  const neededMs = typicalSlotMs(draft) ?? 0;
  if (now.open) {
    if (now.closesAtMs !== undefined) holds.closesAtMs = Math.min(now.closesAtMs, holds.closesAtMs ?? Infinity);
    draft.wakeAt(now.closesAtMs);
    if ((now.closesAtMs ?? Infinity) - nowMs >= neededMs) return;
  }
  holds.opensAtMs = now.open ? nextOpening(windows, freezes, nowMs, neededMs) : now.opensAtMs;
  draft.wakeAt(holds.opensAtMs);
  const next =
    holds.opensAtMs === undefined ? 'No later window will do.' : `The next opens at ${timestamp(holds.opensAtMs)}.`;
  if (now.open) {
    const message = `A node takes about ${Math.ceil(neededMs / 1000)} s, and this window closes sooner. ${next}`;
    holds.grantsOnly.push({ reason: 'WindowTooShort', message });
  } else {
    const { reason, message } = whyClosed(draft, now);
    holds.windowClosed = { reason, message: `${message}. ${next}` };
  }
}

function whyClosed(draft: Draft, { cause, reason }: { cause: 'Window' | 'Freeze'; reason?: string }): Cause {
  const withReason = (text: string, why?: string): string => (why ? `${text}: ${why}` : text);
  for (const { name, spec } of budgetsOver(draft)) {
    const now = openness([], spec.freezes, draft.nowMs);
    if (!now.open) return { reason: 'BudgetFreeze', message: withReason(`Budget ${name} has a freeze`, now.reason) };
  }
  return {
    reason: cause,
    message: cause === 'Freeze' ? withReason('A freeze closes the window', reason) : 'No window is open',
  };
}
