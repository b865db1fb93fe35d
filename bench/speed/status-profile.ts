/** Says what the pool's workflow was doing while slow `status` queries waited for it. */
import type { WorkflowHandle } from '@temporalio/client';
import { sum } from './figures.js';
import type { StatusSample } from './status-poller.js';

export const SLOW_STATUS_MS = 1_000;

type History = Awaited<ReturnType<WorkflowHandle['fetchHistory']>>;
type HistoryEvent = NonNullable<History['events']>[number];

export interface TaskSpan {
  state: 'queued' | 'running' | 'failing' | 'replaying';
  fromMs: number;
  toMs: number;
}

const timeOf = ({ eventTime }: HistoryEvent): number =>
  Number(eventTime?.seconds) * 1000 + (eventTime?.nanos ?? 0) / 1e6;

/** A task that follows a failed one has to replay the run first. */
export function taskSpansOf({ events }: History): TaskSpan[] {
  const spans: TaskSpan[] = [];
  let open: Omit<TaskSpan, 'toMs'> | undefined;
  let mustReplay = false;
  for (const event of events ?? []) {
    const hasFailed = Boolean(event.workflowTaskFailedEventAttributes ?? event.workflowTaskTimedOutEventAttributes);
    const hasEnded = hasFailed || Boolean(event.workflowTaskCompletedEventAttributes);
    const hasStarted = Boolean(event.workflowTaskStartedEventAttributes);
    const atMs = timeOf(event);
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
