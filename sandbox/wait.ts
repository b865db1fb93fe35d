import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../model/text/text.js';

const DEFAULT_TIMEOUT_MS = 60_000;
const FIRST_INTERVAL_MS = 20;
const LONGEST_INTERVAL_MS = 200;

export interface WaitOptions {
  timeoutMs?: number;
  longestIntervalMs?: number;
  /** Completes "waiting for …". */
  what?: string;
}

/** Asks until `check` neither throws nor returns false, null or undefined, and resolves with what it returned. */
export async function waitFor<T>(
  check: () => T | Promise<T>,
  {
    timeoutMs = DEFAULT_TIMEOUT_MS,
    longestIntervalMs = LONGEST_INTERVAL_MS,
    what = check.toString(),
  }: WaitOptions = {},
): Promise<Exclude<NonNullable<T>, false>> {
  const deadlineMs = Date.now() + timeoutMs;
  for (let intervalMs = FIRST_INTERVAL_MS; ; intervalMs = Math.min(intervalMs * 2, longestIntervalMs)) {
    let cause: unknown;
    try {
      const result = await check();
      if (result !== false && result !== undefined && result !== null) return result as Exclude<NonNullable<T>, false>;
    } catch (error) {
      cause = error;
    }
    if (Date.now() >= deadlineMs) {
      const why = cause === undefined ? '' : `: ${messageOf(cause)}`;
      throw new Error(`Gave up after ${timeoutMs / 1000} s of waiting for ${what}${why}`, { cause });
    }
    await sleep(intervalMs);
  }
}
