import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { RolloutStatus } from '../model/status/status.js';
import { statusQuery } from '../workflows/messages.js';
import { isOutage, type RolloutError } from './errors.js';
import type { Gateway } from './gateway.js';
import { executionOf, rejectIfAbrupt, requireRollout, type RolloutRecord } from './runs.js';

const DEFAULT_INTERVAL_MS = 500;

export interface WatchOptions {
  /** Any run of the rollout to follow. The default is the pool's latest. */
  runId?: string;
  intervalMs?: number;
  /** Ends the watch, not the rollout. */
  signal?: AbortSignal;
  /** Once the rollout has answered, the watch outlasts a missing worker or server, and tells of it here. */
  onOutage?: (error: RolloutError) => void;
}

export async function readStatus(
  gateway: Gateway,
  pool: string,
  runId?: string,
): Promise<{ record: RolloutRecord; status: RolloutStatus }> {
  const record = await requireRollout(gateway, pool, runId);
  await rejectIfAbrupt(gateway, record);
  try {
    return { record, status: await gateway.query(executionOf(record), statusQuery) };
  } catch (error) {
    // The rollout may have been refused during the query, and the refusal is then the error to report.
    if (!isOutage(error)) await rejectIfAbrupt(gateway, await requireRollout(gateway, pool, record.runId));
    throw error;
  }
}

/** Each status that differs from the last. It ends when the workflow has closed, so another may start at once. */
export function watchRollout(
  gateway: Gateway,
  pool: string,
  { runId, ...options }: WatchOptions,
): AsyncGenerator<RolloutStatus, void> {
  return pollStatus(options, async () => {
    const { record, status } = await readStatus(gateway, pool, runId);
    runId = record.runId;
    const isOpen = record.state === 'Running';
    // The summary is held back until the workflow has closed.
    return { isOpen, status: isOpen && status.summary ? undefined : status };
  });
}

/** Yields each status that differs from the last, until the workflow has closed. */
export async function* pollStatus<Status>(
  { intervalMs = DEFAULT_INTERVAL_MS, signal, onOutage }: Omit<WatchOptions, 'runId'>,
  read: () => Promise<{ isOpen: boolean; status: Status | undefined }>,
): AsyncGenerator<Status, void> {
  let hasAnswered = false;
  let shown: Status | undefined;
  while (!signal?.aborted) {
    try {
      const { isOpen, status } = await read();
      hasAnswered = true;
      if (status !== undefined && !isDeepStrictEqual(status, shown)) yield (shown = status);
      if (!isOpen) return;
    } catch (error) {
      if (!hasAnswered || !isOutage(error)) throw error;
      shown = undefined;
      onOutage?.(error);
    }
    await sleep(intervalMs);
  }
}
