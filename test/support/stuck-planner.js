/** A worker that answers the first call for a plan with nothing, and never answers the next. */
import { activityInfo } from '@temporalio/activity';
import { NativeConnection, Worker } from '@temporalio/worker';

const never = () => new Promise(() => undefined);

// By ID, because a workflow task that times out makes its calls again.
let firstCall;
async function reconcile() {
  firstCall ??= activityInfo().activityId;
  if (activityInfo().activityId !== firstCall) await never();
}

const [codePath, taskQueue] = process.argv.slice(2);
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
