import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { daemonIs, poolOf } from '../model/api/bootc-node.js';
import { POOL_LABEL, poolWorkflowId } from '../model/api/names.js';
import type { RolloutBrief } from '../model/api/requests.js';
import { matches, type LabelSelector } from '../model/kube/selector.js';
import { hasLeftovers } from '../model/node/predicates.js';
import type { Machine } from '../model/pool/planner/draft.js';
import { changePool } from './kube/bootc-node-writes.js';
import type { KubeClient } from './kube/client.js';
import { ignoreStatus } from './kube/errors.js';
import { paths } from './kube/paths.js';

const NODES_AT_ONCE = 16;
const TEMPORAL_TIMEOUT_MS = 20_000;

/**
 * Gives `pool` those of these nodes that a file pool owns but no longer selects. Such a pool frees its nodes only while
 * a rollout of it runs, and it may never have another. Returns the names of the nodes that were taken.
 */
export async function takeOverAbandoned(
  kube: KubeClient,
  temporal: Client,
  pool: string,
  machines: readonly Machine[],
): Promise<string[]> {
  const free = machines.flatMap(({ node, bootc }) => {
    const isOthers = bootc?.metadata.labels?.[POOL_LABEL] !== undefined && poolOf(bootc) !== pool;
    return isOthers && !hasLeftovers(node, bootc) && !daemonIs('Rebooting', bootc) ? [{ node, bootc }] : [];
  });
  const taken: string[] = [];
  for (const owner of new Set(free.flatMap(({ bootc }) => poolOf(bootc) ?? []))) {
    // Without the right to read resources, the owner's last rollout still says whether one started it.
    if (await kube.get(paths.pools(owner)).catch(ignoreStatus(403, 404))) continue;
    const selector = await temporal.withDeadline(Date.now() + TEMPORAL_TIMEOUT_MS, () => idleSelector(temporal, owner));
    if (!selector) continue;
    const abandoned = free.filter(({ node, bootc }) => poolOf(bootc) === owner && !matches(selector, node.labels));
    const limit = pLimit(NODES_AT_ONCE);
    const take = async ({ node, bootc }: (typeof free)[number]): Promise<void> => {
      if (await changePool(kube, bootc, pool).catch(ignoreStatus(404, 409))) taken.push(node.name);
    };
    await Promise.all(abandoned.map((machine) => limit(take, machine)));
  }
  return taken;
}

/** The last selector of a file pool that has no open rollout. Undefined for any other, or one that Temporal forgot. */
async function idleSelector(temporal: Client, pool: string): Promise<LabelSelector | undefined> {
  const workflowId = poolWorkflowId(pool);
  try {
    const { status, runId: latest } = await temporal.workflow.getHandle(workflowId).describe();
    if (status.name === 'RUNNING' || status.name === 'CONTINUED_AS_NEW') return undefined;
    const runId = status.name === 'FAILED' ? await lastAcceptedRun(temporal, workflowId) : latest;
    const brief = runId ? await temporal.workflow.getHandle(workflowId, runId).query<RolloutBrief>('spec') : undefined;
    return brief?.owner ? undefined : brief?.pool.spec.nodeSelector;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

/** A spec that was refused never became the pool's. */
async function lastAcceptedRun(temporal: Client, workflowId: string): Promise<string | undefined> {
  const query = `WorkflowId = '${workflowId}' AND ExecutionStatus != 'Failed' AND ExecutionStatus != 'ContinuedAsNew'`;
  let last: { runId: string; startTime: Date } | undefined;
  for await (const run of temporal.workflow.list({ query })) if (!last || run.startTime > last.startTime) last = run;
  return last?.runId;
}
