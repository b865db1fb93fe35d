import { runChecks } from './node/checks.js';
import { drainNode } from './node/drain.js';
import { callNodeHook } from './node/hook.js';
import { rebootNode, revokePermit, verifyNode } from './node/reboot.js';
import { releaseNode } from './node/release.js';
import { reportToPool, rolloutIsOpen } from './node/report.js';
import { stageImage } from './node/stage.js';
import { takeOverNode } from './node/take-over.js';
import { announceEvent } from './pool/announce.js';
import { tidyNodes } from './pool/cleanups.js';
import { awaitCluster, planRollout, watchPool } from './pool/observe.js';
import { awaitWorkloads, callPoolHook, runAnalysis } from './pool/tasks.js';
import { verifyCluster, verifyPool } from './pool/verify.js';
import { watchChildren } from './pool/watch-children.js';
import type { Services } from './services.js';

/** Histories store these names. */
const activities = {
  ...{
    takeOverNode,
    stageImage,
    runChecks,
    callNodeHook,
    drainNode,
    rebootNode,
    verifyNode,
    revokePermit,
    releaseNode,
  },
  ...{ reportToPool, rolloutIsOpen },
  ...{ verifyCluster, verifyPool, planRollout, watchPool, awaitCluster, watchChildren, tidyNodes },
  ...{ callPoolHook, awaitWorkloads, runAnalysis, announceEvent },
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
