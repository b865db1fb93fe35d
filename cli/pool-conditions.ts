import { findCondition, isTrue } from '../model/kube/objects.js';
import { RolloutError } from '../starter/errors.js';
import type { PoolResource } from '../starter/pool-resources.js';

export function describeReadiness({ metadata, status }: PoolResource): string {
  const ready = status?.observedGeneration === metadata.generation && findCondition(status?.conditions, 'Ready');
  return ready ? `${ready.reason}: ${ready.message}` : 'The controller has yet to see this spec.';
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
