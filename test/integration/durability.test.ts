import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { useTheatre } from '../support/scene.js';
import { eventually } from '../support/wait.js';

const theatre = useTheatre();
const child = (name: string) => theatre.client.workflow.getHandle(`node/${name}`);
const runIdOf = async (handle) => (await handle.describe()).runId;

/** Each bad signal adds a few events and changes nothing else. */
async function forceContinueAsNew(scene) {
  const before = await runIdOf(scene.handle);
  await eventually(async () => {
    await scene.handle.signal('filler');
    return (await runIdOf(scene.handle)) !== before;
  });
}

describe.concurrent('with the worker up', () => {
  test('no number of dead workers can fail an activity that the rollout depends on', async () => {
    const scene = await theatre.scene({ nodes: 1 });
    await scene.start();
    await scene.finish();

    const histories = await Promise.all([scene.handle.fetchHistory(), child(scene.names[0]).fetchHistory()]);
    const scheduled = histories.flatMap(({ events }) =>
      events.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []),
    );
    const limited = scheduled.filter(({ retryPolicy }) => retryPolicy.maximumAttempts > 0);

    expect(new Set(limited.map(({ activityType }) => activityType.name))).toEqual(new Set(['announceEvent']));
  });

  test('continuing as new mid-drain keeps the children, the slots and the pause', async () => {
    const scene = await theatre.scene({ nodes: 4, rollout: { maxUnavailable: 2 } });
    const unblock = await Promise.all([
      scene.blockDrainOf(scene.names[0], 'a'),
      scene.blockDrainOf(scene.names[1], 'b'),
    ]);
    const { rolloutId } = await scene.start({ continueAsNewAfterEvents: 60 });
    await scene.until(({ nodes }) => nodes.filter(({ wait }) => wait.reason === 'DisruptionBudget').length === 2);
    const draining = await runIdOf(child(scene.names[0]));

    await forceContinueAsNew(scene);

    expect(await scene.status()).toMatchObject({ rolloutId, slots: { used: 2 }, counts: { active: 2 } });
    expect(await runIdOf(child(scene.names[0]))).toBe(draining);
    await theatre.rollouts.pause(scene.pool);
    await scene.untilPhase('Paused');
    await forceContinueAsNew(scene);
    expect(await scene.status()).toMatchObject({ phase: 'Paused', slots: { used: 0 } });

    await Promise.all([...unblock.map((go) => go()), theatre.rollouts.resume(scene.pool)]);
    await scene.finish();
    expect(scene.reboots()).toEqual([1, 1, 1, 1]);
  });

  test('orders that go out a few at a time all arrive, across continuing as new', async () => {
    const scene = await theatre.scene({ nodes: 12, rollout: { maxUnavailable: 12 } });
    const { rolloutId } = await scene.start({ continueAsNewAfterEvents: 20 });

    await scene.finish();

    expect(scene.reboots()).toEqual(Array(12).fill(1));
    const first = await theatre.client.workflow.getHandle(scene.handle.workflowId, rolloutId).describe();
    expect(first.status.name).toBe('CONTINUED_AS_NEW');
  });

  test("a successor takes the slot of an earlier run's child that was terminated mid-reboot", async () => {
    const scene = await theatre.scene({ nodes: 2 });
    const [first] = scene.fleet.nodes;
    first.neverReturn();
    first.comeBackOnOldImage();
    await scene.start({ continueAsNewAfterEvents: 80 });
    await eventually(() => first.reboots === 1);
    await forceContinueAsNew(scene);
    const terminated = await runIdOf(child(first.name));

    await child(first.name).terminate();
    first.bringBack();

    await scene.untilNodeWait('OldImage');
    expect(await runIdOf(child(first.name))).not.toBe(terminated);
    expect(scene.reboots()).toEqual([1, 0]);
    expect(await scene.referee.violations()).toEqual([]);
  });

  test.each(['terminate', 'cancel'])('a child that someone ends mid-drain with %s is replaced', async (how) => {
    const scene = await theatre.scene({ nodes: 2 });
    const unblock = await scene.blockDrainOf(scene.names[0]);
    await scene.start();
    await scene.untilNodeWait('DisruptionBudget');

    await child(scene.names[0])[how]();
    await unblock();

    await scene.finish();
    expect(scene.reboots()).toEqual([1, 1]);
  });

  test('children restore their nodes when the pool is terminated, and a new rollout dismisses those that wait', async () => {
    const scene = await theatre.scene({ nodes: 2 });
    const unblock = await scene.blockDrainOf(scene.names[0]);
    await scene.start();
    await scene.untilNodeWait('DisruptionBudget');
    await scene.until(({ counts }) => counts.staged === 1);

    await scene.handle.terminate();

    expect(await child(scene.names[0]).result()).toEqual({ kind: 'returned' });
    expect(await scene.referee.violations({ ended: true })).toEqual([]);
    await unblock();
    await scene.start();
    await scene.finish();
    expect(scene.reboots()).toEqual([1, 1]);
  });
});

test('SIGKILL of the worker mid-drain, with every annotation wiped, ends in one reboot per node', async () => {
  const scene = await theatre.scene({ nodes: 4, rollout: { maxUnavailable: 2 } });
  await scene.deployment({ replicas: 4, budget: { maxUnavailable: 1 } });
  const unblock = await scene.blockDrainOf(scene.names[0]);
  await scene.start();
  await scene.until(({ nodes }) =>
    nodes.some(({ name, wait }) => name === scene.names[0] && wait.reason === 'DisruptionBudget'),
  );

  await theatre.workers[0].kill();
  for (const path of scene.names.flatMap((name) => [paths.nodes(name), paths.bootcNodes(name)])) {
    await theatre.kube.patch(path, { metadata: { annotations: null } });
  }
  await unblock();
  await theatre.startWorker();

  await scene.finish();
  expect(scene.reboots()).toEqual([1, 1, 1, 1]);
  expect(scene.digests()).toEqual(Array(4).fill(theatre.image.digest));
});
