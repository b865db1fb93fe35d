import { makeContinueAsNewFunc, workflowInfo, type Workflow } from '@temporalio/workflow';

/**
 * A replay has to fit in one workflow task. One that does not starts over, and the run hears no pause meanwhile. A
 * worker on full cores was measured at twice this rate.
 */
const EVENTS_REPLAYED_A_SECOND = 150;
/** Time for the history at which Temporal suggests a new run. A dead worker holds a task this long, so only long runs get it. */
const LONG_TASK_TIMEOUT_MS = 30_000;

function isSlowToReplay(): boolean {
  const { historyLength, taskTimeoutMs } = workflowInfo();
  return historyLength >= (taskTimeoutMs / 1000) * EVENTS_REPLAYED_A_SECOND;
}

export function isHistoryLong(maxEvents?: number): boolean {
  const { continueAsNewSuggested, historyLength } = workflowInfo();
  return continueAsNewSuggested || historyLength >= (maxEvents ?? Infinity) || isSlowToReplay();
}

/** Whoever starts the first run chooses its task timeout, so only a later one can be given more. */
export function continueAsNew<Next extends Workflow>(...args: Parameters<Next>): Promise<never> {
  const workflowTaskTimeout = Math.max(workflowInfo().taskTimeoutMs, isSlowToReplay() ? LONG_TASK_TIMEOUT_MS : 0);
  return makeContinueAsNewFunc<Next>({ workflowTaskTimeout })(...args);
}
