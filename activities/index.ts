import { reconcileFleet } from './fleet/reconcile.js';
import { sendRequest } from './fleet/send-request.js';
import { verifyFleet } from './fleet/verify.js';
import { watchFleet } from './fleet/watch.js';
import { check } from './node/check.js';
import { cordon } from './node/cordon.js';
import { drain } from './node/drain.js';
import { callHook } from './node/hook.js';
import { askToReboot } from './node/pre-reboot.js';
import { reboot } from './node/reboot.js';
import { release } from './node/release.js';
import { callReleaseHook } from './node/release-hook.js';
import { reportToPool, rolloutIsOpen } from './node/report.js';
import { revoke } from './node/revoke.js';
import { stage } from './node/stage.js';
import { takeOver } from './node/take-over.js';
import { verify } from './node/verify.js';
import { announceEvent } from './pool/announce.js';
import { cleanUpNodes } from './pool/cleanups.js';
import { inspectImage } from './pool/inspect.js';
import { exportMetrics, watchPool } from './pool/observe.js';
import { reconcile } from './pool/reconcile.js';
import { awaitWorkloads, callPoolHook, removeHookJobs, runAnalysis } from './pool/tasks.js';
import { verifyCluster, verifyPool } from './pool/preflight.js';
import { watchChildren } from './pool/watch-children.js';
import { publishBudgets, watchBudgets } from './slots/budgets.js';
import { sendAllocation, sendClaim } from './slots/exchange.js';
import { reconcileSlots } from './slots/reconcile.js';
import { legacyActivities } from './legacy.js';
import { awaitCluster } from './observe.js';
import type { Services } from './services.js';

/** Histories store these names. */
const activities = {
  ...{ stage, cordon, drain, reboot, verify, release, check, callHook, revoke, takeOver, reportToPool, rolloutIsOpen },
  ...{ reconcile, verifyCluster, verifyPool, watchPool, awaitCluster, watchChildren, cleanUpNodes, inspectImage },
  ...{ askToReboot, callReleaseHook, callPoolHook, removeHookJobs, awaitWorkloads, runAnalysis, announceEvent },
  exportMetrics,
  ...{ reconcileSlots, sendClaim, sendAllocation, watchBudgets, publishBudgets },
  ...{ reconcileFleet, verifyFleet, watchFleet, sendRequest },
  ...legacyActivities,
};

type Bound<Activity> = Activity extends (services: Services, ...args: infer Args) => infer Result
  ? (...args: Args) => Result
  : never;

export type Activities = { [Name in keyof typeof activities]: Bound<(typeof activities)[Name]> };

export function createActivities(services: Services): Activities {
  const bind = (activity: (services: Services, ...args: never[]) => unknown): unknown =>
    activity.bind(undefined, services);
  return Object.fromEntries(Object.entries(activities).map(([name, activity]) => [name, bind(activity)])) as Activities;
}
