import { fileURLToPath } from 'node:url';
import { Worker, type WorkerOptions } from '@temporalio/worker';
import { NODE_TASK_QUEUE, TASK_QUEUE } from '../model/api/names.js';
import { MAX_CHILDREN } from '../model/pool/planner/children.js';

/** Each queue has these limits to itself. The children of a 0.1.0 rollout are on their pool's queue, so both need them. */
const QUEUE_OPTIONS = {
  workflowBundle: { codePath: fileURLToPath(new URL('../workflow-bundle.js', import.meta.url)) },
  // Each node that waits holds an activity slot, and other activities need some besides.
  maxConcurrentActivityTaskExecutions: 2 * MAX_CHILDREN,
  // Workflow tasks share one thread. With the SDK's 40, a busy worker that has to replay them all finishes none within
  // Temporal's 10 s, and starts over. Those that wait in Temporal's queue have no deadline.
  maxConcurrentWorkflowTaskExecutions: 12,
  maxCachedWorkflows: MAX_CHILDREN + 200,
  // Cancellation travels on heartbeats.
  maxHeartbeatThrottleInterval: '1s',
  // A dead worker's workflows move on after this long.
  stickyQueueScheduleToStartTimeout: '3s',
  shutdownGraceTime: 0,
  shutdownForceTime: '20s',
} satisfies Partial<WorkerOptions>;

/**
 * Without the SDK's deadlock timer. That counts wall time, so a frozen process runs out of it and can crash, and it
 * starts a thread for every call into a workflow. The price is that a workflow which never yields would hang the worker.
 */
class UntimedWorker extends Worker {
  protected static override createWorkflowCreator: typeof Worker.createWorkflowCreator = (bundle, options, logger) =>
    super.createWorkflowCreator(bundle, Object.assign({}, options, { isolateExecutionTimeoutMs: undefined }), logger);
}

/** Polls both task queues until either stops or fails, because pools with nobody to run their nodes would only look alive. */
export async function pollTaskQueues(
  options: Pick<WorkerOptions, 'connection' | 'identity' | 'namespace' | 'activities'>,
  onStarted: (isPolling: () => boolean) => void,
): Promise<void> {
  const created = await Promise.allSettled(
    [TASK_QUEUE, NODE_TASK_QUEUE].map((taskQueue) => UntimedWorker.create({ ...QUEUE_OPTIONS, ...options, taskQueue })),
  );
  // Only a worker that has run lets go of its thread, so one is run even if the other could not be created.
  const workers = created.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
  const runs = workers.map((worker) => worker.run());
  const isRunning = (worker: Worker): boolean => worker.getState() === 'RUNNING';
  try {
    for (const result of created) if (result.status === 'rejected') throw result.reason;
    onStarted(() => workers.every(isRunning));
    await Promise.race(runs);
  } finally {
    for (const worker of workers.filter(isRunning)) worker.shutdown();
    await Promise.allSettled(runs);
  }
  await Promise.all(runs);
}
