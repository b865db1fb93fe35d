import {
  WorkflowContinuedAsNewError,
  WorkflowFailedError,
  type WorkflowExecutionDescription,
  type WorkflowExecutionInfo,
} from '@temporalio/client';
import { positionOf } from '../adapters/cached-query.js';
import { POOL_WORKFLOW, poolWorkflowId } from '../model/api/names.js';
import { MAX_POOL_NAME_LENGTH } from '../model/api/schema/pool.js';
import { objectName } from '../model/api/schema/fields.js';
import type { FinalPhase, RolloutOutcome } from '../model/status/status.js';
import { clip } from '../model/text/text.js';
import { innermostMessage, RolloutError } from './errors.js';
import type { Execution, Gateway } from './gateway.js';

/** What Temporal knows of a rollout without asking a worker. */
export interface RolloutRecord {
  pool: string;
  /** The latest run. A long rollout has several. */
  runId: string;
  state: 'Running' | FinalPhase | 'Refused' | 'Terminated';
  startedAt: string;
  finishedAt?: string;
  outcome?: RolloutOutcome;
}

type Info = Omit<WorkflowExecutionInfo, 'raw'>;

const ID_PREFIX = poolWorkflowId('');
const poolName = objectName(MAX_POOL_NAME_LENGTH);

export function isPoolName(name: string): boolean {
  return poolName.safeParse(name).success;
}

/** The name goes into visibility queries, so nothing but a real name gets through. */
export function workflowIdOf(pool: string): string {
  if (isPoolName(pool)) return poolWorkflowId(pool);
  throw new RolloutError('InvalidInput', `${JSON.stringify(clip(pool, 80))} is not a pool's name.`);
}

export function executionOf({ pool, runId }: Pick<RolloutRecord, 'pool' | 'runId'>): Execution {
  return { workflowId: workflowIdOf(pool), runId };
}

/** The pool's latest rollout, or the one that has the given run, followed across continue-as-new. */
export async function findRollout(gateway: Gateway, pool: string, runId?: string): Promise<RolloutRecord | undefined> {
  return (await describeRollout(gateway, pool, runId))?.record;
}

/** Like `findRollout`, with the run's position for a `CachedQuery`. */
export async function describeRollout(
  gateway: Gateway,
  pool: string,
  runId?: string,
): Promise<{ record: RolloutRecord; position: string | undefined } | undefined> {
  const handle = gateway.client.workflow.getHandle(workflowIdOf(pool), runId);
  const info = await gateway.find(() => handle.describe());
  if (info?.status.name !== 'CONTINUED_AS_NEW') return info && { record: recordOf(info), position: positionOf(info) };
  const failure = await closeErrorOf(gateway, { pool, runId: info.runId });
  if (failure instanceof WorkflowContinuedAsNewError) return describeRollout(gateway, pool, failure.newExecutionRunId);
  throw new Error(`Temporal does not say which run follows ${info.runId}.`);
}

export async function requireRollout(gateway: Gateway, pool: string, runId?: string): Promise<RolloutRecord> {
  const record = await findRollout(gateway, pool, runId);
  if (record) return record;
  const what = runId ? `run ${runId}` : 'rollout';
  throw new RolloutError('NotFound', `Temporal has no ${what} of pool ${pool}. See the pools with: bootc-rollout list`);
}

/** Newest first. */
export async function rolloutsOf(gateway: Gateway, pool: string): Promise<RolloutRecord[]> {
  const latest = await findRollout(gateway, pool);
  if (!latest) return [];
  const records = new Map([[latest.runId, latest]]);
  for (const listed of await search(gateway, `WorkflowId = '${workflowIdOf(pool)}'`)) {
    // Lists lag behind, so one that is listed as running may have ended.
    const record = listed.state === 'Running' ? await findRollout(gateway, pool, listed.runId) : listed;
    if (record && record.state !== 'Running') records.set(record.runId, record);
  }
  return [...records.values()];
}

/** One for each pool, by name. */
export async function latestRollouts(gateway: Gateway): Promise<RolloutRecord[]> {
  const oldestFirst = (await search(gateway, `WorkflowType = '${POOL_WORKFLOW}'`)).reverse();
  const byPool = new Map(oldestFirst.map((record) => [record.pool, record]));
  return [...byPool.values()].sort((a, b) => a.pool.localeCompare(b.pool));
}

/** Without an outcome, `startedAt` is the latest run's. This takes the first run's, if Temporal still has it. */
export async function withFirstStart(gateway: Gateway, record: RolloutRecord): Promise<RolloutRecord> {
  if (record.outcome) return record;
  const describe = (runId: string): Promise<WorkflowExecutionDescription | undefined> =>
    gateway.find(() => gateway.client.workflow.getHandle(workflowIdOf(record.pool), runId).describe());
  const firstRunId = (await describe(record.runId))?.raw.workflowExecutionInfo?.firstRunId;
  const first = firstRunId && firstRunId !== record.runId ? await describe(firstRunId) : undefined;
  return first ? { ...record, startedAt: first.startTime.toISOString() } : record;
}

/** A refused or terminated rollout has no status worth showing, only the reason. */
export async function rejectIfAbrupt(gateway: Gateway, record: RolloutRecord): Promise<void> {
  const { pool, state } = record;
  if (!endedAbruptly(state)) return;
  if (state === 'Terminated') {
    // It may have been a rollback, so starting it again is not always right.
    const advice = 'See what it left, and how to carry on, with: bootc-rollout doctor';
    throw new RolloutError('Terminated', `The rollout of ${pool} was terminated. ${advice}`);
  }
  const failure = await closeErrorOf(gateway, record);
  throw new RolloutError('Refused', `The rollout of ${pool} was refused: ${innermostMessage(failure)}`, {
    cause: failure,
  });
}

function endedAbruptly(state: RolloutRecord['state']): boolean {
  return state === 'Refused' || state === 'Terminated';
}

/** How a run that did not complete ended. Temporal's client gives that only as the error that `result` throws. */
async function closeErrorOf(gateway: Gateway, run: Pick<RolloutRecord, 'pool' | 'runId'>): Promise<Error> {
  const handle = gateway.client.workflow.getHandle(workflowIdOf(run.pool), run.runId, { followRuns: false });
  try {
    await gateway.call(() => handle.result());
  } catch (error) {
    if (error instanceof WorkflowContinuedAsNewError || error instanceof WorkflowFailedError) return error;
    throw error;
  }
  throw new Error(`Run ${run.runId} completed, although Temporal described it otherwise.`);
}

/** Newest first. */
export async function listRuns(gateway: Gateway, query: string): Promise<WorkflowExecutionInfo[]> {
  const found: WorkflowExecutionInfo[] = [];
  await gateway.call(async () => {
    for await (const info of gateway.client.workflow.list({ query })) found.push(info);
  });
  return found.sort((a, b) => b.startTime.getTime() - a.startTime.getTime());
}

async function search(gateway: Gateway, filter: string): Promise<RolloutRecord[]> {
  return (await listRuns(gateway, `${filter} AND ExecutionStatus != 'ContinuedAsNew'`))
    .filter(({ workflowId }) => workflowId.startsWith(ID_PREFIX))
    .filter(({ workflowId }) => isPoolName(workflowId.slice(ID_PREFIX.length)))
    .map(recordOf);
}

function recordOf(info: Info): RolloutRecord {
  const outcome = info.memo?.outcome as RolloutOutcome | undefined;
  return {
    pool: info.workflowId.slice(ID_PREFIX.length),
    runId: info.runId,
    state: stateOf(info, outcome),
    startedAt: outcome?.startedAt ?? info.startTime.toISOString(),
    finishedAt: info.closeTime?.toISOString(),
    outcome,
  };
}

function stateOf({ status }: Info, outcome?: RolloutOutcome): RolloutRecord['state'] {
  switch (status.name) {
    case 'COMPLETED':
      return outcome?.phase ?? 'Succeeded';
    case 'CANCELLED':
      return 'Aborted';
    case 'FAILED':
      return 'Refused';
    case 'TERMINATED':
    case 'TIMED_OUT':
      return 'Terminated';
    default:
      return 'Running';
  }
}
