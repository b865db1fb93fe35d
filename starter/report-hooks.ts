/** The answers of hooks: the pool's from its own history, and each node's from the histories of its workflows. */
import { z } from 'zod';
import type { HookType } from '../model/api/pool.js';
import { isNodeHook } from '../model/api/schema/hook.js';
import { activityEndedBy, timeOf, type HistoryEvent } from './history.js';
import type { HookEntry } from './report.js';

/** `callNodeHook` is the name in release 0.1.0. A job that names no type has the one that is given here. */
const NODE_ACTIVITIES: Record<string, HookType | undefined> = {
  callHook: undefined,
  callNodeHook: undefined,
  askToReboot: 'pre-reboot',
  callReleaseHook: 'release',
};

const hook = z.object({ type: z.string(), name: z.string() });
const hooks = z.object({ hooks: z.array(hook) });
const poolJob = z.object({ hook });
const nodeJob = hook.partial().extend({ settings: hooks });
const outcome = z.object({
  kind: z.string(),
  cause: z.object({ reason: z.string().optional(), message: z.string() }).optional(),
});
const manifest = z.object({ spec: z.object({ rollout: hooks }) });

export function hasNodeHooks(given: unknown): boolean {
  return manifest.safeParse(given).data?.spec.rollout.hooks.some(isNodeHook) ?? false;
}

export function poolHooksIn(event: HistoryEvent, run: readonly HistoryEvent[]): HookEntry[] {
  const ended = activityEndedBy(event, run, ['callPoolHook']);
  const called = poolJob.safeParse(ended?.input).data?.hook;
  const result = outcome.safeParse(ended?.output).data;
  if (!called || !result || result.cause?.reason === 'HookRunning') return [];
  const name = `${called.type} ${called.name}`;
  return [{ at: timeOf(event), name, passed: result.kind === 'passed', problem: result.cause?.message }];
}

/** A hook that keeps giving the same answer has one entry for it. */
export function nodeHooksIn(run: readonly HistoryEvent[]): HookEntry[] {
  return run.flatMap((event) => {
    const ended = activityEndedBy(event, run, Object.keys(NODE_ACTIVITIES));
    const job = ended && nodeJob.safeParse(ended.input).data;
    const result = outcome.safeParse(ended?.output).data;
    if (!job || !result) return [];
    const wanted = job.type ?? NODE_ACTIVITIES[ended.type];
    // One that an edit has removed passes with no call.
    const called = job.settings.hooks.filter(({ type, name }) => type === wanted && name === (job.name ?? name));
    const problem = result.cause?.message;
    return called.flatMap(({ type, name }): HookEntry[] => {
      const entry = { at: timeOf(event), name: `${type} ${name}` };
      if (result.kind === 'done') return [{ ...entry, passed: true }];
      // A step may also wait for the API server or a running Job, and it asks all `pre-reboot` hooks at once.
      return problem?.includes(`${type} hook ${name} failed`) ? [{ ...entry, passed: false, problem }] : [];
    });
  });
}
