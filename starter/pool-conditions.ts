/** What a BootcNodePool says that Temporal cannot: a spec for which no rollout has started is only in the resource. */
import { findCondition, isTrue } from '../model/kube/objects.js';
import { RolloutError } from './errors.js';
import type { PoolResource } from './pool-resources.js';

export function describeReadiness({ metadata, status }: PoolResource): string {
  const ready = status?.observedGeneration === metadata.generation && findCondition(status?.conditions, 'Ready');
  return ready ? `${ready.reason}: ${ready.message}` : 'The controller has yet to see this spec.';
}

export function hasOpenRollout({ status }: PoolResource): boolean {
  return status?.rollout !== undefined && !status.rollout.summary;
}

/** Set if the pool has no open rollout and may be about to start one, so the last rollout is not that of its spec. */
export function notStartedError(pool: PoolResource): RolloutError | undefined {
  const { metadata, status } = pool;
  const isDue = status?.observedGeneration !== metadata.generation || isTrue(status?.conditions, 'Reconciling');
  if (!isDue || metadata.deletionTimestamp || hasOpenRollout(pool)) return undefined;
  return new RolloutError('NotRunning', `No rollout yet. ${describeReadiness(pool)}`);
}

/** Set if the pool is stalled although its last rollout succeeded, which must then not give exit code 0. */
export function stalledSpecError(pool: PoolResource): RolloutError | undefined {
  const { metadata, status } = pool;
  const { phase, differences = [] } = status?.rollout?.summary ?? {};
  if (phase !== 'Succeeded' || differences.length > 0 || !isTrue(status?.conditions, 'Stalled')) return undefined;
  // A node that is Degraded later says nothing about the spec.
  if (findCondition(status?.conditions, 'Ready')?.reason === 'NodeDegraded') return undefined;
  return new RolloutError('Refused', `The spec of ${metadata.name} is not rolled out. ${describeReadiness(pool)}`);
}
