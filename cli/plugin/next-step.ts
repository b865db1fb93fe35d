import { findCondition } from '../../model/kube/objects.js';
import { tell } from '../terminal.js';
import type { PublishedRollouts } from './published-rollouts.js';

const BAD_SPEC = ['InvalidSpec', 'TagResolutionError', 'IncompatibleCRD'];
const NOTHING_TO_DO = ['AllUpdated', 'NoNodes'];

/** A rollout knows only the spec that it was given. What holds the pool up now is in its `Ready` condition. */
export async function tellNextStep(rollouts: PublishedRollouts, pool: string): Promise<void> {
  // Advice must not change the exit code of a command that has done its work.
  const { status } = (await rollouts.pool(pool).catch(() => undefined)) ?? {};
  const { reason, message = '' } = findCondition(status?.conditions, 'Ready') ?? {};
  if (!reason || NOTHING_TO_DO.includes(reason)) return;
  if (BAD_SPEC.includes(reason))
    tell({ level: 'warning', message: `The spec is not rolled out. ${reason}: ${message}` });
  else if (status?.rollout?.summary) tell({ level: 'info', message: `No rollout is running. ${reason}: ${message}` });
}
