import { setTimeout as sleep } from 'node:timers/promises';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { POOL_WORKFLOW, TASK_QUEUE } from '../../model/api/names.js';
import { inPackage } from '../../sandbox/package.js';
import { spawnOwned } from '../../sandbox/process.js';
import { kindsIn, TASK } from '../support/history-kinds.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });
const testbed = useTestbed();
const workflowBundle = { codePath: inPackage('dist/workflow-bundle.js') };

async function idleFixture() {
  const fixture = await testbed.fixture({ nodes: 1, rollout: { paused: true } });
  await fixture.start();
  await fixture.until(({ counts }) => counts.staged === 1);
  await eventually(async () => !(await fixture.handle.describe()).raw.pendingWorkflowTask);
  return fixture;
}

test('a run that a new worker first loads for a query goes on, and its history replays', async () => {
  const [quiet, ...busy] = await Promise.all([idleFixture(), idleFixture(), idleFixture(), idleFixture()]);
  await testbed.workers[0].kill();
  // With no worker to remember, a query waits on the task queue, ahead of the signals that follow it.
  for (const { handle } of [quiet, ...busy]) {
    const { namespace } = testbed.client.options;
    await testbed.client.workflowService.resetStickyTaskQueue({
      namespace,
      execution: { workflowId: handle.workflowId },
    });
  }
  const ask = ({ handle }) => eventually(() => handle.query('status'));
  let isAnswered = false;
  const answered = Promise.all(busy.map(ask)).finally(() => (isAnswered = true));

  const started = testbed.startWorker();
  await Promise.all(
    busy.map(async ({ handle }) => {
      // Enough to reach into the worker's start, and few enough not to starve it.
      for (let sent = 0; !isAnswered && sent < 400; sent++) await Promise.all([handle.signal('filler'), sleep(25)]);
    }),
  );
  await Promise.all([started, answered, ask(quiet)]);

  for (const fixture of [quiet, ...busy]) await fixture.update({ paused: false });
  for (const fixture of [quiet, ...busy]) {
    await fixture.finish();
    const { workflowId } = fixture.handle;
    const firstRun = testbed.client.workflow.getHandle(workflowId, (await fixture.status()).rolloutId);
    await expect(
      Worker.runReplayHistory({ workflowBundle }, await firstRun.fetchHistory(), workflowId),
    ).resolves.toBeUndefined();
  }
});

/** A staged rollout whose workflow task is renewed after 3 s of planning. */
async function fixtureWithShortTasks(rollout: object, options = {}) {
  const fixture = await testbed.fixture({ nodes: 1 });
  await testbed.client.workflow.start(POOL_WORKFLOW, {
    workflowId: fixture.handle.workflowId,
    taskQueue: TASK_QUEUE,
    args: [fixture.manifest(rollout), options],
    workflowTaskTimeout: '4s',
  });
  await fixture.until(({ counts }) => counts.staged === 1);
  return fixture;
}

/** Resumes the rollout on a worker that gets stuck in a plan, and kills that worker once `isStuck`. */
async function resumeOnStuckWorker(fixture, { emptyAnswersFirst = 0, isStuck }) {
  await Promise.all(testbed.workers.map((worker) => worker.kill()));
  await fixture.handle.signal('resume');
  const stuck = spawnOwned(
    process.execPath,
    [inPackage('test/support/stuck-planner.js'), workflowBundle.codePath, TASK_QUEUE, String(emptyAnswersFirst)],
    { env: { ...process.env, ...testbed.env }, stdio: 'ignore' },
  );
  try {
    await eventually(isStuck);
  } finally {
    stuck.child.kill('SIGKILL');
    await stuck.ended;
  }
}

async function eventsSinceResume({ handle }) {
  const { events } = await handle.fetchHistory();
  return events.slice(
    events.findIndex((event) => event.workflowExecutionSignaledEventAttributes?.signalName === 'resume'),
  );
}

const replay = async ({ handle }) =>
  Worker.runReplayHistory({ workflowBundle }, await handle.fetchHistory(), handle.workflowId);

test('a plan that its worker dies in, after the workflow task was renewed, is made again', async () => {
  const fixture = await fixtureWithShortTasks({}, { paused: { by: 'test' } });
  const answersSinceResume = async () =>
    (await eventsSinceResume(fixture))
      .flatMap((event) => event.markerRecordedEventAttributes?.details.result?.payloads ?? [])
      .map(({ metadata }) => Buffer.from(metadata.encoding).toString());

  await resumeOnStuckWorker(fixture, {
    emptyAnswersFirst: 1,
    isStuck: async () => (await answersSinceResume()).length > 0,
  });
  await testbed.startWorker();

  expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
  // The second empty answer is the new worker's, to the call that it replayed.
  expect((await answersSinceResume()).slice(0, 3)).toEqual(['binary/null', 'binary/null', 'json/plain']);
  await expect(replay(fixture)).resolves.toBeUndefined();
});

/** Has an update wait for the worker that takes over an unfinished plan. Resolves with the finished rollout. */
async function updateAtTakeover() {
  const fixture = await fixtureWithShortTasks({ gates: ['signoff'] });
  const { handle } = fixture;
  const onlyWatches = async () => {
    const { pendingActivities, pendingWorkflowTask } = (await handle.describe()).raw;
    return pendingActivities.length === 1 && !pendingWorkflowTask;
  };
  await eventually(onlyWatches);
  // The SDK joins a renewed task to the next only after a task without commands, as when a pause has been announced.
  await handle.signal('pause');
  await eventually(onlyWatches);

  const isStuck = async () => kindsIn(await eventsSinceResume(fixture)).includes('TaskCompleted');
  await resumeOnStuckWorker(fixture, { isStuck });
  // Temporal refuses updates while a task keeps timing out.
  const update = () => handle.executeUpdate('updateSpec', { args: [fixture.manifest()], updateId: 'without-gate' });
  await Promise.all([eventually(update), testbed.startWorker()]);
  expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
  return fixture;
}

test('an update that the next worker plans with at once is not handled twice by a replay', async () => {
  const timedOut = '(TaskScheduled (TaskStarted )?TaskTimedOut )*';
  const joined = new RegExp(`TaskCompleted Signaled (${timedOut}${TASK} ){2,}UpdateAccepted`);
  // On a busy machine the events can come in another order, and then this tries again.
  for (let isJoined = false; !isJoined;) {
    const fixture = await updateAtTakeover();
    await expect(replay(fixture)).resolves.toBeUndefined();
    isJoined = joined.test(kindsIn((await fixture.handle.fetchHistory()).events));
  }
});

test('a query that is waiting when a rollout gets its first worker is answered', async () => {
  const fixture = await testbed.fixture({ nodes: 1 });
  await Promise.all(testbed.workers.map((worker) => worker.kill()));
  await testbed.client.workflow.start(POOL_WORKFLOW, {
    workflowId: fixture.handle.workflowId,
    taskQueue: TASK_QUEUE,
    args: [fixture.manifest()],
  });

  const [status] = await Promise.all([fixture.handle.query('status'), testbed.startWorker()]);

  expect(status).toMatchObject({ pool: fixture.pool, phase: expect.stringMatching(/^(Verifying|Rolling)$/) });
  await fixture.finish();
});
