import type { Cause } from '../../model/status/status.js';
import { HOOK_RETRY_MS, tryHook } from '../hook-call.js';
import type { HookJob, Outcome } from '../../model/node/activities.js';
import type { Services } from '../services.js';
import { done, watchNode, pending } from './watch.js';

export async function callHook(services: Services, job: HookJob): Promise<Outcome<'passed'>> {
  const { node, occasion, image } = job;
  // Looked up at each call, so that an edit can mend or remove a hook that is holding the node.
  const hook = job.settings.hooks.find(({ type, name }) => type === job.type && name === job.name);
  if (!hook) return { kind: 'done', result: 'passed' };
  const phase = hook.type === 'pre-drain' ? 'nodeDraining' : 'nodeRebooted';
  const call = { rollout: node.rollout, hook, occasion, phase, details: { image, nodes: [node.name], nodeCount: 1 } };
  return watchNode(services, job, ({ attempt }) => {
    let failure: { cause: Cause; retryAtMs: number } | undefined;
    return async () => {
      if (!failure || failure.retryAtMs <= Date.now()) {
        // Nothing would end what such a hook begins for a rollout that was terminated.
        if (hook.type === 'pre-drain' && !(await services.rollouts.isOpen(node.rollout, 0)))
          return { kind: 'orphaned' };
        await attempt.fence();
        const cause = await tryHook(services, call, attempt.signal);
        if (!cause) return done('passed');
        failure = { cause, retryAtMs: Date.now() + HOOK_RETRY_MS };
      }
      const giveUpAfterMs = failure.cause.reason === 'HookFailed' ? 0 : undefined;
      return pending(failure.cause, { recheckMs: failure.retryAtMs - Date.now(), giveUpAfterMs });
    };
  });
}
