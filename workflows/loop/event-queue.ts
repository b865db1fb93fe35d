import { condition } from '@temporalio/workflow';
import type { PoolEvent } from '../../model/pool/effects.js';

/** Temporal fires no timer sooner. */
const SHORTEST_TIMER_MS = 1_000;

/** Handlers and operations only leave events here. The state changes in one place, between two calls to `reconcile`. */
export class EventQueue {
  private events: PoolEvent[] = [];
  /** Someone has asked for something that `reconcile` has not seen yet. */
  hasRequest = false;

  get isEmpty(): boolean {
    return this.events.length === 0;
  }

  push(event: PoolEvent): void {
    this.events.push(event);
  }

  pushRequest(event: PoolEvent): void {
    this.hasRequest = true;
    this.push(event);
  }

  take(): PoolEvent[] {
    this.hasRequest = false;
    return this.events.splice(0);
  }

  putBack(events: PoolEvent[]): void {
    this.events = [...events, ...this.events];
  }

  /** Waits for an event, and for at least `batchMs` unless it is a request. */
  async next(batchMs: number): Promise<void> {
    if (batchMs >= SHORTEST_TIMER_MS && !this.hasRequest)
      await condition(() => this.hasRequest, batchMs, { summary: 'let reports gather' });
    await condition(() => !this.isEmpty);
  }

  /** Waits until a second passes with no new event, or a request comes. */
  async quiet(maxSeconds: number): Promise<void> {
    for (let waited = 0, seen = -1; waited < maxSeconds && seen < this.events.length && !this.hasRequest; waited++) {
      seen = this.events.length;
      await condition(() => this.hasRequest, SHORTEST_TIMER_MS, { summary: 'wait for reports to stop' });
    }
  }
}
