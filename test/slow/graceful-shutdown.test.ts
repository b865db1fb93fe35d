import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { findCondition } from '../../model/kube/objects.js';
import { WORKER_POD_LABELS } from '../../model/api/names.js';
import { POD_ANNOTATIONS } from '../../sandbox/fleet.js';
import { createPinnedStatefulSet } from '../../sandbox/workloads.js';
import { cli } from '../support/cli.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();
const node = { shutdownGracePeriodMs: 30_000 };
const STAYS = { stays: 'yes' };
const KEEP = { drain: { skipPods: [{ matchLabels: STAYS }] } };
const tolerations = [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists', effect: 'NoSchedule' }];
const podsOf = async (fixture, app) => (await fixture.pods()).filter(({ metadata }) => metadata.labels.app === app);
const isReady = ({ status }) => findCondition(status.conditions, 'Ready')?.status === 'True';
const plan = (fixture) => cli(['plan', '-', '-o', 'json'], { input: JSON.stringify(fixture.manifest()) });

describe.concurrent('with graceful node shutdown', () => {
  test('a kubelet turns NotReady and ends its pods for good, critical ones last', async () => {
    const fixture = await testbed.fixture({ nodes: 1, node });
    const [name] = fixture.names;
    const annotations = { [POD_ANNOTATIONS.stopMs]: '3000' };
    await fixture.deployment({ replicas: 1 });
    await fixture.podOn(name, {
      name: 'critical',
      annotations,
      podSpec: { priorityClassName: 'system-node-critical' },
    });
    await fixture.patchNode(name, { spec: { unschedulable: true } });
    const statusOf = async (app) =>
      (await podsOf(fixture, app)).map(({ status }) => status.reason ?? status.phase).sort();

    fixture.fleet.node(name).reboot();

    await eventually(async () => (await statusOf('web')).includes('Terminated'));
    expect(await statusOf('critical')).toEqual(['Running']);
    expect(findCondition((await fixture.node(name)).status.conditions, 'Ready')).toMatchObject({
      status: 'False',
      message: 'node is shutting down',
    });
    const containers = [{ name: 'main', image: 'simulated.invalid/app:1' }];
    const late = { metadata: { name: 'late', labels: { app: 'late' } }, spec: { nodeName: name, containers } };
    await testbed.kube.create(paths.pods(fixture.pool), late);
    await eventually(async () => isReady(await fixture.node(name)));
    expect(fixture.reboots()).toEqual([1]);
    expect(await Promise.all(['web', 'critical', 'late'].map(statusOf))).toEqual([
      ['Pending', 'Terminated'],
      ['Terminated'],
      ['NodeShutdown'],
    ]);
  });

  test('each node is held until its DaemonSet pod has been replaced', async () => {
    const fixture = await testbed.fixture({ nodes: 2, node });
    await fixture.daemonSet({ annotations: { [POD_ANNOTATIONS.startMs]: '1500' } });
    await fixture.deployment({ replicas: 2, budget: { maxUnavailable: 1 } });
    const before = (await podsOf(fixture, 'agent')).map(({ metadata }) => metadata.uid);
    await fixture.start();

    await fixture.finish();

    expect(fixture.reboots()).toEqual([1, 1]);
    const after = await podsOf(fixture, 'agent');
    expect(after.filter((pod) => isReady(pod) && !before.includes(pod.metadata.uid))).toHaveLength(2);
  });

  test('a node is also held for a replacement that the scheduler has not bound', async () => {
    const fixture = await testbed.fixture({ nodes: 1, node });
    await fixture.daemonSet();
    const schedulingGates = [{ name: 'example.com/hold' }];
    await testbed.kube.patch(paths.daemonSets(fixture.pool, 'agent'), {
      spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null }, template: { spec: { schedulingGates } } },
    });
    await fixture.start();

    await fixture.untilNodeWait('DaemonSets');

    const [gated] = await podsOf(fixture, 'agent');
    expect([gated.spec.nodeName, await fixture.isCordoned(fixture.names[0])]).toEqual([undefined, true]);
    await testbed.kube.patch(paths.pods(fixture.pool, gated.metadata.name), { spec: { schedulingGates: null } });
    await fixture.finish();
  });

  test.each([
    ['is the only worker', WORKER_POD_LABELS],
    ['is part of Temporal', { 'app.kubernetes.io/name': 'temporal' }],
    ["is the cluster's only DNS", { 'k8s-app': 'kube-dns' }],
  ])('a pod that %s, stays, and does not tolerate the cordon stops the drain and the plan', async (role, labels) => {
    const fixture = await testbed.fixture({ nodes: 1, node, rollout: KEEP });
    await fixture.deployment({
      name: 'tolerant',
      replicas: 1,
      labels: { ...WORKER_POD_LABELS, ...STAYS },
      tolerations,
    });
    await fixture.deployment({ name: 'needed', replicas: 1, labels: { ...labels, ...STAYS } });
    const message = expect.stringMatching(`/needed-.* ${role} .*give it the toleration .*unschedulable.*}\\.$`);

    const planned = await plan(fixture);
    await fixture.start();

    expect(JSON.parse(planned.stdout).blockers).toEqual([{ reason: 'WouldStrand', message, nodes: fixture.names }]);
    expect((await fixture.untilNodeWait('WouldStrand')).wait.message).toEqual(message);
    expect([fixture.referee.cordonOrder(), fixture.reboots()]).toEqual([[], [0]]);
  });

  test('a worker that stays and has no controller stops the drain, whatever it tolerates', async () => {
    const fixture = await testbed.fixture({ nodes: 1, node, rollout: KEEP });
    await fixture.podOn(fixture.names[0], { labels: { ...WORKER_POD_LABELS, ...STAYS }, tolerations });
    await fixture.start();

    expect((await fixture.untilNodeWait('WouldStrand')).wait.message).toMatch(
      /run it from a Deployment or StatefulSet\.$/,
    );
  });

  test('a worker that stays and tolerates the cordon is replaced on the cordoned node', async () => {
    const fixture = await testbed.fixture({
      nodes: 1,
      node,
      rollout: { ...KEEP, afterRebootChecks: ['example.com/seen'] },
    });
    await fixture.deployment({ name: 'worker', replicas: 1, labels: { ...WORKER_POD_LABELS, ...STAYS }, tolerations });
    expect(JSON.parse((await plan(fixture)).stdout).blockers).toEqual([]);
    await fixture.start();

    await fixture.untilNodeWait('Checks');

    await eventually(async () => (await podsOf(fixture, 'worker')).some(isReady));
    expect((await podsOf(fixture, 'worker')).map(({ status }) => status.reason)).toContain('Terminated');
    expect([fixture.reboots(), await fixture.isCordoned(fixture.names[0])]).toEqual([[1], true]);
    await fixture.patchNode(fixture.names[0], { metadata: { annotations: { 'example.com/seen': 'true' } } });
    await fixture.finish();
  });

  test('a node is not taken out while a pod that stays on a cordoned node has nowhere else to go', async () => {
    const fixture = await testbed.fixture({ nodes: 2, node, rollout: { ...KEEP, maxUnavailable: 2 } });
    const [first, second] = fixture.names;
    const pause = (name, paused) =>
      fixture.patchNode(name, { metadata: { annotations: { 'bootc.dev/reboot-paused': paused } } });
    await fixture.patchNode(second, { spec: { unschedulable: true } });
    await fixture.deployment({ name: 'worker', replicas: 1, labels: { ...WORKER_POD_LABELS, ...STAYS } });
    await fixture.deployment({ name: 'holds-the-drain', replicas: 1, budget: { maxUnavailable: 0 } });
    await fixture.patchNode(second, { spec: { unschedulable: null } });
    await pause(second, 'true');
    await fixture.start();
    await eventually(() => fixture.isCordoned(first));

    await pause(second, null);

    expect((await fixture.untilNodeWait('WouldStrand')).wait.message).toMatch(
      `needs this node until its own, ${first},`,
    );
    expect(fixture.referee.cordonOrder()).toEqual([first]);
  });

  test('two nodes that each keep one of the two workers are not rebooted together', async () => {
    const fixture = await testbed.fixture({
      nodes: 2,
      node: { ...node, rebootMs: 2000 },
      rollout: { ...KEEP, maxUnavailable: 2 },
    });
    const labels = { ...WORKER_POD_LABELS, ...STAYS };
    await createPinnedStatefulSet(testbed.kube, { ...fixture.placed, name: 'worker', nodes: fixture.names, labels });
    let wereBothDown = false;
    await fixture.start();

    await eventually(() => {
      wereBothDown ||= fixture.fleet.nodes.every(({ host }) => host.machine.power === 'off');
      return fixture.reboots().every((count) => count === 1);
    });

    await fixture.finish();
    expect(wereBothDown).toBe(false);
  });
});
