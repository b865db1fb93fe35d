import type { WorkflowInterceptorsFactory } from '@temporalio/workflow';

/** What the SDK calls a query that comes with no workflow task. */
const LONE_QUERY_ID = 'legacy_query';

/**
 * To answer a query, a worker replays a run that it does not hold, up to the last event, and then keeps it. If those
 * last events await a workflow task, the run has seen them apart from the rest of that task's. It can then record
 * commands that no replay repeats, which stops the run for good. So a run that was loaded for a query may not act:
 * its next workflow task fails, and Temporal's retry loads it afresh. A task that brings nothing new passes unseen,
 * so between two plans no command may depend on the clock.
 */
export const interceptors: WorkflowInterceptorsFactory = () => {
  let hasJustReplayed = false;
  let wasLoadedForQuery = false;
  return {
    internals: [
      {
        activate(input, next) {
          const { jobs, isReplaying } = input.activation;
          if (jobs?.every(({ queryWorkflow }) => queryWorkflow)) {
            if (jobs.some(({ queryWorkflow }) => queryWorkflow?.queryId === LONE_QUERY_ID))
              wasLoadedForQuery ||= hasJustReplayed;
          } else if (wasLoadedForQuery && !isReplaying) {
            throw new Error('This run was loaded to answer a query, so it is loaded again. No action is needed.');
          } else {
            hasJustReplayed = isReplaying === true;
          }
          next(input);
        },
      },
    ],
  };
};
