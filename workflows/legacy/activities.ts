import { ActivityCancellationType, proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { Activities as Current } from '../../activities/index.js';
import type { Pool } from '../../model/api/pool.js';
import type { Interest } from '../../model/pool/interest.js';
import type { FinalPhase } from '../../model/status/status.js';
import { clip } from '../../model/text/text.js';
import type { Outlook } from './ledger/ledger.js';
import type { Step } from './ledger/steps.js';
import type { Task } from './ledger/tasks.js';
import type { Report, RolloutRef } from './orders.js';

export type { Job, Outcome } from '../../activities/legacy.js';
export type { Drained } from '../../model/node/activities.js';

/** What the planner of 0.1.0 recorded. */
export interface Plan {
  steps: Step[];
  outlook: Outlook;
  chores: Parameters<Current['tidyNodes']>[1];
  task?: Task;
  again?: true;
  wakeAtMs?: number;
  watchClosely?: boolean;
  finish?: FinalPhase;
}

interface Activities extends Omit<Current, 'planRollout' | 'reportToPool'> {
  planRollout: () => Promise<{ plan: Plan; fingerprint: string } | { outage: string } | undefined>;
  reportToPool: (rollout: RolloutRef, report: Report) => Promise<boolean>;
}

export function interestOf({ metadata, spec }: Pool, closely = false): Interest {
  const { nodeSelector, dependsOn, rollout } = spec;
  const { blockingPods, annotationPrefix } = rollout;
  return { pool: metadata.name, nodeSelector, blockingPods, annotationPrefix, dependsOn, closely };
}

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
