import { ActivityCancellationType, proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import { clip } from '../model/text/text.js';

/** How activities are called. Each call takes the line that Temporal Web shows for it. */

const MAX_SUMMARY_LENGTH = 150;
const PERSISTENT = { initialInterval: '200ms', backoffCoefficient: 2, maximumInterval: '5s' } as const;
const HEARTBEAT_TIMEOUT = '9s';
/** Waits are bounded by the pool's own timeouts, and a dead worker is found by its heartbeats. */
const UNBOUNDED = '365d';

export const label = (summary: string): string => clip(summary, MAX_SUMMARY_LENGTH);

/** For activities that write. Cancelling one waits until it has stopped, or an undo could race it. */
export function acting(summary: string): Activities {
  return proxyActivities<Activities>({
    summary: label(summary),
    startToCloseTimeout: UNBOUNDED,
    heartbeatTimeout: HEARTBEAT_TIMEOUT,
    retry: PERSISTENT,
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  });
}

/** For activities that only watch, and so need not be waited for. */
export function watching(summary: string): Activities {
  return proxyActivities<Activities>({
    summary: label(summary),
    startToCloseTimeout: UNBOUNDED,
    heartbeatTimeout: HEARTBEAT_TIMEOUT,
    retry: PERSISTENT,
    cancellationType: ActivityCancellationType.TRY_CANCEL,
  });
}

/** For checks that say for themselves when to give up. A worker that dies is never the reason. */
export function checking(summary: string): Activities {
  return proxyActivities<Activities>({
    summary: label(summary),
    startToCloseTimeout: '5m',
    heartbeatTimeout: HEARTBEAT_TIMEOUT,
    retry: { initialInterval: '1s', backoffCoefficient: 2, maximumInterval: '5s' },
    cancellationType: ActivityCancellationType.TRY_CANCEL,
  });
}

/** For notifications, which may be lost but never hold anything up. */
export function telling(summary: string): Activities {
  return proxyActivities<Activities>({
    summary: label(summary),
    startToCloseTimeout: '1m',
    retry: { initialInterval: '1s', backoffCoefficient: 2, maximumAttempts: 3 },
    cancellationType: ActivityCancellationType.ABANDON,
  });
}

/** For quick steps that do no harm if they run and are not recorded. */
export function locally(summary: string): Activities {
  return proxyLocalActivities<Activities>({ summary: label(summary), startToCloseTimeout: '20s', retry: PERSISTENT });
}
