import { condition } from '@temporalio/workflow';
import type { PoolEvent, QueueSize } from '../../model/pool/effects.js';

/** Temporal fires no timer sooner. */
const SHORTEST_TIMER_MS = 1_000;

/** Handlers and operations only leave events here. The state changes in one place, between two calls to `reconcile`. */
export class EventQueue {
  private events: PoolEvent[] = [];
  private requests = 0;

  /** Someone has asked for something that no decision has handled yet. */
  get hasRequest(): boolean {
    return this.requests > 0;
  }

  get isEmpty(): boolean {
    return this.events.length === 0;
  }

  push(event: PoolEvent): void {
    this.events.push(event);
  }

  pushRequest(event: PoolEvent): void {
    this.requests++;
    this.push(event);
  }

  /** For a run's first call, which sees them all, so none counts as a request. */
  pushFront(events: PoolEvent[]): void {
    this.events = [...events, ...this.events];
  }

  peek(): PoolEvent[] {
    return [...this.events];
  }

  get size(): QueueSize {
    return { events: this.events.length, requests: this.requests };
  }

  /**
   * Removes the events that a decision saw. If it missed a request, this removes nothing and returns false.
   *
   * The counts come from the decision, because a replay can deliver an update before a call that it came during, or
   * during one that it came before. By the call's end, the same events have come.
   */
  acknowledge(seen: QueueSize): boolean {
    if (seen.requests < this.requests) return false;
    this.events.splice(0, seen.events);
    this.requests = 0;
    return true;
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
