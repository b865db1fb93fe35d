import type { RolloutOptions } from '../api/requests.js';
import type { PoolState } from './state.js';

/** What the activities that verify a start or an update are told besides the spec. */
export interface PreflightOptions {
  /** The cluster that the caller meant. */
  clusterUid?: string;
  isRollback?: true;
  /**
   * An API outage refuses a file pool, as a person is waiting for the answer. For a resource's pool it is reported as
   * `ClusterUnreachable`, and then waited out in one activity, which adds nothing to the history.
   */
  onOutage?: 'report' | 'wait';
}

export function optionsForStart({ owner, rollout, direction, status }: PoolState): PreflightOptions {
  const isInOutage = status.waits.some(({ reason }) => reason === 'ClusterUnreachable');
  return {
    clusterUid: rollout.clusterUid || undefined,
    isRollback: direction === 'back' || undefined,
    onOutage: owner && (isInOutage ? 'wait' : 'report'),
  };
}

/** An update never waits an outage out, because the rollout cannot end before it has an answer. */
export function optionsForUpdate({ owner, clusterUid }: RolloutOptions): PreflightOptions {
  return { clusterUid, onOutage: owner && 'report' };
}
