import type { PodView } from '../../model/kube/cluster.js';
import type { KubeClient } from './client.js';
import { KubeError } from './errors.js';
import { paths } from './paths.js';

const QUICK_RETRY_MS = 1_000;
const SLOW_RETRY_MS = 5_000;

export type EvictionResult =
  /** Deletion has begun. */
  | { kind: 'accepted' }
  | { kind: 'gone' }
  /** Tried again when the budget changes, and after `afterMs`, as each try also asks any webhook that moves pods. */
  | { kind: 'budget'; message: string; afterMs: number }
  | { kind: 'later'; message: string; afterMs: number; isWebhookDown?: true }
  /** It will never work until an admin fixes the cause. */
  | { kind: 'denied'; message: string };

/** The UID keeps a same-name replacement from being evicted in this pod's place. */
export async function evict(kube: KubeClient, { namespace, name, uid }: PodView): Promise<EvictionResult> {
  const eviction = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { namespace, name },
    deleteOptions: { preconditions: { uid } },
  };
  try {
    await kube.create(`${paths.pods(namespace, name)}/eviction`, eviction);
    return { kind: 'accepted' };
  } catch (error) {
    if (error instanceof KubeError) return meaningOf(error);
    throw error;
  }
}

export function meaningOf(error: KubeError): EvictionResult {
  const { status, message, causes, retryAfterMs } = error;
  const cause = (reason: string): { message?: string } | undefined => causes.find((each) => each.reason === reason);
  const budget = cause('DisruptionBudget');
  if (status === 404) return { kind: 'gone' };
  if (budget) return { kind: 'budget', message: budget.message ?? message, afterMs: SLOW_RETRY_MS };
  if (status === 500 && message.includes('more than one PodDisruptionBudget')) {
    return {
      kind: 'budget',
      message: 'More than one budget selects it, and Kubernetes evicts no such pod.',
      afterMs: SLOW_RETRY_MS,
    };
  }
  // The namespace's deletion removes the pod.
  if (cause('NamespaceTerminating'))
    return { kind: 'later', message: 'Its namespace is being deleted.', afterMs: SLOW_RETRY_MS };
  // Either the pod was replaced, which the watch will show, or the server lost a race.
  if (status === 409) return { kind: 'later', message, afterMs: QUICK_RETRY_MS };
  if (status === 429) return { kind: 'later', message, afterMs: retryAfterMs ?? SLOW_RETRY_MS };
  if (status === 500 && error.wasNotAdmitted)
    return { kind: 'later', message, afterMs: QUICK_RETRY_MS, isWebhookDown: true };
  if (error.isTransient || status === 401) return { kind: 'later', message, afterMs: retryAfterMs ?? QUICK_RETRY_MS };
  return { kind: 'denied', message };
}
