/** A worker that answers a given number of calls for a plan with nothing, and never answers the next. */
import { activityInfo } from '@temporalio/activity';
import { NativeConnection, Worker } from '@temporalio/worker';

const [codePath, taskQueue, answers] = process.argv.slice(2);
const never = () => new Promise(() => undefined);

// By ID, because a workflow task that times out makes its calls again.
const answered = new Set();
async function reconcile() {
  if (answered.size < Number(answers)) answered.add(activityInfo().activityId);
  if (!answered.has(activityInfo().activityId)) await never();
}

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
  namespace: process.env.TEMPORAL_NAMESPACE,
  taskQueue,
  workflowBundle: { codePath },
  activities: { reconcile, reportToPool: never, rolloutIsOpen: never },
  enableNonLocalActivities: false,
  stickyQueueScheduleToStartTimeout: '1s',
});
await worker.run();
