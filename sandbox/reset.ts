import type { Client } from '@temporalio/client';

/** As `temporal workflow reset`. `choose` picks among the workflow tasks that have completed, by their number. */
export async function resetWorkflow(
  { workflow, workflowService, options }: Client,
  workflowId: string,
  choose: (tasks: number) => number,
): Promise<void> {
  const { runId } = await workflow.getHandle(workflowId).describe();
  const { events } = await workflow.getHandle(workflowId, runId).fetchHistory();
  const tasks = (events ?? []).filter((event) => event.workflowTaskCompletedEventAttributes);
  await workflowService.resetWorkflowExecution({
    namespace: options.namespace,
    workflowExecution: { workflowId, runId },
    workflowTaskFinishEventId: tasks[choose(tasks.length)]?.eventId,
    requestId: crypto.randomUUID(),
  });
}
