import { setTimeout as sleep } from 'node:timers/promises';
import { hasStatus, KubeError } from '../adapters/kube/errors.js';

const CONFLICT_RETRY_MS = 25;
const OUTAGE_RETRY_MS = 500;

/** Repeats a write as a kubelet does, through conflicts and outages, until it lands or its object is gone. */
export async function retryWrite(signal: AbortSignal, write: () => Promise<unknown>): Promise<void> {
  for (;;) {
    signal.throwIfAborted();
    try {
      await write();
      return;
    } catch (error) {
      if (hasStatus(error, 404)) return;
      const isOutage = error instanceof KubeError && (error.isTransient || error.status === 401);
      if (!isOutage && !hasStatus(error, 409)) throw error;
      await sleep(isOutage ? OUTAGE_RETRY_MS : CONFLICT_RETRY_MS, undefined, { signal });
    }
  }
}

/** For `.catch`: work that was aborted may fail in any way. */
export function ignoreAfterAbort(signal: AbortSignal): (error: unknown) => void {
  return (error) => {
    if (!signal.aborted) throw error;
  };
}

/** Starts work that ends quietly when it is aborted. Any other failure is a bug, and is left to crash the process. */
export function inBackground(work: (signal: AbortSignal) => Promise<void>): AbortController {
  const controller = new AbortController();
  void work(controller.signal).catch(ignoreAfterAbort(controller.signal));
  return controller;
}
