import { isFailedInSlot, type Child } from '../child.js';
import { firmAtMs, haltForFailures, inconclusive } from '../evidence.js';
import { closedGates, type Halt } from '../state.js';
import { amountOf } from '../../api/pool.js';
import { timestamp, type Cause } from '../../status/status.js';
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
  /** An approval or a gate is outstanding. No grant and no permit. */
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
  // Only a pause holds a rollback.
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
  const dependencies = [...new Set([...draft.busyDependencies, ...(draft.state.heldBy ?? [])])];
  if (dependencies.length > 0) {
    holds.grantsOnly.push({
      reason: 'Dependency',
      message: `Pool ${listSome(dependencies)} has to finish first.`,
    });
  }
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

function pauses({ state: { pause }, spec }: Draft): Cause[] {
  const causes: Cause[] = [];
  if (pause) {
    const message = `Paused${pause.by ? ` by ${pause.by}` : ''}${pause.reason ? `: ${pause.reason}` : '.'}`;
    causes.push({ reason: 'Paused', message });
  }
  if (spec.paused) causes.push({ reason: 'PausedInSpec', message: 'spec.rollout.paused is true.' });
  return causes;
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
  const { windows, freezes } = draft.spec;
  const { nowMs } = draft;
  if (windows.length + freezes.length === 0) return;
  if (isExpedited(draft)) {
    const untilMs = draft.state.consent.expediteUntilMs ?? nowMs;
    const then = openness(windows, freezes, untilMs);
    holds.closesAtMs = then.open ? then.closesAtMs : untilMs;
    return;
  }
  const now = openness(windows, freezes, nowMs);
  const neededMs = typicalSlotMs(draft) ?? 0;
  if (now.open) {
    holds.closesAtMs = now.closesAtMs;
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
    holds.windowClosed = {
      reason: now.cause,
      message: `${now.cause === 'Freeze' ? 'A freeze closes the window' : 'No window is open'}. ${next}`,
    };
  }
}
