import {
  allHandlersFinished,
  ApplicationFailure,
  CancellationScope,
  condition,
  upsertMemo,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import type { Effect, Next, PoolEvent, RecordedDecision, Rejection } from '../../model/pool/effects.js';
import { pack, unpack } from '../../model/pool/packing.js';
import { applyPatch } from '../../model/pool/patch.js';
import { localActivities } from '../activities.js';
import { setResetHandler } from '../resets.js';
import { searchAttributes } from '../visibility.js';
import { Dispatcher } from './dispatcher.js';
import { EventQueue } from './event-queue.js';
import { isHistoryLong } from './history-limit.js';
import { Operations } from './operations.js';

/** An estimate, not the clock: that can be stale in a run that was loaded for a query, and a replay would differ. */
const DELIVERY_ROUND_MS = 200;

export type LoopExit = Exclude<Next, { kind: 'wait' | 'again' }>;

export function failureOf({ type, message }: Rejection): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, type);
}

/** Passes events to the `reconcile` activity, records its decision and performs it. It knows no policy. */
export class ReconcileLoop {
  readonly events = new EventQueue();
  state: object = {};
  private readonly operations = new Operations(this.events);
  private readonly dispatcher = new Dispatcher(this.events);
  private readonly replies = new Map<number, Extract<Effect, { kind: 'reply' }>>();
  private updates = 0;

  constructor(private readonly activity: 'reconcile' | 'reconcileSlots' | 'reconcileFleet' = 'reconcile') {}

  /**
   * Runs a rollout, which hears of its cancellation and of resets as events. It throws if the rollout fails or ends as
   * cancelled, and returns the next run's input if it is to continue as new.
   */
  async runToEnd(
    continueAsNewAfterEvents: number | undefined,
    onDecision: () => void,
  ): Promise<{ manifest: unknown; carried: Uint8Array } | undefined> {
    setResetHandler(() => this.events.pushRequest({ kind: 'reset' }));
    const scope = CancellationScope.current();
    scope.cancelRequested.catch(() => this.events.pushRequest({ kind: 'cancelled' }));
    for (;;) {
      const exit = await CancellationScope.nonCancellable(() => this.run(continueAsNewAfterEvents, onDecision));
      if (exit.kind === 'fail') throw failureOf(exit.failure);
      if (exit.kind === 'cancel') await scope.cancelRequested;
      if (exit.kind !== 'continueAsNew') return undefined;
      // A new run would not know that it was cancelled.
      if (!scope.consideredCancelled)
        return { manifest: exit.manifest, carried: pack({ ...this.state, events: this.events.peek() }) };
    }
  }

  /** Resolves when the run may end. Only a run that continues as new can still have events. */
  async run(continueAsNewAfterEvents?: number, onDecision?: () => void): Promise<LoopExit> {
    const { events, dispatcher } = this;
    for (;;) {
      const { patch = {}, effects, next } = await this.reconcile(isHistoryLong(continueAsNewAfterEvents));
      applyPatch(this.state, patch);
      onDecision?.();
      for (const effect of effects) await this.perform(effect);

      if (next.kind === 'wait' || next.kind === 'again') {
        const leftMs = (rounds: number): number =>
          (next.kind === 'wait' ? next.batchMs : 0) - rounds * DELIVERY_ROUND_MS;
        const rounds = await dispatcher.send((sent) => events.hasRequest || (!events.isEmpty && leftMs(sent) <= 0));
        if (next.kind === 'wait' && dispatcher.isIdle) await events.next(leftMs(rounds));
      } else if (await this.prepareToExit(next)) {
        return next;
      }
    }
  }

  /** Goes on from the state of an earlier run, with the events that it had not handled. */
  resume({ events = [], ...state }: { version: number; events?: PoolEvent[] }): void {
    this.state = state;
    this.events.pushFront([{ kind: 'resumed' }, ...events]);
  }

  /** The body of an update's handler. */
  async update<Result>(manifest: unknown, options: unknown): Promise<Result> {
    const id = ++this.updates;
    this.events.pushRequest({ kind: 'update', id, manifest, options });
    await condition(() => this.replies.has(id));
    const { result, failure } = this.replies.get(id) ?? {};
    this.replies.delete(id);
    if (failure) throw failureOf(failure);
    return result as Result;
  }

  private async reconcile(isHistoryLong: boolean): Promise<RecordedDecision> {
    const { state, events } = this;
    for (;;) {
      // A replay finds the decision in the history, and encoding the state for each call would be most of its work.
      const input = workflowInfo().unsafe.isReplaying
        ? undefined
        : { state, events: events.peek(), seen: events.size, nowMs: Date.now(), isHistoryLong };
      const answer = await localActivities('reconcile')[this.activity](input);
      const decision = answer instanceof Uint8Array ? unpack<RecordedDecision>(answer) : answer;
      // A decision that did not know of a pause must not permit a reboot, so a request that came meanwhile voids it.
      if (decision && events.acknowledge(decision.seen)) return decision;
    }
  }

  private perform(effect: Effect): Promise<void> | void {
    switch (effect.kind) {
      case 'activity':
      case 'timer':
        return this.operations.start(effect.id, effect);
      case 'cancel':
        return this.operations.cancel(effect.id);
      case 'awaitCancelled':
        return this.operations.awaitCancelled();
      case 'notify':
        return this.operations.notify(effect);
      case 'dispatch':
        return this.dispatcher.add(effect);
      case 'reply':
        return void this.replies.set(effect.id, effect);
      case 'searchAttributes':
        return upsertSearchAttributes(searchAttributes(effect.values));
      case 'memo':
        return upsertMemo(effect.values);
    }
  }

  /** False if something came meanwhile that this run has to answer. */
  private async prepareToExit(exit: LoopExit): Promise<boolean> {
    const { events, operations } = this;
    await this.dispatcher.send(() => false);
    // A report that arrives as a run continues as new fails that workflow task, and queries then wait for a whole replay.
    if (exit.kind === 'continueAsNew') await events.quiet(exit.quietSeconds);
    await Promise.all([operations.awaitCancelled(), operations.awaitNotifications()]);
    await condition(() => allHandlersFinished() || events.hasRequest);
    return exit.kind === 'continueAsNew' ? allHandlersFinished() : !events.hasRequest;
  }
}
