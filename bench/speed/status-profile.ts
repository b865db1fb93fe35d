/** Says what the pool's workflow was doing while slow `status` queries waited for it. */
import { timeOf, type HistoryEvent } from '../../starter/history.js';
import { sum } from './figures.js';
import type { StatusSample } from './status-poller.js';

export const SLOW_STATUS_MS = 1_000;

export interface TaskSpan {
  state: 'queued' | 'running' | 'failing' | 'replaying';
  fromMs: number;
  toMs: number;
}

/** A task that follows a failed one has to replay the run first. */
export function taskSpansOf(events: readonly HistoryEvent[]): TaskSpan[] {
  const spans: TaskSpan[] = [];
  let open: Omit<TaskSpan, 'toMs'> | undefined;
  let mustReplay = false;
  for (const event of events) {
    const hasFailed = Boolean(event.workflowTaskFailedEventAttributes ?? event.workflowTaskTimedOutEventAttributes);
    const hasEnded = hasFailed || Boolean(event.workflowTaskCompletedEventAttributes);
    const hasStarted = Boolean(event.workflowTaskStartedEventAttributes);
    const atMs = Date.parse(timeOf(event));
    if (open && (hasStarted || hasEnded)) {
      spans.push({ ...open, state: hasFailed && open.state !== 'queued' ? 'failing' : open.state, toMs: atMs });
      if (open.state !== 'queued') mustReplay = hasFailed;
      open = undefined;
    }
    if (event.workflowTaskScheduledEventAttributes) open = { state: 'queued', fromMs: atMs };
    if (hasStarted) open = { state: mustReplay ? 'replaying' : 'running', fromMs: atMs };
  }
  return spans;
}

/** The share of the slow queries' time, in percent, that fell in each state of the workflow task. */
export function profileStatus(samples: readonly StatusSample[], spans: readonly TaskSpan[]): Record<string, number> {
  const slow = samples.filter(({ ms, error }) => !error && ms > SLOW_STATUS_MS);
  const totalMs = sum(slow.map(({ ms }) => ms));
  const shares: Record<string, number> = {};
  for (const { askedAtMs, ms } of slow) {
    for (const { state, fromMs, toMs } of spans) {
      const overlapMs = Math.min(toMs, askedAtMs + ms) - Math.max(fromMs, askedAtMs);
      if (overlapMs > 0) shares[state] = (shares[state] ?? 0) + (100 * overlapMs) / totalMs;
    }
  }
  return slow.length > 0 ? { ...shares, none: 100 - sum(Object.values(shares)) } : {};
}
