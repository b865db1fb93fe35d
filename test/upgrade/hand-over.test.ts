/** Runs both releases' real workflows with stand-in activities, to lose the old worker in the middle of a plan. */
import { join } from 'node:path';
import { cancelled } from '@temporalio/activity';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { expect, inject, test } from 'vitest';
import { POOL_WORKFLOW, TASK_QUEUE } from '../../model/api/names.js';
import { releasedBuild, THIS_BUILD } from '../support/build.js';
import { kindsIn } from '../support/history-kinds.js';
import { manifestWith } from '../support/manifests.js';
import { slowPlanner } from '../support/slow-planner.js';
import { startTemporalProxy } from '../support/temporal-proxy.js';
import { ownNamespace } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });
const bundleOf = ({ folder }) => ({ codePath: join(folder, 'dist/workflow-bundle.js') });

test('a rollout replays that got an update as the new worker took over an unfinished plan', async (context) => {
  const { temporalAddress: address } = inject('sandbox');
  const { TEMPORAL_NAMESPACE: namespace } = await ownNamespace();
  const client = new Client({ connection: await Connection.connect({ address }), namespace });
  const proxy = await startTemporalProxy(address);
  const connections = await Promise.all(
    [proxy.address, address].map((address) => NativeConnection.connect({ address })),
  );
  context.onTestFinished(() => Promise.all([client.connection, proxy, ...connections].map((each) => each.close())));
  const manifest = manifestWith({});
  const workflowId = `pool/${manifest.metadata.name}`;
  const handle = client.workflow.getHandle(workflowId);
  const historyHas = (kinds: RegExp) =>
    eventually(async () => kinds.test(kindsIn((await handle.fetchHistory()).events)));

  let isPlanningStuck = false;
  const releasedActivities = {
    verifyCluster: async () => ({ clusterUid: 'uid', searchable: false }),
    verifyPool: async () => undefined,
    // It ends in a task of its own. The SDK joins a renewed task to the next only after such a task, with no commands.
    announceEvent: () => historyHas(/markerRecorded/),
    planRollout: () => eventually(() => !isPlanningStuck && { outage: 'There is no cluster.' }),
    awaitCluster: () => cancelled(),
  };
  const options = { namespace, taskQueue: TASK_QUEUE };
  const oldWorker = await Worker.create({
    ...{ ...options, connection: connections[0], workflowBundle: bundleOf(await releasedBuild()) },
    activities: releasedActivities,
  });
  const workflowBundle = bundleOf(THIS_BUILD);

  async function loseOldWorker() {
    await client.workflow.start(POOL_WORKFLOW, { workflowId, taskQueue: TASK_QUEUE, args: [manifest] });
    await historyHas(/markerRecorded .*activityTaskCompleted .*TaskCompleted$/);
    isPlanningStuck = true;
    await handle.signal('pause');
    await historyHas(/Signaled .*TaskCompleted/);
    proxy.hold();
    // So that it asks for no more tasks.
    oldWorker.shutdown();
  }

  async function takeOver() {
    const planner = Object.assign(slowPlanner(), { mayFinish: true });
    const activities = { ...releasedActivities, ...planner.activities };
    const update = eventually(() =>
      handle.executeUpdate('updateSpec', { args: [manifest], updateId: 'first' }).then(() => true),
    );
    const worker = await Worker.create({ ...options, connection: connections[1], workflowBundle, activities });
    await worker.runUntil(update);
  }

  const oldRun = oldWorker.run();
  try {
    await loseOldWorker();
    await takeOver();
  } finally {
    isPlanningStuck = false;
    proxy.release();
    if (oldWorker.getState() === 'RUNNING') oldWorker.shutdown();
    await oldRun;
  }

  const history = await handle.fetchHistory();
  expect(kindsIn(history.events)).toMatch(
    /TaskTimedOut TaskScheduled TaskStarted TaskCompleted ((?!Task).)*UpdateAccepted/,
  );
  await expect(Worker.runReplayHistory({ workflowBundle }, history, workflowId)).resolves.toBeUndefined();
});
