import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { temporal } from '@temporalio/proto';

/** Temporal repeats signals after a reset, but not a cancellation. This repeats it, and returns whether there was one. */
export async function repeatCancellation({ workflow }: Client): Promise<boolean> {
  const { workflowId = '', runId } = Context.current().info.workflowExecution ?? {};
  const eventsOf = async (run?: string): Promise<temporal.api.history.v1.IHistoryEvent[]> =>
    (await workflow.getHandle(workflowId, run).fetchHistory()).events ?? [];
  const baseRunIds = (await eventsOf(runId)).map((event) => event.workflowTaskFailedEventAttributes?.baseRunId);
  const baseRunId = baseRunIds.findLast(Boolean);
  if (!baseRunId) return false;
  const wasCancelled = (await eventsOf(baseRunId)).some(
    (event) => event.workflowExecutionCancelRequestedEventAttributes,
  );
  if (wasCancelled) await workflow.getHandle(workflowId, runId).cancel();
  return wasCancelled;
}
