import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { POOL_WORKFLOW, TASK_QUEUE } from '../model/api/names.js';
import type { Pool } from '../model/api/pool.js';
import type { RolloutOptions } from '../model/api/requests.js';
import { describeProblems } from '../model/api/problems.js';
import { parsePool } from '../model/api/schema/pool.js';
import { parseOptions } from '../model/api/schema/request.js';
import { clip } from '../model/text/text.js';
import { specQuery, type PoolRollout } from '../workflows/messages.js';
import type { ClusterAccess } from './cluster-access.js';
import { RolloutError } from './errors.js';
import type { Gateway } from './gateway.js';
import { alreadyRunning } from './requests.js';
import { executionOf, findRollout, workflowIdOf } from './runs.js';

const MAX_SUMMARY_LENGTH = 190;

export interface Started {
  pool: string;
  /** The run ID of the rollout's first run. */
  rolloutId: string;
}

export function validated(manifest: unknown, options?: RolloutOptions): Pool {
  const parsedOptions = parseOptions(options);
  if (!parsedOptions.ok) throw new RolloutError('InvalidInput', parsedOptions.problem);
  const parsed = parsePool(manifest);
  if (!parsed.ok) throw new RolloutError('InvalidInput', describeProblems(parsed.problems));
  return parsed.pool;
}

export async function launch(gateway: Gateway, pool: Pool, options: RolloutOptions): Promise<Started> {
  const { name } = pool.metadata;
  try {
    const handle = await gateway.call(() =>
      gateway.client.workflow.start<PoolRollout>(POOL_WORKFLOW, {
        taskQueue: TASK_QUEUE,
        workflowId: workflowIdOf(name),
        args: [pool, options],
        staticSummary: clip(summaryLine(pool, options), MAX_SUMMARY_LENGTH),
      }),
    );
    return { pool: name, rolloutId: handle.firstExecutionRunId };
  } catch (error) {
    throw error instanceof WorkflowExecutionAlreadyStartedError ? alreadyRunning(name) : error;
  }
}

function summaryLine({ metadata, spec }: Pool, options: RolloutOptions): string {
  if (options.rollback) return `Roll back ${metadata.name}`;
  return spec.reboot?.keepImage ? `Reboot ${metadata.name}` : `Roll ${metadata.name} to \`${spec.image.ref}\``;
}

/** Refuses a pool that a BootcNodePool owns, because the controller would undo the change. */
export async function refuseIfOwned(gateway: Gateway, access: ClusterAccess, pool: string): Promise<void> {
  const [resources, latest] = await Promise.all([access.resources(), findRollout(gateway, pool)]);
  let isOwned = resources?.some(({ metadata }) => metadata.name === pool);
  // A closed rollout's owner counts only if the cluster cannot be asked, as the resource may have been deleted.
  if (!isOwned && latest && latest.state !== 'Refused' && (latest.state === 'Running' || !resources)) {
    isOwned = (await gateway.query(executionOf(latest), specQuery)).owner === 'resource';
  }
  if (!isOwned) return;
  const advice = `Change it in your Git repository, or with: kubectl edit bootcnodepool ${pool}`;
  throw new RolloutError('OwnedByResource', `A BootcNodePool resource owns the spec of ${pool}. ${advice}`);
}
