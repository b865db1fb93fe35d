import type { HookSpec, HookType } from '../../../model/api/pool.js';
import { currentBatch, type Ledger, type Stage } from './ledger.js';

/** Work that a stage hands to an activity. `monitor` is analysis that can fail but never passes. */
export type Task = 'hooks' | 'workloads' | 'monitor' | 'analysis';

/** `phase` is KubeVela's word for the moment. */
export const STAGE_HOOKS: Partial<Record<Stage, { type: HookType; phase: string }>> = {
  initialize: { type: 'initialize-rollout', phase: 'initializing' },
  preHooks: { type: 'pre-batch-rollout', phase: 'batchInitializing' },
  postHooks: { type: 'post-batch-rollout', phase: 'batchFinalizing' },
  rest: { type: 'finalize-rollout', phase: 'finalising' },
};

/** The hooks of the current stage: the rollout's, then the batch's. */
export function hooksDue(ledger: Ledger): HookSpec[] {
  const type = STAGE_HOOKS[ledger.flow.stage]?.type;
  return [...ledger.pool.spec.rollout.hooks, ...(currentBatch(ledger)?.hooks ?? [])].filter(
    (hook) => hook.type === type,
  );
}
