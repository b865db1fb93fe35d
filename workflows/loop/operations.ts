import { ActivityFailure, ApplicationFailure, CancellationScope, condition, log, sleep } from '@temporalio/workflow';
import type { ActivityCall, Operation, Rejection } from '../../model/pool/effects.js';
import type { Refusal } from '../../model/status/status.js';
import { messageOf } from '../../model/text/text.js';
import { activities } from '../activities.js';
import type { EventQueue } from './event-queue.js';

const NOTIFICATION_GRACE_MS = 10_000;

/** The activities and timers that run beside the loop. The end of each is an event, unless it was cancelled. */
export class Operations {
  private readonly running = new Map<number, CancellationScope>();
  private stopping = 0;
  private notifying = 0;

  constructor(private readonly events: EventQueue) {}

  start(id: number, operation: Operation): void {
    const scope = new CancellationScope();
    this.running.set(id, scope);
    void scope
      .run(() =>
        operation.kind === 'timer'
          ? sleep(operation.ms, { summary: operation.summary })
          : call(operation.as, operation),
      )
      .then(
        (result) => ({ result }),
        (error: unknown) => ({ failure: rejectionOf(error) }),
      )
      .then((outcome) => {
        if (this.running.delete(id)) this.events.push({ kind: 'ended', id, ...outcome });
        else this.stopping--;
      });
  }

  cancel(id: number): void {
    const scope = this.running.get(id);
    if (!this.running.delete(id)) return;
    this.stopping++;
    scope?.cancel();
  }

  notify(notification: ActivityCall): void {
    this.notifying++;
    void call('notify', notification)
      .catch((error) =>
        log.warn('An event was not delivered.', { summary: notification.summary, error: rejectionOf(error).message }),
      )
      .finally(() => this.notifying--);
  }

  awaitCancelled(): Promise<void> {
    return condition(() => this.stopping === 0);
  }

  /** Closing a run drops its activities, so notifications get a moment first. */
  async awaitNotifications(): Promise<void> {
    if (this.notifying > 0)
      await condition(() => this.notifying === 0, NOTIFICATION_GRACE_MS, { summary: 'let events go out' });
  }
}

function call(kind: Parameters<typeof activities>[0], { activity, args, summary }: ActivityCall): Promise<unknown> {
  const byName: object = activities(kind, summary);
  return (Reflect.get(byName, activity) as (...args: unknown[]) => Promise<unknown>)(...args);
}

/** The activity's own words, without Temporal's wrapping. */
function rejectionOf(error: unknown): Rejection {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  return { message: messageOf(cause), type: cause instanceof ApplicationFailure ? (cause.type as Refusal) : undefined };
}
