import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { POOL_WORKFLOW, TASK_QUEUE } from '../../model/api/names.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();
const child = (name: string) => testbed.client.workflow.getHandle(`node/${name}`);
const runIdOf = async (handle) => (await handle.describe()).runId;

describe.concurrent('with the worker up', () => {
  test('no number of dead workers can fail an activity that the rollout depends on', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    await fixture.start();
    await fixture.finish();

    const histories = await Promise.all([fixture.handle.fetchHistory(), child(fixture.names[0]).fetchHistory()]);
    const scheduled = histories.flatMap(({ events }) =>
      events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []),
    );
    const limited = scheduled.filter(({ retryPolicy }) => retryPolicy.maximumAttempts > 0);

    expect(new Set(limited.map(({ activityType }) => activityType.name))).toEqual(new Set(['announceEvent']));
  });

  test('a run continues as new while it can still be replayed in one task, and gives the next run more time', async () => {
    const fixture = await testbed.fixture({ nodes: 1, rollout: { paused: true } });
    const { workflowId } = fixture.handle;
    const options = { workflowId, taskQueue: TASK_QUEUE, args: [fixture.manifest()], workflowTaskTimeout: '3s' };
    const { firstExecutionRunId } = await testbed.client.workflow.start(POOL_WORKFLOW, options);
    await fixture.until(({ counts }) => counts.staged === 1);

    for (let sent = 0; sent < 450; sent++) await fixture.handle.signal('filler');

    await eventually(async () => (await runIdOf(fixture.handle)) !== firstExecutionRunId);
    const { raw } = await fixture.handle.describe();
    expect(Number(raw.executionConfig.defaultWorkflowTaskTimeout.seconds)).toBe(30);
    await fixture.update({ paused: false });
    await fixture.finish();
  });

  test('continuing as new mid-drain keeps the children, the slots and the pause', async () => {
    const fixture = await testbed.fixture({ nodes: 4, rollout: { maxUnavailable: 2 } });
    const unblock = await Promise.all([
      fixture.blockDrainOf(fixture.names[0], 'a'),
      fixture.blockDrainOf(fixture.names[1], 'b'),
    ]);
    const { rolloutId } = await fixture.start({ continueAsNewAfterEvents: 60 });
    await fixture.until(({ nodes }) => nodes.filter(({ wait }) => wait.reason === 'DisruptionBudget').length === 2);
    const draining = await runIdOf(child(fixture.names[0]));

    await fixture.forceContinueAsNew();

    expect(await fixture.status()).toMatchObject({ rolloutId, slots: { used: 2 }, counts: { active: 2 } });
    expect(await runIdOf(child(fixture.names[0]))).toBe(draining);
    await testbed.rollouts.pause(fixture.pool);
    await fixture.untilPhase('Paused');
    await fixture.forceContinueAsNew();
    expect(await fixture.status()).toMatchObject({ phase: 'Paused', slots: { used: 0 } });

    await Promise.all([...unblock.map((go) => go()), testbed.rollouts.resume(fixture.pool)]);
    await fixture.finish();
    expect(fixture.reboots()).toEqual([1, 1, 1, 1]);
  });

  test('orders that go out a few at a time all arrive, across continuing as new', async () => {
    const fixture = await testbed.fixture({ nodes: 12, rollout: { maxUnavailable: 12 } });
    const { rolloutId } = await fixture.start({ continueAsNewAfterEvents: 20 });

    await fixture.finish();

    expect(fixture.reboots()).toEqual(Array(12).fill(1));
    const first = await testbed.client.workflow.getHandle(fixture.handle.workflowId, rolloutId).describe();
    expect(first.status.name).toBe('CONTINUED_AS_NEW');
  });

  test("a successor takes the slot of an earlier run's child that was terminated mid-reboot", async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const [first] = fixture.fleet.nodes;
    first.neverReturn();
    first.comeBackOnOldImage();
    await fixture.start({ continueAsNewAfterEvents: 80 });
    await eventually(() => first.reboots === 1);
    await fixture.forceContinueAsNew();
    const terminated = await runIdOf(child(first.name));

    await child(first.name).terminate();
    first.bringBack();

    await fixture.untilNodeWait('OldImage');
    expect(await runIdOf(child(first.name))).not.toBe(terminated);
    expect(fixture.reboots()).toEqual([1, 0]);
    expect(await fixture.referee.violations()).toEqual([]);
  });

  test.each(['terminate', 'cancel'])('a child that someone ends mid-drain with %s is replaced', async (how) => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const unblock = await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');

    await child(fixture.names[0])[how]();
    await unblock();

    await fixture.finish();
    expect(fixture.reboots()).toEqual([1, 1]);
  });

  test('children restore their nodes when the pool is terminated, and a new rollout dismisses those that wait', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const unblock = await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
    await fixture.until(({ counts }) => counts.staged === 1);

    await fixture.handle.terminate();

    expect(await child(fixture.names[0]).result()).toEqual({ kind: 'returned' });
    expect(await fixture.referee.violations({ ended: true })).toEqual([]);
    await unblock();
    await fixture.start();
    await fixture.finish();
    expect(fixture.reboots()).toEqual([1, 1]);
  });
});

test('SIGKILL of the worker mid-drain, with every annotation wiped, ends in one reboot per node', async () => {
  const fixture = await testbed.fixture({ nodes: 4, rollout: { maxUnavailable: 2 } });
  await fixture.deployment({ replicas: 4, budget: { maxUnavailable: 1 } });
  const unblock = await fixture.blockDrainOf(fixture.names[0]);
  await fixture.start();
  await fixture.until(({ nodes }) =>
    nodes.some(({ name, wait }) => name === fixture.names[0] && wait.reason === 'DisruptionBudget'),
  );

  await testbed.workers[0].kill();
  for (const path of fixture.names.flatMap((name) => [paths.nodes(name), paths.bootcNodes(name)])) {
    await testbed.kube.patch(path, { metadata: { annotations: null } });
  }
  await unblock();
  await testbed.startWorker();

  await fixture.finish();
  expect(fixture.reboots()).toEqual([1, 1, 1, 1]);
  expect(fixture.digests()).toEqual(Array(4).fill(testbed.image.digest));
});
