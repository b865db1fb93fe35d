import type { Cause } from '../../model/status/status.js';

/** Only new wording may wait longer. The start or the end of a wait is reported within this. */
const LONGEST_CHANGE_MS = 60_000;

/** Tells a task when to end with progress, which costs its pool events: once it has something new, and has run `afterMs`. */
export function progressAfter(known: Cause | undefined | null, afterMs = 0): (cause: Cause | undefined) => boolean {
  const startedAtMs = Date.now();
  return (cause) => {
    const delayMs = cause && known ? afterMs : Math.min(afterMs, LONGEST_CHANGE_MS);
    return cause?.message !== known?.message && Date.now() >= startedAtMs + delayMs;
  };
}
