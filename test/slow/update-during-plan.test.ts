/** Runs the real workflow with a planner of its own, to choose the moment at which a plan ends. */
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { expect, inject, test } from 'vitest';
import { POOL_WORKFLOW, TASK_QUEUE } from '../../model/api/names.js';
import { inPackage } from '../../sandbox/package.js';
import { kindsIn, TASK } from '../support/history-kinds.js';
import { manifestWith } from '../support/manifests.js';
import { slowPlanner } from '../support/slow-planner.js';
import { startTemporalProxy } from '../support/temporal-proxy.js';
import { ownNamespace } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });
const workflowBundle = { codePath: inPackage('dist/workflow-bundle.js') };

test('a plan that an update voided as its workflow task was renewed is void in a replay too', async (context) => {
  const { temporalAddress: address } = inject('sandbox');
  const { TEMPORAL_NAMESPACE: namespace } = await ownNamespace();
  const client = new Client({ connection: await Connection.connect({ address }), namespace });
  const proxy = await startTemporalProxy(address);
  const connection = await NativeConnection.connect({ address: proxy.address });
  context.onTestFinished(() => Promise.all([client.connection.close(), connection.close(), proxy.close()]));
  const planner = slowPlanner();
  const { activities } = planner;
  const worker = await Worker.create({ connection, namespace, taskQueue: TASK_QUEUE, workflowBundle, activities });
  const manifest = manifestWith({});
  const workflowId = `pool/${manifest.metadata.name}`;

  async function updateDuringPlan() {
    planner.mayFinish = false;
    const handle = await client.workflow.start(POOL_WORKFLOW, {
      workflowId,
      taskQueue: TASK_QUEUE,
      args: [manifest],
      workflowIdConflictPolicy: 'TERMINATE_EXISTING',
    });
    const historyHas = (kinds: RegExp) =>
      eventually(async () => kinds.test(kindsIn((await handle.fetchHistory()).events)));
    await historyHas(/activityTaskCompleted .*TaskCompleted$/);
    await handle.signal('pause');
    await eventually(() => planner.hasSignal);
    const finishPlanBetweenTasks = async () => {
      await historyHas(/Signaled .*Task(Completed|TimedOut)/);
      planner.mayFinish = true;
      await eventually(() => worker.getStatus().numInFlightLocalActivities === 0);
    };
    proxy.hold();
    await Promise.all([
      handle.executeUpdate('updateSpec', { args: [manifest] }),
      finishPlanBetweenTasks().finally(proxy.release),
    ]);
    return handle.fetchHistory();
  }

  // On a busy machine a task can time out first, and then this tries again.
  const history = await worker.runUntil(
    eventually(async () => {
      const history = await updateDuringPlan();
      return kindsIn(history.events).includes(`Signaled ${TASK} ${TASK} markerRecorded UpdateAccepted`) && history;
    }),
  );

  await expect(Worker.runReplayHistory({ workflowBundle }, history, workflowId)).resolves.toBeUndefined();
});
