import { fleetWorkflowId, FORWARDED_SIGNAL, OBSERVED_SIGNAL } from '../api/names.js';
import type { PoolEvent } from '../pool/effects.js';
import type { LoopPass } from '../pool/pass.js';
import { isSame } from '../pool/patch.js';
import { entry, notify } from '../pool/state.js';
import { applyTaskResultWith, type TaskResult } from '../pool/tasks.js';
import { messageOf } from '../text/text.js';
import { readInput } from './input.js';
import { parseObservation, type ClusterView } from './observation.js';
import { abort, applyForwardedRequest, applySignal } from './requests.js';
import { markViewsStale, replaceWatch, type ClusterRecord, type FleetState, type OrderAnswer } from './state.js';
import { FLEET_TASKS } from './tasks.js';
import { applyVerified } from './updates.js';

type EventOf<Kind> = Extract<PoolEvent, { kind: Kind }>;

const ORDER_OPERATION = 'order/';
export const orderOperation = (cluster: string, pool: string): string => `${ORDER_OPERATION}${cluster}/${pool}`;

export function applyEvent(state: FleetState, pass: LoopPass<string>, event: PoolEvent): void {
  try {
    apply(state, pass, event);
  } catch (error) {
    // Anyone can send any payload, and one bad event must not keep a later pause from landing.
    notify(state, 'warning', `An event of the kind ${event.kind} was not applied: ${messageOf(error)}`, pass.nowMs);
  }
}

function apply(state: FleetState, pass: LoopPass<string>, event: PoolEvent): void {
  const { nowMs } = pass;
  switch (event.kind) {
    case 'resumed':
      Object.assign(state.run, { operations: {}, retryAtMs: undefined, hasPlanned: undefined });
      delete state.task;
      return replaceWatch(state);
    case 'reset':
      // The clusters may be far ahead of this point of the history. They are asked again.
      for (const name of Object.keys(state.run.operations)) if (name.startsWith(ORDER_OPERATION)) pass.cancel(name);
      state.clusters = {};
      notify(state, 'warning', 'The workflow was reset. Every cluster is asked again.', nowMs);
      return replaceWatch(state);
    case 'signal':
      if (event.name === OBSERVED_SIGNAL) return applyObservation(state, event.payload);
      if (state.earlySignals) return void state.earlySignals.push(event);
      if (event.name === FORWARDED_SIGNAL) return applyForwardedRequest(state, event.payload, nowMs);
      return applySignal(state, event.name, event.payload, nowMs);
    case 'update': {
      const input = readInput(event.manifest, event.options, fleetWorkflowId(state.fleet.metadata.name));
      if (input.failure) pass.effects.push({ kind: 'reply', id: event.id, failure: input.failure });
      else state.updates.push({ id: event.id, ...input });
      return;
    }
    case 'cancelled':
      if (state.promotions[0]) abort(state, state.promotions[0], nowMs);
      state.isCancelled = true;
      return;
    case 'ended':
      return applyEnd(state, pass, event);
    default:
      return;
  }
}

function applyObservation(state: FleetState, payload: unknown): void {
  const { watch } = state;
  const observation = parseObservation(payload);
  if (!watch || observation?.watch !== watch.key || observation.attempt < watch.attempt) return;
  // Anything may have happened since the last attempt died.
  if (observation.attempt > watch.attempt) markViewsStale(state);
  watch.attempt = observation.attempt;
  for (const [name, view] of Object.entries(observation.clusters)) {
    const record = entry(state.clusters, name);
    if (record) applyView(record, view);
  }
}

function applyView(record: ClusterRecord, view: ClusterView): void {
  record.isFresh = true;
  if ('problem' in view) return void (record.problem = view.problem);
  const known = view.uid === record.uid ? record.pools : {};
  const pools = view.pools.map((now) => {
    const before = entry(known, now.name);
    const answer = before?.order?.answer;
    const hasChanged =
      record.problem !== undefined ||
      !isSame([before?.view.reason, before?.view.promotion], [now.reason, now.promotion]);
    // What was refused or went unanswered is worth another try at once.
    if (answer && answer.result !== 'Accepted' && hasChanged) answer.atMs = 0;
    return [now.name, { ...before, view: now }] as const;
  });
  Object.assign(record, { uid: view.uid, pools: Object.fromEntries(pools), problem: undefined });
}

function applyEnd(state: FleetState, pass: LoopPass<string>, event: EventOf<'ended'>): void {
  const name = pass.ended(event.id);
  if (name === 'verify') {
    applyVerified(state, pass, event);
    const signals = state.earlySignals ?? [];
    delete state.earlySignals;
    for (const signal of signals) applyEvent(state, pass, signal);
  } else if (name && event.failure) {
    pass.backOff(name);
    notify(state, 'warning', `The activity for ${name} failed: ${event.failure.message}`, pass.nowMs);
    if (name === 'watch') replaceWatch(state);
  } else if (name === 'task') {
    applyTaskResultWith(FLEET_TASKS, state, event.result as TaskResult);
  } else if (name?.startsWith(ORDER_OPERATION)) {
    applyAnswer(state, name, event.result as OrderAnswer, pass.nowMs);
  }
}

function applyAnswer({ clusters }: FleetState, operation: string, answer: OrderAnswer, nowMs: number): void {
  const [, cluster = '', name = ''] = operation.split('/');
  const pool = entry(entry(clusters, cluster)?.pools ?? {}, name);
  if (!pool?.order || pool.order.answer) return;
  pool.order.answer = { ...answer, atMs: nowMs };
  pool.order.wasUnanswered = answer.result === 'Unanswered' ? answer.message : undefined;
  if (pool.order.action === 'promote' && answer.result === 'Accepted') pool.promotedBy = answer.uid;
}
