import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { findCondition } from '../../model/kube.js';
import { WORKER_POD_LABELS } from '../../model/names.js';
import { POD_ANNOTATIONS } from '../../sandbox/fleet.js';
import { createPinnedStatefulSet } from '../../sandbox/workloads.js';
import { cli } from '../support/cli.js';
import { useTheatre } from '../support/scene.js';
import { eventually } from '../support/wait.js';

const theatre = useTheatre();
const node = { shutdownGracePeriodMs: 30_000 };
const STAYS = { stays: 'yes' };
const KEEP = { drain: { skipPods: [{ matchLabels: STAYS }] } };
const tolerations = [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists', effect: 'NoSchedule' }];
const podsOf = async (scene, app) => (await scene.pods()).filter(({ metadata }) => metadata.labels.app === app);
const isReady = ({ status }) => findCondition(status.conditions, 'Ready')?.status === 'True';
const plan = (scene) => cli(['plan', '-', '-o', 'json'], { input: JSON.stringify(scene.manifest()) });

describe.concurrent('with graceful node shutdown', () => {
  test('a kubelet turns NotReady and ends its pods for good, critical ones last', async () => {
    const scene = await theatre.scene({ nodes: 1, node });
    const [name] = scene.names;
    const annotations = { [POD_ANNOTATIONS.stopMs]: '3000' };
    await scene.deployment({ replicas: 1 });
    await scene.podOn(name, { name: 'critical', annotations, podSpec: { priorityClassName: 'system-node-critical' } });
    await scene.patchNode(name, { spec: { unschedulable: true } });
    const statusOf = async (app) =>
      (await podsOf(scene, app)).map(({ status }) => status.reason ?? status.phase).sort();

    scene.fleet.node(name).reboot();

    await eventually(async () => (await statusOf('web')).includes('Terminated'));
    expect(await statusOf('critical')).toEqual(['Running']);
    expect(findCondition((await scene.node(name)).status.conditions, 'Ready')).toMatchObject({
      status: 'False',
      message: 'node is shutting down',
    });
    const containers = [{ name: 'main', image: 'simulated.invalid/app:1' }];
    const late = { metadata: { name: 'late', labels: { app: 'late' } }, spec: { nodeName: name, containers } };
    await theatre.kube.create(paths.pods(scene.pool), late);
    await eventually(async () => isReady(await scene.node(name)));
    expect(scene.reboots()).toEqual([1]);
    expect(await Promise.all(['web', 'critical', 'late'].map(statusOf))).toEqual([
      ['Pending', 'Terminated'],
      ['Terminated'],
      ['NodeShutdown'],
    ]);
  });

  test('each node is held until its DaemonSet pod has been replaced', async () => {
    const scene = await theatre.scene({ nodes: 2, node });
    await scene.daemonSet({ annotations: { [POD_ANNOTATIONS.startMs]: '1500' } });
    await scene.deployment({ replicas: 2, budget: { maxUnavailable: 1 } });
    const before = (await podsOf(scene, 'agent')).map(({ metadata }) => metadata.uid);
    await scene.start();

    await scene.finish();

    expect(scene.reboots()).toEqual([1, 1]);
    const after = await podsOf(scene, 'agent');
    expect(after.filter((pod) => isReady(pod) && !before.includes(pod.metadata.uid))).toHaveLength(2);
  });

  test('a node is also held for a replacement that the scheduler has not bound', async () => {
    const scene = await theatre.scene({ nodes: 1, node });
    await scene.daemonSet();
    const schedulingGates = [{ name: 'example.com/hold' }];
    await theatre.kube.patch(paths.daemonSets(scene.pool, 'agent'), {
      spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null }, template: { spec: { schedulingGates } } },
    });
    await scene.start();

    await scene.untilNodeWait('DaemonSets');

    const [gated] = await podsOf(scene, 'agent');
    expect([gated.spec.nodeName, await scene.isCordoned(scene.names[0])]).toEqual([undefined, true]);
    await theatre.kube.patch(paths.pods(scene.pool, gated.metadata.name), { spec: { schedulingGates: null } });
    await scene.finish();
  });

  test.each([
    ['is the only worker', WORKER_POD_LABELS],
    ['is part of Temporal', { 'app.kubernetes.io/name': 'temporal' }],
    ["is the cluster's only DNS", { 'k8s-app': 'kube-dns' }],
  ])('a pod that %s, stays, and does not tolerate the cordon stops the drain and the plan', async (role, labels) => {
    const scene = await theatre.scene({ nodes: 1, node, rollout: KEEP });
    await scene.deployment({ name: 'tolerant', replicas: 1, labels: { ...WORKER_POD_LABELS, ...STAYS }, tolerations });
    await scene.deployment({ name: 'needed', replicas: 1, labels: { ...labels, ...STAYS } });
    const message = expect.stringMatching(`/needed-.* ${role} .*give it the toleration .*unschedulable.*}\\.$`);

    const planned = await plan(scene);
    await scene.start();

    expect(JSON.parse(planned.stdout).blockers).toEqual([{ reason: 'WouldStrand', message, nodes: scene.names }]);
    expect((await scene.untilNodeWait('WouldStrand')).wait.message).toEqual(message);
    expect([scene.referee.cordonOrder(), scene.reboots()]).toEqual([[], [0]]);
  });

  test('a worker that stays and has no controller stops the drain, whatever it tolerates', async () => {
    const scene = await theatre.scene({ nodes: 1, node, rollout: KEEP });
    await scene.podOn(scene.names[0], { labels: { ...WORKER_POD_LABELS, ...STAYS }, tolerations });
    await scene.start();

    expect((await scene.untilNodeWait('WouldStrand')).wait.message).toMatch(
      /run it from a Deployment or StatefulSet\.$/,
    );
  });

  test('a worker that stays and tolerates the cordon is replaced on the cordoned node', async () => {
    const scene = await theatre.scene({
      nodes: 1,
      node,
      rollout: { ...KEEP, afterRebootChecks: ['example.com/seen'] },
    });
    await scene.deployment({ name: 'worker', replicas: 1, labels: { ...WORKER_POD_LABELS, ...STAYS }, tolerations });
    expect(JSON.parse((await plan(scene)).stdout).blockers).toEqual([]);
    await scene.start();

    await scene.untilNodeWait('Checks');

    await eventually(async () => (await podsOf(scene, 'worker')).some(isReady));
    expect((await podsOf(scene, 'worker')).map(({ status }) => status.reason)).toContain('Terminated');
    expect([scene.reboots(), await scene.isCordoned(scene.names[0])]).toEqual([[1], true]);
    await scene.patchNode(scene.names[0], { metadata: { annotations: { 'example.com/seen': 'true' } } });
    await scene.finish();
  });

  test('a node is not taken out while a pod that stays on a cordoned node has nowhere else to go', async () => {
    const scene = await theatre.scene({ nodes: 2, node, rollout: { ...KEEP, maxUnavailable: 2 } });
    const [first, second] = scene.names;
    const pause = (name, paused) =>
      scene.patchNode(name, { metadata: { annotations: { 'bootc.dev/reboot-paused': paused } } });
    await scene.patchNode(second, { spec: { unschedulable: true } });
    await scene.deployment({ name: 'worker', replicas: 1, labels: { ...WORKER_POD_LABELS, ...STAYS } });
    await scene.deployment({ name: 'holds-the-drain', replicas: 1, budget: { maxUnavailable: 0 } });
    await scene.patchNode(second, { spec: { unschedulable: null } });
    await pause(second, 'true');
    await scene.start();
    await eventually(() => scene.isCordoned(first));

    await pause(second, null);

    expect((await scene.untilNodeWait('WouldStrand')).wait.message).toMatch(`needs this node until its own, ${first},`);
    expect(scene.referee.cordonOrder()).toEqual([first]);
  });

  test('two nodes that each keep one of the two workers are not rebooted together', async () => {
    const scene = await theatre.scene({
      nodes: 2,
      node: { ...node, rebootMs: 2000 },
      rollout: { ...KEEP, maxUnavailable: 2 },
    });
    const labels = { ...WORKER_POD_LABELS, ...STAYS };
    await createPinnedStatefulSet(theatre.kube, { ...scene.placed, name: 'worker', nodes: scene.names, labels });
    let wereBothDown = false;
    await scene.start();

    await eventually(
      () => {
        wereBothDown ||= scene.fleet.nodes.every(({ host }) => host.machine.power === 'off');
        return scene.reboots().every((count) => count === 1);
      },
      { timeoutMs: 200_000 },
    );

    await scene.finish();
    expect(wereBothDown).toBe(false);
  });
});
