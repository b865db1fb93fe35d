import { createHash } from 'node:crypto';
import { callHook } from '../adapters/hooks.js';
import type { HookCall } from '../model/pool/tasks.js';
import type { Cause } from '../model/status/status.js';
import { clip } from '../model/text/text.js';
import type { Services } from './services.js';

export const HOOK_RETRY_MS = 5_000;

/** One call. Returns what is wrong, if anything is: `HookFailed` if that should halt the rollout. */
export async function tryHook({ kube }: Services, call: HookCall, signal: AbortSignal): Promise<Cause | undefined> {
  const { rollout, hook, occasion, phase, details } = call;
  const identity = JSON.stringify([rollout.id, occasion, hook.type, hook.name]);
  const idempotencyKey = createHash('sha256').update(identity).digest('hex').slice(0, 32);
  const kubeVela = { name: rollout.pool, namespace: '', phase, metadata: hook.metadata };
  const body = { ...kubeVela, type: hook.type, hook: hook.name, rolloutId: rollout.id, idempotencyKey, ...details };
  const result = await callHook(kube, hook, body, idempotencyKey, signal);
  signal.throwIfAborted();
  if (result.ok) return undefined;
  const message = clip(`The ${hook.type} hook ${hook.name} failed: ${result.problem}`, 300);
  // Only the hook's own answer can be a no. An outage on the way to it means wait.
  return { reason: hook.onFailure === 'Halt' && !result.isUnanswered ? 'HookFailed' : 'Hook', message };
}
