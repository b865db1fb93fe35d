import { WorkflowNotFoundError, type Client, type QueryDefinition } from '@temporalio/client';
import { GRPC, grpcCodeOf } from '../adapters/temporal.js';
import { TASK_QUEUE } from '../model/api/names.js';
import { hasCode, innermostMessage, RolloutError } from './errors.js';

const CALL_TIMEOUT_MS = 15_000;
/** How long a call may go unanswered before we ask whether any worker is there. */
const WORKER_GRACE_MS = 4_000;
/** Temporal remembers a dead worker for minutes, so a listed one proves nothing. */
const QUERY_TIMEOUT_MS = 20_000;
const LAST_EVENTS = 100;
const WORKFLOW_TASK_QUEUE = 1;
/** A deadline that the server notices first reads as cancelled, and a second query that must wait as exhausted. */
const UNANSWERED = [GRPC.deadlineExceeded, GRPC.cancelled, GRPC.exhausted, GRPC.unavailable];

export interface Execution {
  workflowId: string;
  runId?: string;
  /** Named in errors. The default is the queue of pools. */
  taskQueue?: string;
}

/** Calls to Temporal that never hang, and that say whether the server or the worker is missing. */
export class Gateway {
  constructor(readonly client: Client) {}

  /** For calls that the server answers by itself. */
  async call<T>(action: () => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
    try {
      return await this.client.withDeadline(Date.now() + timeoutMs, action);
    } catch (error) {
      if (!wentUnanswered(error)) throw error;
      const message = `Temporal does not answer: ${innermostMessage(error as Error)}`;
      throw new RolloutError('TemporalUnavailable', message, { cause: error });
    }
  }

  /** Like `call`, but a workflow that Temporal does not know is `undefined`. */
  async find<T>(action: () => Promise<T>): Promise<T | undefined> {
    try {
      return await this.call(action);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError || grpcCodeOf(error) === GRPC.notFound) return undefined;
      throw error;
    }
  }

  /** For calls that a worker must answer. The action may run twice. */
  async ask<T>(action: () => Promise<T>, timeoutMs = QUERY_TIMEOUT_MS, taskQueue = TASK_QUEUE): Promise<T> {
    for (const waitMs of [WORKER_GRACE_MS, timeoutMs - WORKER_GRACE_MS]) {
      try {
        return await this.client.withDeadline(Date.now() + waitMs, action);
      } catch (error) {
        if (!wentUnanswered(error)) throw error;
      }
      if ((await this.pollers(taskQueue)).length === 0) throw this.noWorker('is polling', taskQueue);
    }
    throw this.noWorker('answers on', taskQueue);
  }

  async query<Result, Args extends unknown[]>(
    { workflowId, runId, taskQueue }: Execution,
    definition: QueryDefinition<Result, Args>,
    ...args: Args
  ): Promise<Result> {
    const handle = this.client.workflow.getHandle(workflowId, runId);
    try {
      return await this.ask(() => handle.query(definition, ...args), QUERY_TIMEOUT_MS, taskQueue);
    } catch (error) {
      const failure = hasCode(error, 'NoWorker') && (await this.taskFailureOf({ workflowId, runId }));
      if (!failure) throw error;
      const message = `Workflow ${workflowId} cannot go on, because its workflow task keeps failing: ${failure}`;
      throw new RolloutError('NoWorker', message, { cause: error });
    }
  }

  /** Temporal records only the first of a row of failed workflow tasks, and answers no query meanwhile. */
  private async taskFailureOf(execution: Execution): Promise<string | undefined> {
    const { workflowService, options } = this.client;
    const request = { namespace: options.namespace, execution, maximumPageSize: LAST_EVENTS };
    const { history } = await this.call(() => workflowService.getWorkflowExecutionHistoryReverse(request));
    const last = history?.events?.find(
      (event) => event.workflowTaskFailedEventAttributes ?? event.workflowTaskCompletedEventAttributes,
    );
    return last?.workflowTaskFailedEventAttributes?.failure?.message ?? undefined;
  }

  /** The workers that Temporal remembers, and when each last polled. */
  async pollers(taskQueue = TASK_QUEUE): Promise<{ identity: string; atMs: number }[]> {
    const { pollers } = await this.call(() =>
      this.client.workflowService.describeTaskQueue({
        namespace: this.client.options.namespace,
        taskQueue: { name: taskQueue },
        taskQueueType: WORKFLOW_TASK_QUEUE,
      }),
    );
    return pollers.map(({ identity, lastAccessTime }) => ({
      identity: identity ?? '',
      atMs: Number(lastAccessTime?.seconds ?? 0) * 1000,
    }));
  }

  private noWorker(verb: string, taskQueue: string): RolloutError {
    const queue = `the task queue ${taskQueue} in namespace "${this.client.options.namespace}"`;
    return new RolloutError('NoWorker', `No worker ${verb} ${queue}. Start one with \`bootc-rollout worker\`.`);
  }
}

function wentUnanswered(error: unknown): boolean {
  const awaitsWorker = error instanceof Error && /no poller|Task in failed state/i.test(innermostMessage(error));
  return awaitsWorker || UNANSWERED.some((code) => code === grpcCodeOf(error));
}
