import type { Cause } from '../../model/status/status.js';

/** Tells a task when to end with progress, which costs its pool events: once it has something new, and has run `afterMs`. */
export function progressAfter(known: Cause | undefined | null, afterMs = 0): (cause: Cause | undefined) => boolean {
  const dueAtMs = Date.now() + afterMs;
  return (cause) => cause?.message !== known?.message && Date.now() >= dueAtMs;
}
