import { describe, expect, test } from 'vitest';
import { POD_ANNOTATIONS } from '../../sandbox/fleet.js';
import { freePort } from '../../sandbox/server.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();
const CANARY = [{ size: 1, soakSeconds: 3600 }, {}];
const inAnHour = () => new Date(Date.now() + 3_600_000).toISOString();
const sum = (counts: number[]) => counts.reduce((a, b) => a + b);

describe.concurrent('a workload', () => {
  test('that crashes on the new image stops the pool within two nodes, and is named', async () => {
    const fixture = await testbed.fixture({ nodes: 5, rollout: { failureGraceSeconds: 3, minReadySeconds: 1 } });
    await fixture.deployment({ replicas: 10, annotations: { [POD_ANNOTATIONS.crashesOn]: testbed.image.digest } });
    await fixture.start();

    const { message } = await fixture.untilWait('WorkloadFailed');
    expect(message).toMatch(
      new RegExp(`${fixture.pool}/ReplicaSet/web-\\w+ crash on updated nodes: ${fixture.names[0]}`),
    );
    expect(sum(fixture.reboots())).toBeLessThanOrEqual(2);

    await fixture.referee.note({ kind: 'retarget', rollback: true });
    await testbed.rollouts.rollback(fixture.pool);
    expect(await fixture.finish()).toMatchObject({ phase: 'RolledBack', differences: [] });
  });

  test('that crashes everywhere is not held against the image', async () => {
    const fixture = await testbed.fixture({ rollout: { failureGraceSeconds: 1, onFailure: 'Rollback' } });
    await fixture.deployment({ replicas: 6, annotations: { [POD_ANNOTATIONS.crashesOn]: '*' }, wait: false });
    const hasCrashed = ({ status }) => status.containerStatuses?.[0]?.restartCount > 0;
    await eventually(async () => (await fixture.pods()).filter(hasCrashed).length === 6);
    await fixture.start();
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', counts: { done: 3 } });
  });
});

describe.concurrent('a canary', () => {
  test('is kept from autoscalers, says that it is empty, and holds the pool only while it is down', async () => {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { batches: CANARY, onFailure: 'Rollback' } });
    const [canary] = fixture.fleet.nodes;
    await fixture.start();
    expect((await fixture.untilWait('Soak')).message).toContain('0 workload pods ran on the 1 updated node');
    await eventually(async () =>
      expect((await fixture.node(canary.name)).metadata.annotations).toMatchObject({
        'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true',
        'karpenter.sh/do-not-disrupt': 'true',
      }),
    );

    await canary.setReady(false);
    await fixture.untilWait('NodeSuspect');
    await testbed.rollouts.expedite(fixture.pool, inAnHour());
    await fixture.until(({ waits }) => !waits.some(({ reason }) => reason === 'Soak'));
    expect(fixture.reboots()).toEqual([1, 0]);

    await canary.setReady(true);
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', counts: { done: 2 } });
  });

  test('that an autoscaler takes is replaced', async () => {
    const fixture = await testbed.fixture({ rollout: { batches: CANARY } });
    await fixture.start();
    await fixture.untilWait('Soak');
    const taints = [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }];
    await fixture.patchNode(fixture.names[0], { spec: { taints } });

    await fixture.until(({ counts, waits }) => counts.done === 2 && waits[0]?.reason === 'Soak');
    expect(fixture.reboots()).toEqual([1, 1, 0]);
  });
});

test.concurrent('a hook that cannot be reached rejects no image', async () => {
  const url = `http://127.0.0.1:${await freePort()}`;
  const hooks = [{ type: 'post-batch-rollout', name: 'smoke', url, onFailure: 'Halt' }];
  const fixture = await testbed.fixture({ nodes: 1, rollout: { hooks, onFailure: 'Rollback' } });
  await fixture.start();
  await fixture.until(({ waits }) => waits.find(({ reason, message }) => reason === 'Hook' && /refused/.test(message)));

  await fixture.update({ hooks: [] });
  expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
});
