import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { readLatestPodsOn } from '../../adapters/kube/pod-reads.js';
import { WORKER_POD_LABELS } from '../../model/names.js';
import { createBudget, podTemplate } from '../../sandbox/workloads.js';
import { useTheatre } from '../support/scene.js';
import { eventually } from '../support/wait.js';

const theatre = useTheatre();
const podNames = async (scene) => (await scene.pods()).map(({ metadata }) => metadata.name).sort();

describe.concurrent('a drain', () => {
  test.each([10, 100_000])('is checked by a read that sees a pod of a moment ago, among %i', async (podsInCluster) => {
    const { pool, names } = await theatre.scene({ nodes: 1 });
    const { spec } = podTemplate({ namespace: pool, name: 'late', podSpec: { nodeName: `${names[0]}-off` } });
    await theatre.kube.create(paths.pods(pool), { metadata: { name: 'late' }, spec });
    // This takes the cluster's version past that of any pod.
    await theatre.kube.patch(paths.nodes(names[0]), { metadata: { labels: { touched: '' } } });

    expect(await readLatestPodsOn(theatre.kube, `${names[0]}-off`, podsInCluster)).toMatchObject([{ name: 'late' }]);
  });

  test('names the pod and the budget that block it, and goes on when the budget changes', async () => {
    const scene = await theatre.scene({ nodes: 1 });
    const unblock = await scene.blockDrainOf(scene.names[0]);
    await scene.start();

    const { wait } = await scene.untilNodeWait('DisruptionBudget');

    expect(wait.message).toContain(`Pod ${scene.pool}/db is held by disruption budget ${scene.pool}/db.`);
    expect(scene.reboots()).toEqual([0]);
    await unblock();
    await scene.finish();
    expect(await theatre.rollouts.story(scene.names[0])).toMatchObject({ evictions: 1 });
  });

  test('keeps count of its evictions while it is blocked, and when it is given up', async () => {
    const scene = await theatre.scene({ nodes: 1 });
    const [only] = scene.names;
    await scene.blockDrainOf(only);
    const letGo = await scene.blockDrainOf(only, 'queue');
    await scene.podOn(only);
    await scene.start();

    await eventually(async () => (await theatre.rollouts.story(only))?.evictions === 1);
    await letGo();
    await eventually(async () => !(await podNames(scene)).includes('queue'));
    await theatre.rollouts.abort(scene.pool);

    await scene.finish();
    expect((await theatre.rollouts.report(scene.pool)).nodes).toMatchObject([{ ending: 'returned', evictions: 2 }]);
  });

  test('waits when two budgets select a pod, until one is removed', async () => {
    const scene = await theatre.scene({ nodes: 1 });
    await scene.podOn(scene.names[0], { name: 'db' });
    for (const name of ['db', 'twin'])
      await createBudget(theatre.kube, { namespace: scene.pool, name, matchLabels: { app: 'db' }, minAvailable: 0 });
    await scene.start();

    expect((await scene.untilNodeWait('DisruptionBudget')).wait.message).toContain('More than one budget');

    await theatre.kube.delete(paths.budgets(scene.pool, 'twin'));
    await scene.finish();
  });

  test("leaves DaemonSet pods, mirror pods and skipPods, and evicts the rest, another group's DaemonSet included", async () => {
    const scene = await theatre.scene({
      nodes: 1,
      rollout: { drain: { skipPods: [{ matchLabels: { app: 'kept' } }] } },
    });
    const [node] = scene.names;
    const gone = { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'gone', uid: crypto.randomUUID(), controller: true };
    await scene.daemonSet();
    await scene.podOn(node, { name: 'kept' });
    await scene.podOn(node, {
      name: 'mirror',
      annotations: { 'kubernetes.io/config.mirror': 'x' },
      podSpec: { nodeName: node },
    });
    await scene.podOn(node, { name: 'scratch', podSpec: { volumes: [{ name: 'tmp', emptyDir: {} }] } });
    // A second owner keeps the garbage collector away.
    const { uid } = (await scene.node(node)).metadata;
    await scene.podOn(node, {
      name: 'orphan',
      metadata: {
        ownerReferences: [
          { ...gone, apiVersion: 'example.com/v1' },
          { apiVersion: 'v1', kind: 'Node', name: node, uid },
        ],
      },
    });
    await scene.start();

    await scene.finish();

    expect(await podNames(scene)).toEqual([expect.stringMatching(/^agent-/), 'kept', 'mirror']);
  });

  test.each([
    ['force', {}, 'has no controller'],
    ['deleteEmptyDirData', { volumes: [{ name: 'tmp', emptyDir: {} }] }, 'has emptyDir data'],
  ])('with %s off, refuses before it cordons, until the spec allows it', async (option, podSpec, why) => {
    const scene = await theatre.scene({ nodes: 1, rollout: { drain: { [option]: false } } });
    await scene.podOn(scene.names[0], { podSpec });
    await scene.start();

    expect((await scene.untilNodeWait('DrainRefused')).wait.message).toContain(`Pod ${scene.pool}/loner ${why}`);
    expect(scene.referee.cordonOrder()).toEqual([]);

    await scene.update({ drain: {} });
    await scene.finish();
  });

  test.each([
    ['tolerates the cordon', () => ({ tolerations: [{ operator: 'Exists' }] })],
    ['names its node', (nodeName) => ({ podSpec: { nodeName } })],
  ])('evicts a pod that %s once, and leaves its replacement', async (_, options) => {
    const scene = await theatre.scene({ nodes: 1 });
    await scene.deployment({ replicas: 1, ...options(scene.names[0]) });
    const [before] = await podNames(scene);
    await scene.start();

    await scene.finish();

    expect(await podNames(scene)).not.toContain(before);
    expect(await theatre.rollouts.story(scene.names[0])).toMatchObject({ evictions: 1 });
  });

  test('that times out restores the node, lets others go first and is tried again', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { drainTimeoutSeconds: 15 } });
    const [first, second] = scene.names;
    const unblock = await scene.blockDrainOf(first);
    await scene.start();

    const putOff = await scene.untilNodeWait('DrainTimeout');

    expect(putOff).toMatchObject({ name: first, holdsSlot: false });
    expect(putOff.wait.message).toContain('It was not drained within 15 s.');
    expect(Date.parse(putOff.retryAt) - Date.parse(putOff.wait.since)).toBe(10_000);
    await unblock();
    await scene.finish();
    expect(scene.referee.cordonOrder().slice(0, 2)).toEqual([first, second]);
    expect(scene.reboots()).toEqual([1, 1]);
  });

  test('gives way when someone lifts the cordon', async () => {
    const scene = await theatre.scene({ nodes: 1 });
    const unblock = await scene.blockDrainOf(scene.names[0]);
    await scene.start();
    await scene.untilNodeWait('DisruptionBudget');

    await scene.patchNode(scene.names[0], { spec: { unschedulable: null } });

    expect(await scene.untilNodeWait('CordonLifted')).toMatchObject({ phase: 'PutOff', holdsSlot: false });
    await unblock();
    await theatre.rollouts.retryNode(scene.pool, scene.names[0]);
    await scene.finish();
    expect(scene.reboots()).toEqual([1]);
  });

  test('gives its slot back when the API server refuses one of its writes', async () => {
    const scene = await theatre.scene({ nodes: 1, rollout: { beforeRebootChecks: ['example.com/ok'] } });
    await scene.patchNode(scene.names[0], { metadata: { labels: { 'bootc.dev/before-reboot': 'mine' } } });
    await scene.start();

    const { nodes } = await scene.until((status) => status.counts.putOff === 1 && status);

    expect(nodes).toMatchObject([
      { holdsSlot: false, wait: { reason: 'ApiRefused', message: expect.stringContaining('conflict') } },
    ]);
  });

  test('names a pod that is stuck terminating', async () => {
    const scene = await theatre.scene({ nodes: 1 });
    await scene.podOn(scene.names[0], {
      metadata: { finalizers: ['example.com/hold'] },
      podSpec: { terminationGracePeriodSeconds: 1 },
    });
    await scene.start();

    expect((await scene.untilNodeWait('PodTerminating')).wait.message).toContain(`${scene.pool}/loner`);

    await theatre.kube.patch(paths.pods(scene.pool, 'loner'), { metadata: { finalizers: null } });
    await scene.finish();
  });

  test('waits for volumes to detach, but not for ever', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { drain: { waitForVolumeDetachSeconds: 600 } } });
    for (const name of scene.names) {
      const spec = { attacher: 'csi.example.com', nodeName: name, source: { persistentVolumeName: `pv-${name}` } };
      await theatre.kube.create(paths.volumeAttachments(), { metadata: { name }, spec });
    }
    await scene.start();

    expect((await scene.untilNodeWait('VolumeDetach')).wait.message).toContain(`pv-${scene.names[0]}`);
    expect(scene.reboots()).toEqual([0, 0]);
    await theatre.kube.delete(paths.volumeAttachments(scene.names[0]));
    await scene.until(({ counts, nodes }) => counts.done === 1 && nodes[0]?.wait.reason === 'VolumeDetach');

    await scene.update({ drain: { waitForVolumeDetachSeconds: 1 } });
    await scene.finish();
  });

  test('that would strand the worker is refused first, and skipPods with a toleration is the way through', async () => {
    const skipPods = [{ matchLabels: WORKER_POD_LABELS }];
    const scene = await theatre.scene({ nodes: 1, referee: { skipPods } });
    const tolerations = [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }];
    await scene.deployment({ name: 'worker', replicas: 2, labels: WORKER_POD_LABELS, tolerations });
    const before = await podNames(scene);
    await scene.start();

    expect((await scene.untilNodeWait('WouldStrand')).wait.message).toMatch(/is the only worker.*drain.skipPods/);
    expect(scene.referee.cordonOrder()).toEqual([]);

    await scene.update({ drain: { skipPods } });
    await scene.finish();
    expect(await podNames(scene)).toEqual(before);
  });

  test("that would strand Temporal's database on its local disk is refused, and the other nodes go on", async () => {
    const scene = await theatre.scene({ nodes: 2 });
    const { pool, names } = scene;
    const storage = { accessModes: ['ReadWriteOnce'], storageClassName: '' };
    const nodeSelectorTerms = [
      { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: [names[0]] }] },
    ];
    const volume = {
      ...storage,
      capacity: { storage: '1Gi' },
      local: { path: '/data' },
      nodeAffinity: { required: { nodeSelectorTerms } },
    };
    await theatre.kube.create(paths.volumes(), { metadata: { name: pool }, spec: volume });
    const bound = { name: 'data', annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } };
    await theatre.kube.create(paths.claims(pool), {
      metadata: bound,
      spec: { ...storage, volumeName: pool, resources: { requests: { storage: '1Gi' } } },
    });
    await scene.deployment({ name: 'frontend', replicas: 1, labels: { 'app.kubernetes.io/name': 'temporal' } });
    await scene.deployment({
      name: 'postgres',
      replicas: 1,
      podSpec: { volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }] },
    });
    await scene.start();

    expect(await scene.untilNodeWait('WouldStrand')).toMatchObject({
      name: names[0],
      wait: { message: expect.stringContaining("Temporal's database") },
    });
    await eventually(() => scene.fleet.nodes[1].reboots === 1);
    expect(scene.referee.cordonOrder()).toEqual([names[1]]);
  });
});
