import { isFailedNonMember } from '../child.js';
import { batchesOf, batchIsApproved, currentBatch, type Member, type BatchPhase, type Task } from '../state.js';
import { hooksDue, PHASE_HOOKS } from '../tasks.js';
import { amountOf } from '../../api/pool.js';
import { timestamp, type Cause } from '../../status/status.js';
import type { Draft } from './draft.js';
import { isExpedited, stopsGrants, type Holds } from './holds.js';
import type { Queued } from './order.js';

export interface FlowState {
  /** Whether nodes may be given slots. */
  open: boolean;
  waits: Cause[];
  task?: Task;
}

export function inCurrentBatch({ state: { flow }, isRollback }: Draft, { member }: Pick<Queued, 'member'>): boolean {
  return isRollback || flow.size === undefined || member.batch === flow.batch;
}

/** Moves through the phases of the batches for as long as none has anything to wait for. */
export function advanceFlow(draft: Draft, holds: Holds, queue: readonly Queued[]): FlowState {
  if (draft.isRollback) return { open: true, waits: [] };
  for (;;) {
    const state = attemptPhase(draft, holds, queue);
    if (state) return state;
  }
}

/** Undefined once it has entered the next phase. */
function attemptPhase(draft: Draft, holds: Holds, queue: readonly Queued[]): FlowState | undefined {
  const { state, spec } = draft;
  const { flow } = state;
  const next = (phase: BatchPhase): undefined =>
    void draft.apply({ kind: 'enter', phase, batch: flow.batch, size: flow.size });
  const needs = (task: Task, message: string): FlowState | undefined => {
    if (flow.passed) return undefined;
    if (holds.halt || (holds.pause.length > 0 && flow.phase !== 'initialize')) return { open: false, waits: [] };
    const reason = task === 'hooks' ? 'Hook' : task === 'workloads' ? 'Workloads' : 'Analysis';
    return { open: false, waits: [flow.progress ?? { reason, message }], task };
  };
  const hooks = (): FlowState | undefined =>
    hooksDue(state).length > 0 ? needs('hooks', `Calling the ${PHASE_HOOKS[flow.phase]?.type} hooks.`) : undefined;

  switch (flow.phase) {
    case 'initialize':
      return hooks() ?? next('admission');
    case 'admission':
      return admitBatch(draft, holds, queue);
    case 'preHooks':
      return hooks() ?? next('rolling');
    case 'rolling':
      return batchHasWork(draft, queue) ? { open: true, waits: [] } : next('workloads');
    case 'workloads': {
      const evicted = batchesOf(state).length > 0 && Object.keys(flow.workloads).length > 0;
      return (evicted ? needs('workloads', 'Checking the workloads that were evicted.') : undefined) ?? next('soak');
    }
    case 'soak':
      return soak(draft, holds) ?? next('analysis');
    case 'analysis':
      return (spec.analysis.length > 0 ? needs('analysis', 'Running the analysis.') : undefined) ?? next('postHooks');
    case 'postHooks':
      return hooks() ?? nextBatch(draft);
    case 'rest':
      return (queue.length + draft.children().length === 0 ? hooks() : undefined) ?? { open: true, waits: [] };
  }
}

function admitBatch(draft: Draft, holds: Holds, queue: readonly Queued[]): FlowState | undefined {
  const { state } = draft;
  const { batch } = state.flow;
  // Nodes may join while a halt keeps the rollout open, and they must still go through the batches.
  if (queue.length === 0 && holds.halt) return { open: false, waits: [] };
  if (queue.length === 0) return void draft.apply({ kind: 'enter', phase: 'rest', batch });
  if (!batchIsApproved(state, batch)) {
    return { open: false, waits: [{ reason: 'Approval', message: `Batch ${batch} needs approval.` }] };
  }
  if (stopsGrants(holds).length > 0 || !queue.some(({ canStart }) => canStart)) return { open: false, waits: [] };
  const amount = batch < batchesOf(state).length - 1 ? currentBatch(state)?.size : undefined;
  const size = amount === undefined ? undefined : Math.max(1, amountOf(amount, draft.survey.selected.size));
  draft.apply({ kind: 'enter', phase: 'preHooks', batch, size });
  fillBatch(draft, queue);
  return undefined;
}

/** Nodes that cannot start make way for others, so that a canary batch never passes without having run. */
function fillBatch(draft: Draft, queue: readonly Queued[]): number {
  const { members, flow } = draft.state;
  const { batch, size = 0 } = flow;
  const stuck = queue.filter(({ member, canStart }) => member.batch === batch && !canStart);
  if (stuck.length > 0) draft.apply({ kind: 'assign', nodes: stuck.map(({ name }) => name) });
  const fills = (member?: Member): boolean => member?.batch === batch && (member.updated ?? member.state === 'pending');
  const filled = Object.keys(members).filter((name) => fills(members[name])).length;
  const added = queue
    .filter(({ member, canStart }) => canStart && member.batch !== batch)
    .slice(0, Math.max(0, size - filled));
  if (added.length > 0) draft.apply({ kind: 'assign', nodes: added.map(({ name }) => name), batch });
  return filled + added.length;
}

function batchHasWork(draft: Draft, queue: readonly Queued[]): boolean {
  const isEmpty = draft.state.flow.size !== undefined && fillBatch(draft, queue) === 0;
  if (draft.holders().some(([name, child]) => !isFailedNonMember(draft.state, name, child))) return true;
  return isEmpty ? queue.length > 0 : queue.some((queued) => queued.canStart && inCurrentBatch(draft, queued));
}

function soak(draft: Draft, holds: Holds): FlowState | undefined {
  const { flow } = draft.state;
  const endsAtMs = flow.sinceMs + (currentBatch(draft.state)?.soakSeconds ?? 0) * 1000;
  if (endsAtMs <= draft.nowMs || isExpedited(draft)) return undefined;
  draft.wakeAt(endsAtMs);
  const waits: Cause[] = [{ reason: 'Soak', message: `Batch ${flow.batch} soaks until ${timestamp(endsAtMs)}.` }];
  if (holds.halt || draft.spec.analysis.length === 0) return { open: false, waits };
  return { open: false, waits: flow.progress ? [...waits, flow.progress] : waits, task: 'monitor' };
}

function nextBatch(draft: Draft): undefined {
  const { batch, size } = draft.state.flow;
  draft.apply(
    size === undefined
      ? { kind: 'enter', phase: 'rest', batch }
      : { kind: 'enter', phase: 'admission', batch: batch + 1 },
  );
  return undefined;
}
