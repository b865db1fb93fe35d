import { Context } from '@temporalio/activity';
import type * as current from '../model/node/activities.js';
import type { Target } from '../model/node/orders.js';
import type { Cause } from '../model/status/status.js';
import { check } from './node/check.js';
import { cordon } from './node/cordon.js';
import { drain, type DrainMemory } from './node/drain.js';
import { callHook } from './node/hook.js';
import { reboot, type RebootMemory } from './node/reboot.js';
import { release } from './node/release.js';
import { revoke } from './node/revoke.js';
import { stage } from './node/stage.js';
import { takeOver } from './node/take-over.js';
import { verify } from './node/verify.js';
import { cleanUpNodes } from './pool/cleanups.js';
import type { Services } from './services.js';

/** The activities that only workflows of 0.1.0 call, under that release's names and with its shapes. */

export type Job = Omit<current.Job, 'target' | 'progress' | 'isInterruptible'> & {
  news?: current.Job['progress'];
  needsParent: boolean;
};
export type Outcome<Result> = (
  | Exclude<current.Outcome<Result>, { kind: 'failed' | 'progress' }>
  | { kind: 'setback'; cause: Cause }
  | { kind: 'news'; cause: Cause; memory: object }
) & { evictions?: number };
export type DrainResult = { drained?: current.Drained };
export type RebootResult = { declined: 'restart' | 'cordonLifted' } | { isReleased: boolean; hostSeenAtMs?: number };
export type Findings = Omit<current.Leftovers, 'isUnverified'> & { isUnproven: boolean };

type Activity<Input, Result> = (services: Services, job: Input) => Promise<current.Outcome<Result>>;

/** 0.1.0 sends a target only to the activities that read it. */
function legacy<Input extends current.Job, Result>(activity: Activity<Input, Result>) {
  type Own = Omit<Input, keyof current.Job> & { target?: Target };
  return async (services: Services, job: Job & Own): Promise<Outcome<Result>> => {
    const outcome = await activity(services, {
      ...job,
      progress: job.news,
      isInterruptible: job.needsParent,
    } as unknown as Input);
    if (outcome.kind === 'progress') return { ...outcome, kind: 'news' };
    return outcome.kind === 'failed' ? { ...outcome, kind: 'setback' } : outcome;
  };
}

const done = <Result>(result: Result): current.Outcome<Result> => ({ kind: 'done', result });

/** Two of today's activities run in one attempt here, so they have to share its memory. */
function sharedMemory<Memory>(job: current.Job): Memory {
  return (Context.current().info.heartbeatDetails ?? job.memory ?? {}) as Memory;
}

async function cordonAndDrain(services: Services, job: current.Job): Promise<current.Outcome<DrainResult>> {
  const memory = sharedMemory<Partial<DrainMemory> & { isCordoned?: boolean }>(job);
  // A worker of 0.1.0 may get the next attempt, and takes these for granted.
  memory.workloads ??= {};
  memory.evictions ??= 0;
  if (!memory.isCordoned) {
    const outcome = await cordon(services, { ...job, memory });
    if (outcome.kind !== 'done') return { ...outcome, evictions: 0 };
    if (outcome.result === 'notStaged') return { ...done({}), evictions: 0 };
    memory.isCordoned = true;
  }
  const outcome = await drain(services, { ...job, memory });
  if (outcome.kind !== 'done') return outcome;
  return { ...outcome, result: outcome.result === 'notStaged' ? {} : { drained: outcome.result } };
}

/** It never releases the node, which the workflow of 0.1.0 then does itself. */
async function rebootAndVerify(
  services: Services,
  job: current.RebootJob & current.VerifyJob & { releasesNode: boolean },
): Promise<current.Outcome<RebootResult>> {
  const memory = sharedMemory<RebootMemory & { isWell?: boolean }>(job);
  // Only a worker of 0.1.0 sets this. It has verified the node, and may have uncordoned it.
  if (memory.isWell) return done({ isReleased: false });
  const rebooted = await reboot(services, { ...job, memory });
  if (rebooted.kind !== 'done') return rebooted;
  if (rebooted.result !== 'booted')
    return done({ declined: rebooted.result === 'cordonLifted' ? 'cordonLifted' : 'restart' });
  const hostSeenAtMs = Date.now();
  const verified = await verify(services, { ...job, memory });
  return verified.kind === 'done' ? done({ isReleased: false, hostSeenAtMs }) : verified;
}

export const legacyActivities = {
  stageImage: legacy(stage),
  drainNode: legacy(cordonAndDrain),
  rebootNode: legacy(rebootAndVerify),
  verifyNode: legacy(verify),
  releaseNode: legacy(release),
  runChecks: legacy(check),
  callNodeHook: legacy(callHook),
  revokePermit: legacy(revoke),
  takeOverNode: legacy(async (services, job): Promise<current.Outcome<Findings>> => {
    const outcome = await takeOver(services, job);
    return outcome.kind === 'done' ? done({ ...outcome.result, isUnproven: outcome.result.isUnverified }) : outcome;
  }),
  /** A worker of 0.1.0 takes any kind of cleanup that it does not know for `unmanage`, so today's have another name. */
  tidyNodes: async (...args: Parameters<typeof cleanUpNodes>): Promise<void> => void (await cleanUpNodes(...args)),
  /** Reached only by a call that a replay left unanswered. The run then asks again, and so hands over. */
  planRollout: (): Promise<undefined> => Promise.resolve(undefined),
};
