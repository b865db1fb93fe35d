import type { Pool } from '../api/pool.js';
import type { LabelSelector } from '../kube/selector.js';

/** What a rollout wants to hear about between plans. */
export interface Interest {
  pool: string;
  nodeSelector: LabelSelector;
  blockingPods: LabelSelector[];
  annotationPrefix: string;
  dependsOn: string[];
  /** Also watch staged and booted images, and the readiness of our cordoned nodes, because no child is reporting them. */
  closely: boolean;
}

export function interestOf({ metadata, spec }: Pool, closely = false): Interest {
  const { blockingPods, annotationPrefix } = spec.rollout;
  return {
    pool: metadata.name,
    nodeSelector: spec.nodeSelector,
    blockingPods,
    annotationPrefix,
    dependsOn: spec.dependsOn,
    closely,
  };
}
