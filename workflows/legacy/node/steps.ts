import { ActivityFailure, CancelledFailure } from '@temporalio/workflow';
import type { DrainResult, Findings, RebootResult } from '../../../activities/legacy.js';
import { CORDON_LIFTED } from '../../../model/kube/drain.js';
import type { Ending, NodeSettings } from '../orders.js';
import { acting, type Drained, type Job, type Outcome } from '../activities.js';
import { Detour, type NodeRun, type StepOptions } from './run.js';

/** Each step of a node: one activity, its timeout, and what its result means for the run. */

/** A wait is news once it has lasted longer than it ordinarily does. */
const QUICK_NEWS_MS = 3_000;
const SLOW_NEWS_MS = 10_000;
/** A host that has failed once is not given another whole reboot timeout to answer. */
const FAILED_HOST_SECONDS = 120;
/** Long enough for a kubelet to show a sign of life. */
const RELOOK_MS = 60_000;

const WELL: StepOptions = {
  timeout: { reason: 'RebootTimeout', seconds: (settings) => settings.rebootTimeoutSeconds, what: 'well' },
  newsAfterMs: SLOW_NEWS_MS,
  persists: 'through',
};

export function takeOver(node: NodeRun): Promise<Findings> {
  const { takeOverNode } = acting(`take over ${node.ref.name}`);
  return node.step(takeOverNode, { newsAfterMs: QUICK_NEWS_MS, persists: 'always' });
}

/** A permission is never left standing for an image, or a rollout, that is no longer wanted. */
export async function revokePermit(node: NodeRun): Promise<void> {
  const { unproven, target, story, failure } = node;
  if (!node.permitStands || !unproven) return;
  const { revokePermit } = acting(`revoke the permission of ${node.ref.name}`);
  const seconds = ({ rebootTimeoutSeconds }: NodeSettings): number =>
    Math.min(rebootTimeoutSeconds, failure ? FAILED_HOST_SECONDS : Infinity);
  const { mayHaveRebooted } = await node.step<{ mayHaveRebooted: boolean }>(
    (job) => revokePermit({ ...job, target, bootIdBefore: unproven.bootId, previousImage: story.previousImage }),
    { timeout: { reason: 'Revoking', seconds, what: 'heard from' }, newsAfterMs: QUICK_NEWS_MS, persists: 'through' },
  );
  node.permitStands = false;
  if (!mayHaveRebooted && !failure) node.unproven = unproven.earlier;
}

export function stage(node: NodeRun): Promise<'staged' | 'booted'> {
  const { stageImage } = acting(`stage ${node.ref.name}`);
  return node.step<'staged' | 'booted'>((job) => stageImage({ ...job, target: node.target }), {
    timeout: { reason: 'StageTimeout', seconds: (settings) => settings.stageTimeoutSeconds, what: 'staged' },
    newsAfterMs: SLOW_NEWS_MS,
  });
}

export async function runChecks(node: NodeRun, when: 'before' | 'after'): Promise<void> {
  if (node.orders.settings[`${when}RebootChecks`].length === 0) return;
  const { runChecks } = acting(`${when}-reboot checks on ${node.ref.name}`);
  await node.step<'passed'>((job) => runChecks({ ...job, when }), {
    timeout: { reason: 'CheckTimeout', seconds: (settings) => settings.checkTimeoutSeconds, what: 'cleared' },
    newsAfterMs: QUICK_NEWS_MS,
    persists: when === 'after' ? 'through' : undefined,
  });
}

export async function callHooks(
  node: NodeRun,
  type: 'pre-drain' | 'post-reboot',
  image = node.target.image,
): Promise<void> {
  const { occasion } = node;
  for (const { name } of node.orders.settings.hooks.filter((hook) => hook.type === type)) {
    const { callNodeHook } = acting(`${type} hook ${name} for ${node.ref.name}`);
    await node.step<'passed'>((job) => callNodeHook({ ...job, type, name, occasion, image }), {
      newsAfterMs: QUICK_NEWS_MS,
    });
  }
}

export async function drain(node: NodeRun): Promise<Drained> {
  const { drainNode } = acting(`drain ${node.ref.name}`);
  const call = async (job: Job): Promise<Outcome<DrainResult>> => {
    const outcome = await drainNode({ ...job, target: node.target }).catch((error: unknown) => {
      const details =
        error instanceof ActivityFailure && error.cause instanceof CancelledFailure ? error.cause.details : [];
      node.story.evictions += (details[0] as { evictions?: number } | undefined)?.evictions ?? 0;
      throw error;
    });
    node.story.evictions += outcome.evictions ?? 0;
    return outcome;
  };
  const { drained } = await node.step(call, {
    timeout: { reason: 'DrainTimeout', seconds: (settings) => settings.drainTimeoutSeconds, what: 'drained' },
    newsAfterMs: QUICK_NEWS_MS,
  });
  if (!drained) throw node.startOver();
  node.story.previousImage = drained.previousImage;
  return drained;
}

function endsWhenWell({ afterRebootChecks, hooks }: NodeSettings): boolean {
  return afterRebootChecks.length === 0 && !hooks.some(({ type }) => type === 'post-reboot');
}

export async function reboot(node: NodeRun, { baseline, daemonSets, earlyTolerators }: Drained): Promise<void> {
  const { target, unproven: before } = node;
  const { rebootNode } = acting(`reboot ${node.ref.name}`);
  // Recorded first: from here on, every way out must assume that the permission was written.
  node.unproven = { bootId: baseline.bootId, daemonSets: { ...before?.daemonSets, ...daemonSets }, earlier: before };
  node.permitStands = true;
  await node.enter('Rebooting');
  const expected = { target, bootIdBefore: baseline.bootId, daemonSets: node.unproven.daemonSets };
  const permit = { baseline, earlyTolerators, notAfterMs: node.orders.permit?.notAfterMs };
  // A cancelled call's memory is lost: it may have written the permission, or seen the node well.
  let wasCancelled = false;
  const call = async (job: Job): Promise<Outcome<RebootResult>> => {
    const memory = wasCancelled ? { ...job.memory, hasTried: true } : job.memory;
    const deadlineMs =
      wasCancelled && job.deadlineMs ? Math.max(job.deadlineMs, Date.now() + RELOOK_MS) : job.deadlineMs;
    const releasesNode = endsWhenWell(job.settings);
    wasCancelled = true;
    const outcome = await rebootNode({
      ...job,
      ...permit,
      memory,
      deadlineMs,
      target,
      expected,
      keepsPermit: true,
      releasesNode,
    });
    wasCancelled = false;
    return outcome;
  };
  const result = await node.step(call, { ...WELL, isOutdated: (was, now) => endsWhenWell(was) && !endsWhenWell(now) });
  node.permitStands = false;
  if ('isReleased' in result) {
    node.hasRebooted = true;
    node.isReleased = result.isReleased;
    node.noteBoot(result.hostSeenAtMs);
    return;
  }
  node.unproven = before;
  throw result.declined === 'restart' ? node.startOver() : new Detour({ kind: 'setback', cause: CORDON_LIFTED });
}

export async function verify(node: NodeRun, { anyImage = false, keepsPermit = false } = {}): Promise<void> {
  const { target, unproven } = node;
  const { verifyNode } = acting(`verify ${node.ref.name}`);
  const expected = {
    target: anyImage ? undefined : target,
    bootIdBefore: unproven?.bootId,
    daemonSets: unproven?.daemonSets,
  };
  await node.step<unknown>((job) => verifyNode({ ...job, target, expected, keepsPermit }), WELL);
  node.permitStands = false;
  node.hasRebooted = true;
}

export async function release(node: NodeRun, ending: Ending): Promise<void> {
  const { releaseNode } = acting(`release ${node.ref.name}`);
  await node.enter('Releasing');
  await node.step<'released'>((job) => releaseNode({ ...job, ending, hasRebooted: node.hasRebooted }), {
    newsAfterMs: QUICK_NEWS_MS,
    persists: 'always',
  });
}
