import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { ApiProxy } from '../../bench/chaos/proxy.js';
import { runOn } from '../../sandbox/host/programs.js';
import { startSandbox } from '../../sandbox/sandbox.js';
import { startControllerProcess, startWorkerProcess } from '../../sandbox/worker-process.js';
import { RolloutReader } from '../../controller/rollout-reader.js';
import { Gateway } from '../../starter/gateway.js';
import { cli } from '../support/cli.js';
import { openTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

let sandbox, testbed;
const replicas = [];

async function startController() {
  replicas.push(await startControllerProcess({ ...testbed.env, BOOTC_ROLLOUT_TAG_INTERVAL: '2s' }));
}

// A cluster of its own, because a controller acts on every pool. Every test runs against two replicas.
beforeAll(async () => {
  sandbox = await startSandbox();
  testbed = await openTestbed({ sandbox });
  await Promise.all([startController(), startController()]);
});

afterAll(async () => {
  await Promise.all(replicas.map((replica) => replica.kill()));
  await testbed?.close();
  await sandbox?.stop();
});

async function resourceFixture(options) {
  const fixture = await testbed.fixture(options);
  const path = paths.pools(fixture.pool);
  const read = () => testbed.kube.get(path);
  return {
    ...fixture,
    read,
    apply: (rollout = {}, spec = {}) => testbed.kube.apply(path, fixture.manifest(rollout, spec), 'git'),
    run: async (...args) => expect(await cli(args, { env: testbed.env })).toMatchObject({ code: 0 }),
    /** Resolves with the status once it is about the current spec and the condition has this reason. */
    reaches: (type, reason, more = {}) =>
      eventually(async () => {
        const { metadata, status } = await read();
        const condition = status.conditions.find((each) => each.type === type);
        expect(condition, condition?.message).toMatchObject({ reason });
        expect(status).toMatchObject({ observedGeneration: metadata.generation, ...more });
        return status;
      }),
  };
}

const kubectl = (...args) =>
  promisify(execFile)(inject('sandbox').programs.kubectl, args, { env: { ...process.env, ...testbed.env } });

test.concurrent('a pool rolls out once, admits a tainted node, releases one that leaves, and rests', async () => {
  const fixture = await resourceFixture({ nodes: 1, rollout: { startupTaint: true, gates: ['signoff'] } });
  const { pool, names, fleet } = fixture;
  const { digest } = testbed.image;
  await fixture.apply();
  await fixture.reaches('Ready', 'Gate');
  await testbed.rollouts.clearGate(pool, 'signoff');
  await kubectl('wait', '--for=condition=Ready', '--timeout=120s', `bootcnodepool/${pool}`);
  await fixture.reaches('UpToDate', 'AllUpdated', { deployedDigest: digest, updateAvailable: false, updatedCount: 1 });

  const joiner = `${pool}-new`;
  await fleet.addNodes({ names: [joiner], taints: [{ key: 'bootc.dev/startup', effect: 'NoSchedule' }] });
  await eventually(async () => !(await fixture.node(joiner)).spec.taints?.length);
  expect(fixture.digests()).toEqual([digest, digest]);
  await fixture.reaches('Ready', 'AllUpdated', { nodeCount: 2 });

  await fixture.patchNode(names[0], { metadata: { labels: { pool: null } } });
  await eventually(async () => !(await fixture.bootcNode(names[0])));
  expect((await fixture.node(names[0])).metadata.labels).not.toHaveProperty(['bootc.dev/managed']);
  await fixture.reaches('Ready', 'AllUpdated', { nodeCount: 1 });

  // Another pool's moving tag is the clock: it shows that lookups have come and gone.
  const { resourceVersion } = (await fixture.read()).metadata;
  const clock = await resourceFixture({ nodes: 0 });
  for (let turn = 0; turn < 3; turn++) {
    const pushed = await testbed.registry.push(`acme/os:${clock.pool}`);
    await clock.apply({}, { image: { ref: pushed.ref } });
    await clock.reaches('Ready', 'NoNodes', { targetDigest: pushed.digest });
  }
  expect((await fixture.read()).metadata.resourceVersion).toBe(resourceVersion);
  expect(await testbed.rollouts.history(pool)).toHaveLength(2);
  expect(fixture.reboots()).toEqual([1, 1]);
});

test.concurrent('either pause holds, an edit undoes neither a pause nor an approval, and an abort stays', async () => {
  const fixture = await resourceFixture({ nodes: 1, rollout: { gates: ['first', 'second'] } });
  const waitsAre = (...reasons) =>
    eventually(async () => `${(await fixture.status()).waits.map(({ reason }) => reason)}` === `${reasons}`);
  await fixture.apply({ paused: true });
  await fixture.reaches('UpToDate', 'Paused');
  expect(await testbed.rollouts.request(fixture.pool, { name: 'resume' })).toMatchObject({ level: 'warning' });
  await testbed.rollouts.clearGate(fixture.pool, 'first');
  await testbed.rollouts.pause(fixture.pool);
  await waitsAre('Paused', 'PausedInSpec', 'Gate');
  await fixture.apply({ paused: false, minReadySeconds: 1 });
  await waitsAre('Paused', 'Gate');

  await testbed.rollouts.abort(fixture.pool);
  await fixture.reaches('Stalled', 'Aborted');
  expect(await testbed.rollouts.isRunning(fixture.pool)).toBe(false);
  await fixture.run('retry', fixture.pool);
  await fixture.reaches('Ready', 'Gate');
  expect((await fixture.read()).metadata.annotations ?? {}).toEqual({});
  expect(fixture.reboots()).toEqual([0]);
});

test.concurrent('a dependant follows the digest of the pool before it, and a rollback holds it', async () => {
  const [first, second] = await Promise.all([resourceFixture({ nodes: 1 }), resourceFixture({ nodes: 1 })]);
  const bad = await testbed.registry.push(`acme/os:${first.pool}`);
  const image = { ref: bad.ref };
  await second.apply({ gates: ['signoff'] }, { image, dependsOn: [first.pool] });
  await second.reaches('Degraded', 'InvalidSpec');
  await first.apply({}, { image });
  await second.reaches('Ready', 'Gate');
  expect(first.digests()).toEqual([bad.digest]);

  await testbed.rollouts.rollback(first.pool);
  await first.reaches('Ready', 'RolledBack', { memory: { rejectedDigests: [bad.digest] } });
  await eventually(async () => (await second.handle.query('spec')).heldBy?.length > 0);
  await testbed.rollouts.clearGate(second.pool, 'signoff');
  await second.reaches('Ready', 'Dependency');
  expect([first.reboots(), second.reboots()]).toEqual([[2], [0]]);

  const { digest } = await testbed.registry.push(`acme/os:${first.pool}`);
  await second.apply({}, { image, dependsOn: [first.pool] });
  await second.reaches('Ready', 'AllUpdated', { deployedDigest: digest });
  await expect(testbed.rollouts.pause(second.pool)).rejects.toThrow('To hold the next one, set spec.rollout.paused.');
  expect([first.reboots(), second.reboots()]).toEqual([[3], [1]]);
});

test.concurrent('a skipped node stays skipped until asked for, and a node may ask for a reboot', async () => {
  const fixture = await resourceFixture({ nodes: 1, rollout: { rebootOnRequest: true, paused: true } });
  const [node] = fixture.names;
  await fixture.apply();
  await fixture.reaches('Ready', 'Paused');
  await testbed.rollouts.skipNode(fixture.pool, node);
  await fixture.apply({ paused: false });
  await fixture.reaches('Ready', 'NodesSkipped', { updatedCount: 0 });
  await fixture.run('retry', fixture.pool, node);
  await fixture.reaches('Ready', 'AllUpdated', { updatedCount: 1 });

  await fixture.patchNode(node, { metadata: { annotations: { 'bootc.dev/reboot-needed': 'true' } } });
  await eventually(async () => !(await fixture.node(node)).metadata.annotations?.['bootc.dev/reboot-needed']);
  await fixture.reaches('Ready', 'AllUpdated');
  expect(fixture.reboots()).toEqual([2]);
});

test.concurrent('while a moved tag waits for approval, nodes catch up and reboot on the approved image', async () => {
  const fixture = await resourceFixture({ nodes: 1, rollout: { rebootOnRequest: true } });
  const { pool, fleet } = fixture;
  const [first, joiner] = [fixture.names[0], `${pool}-new`];
  const approved = await testbed.registry.push(`acme/os:${pool}`);
  await fixture.apply({}, { image: { ref: approved.ref, updatePolicy: 'Manual' } });
  await fixture.reaches('Ready', 'AllUpdated');
  const moved = await testbed.registry.push(`acme/os:${pool}`);
  await fixture.reaches('Ready', 'ImageApproval');

  const catchesUp = async (name, reboots) => {
    await eventually(() => fleet.node(name).reboots === reboots);
    await eventually(async () => !(await fixture.isCordoned(name)));
    await fixture.untilWait('ImageApproval');
  };

  await fleet.addNodes({ names: [joiner] });
  await catchesUp(joiner, 1);
  await fixture.reaches('Ready', 'ImageApproval', { nodeCount: 2 });
  expect(fixture.digests()).toEqual([approved.digest, approved.digest]);

  await fixture.patchNode(first, { metadata: { annotations: { 'bootc.dev/reboot-needed': 'true' } } });
  await catchesUp(first, 2);
  await fixture.reaches('Ready', 'ImageApproval');
  expect(fixture.digests()).toEqual([approved.digest, approved.digest]);

  await runOn(fleet.node(joiner).host.machine, ['bootc', 'rollback']);
  await eventually(async () => JSON.stringify((await fixture.bootcNode(joiner)).status).includes('rollback is queued'));
  fleet.node(joiner).reboot();
  await fixture.reaches('Ready', 'ImageApproval', { memory: { skippedNodes: [{ name: joiner }] } });

  // A blocked drain keeps the next catch-up open, so that it is the one to take the approval.
  await fixture.blockDrainOf(first);
  await fixture.patchNode(first, { metadata: { annotations: { 'bootc.dev/reboot-needed': 'true' } } });
  await eventually(() => fixture.isCordoned(first));
  await fixture.run('approve', pool, '--digest', moved.digest);
  await eventually(async () => (await fixture.bootcNode(first)).status.staged?.imageDigest === moved.digest);
  expect((await fixture.bootcNode(joiner)).spec.desiredImage).toBe(testbed.oldImage.pinned);
  expect(fixture.reboots()).toEqual([2, 2]);
});

test.concurrent('a pause that the pool remembers holds a reboot from the CLI', async () => {
  const fixture = await resourceFixture({ nodes: 1 });
  await fixture.apply();
  await fixture.reaches('Ready', 'AllUpdated');
  await testbed.kube.patch(`${paths.pools(fixture.pool)}/status`, { status: { memory: { pause: { by: 'oncall' } } } });

  await fixture.run('reboot', fixture.pool);

  expect((await fixture.untilPhase('Paused')).pause.by).toBe('oncall');
  expect(fixture.reboots()).toEqual([1]);
});

test.concurrent('a skip outlasts a terminated rollout', async () => {
  const fixture = await resourceFixture({ nodes: 2, rollout: { gates: ['signoff'] } });
  await fixture.apply();
  await fixture.reaches('Ready', 'Gate');
  await testbed.rollouts.request(fixture.pool, { name: 'skipNode', node: fixture.names[0] });
  await testbed.rollouts.client.workflow.getHandle(`pool/${fixture.pool}`).terminate();
  await fixture.reaches('Stalled', 'Aborted');
  // As a controller that was down all along would find it.
  const { closedRollouts } = await new RolloutReader(new Gateway(testbed.rollouts.client), fixture.pool).read(
    '1970-01-01',
  );
  expect(closedRollouts).toMatchObject([{ kind: 'terminated', brief: { skipped: [fixture.names[0]] } }]);

  await fixture.apply({ gates: [] });
  await fixture.reaches('Ready', 'NodesSkipped', { updatedCount: 1 });
  expect(fixture.reboots()).toEqual([0, 1]);
});

test.concurrent('a node that is rolled back by hand is left alone, and a new pull secret reaches it', async () => {
  const fixture = await resourceFixture({ nodes: 1 });
  const [node] = fixture.names;
  const pullSecretRef = { name: 'pull', namespace: fixture.pool };
  const setPassword = (password) => {
    const config = JSON.stringify({ auths: { 'registry.example': { auth: btoa(`ci:${password}`) } } });
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: pullSecretRef,
      data: { '.dockerconfigjson': btoa(config) },
    };
    return testbed.kube.apply(paths.secrets(fixture.pool, 'pull'), secret, 'git');
  };
  await setPassword('first');
  await fixture.apply({}, { pullSecretRef });
  await fixture.reaches('Ready', 'AllUpdated');

  await runOn(fixture.fleet.node(node).host.machine, ['bootc', 'rollback']);
  fixture.fleet.node(node).reboot();
  await fixture.reaches('Ready', 'NodesSkipped', { updatedCount: 0 });
  const { pullSecretHash } = (await fixture.bootcNode(node)).spec;
  await setPassword('second');
  await eventually(async () => (await fixture.bootcNode(node)).spec.pullSecretHash !== pullSecretHash);
  expect((await fixture.bootcNode(node)).spec.desiredImage).toBe(testbed.oldImage.pinned);
  expect(await testbed.rollouts.history(fixture.pool)).toHaveLength(1);
});

test.concurrent('deleting a pool mid-drain restores its nodes before the finalizer goes', async () => {
  const fixture = await resourceFixture({ nodes: 1 });
  const [node] = fixture.names;
  await fixture.blockDrainOf(node);
  await fixture.apply();
  await eventually(() => fixture.isCordoned(node));
  await testbed.kube.delete(paths.pools(fixture.pool));
  await eventually(async () => !(await testbed.kube.find(paths.pools(fixture.pool))));
  expect([await fixture.isCordoned(node), await fixture.bootcNode(node)]).toEqual([false, undefined]);
  expect(await fixture.finish()).toMatchObject({ phase: 'Aborted' });
  expect(fixture.reboots()).toEqual([0]);
});

test.concurrent(
  "bootc-operator's startup taint is lifted with no setting, once a node is healthy on the image",
  async () => {
    const taints = [{ key: 'bootc.dev/os-not-ready', effect: 'NoSchedule' }];
    const fixture = await resourceFixture({ nodes: 1, node: { taints }, rollout: { gates: ['signoff'] } });
    const [old, current, late] = [fixture.names[0], `${fixture.pool}-current`, `${fixture.pool}-late`];
    const isTainted = async (name) => (await fixture.node(name)).spec.taints !== undefined;
    const [, lateNode] = await fixture.fleet.addNodes({ names: [current, late], image: testbed.image.pinned });
    await lateNode.setReady(false);
    await fixture.apply();
    await fixture.reaches('Ready', 'Gate');
    await eventually(async () => !(await isTainted(current)));
    expect(await isTainted(old)).toBe(true);

    // The budget counts a node that is NotReady.
    await fixture.apply({ gates: [], maxUnavailable: 2 });
    await eventually(async () => !(await isTainted(old)));
    expect([fixture.reboots(), await isTainted(late)]).toEqual([[1, 0, 0], true]);
    await lateNode.setReady(true);
    await eventually(async () => !(await isTainted(late)));
    await fixture.reaches('Ready', 'AllUpdated');

    // No rollout is open now, so this is the controller's work.
    await fixture.patchNode(current, { spec: { taints } });
    await eventually(async () => !(await isTainted(current)));
    expect(fixture.reboots()).toEqual([1, 0, 0]);
  },
);

test.concurrent("bootc-operator's slots are taken over, with the cordons that they found", async () => {
  const fixture = await resourceFixture({ nodes: 2, rollout: { maxUnavailable: 2 } });
  const [rebooted, draining] = fixture.names;
  // An unknown dependency keeps the controller off the pool while the operator's state is laid out.
  const { metadata } = await fixture.apply({}, { dependsOn: ['not-yet'] });
  const owner = { apiVersion: 'node.bootc.dev/v1alpha1', kind: 'BootcNodePool', name: fixture.pool, uid: metadata.uid };
  const slots = [
    [rebooted, 'Booted', 'false'],
    [draining, 'Staged', 'true'],
  ];
  for (const [name, desiredImageState, wasCordoned] of slots) {
    await fixture.patchNode(name, { metadata: { labels: { 'bootc.dev/managed': '' } }, spec: { unschedulable: true } });
    const annotations = { 'bootc.dev/in-reboot-slot': '', 'bootc.dev/was-cordoned': wasCordoned };
    await testbed.kube.create(paths.bootcNodes(), {
      apiVersion: owner.apiVersion,
      kind: 'BootcNode',
      metadata: { name, annotations, ownerReferences: [owner] },
      spec: { desiredImage: testbed.image.pinned, desiredImageState },
    });
  }
  await eventually(() => fixture.fleet.node(rebooted).reboots === 1);

  await fixture.apply();
  await fixture.reaches('Ready', 'AllUpdated', { updatedCount: 2 });
  expect(fixture.reboots()).toEqual([1, 1]);
  expect(await Promise.all(fixture.names.map(fixture.isCordoned))).toEqual([false, true]);
});

test.concurrent(
  'after a rollback, a node that joined on an older image is with the others, and so says the status',
  async () => {
    const fixture = await resourceFixture({ nodes: 1 });
    const { pool, fleet } = fixture;
    await fixture.apply();
    await fixture.reaches('Ready', 'AllUpdated', { deployedDigest: testbed.image.digest });
    await fixture.apply({}, { image: { ref: testbed.nextImage.ref } });
    await fixture.reaches('Ready', 'AllUpdated', { deployedDigest: testbed.nextImage.digest });
    await fleet.addNodes({ names: [`${pool}-new`] });
    await fixture.reaches('Ready', 'AllUpdated', { nodeCount: 2 });

    await fixture.run('rollback', pool, '--wait');
    await fixture.reaches('Ready', 'RolledBack', { deployedDigest: testbed.image.digest });
    expect(fixture.digests()).toEqual([testbed.image.digest, testbed.image.digest]);
  },
);

test.concurrent('scaling a pool to zero does not take its image past a gate', async () => {
  const fixture = await resourceFixture({ nodes: 1, rollout: { gates: ['signoff'] } });
  await fixture.apply();
  await fixture.reaches('Ready', 'Gate');
  await fixture.fleet.remove(fixture.names[0]);
  await fixture.until(({ counts }) => counts.total === 0);

  await fixture.fleet.addNodes({ names: [`${fixture.pool}-new`] });
  await fixture.until(({ counts, waits }) => counts.total === 1 && waits[0]?.reason === 'Gate');
  expect((await fixture.reaches('Ready', 'Gate', { nodeCount: 1 })).memory.approvedImages).toBeUndefined();
  expect(fixture.reboots()).toEqual([0]);
});

test('a pool whose worker cannot reach the API server waits, and is not invalid', async ({ onTestFinished }) => {
  let isAway = false;
  const kubeconfig = join(sandbox.dir, 'through-proxy');
  const proxy = await ApiProxy.start(sandbox.kubeconfig, kubeconfig, () => (isAway ? { refuse: 503 } : {}));
  await Promise.all(testbed.workers.map((each) => each.kill()));
  const worker = await startWorkerProcess({ ...testbed.env, KUBECONFIG: kubeconfig });
  onTestFinished(async () => {
    await Promise.all([worker.kill(), testbed.startWorker()]);
    proxy.stop();
  });
  const fixture = await resourceFixture({ nodes: 1 });

  isAway = true;
  await fixture.apply();
  await fixture.reaches('Reconciling', 'ClusterUnreachable');
  isAway = false;
  await fixture.reaches('Ready', 'AllUpdated');
  expect(await testbed.rollouts.history(fixture.pool)).toHaveLength(1);
});

test('a new pool is not healthy until the controller says so, and a CRD that drops its memory is named', async () => {
  const fixture = await resourceFixture({ nodes: 1 });
  const create = () => testbed.kube.create(paths.pools(), fixture.manifest());
  const editCrd = (...patch) =>
    kubectl('patch', 'crd', 'bootcnodepools.node.bootc.dev', '--type=json', `--patch=${JSON.stringify(patch)}`);
  const path = '/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/';
  await editCrd({ op: 'move', from: `${path}memory`, path: `${path}unused` });
  const [any] = (await testbed.kube.list(paths.pools())).items;
  await eventually(async () => !any || !(await testbed.kube.get(paths.pools(any.metadata.name))).status.memory);

  expect((await create()).status).toEqual({ observedGeneration: 0 });
  await fixture.reaches('Stalled', 'IncompatibleCRD');
  expect(fixture.reboots()).toEqual([0]);

  await editCrd({ op: 'move', from: `${path}unused`, path: `${path}memory` });
  await fixture.reaches('Ready', 'AllUpdated');
});

test('SIGTERM ends each replica cleanly', async () => {
  await Promise.all(replicas.map((replica) => replica.kill('SIGTERM')));
  expect(await Promise.all(replicas.map(({ ended }) => ended))).toEqual(Array(2).fill('exited with code 0'));
});
