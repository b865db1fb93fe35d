import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { createPinnedDeployment } from '../../sandbox/workloads.js';
import { refuse } from '../support/admission.js';
import { useTestbed } from '../support/testbed.js';

const testbed = useTestbed();
const podOf = (fixture, name: string) => testbed.kube.find(paths.pods(fixture.pool, name));
const pinned = (namespace: string, name: string, nodes: string[], budget = { maxUnavailable: 1 }) =>
  createPinnedDeployment(testbed.kube, { namespace, name, nodes, budget });

describe.concurrent('drains', () => {
  test('that would wait on each other do not start together', async () => {
    const fixture = await testbed.fixture({ nodes: 3, rollout: { maxUnavailable: 2 }, referee: { maxUnavailable: 1 } });
    await Promise.all(['a', 'b', 'c'].map((name) => pinned(fixture.pool, name, fixture.names)));
    await fixture.start();

    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
    expect(fixture.referee.cordonOrder()).toEqual(fixture.names);
  });

  test('of two pools that meet all the same end, because one gives way', async () => {
    const rollout = { drain: { waitForPods: [{ matchLabels: { app: 'job' } }] } };
    const pools = await Promise.all([testbed.fixture({ nodes: 1, rollout }), testbed.fixture({ nodes: 1, rollout })]);
    const nodes = pools.map(({ names }) => names[0]);
    const namespace = pools[0].pool;
    await Promise.all(pools.map((each) => each.podOn(each.names[0], { name: 'job' })));
    // With room for two, both are cordoned. Then each node loses one service's pod, and the budgets close.
    await Promise.all(['a', 'b'].map((name) => pinned(namespace, name, nodes, { maxUnavailable: 2 })));
    await Promise.all(pools.map((each) => each.start()));
    await Promise.all(pools.map((each) => each.untilNodeWait('WaitForPods')));
    for (const [index, app] of ['a', 'b'].entries()) {
      const { metadata } = (await pools[0].pods()).find(
        (pod) => pod.metadata.labels.app === app && pod.spec.nodeName === nodes[index],
      );
      await testbed.kube.create(`${paths.pods(namespace, metadata.name)}/eviction`, {
        apiVersion: 'policy/v1',
        kind: 'Eviction',
        metadata: { name: metadata.name },
      });
      await testbed.kube.patch(paths.budgets(namespace, app), { spec: { maxUnavailable: 1 } });
    }
    for (const { pool } of pools)
      await testbed.kube.patch(`${paths.pods(pool, 'job')}/status`, { status: { phase: 'Succeeded' } });

    await Promise.all(pools.map((each) => each.finish()));

    // The other gives way too if the scheduler is slow to use the node that came back.
    const lastByName = nodes[0] < nodes[1] ? pools[1] : pools[0];
    expect(lastByName.referee.cordonOrder().length).toBeGreaterThan(1);
  });
});

describe.concurrent('a drain', () => {
  test('that only its own uncordon could end is given up', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const nodeSelector = { 'kubernetes.io/hostname': fixture.names[0] };
    await fixture.deployment({ replicas: 2, nodeSelector, budget: { minAvailable: 1 } });
    await fixture.start();

    const { wait, holdsSlot } = await fixture.untilNodeWait('DrainDeadlock');

    expect([wait.message, holdsSlot]).toEqual([expect.stringContaining('has no other node to run on'), false]);
    await testbed.rollouts.abort(fixture.pool);
    await fixture.finish();
    expect(fixture.reboots()).toEqual([0]);
  });

  test('asks again about a pod whose budget never changes, as a webhook may move it', async ({ onTestFinished }) => {
    const fixture = await testbed.fixture({ nodes: 1 });
    await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');

    // Admission comes before the budget, and only another try can hear from it.
    onTestFinished(await refuse(testbed.kube, fixture, 'pods', 'true'));

    expect((await fixture.untilNodeWait('DrainRefused')).wait.message).toContain('Not today.');
  });

  test('does not wait for a finished pod that a finalizer keeps', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    await fixture.podOn(fixture.names[0], { metadata: { finalizers: ['example.com/hold'] } });
    await testbed.kube.patch(`${paths.pods(fixture.pool, 'loner')}/status`, { status: { phase: 'Succeeded' } });
    await fixture.start();

    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
    expect((await podOf(fixture, 'loner')).metadata.deletionTimestamp).toBeDefined();
  });

  test('evicts a critical pod only after the others have ended', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const [node] = fixture.names;
    await fixture.podOn(node, { name: 'storage', podSpec: { priorityClassName: 'system-node-critical' } });
    await fixture.podOn(node, {
      name: 'client',
      metadata: { finalizers: ['example.com/hold'] },
      podSpec: { terminationGracePeriodSeconds: 1 },
    });
    await fixture.start();

    await fixture.untilNodeWait('PodTerminating');
    expect((await podOf(fixture, 'storage')).metadata.deletionTimestamp).toBeUndefined();

    await testbed.kube.patch(paths.pods(fixture.pool, 'client'), { metadata: { finalizers: null } });
    await fixture.finish();
    expect(await fixture.pods()).toEqual([]);
  });

  test('evicts nothing during delaySeconds, nor while a pod in waitForPods runs', async () => {
    const waitForPods = [{ matchLabels: { app: 'job' } }];
    const fixture = await testbed.fixture({ nodes: 1, rollout: { drain: { delaySeconds: 3600, waitForPods } } });
    const [node] = fixture.names;
    await Promise.all(['job', 'web'].map((name) => fixture.podOn(node, { name })));
    const untouched = async () => (await fixture.pods()).filter(({ metadata }) => !metadata.deletionTimestamp);
    await fixture.start();

    await fixture.untilNodeWait('DrainDelay');
    expect(await fixture.isCordoned(node)).toBe(true);
    await fixture.update({ drain: { delaySeconds: 1, waitForPods } });
    expect((await fixture.untilNodeWait('WaitForPods')).wait.message).toContain(`${fixture.pool}/job`);
    expect(await untouched()).toHaveLength(2);

    await testbed.kube.patch(`${paths.pods(fixture.pool, 'job')}/status`, { status: { phase: 'Succeeded' } });
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
  });
});
