import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, inject, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { runOn } from '../../sandbox/host/programs.js';
import { inPackage } from '../../sandbox/package.js';
import { spawnOwned } from '../../sandbox/process.js';
import { startSandbox } from '../../sandbox/sandbox.js';
import { RolloutReader } from '../../starter/controller/rollout-reader.js';
import { Gateway } from '../../starter/gateway.js';
import { cli } from '../support/cli.js';
import { openTheatre } from '../support/scene.js';
import { eventually } from '../support/wait.js';

let sandbox, theatre;
const replicas = [];

async function startController() {
  const { child, ended } = spawnOwned(process.execPath, [inPackage('dist/cli/main.js'), 'controller'], {
    env: { ...process.env, ...theatre.env, BOOTC_ROLLOUT_TAG_INTERVAL: '2s' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const replica = { child, ended, log: '' };
  replicas.push(replica);
  child.stdout.on('data', (chunk) => (replica.log += chunk));
  await eventually(() => replica.log.includes('"msg":"controller ready"'));
}

// A cluster of its own, because a controller acts on every pool. Every test runs against two replicas.
beforeAll(async () => {
  sandbox = await startSandbox();
  theatre = await openTheatre({ sandbox });
  await Promise.all([startController(), startController()]);
});

afterAll(async () => {
  for (const { child } of replicas) child.kill('SIGKILL');
  await theatre?.close();
  await sandbox?.stop();
});

async function resourceScene(options) {
  const scene = await theatre.scene(options);
  const path = paths.pools(scene.pool);
  const read = () => theatre.kube.get(path);
  return {
    ...scene,
    read,
    apply: (rollout = {}, spec = {}) => theatre.kube.apply(path, scene.manifest(rollout, spec), 'git'),
    run: async (...args) => expect(await cli(args, { env: theatre.env })).toMatchObject({ code: 0 }),
    /** Resolves with the status once it is about the current spec and the condition has this reason. */
    reaches: (type, reason, more = {}) =>
      eventually(async () => {
        const { metadata, status } = await read();
        expect(status.conditions.find((each) => each.type === type)).toMatchObject({ reason });
        expect(status).toMatchObject({ observedGeneration: metadata.generation, ...more });
        return status;
      }),
  };
}

const kubectl = (...args) =>
  promisify(execFile)(inject('sandbox').programs.kubectl, args, { env: { ...process.env, ...theatre.env } });

test.concurrent('a pool rolls out once, admits a tainted node, releases one that leaves, and rests', async () => {
  const scene = await resourceScene({ nodes: 1, rollout: { startupTaint: true, gates: ['signoff'] } });
  const { pool, names, fleet } = scene;
  const { digest } = theatre.image;
  await scene.apply();
  await scene.reaches('Ready', 'Gate');
  await theatre.rollouts.clearGate(pool, 'signoff');
  await kubectl('wait', '--for=condition=Ready', '--timeout=120s', `bootcnodepool/${pool}`);
  await scene.reaches('UpToDate', 'AllUpdated', { deployedDigest: digest, updateAvailable: false, updatedCount: 1 });

  const joiner = `${pool}-new`;
  await fleet.addNodes({ names: [joiner], taints: [{ key: 'bootc.dev/startup', effect: 'NoSchedule' }] });
  await eventually(async () => !(await scene.node(joiner)).spec.taints?.length);
  expect(scene.digests()).toEqual([digest, digest]);
  await scene.reaches('Ready', 'AllUpdated', { nodeCount: 2 });

  await scene.patchNode(names[0], { metadata: { labels: { pool: null } } });
  await eventually(async () => !(await scene.bootcNode(names[0])));
  expect((await scene.node(names[0])).metadata.labels).not.toHaveProperty(['bootc.dev/managed']);
  await scene.reaches('Ready', 'AllUpdated', { nodeCount: 1 });

  // Another pool's moving tag is the clock: it shows that lookups have come and gone.
  const { resourceVersion } = (await scene.read()).metadata;
  const clock = await resourceScene({ nodes: 0 });
  for (let turn = 0; turn < 3; turn++) {
    const pushed = await theatre.registry.push(`acme/os:${clock.pool}`);
    await clock.apply({}, { image: { ref: pushed.ref } });
    await clock.reaches('Ready', 'NoNodes', { targetDigest: pushed.digest });
  }
  expect((await scene.read()).metadata.resourceVersion).toBe(resourceVersion);
  expect(await theatre.rollouts.history(pool)).toHaveLength(2);
  expect(scene.reboots()).toEqual([1, 1]);
});

test.concurrent('either pause holds, an edit undoes neither a pause nor an approval, and an abort stays', async () => {
  const scene = await resourceScene({ nodes: 1, rollout: { gates: ['first', 'second'] } });
  const waitsAre = (...reasons) =>
    eventually(async () => `${(await scene.status()).waits.map(({ reason }) => reason)}` === `${reasons}`);
  await scene.apply({ paused: true });
  await scene.reaches('UpToDate', 'Paused');
  expect(await theatre.rollouts.request(scene.pool, { name: 'resume' })).toMatchObject({ level: 'warning' });
  await theatre.rollouts.clearGate(scene.pool, 'first');
  await theatre.rollouts.pause(scene.pool);
  await waitsAre('Paused', 'PausedInSpec', 'Gate');
  await scene.apply({ paused: false, minReadySeconds: 1 });
  await waitsAre('Paused', 'Gate');

  await theatre.rollouts.abort(scene.pool);
  await scene.reaches('Stalled', 'Aborted');
  expect(await theatre.rollouts.isRunning(scene.pool)).toBe(false);
  await scene.run('retry', scene.pool);
  await scene.reaches('Ready', 'Gate');
  expect((await scene.read()).metadata.annotations ?? {}).toEqual({});
  expect(scene.reboots()).toEqual([0]);
});

test.concurrent('a dependant follows the digest of the pool before it, and a rollback holds it', async () => {
  const [first, second] = await Promise.all([resourceScene({ nodes: 1 }), resourceScene({ nodes: 1 })]);
  const bad = await theatre.registry.push(`acme/os:${first.pool}`);
  const image = { ref: bad.ref };
  await second.apply({ gates: ['signoff'] }, { image, dependsOn: [first.pool] });
  await second.reaches('Degraded', 'InvalidSpec');
  await first.apply({}, { image });
  await second.reaches('Ready', 'Gate');
  expect(first.digests()).toEqual([bad.digest]);

  await theatre.rollouts.rollback(first.pool);
  await first.reaches('Ready', 'RolledBack', { memory: { rejectedDigests: [bad.digest] } });
  await eventually(async () => (await second.handle.query('spec')).heldBy?.length > 0);
  await theatre.rollouts.clearGate(second.pool, 'signoff');
  await second.reaches('Ready', 'Dependency');
  expect([first.reboots(), second.reboots()]).toEqual([[2], [0]]);

  const { digest } = await theatre.registry.push(`acme/os:${first.pool}`);
  await second.apply({}, { image, dependsOn: [first.pool] });
  await second.reaches('Ready', 'AllUpdated', { deployedDigest: digest });
  expect([first.reboots(), second.reboots()]).toEqual([[3], [1]]);
});

test.concurrent('a skipped node stays skipped until asked for, and a node may ask for a reboot', async () => {
  const scene = await resourceScene({ nodes: 1, rollout: { rebootOnRequest: true, paused: true } });
  const [node] = scene.names;
  await scene.apply();
  await scene.reaches('Ready', 'Paused');
  await theatre.rollouts.skipNode(scene.pool, node);
  await scene.apply({ paused: false });
  await scene.reaches('Ready', 'NodesSkipped', { updatedCount: 0 });
  await scene.run('retry', scene.pool, node);
  await scene.reaches('Ready', 'AllUpdated', { updatedCount: 1 });

  await scene.patchNode(node, { metadata: { annotations: { 'bootc.dev/reboot-needed': 'true' } } });
  await eventually(async () => !(await scene.node(node)).metadata.annotations?.['bootc.dev/reboot-needed']);
  await scene.reaches('Ready', 'AllUpdated');
  expect(scene.reboots()).toEqual([2]);
});

test.concurrent('while a moved tag waits for approval, nodes catch up and reboot on the approved image', async () => {
  const scene = await resourceScene({ nodes: 1, rollout: { rebootOnRequest: true } });
  const { pool, fleet } = scene;
  const [first, joiner] = [scene.names[0], `${pool}-new`];
  const approved = await theatre.registry.push(`acme/os:${pool}`);
  await scene.apply({}, { image: { ref: approved.ref, updatePolicy: 'Manual' } });
  await scene.reaches('Ready', 'AllUpdated');
  const moved = await theatre.registry.push(`acme/os:${pool}`);
  await scene.reaches('Ready', 'ImageApproval');

  const catchesUp = async (name, reboots) => {
    await eventually(() => fleet.node(name).reboots === reboots);
    await eventually(async () => !(await scene.isCordoned(name)));
    await scene.untilWait('ImageApproval');
  };

  await fleet.addNodes({ names: [joiner] });
  await catchesUp(joiner, 1);
  await scene.reaches('Ready', 'ImageApproval', { nodeCount: 2 });
  expect(scene.digests()).toEqual([approved.digest, approved.digest]);

  await scene.patchNode(first, { metadata: { annotations: { 'bootc.dev/reboot-needed': 'true' } } });
  await catchesUp(first, 2);
  await scene.reaches('Ready', 'ImageApproval');
  expect(scene.digests()).toEqual([approved.digest, approved.digest]);

  await runOn(fleet.node(joiner).host.machine, ['bootc', 'rollback']);
  await eventually(async () => JSON.stringify((await scene.bootcNode(joiner)).status).includes('rollback is queued'));
  fleet.node(joiner).reboot();
  await scene.reaches('Ready', 'ImageApproval', { memory: { skippedNodes: [{ name: joiner }] } });

  // A blocked drain keeps the next catch-up open, so that it is the one to take the approval.
  await scene.blockDrainOf(first);
  await scene.patchNode(first, { metadata: { annotations: { 'bootc.dev/reboot-needed': 'true' } } });
  await eventually(() => scene.isCordoned(first));
  await scene.run('approve', pool, '--digest', moved.digest);
  await eventually(async () => (await scene.bootcNode(first)).status.staged?.imageDigest === moved.digest);
  expect((await scene.bootcNode(joiner)).spec.desiredImage).toBe(theatre.oldImage.pinned);
  expect(scene.reboots()).toEqual([2, 2]);
});

test.concurrent('a pause that the pool remembers holds a reboot from the CLI', async () => {
  const scene = await resourceScene({ nodes: 1 });
  await scene.apply();
  await scene.reaches('Ready', 'AllUpdated');
  await theatre.kube.patch(`${paths.pools(scene.pool)}/status`, { status: { memory: { pause: { by: 'oncall' } } } });

  await scene.run('reboot', scene.pool);

  expect((await scene.untilPhase('Paused')).pause.by).toBe('oncall');
  expect(scene.reboots()).toEqual([1]);
});

test.concurrent('a skip outlasts a terminated rollout', async () => {
  const scene = await resourceScene({ nodes: 2, rollout: { gates: ['signoff'] } });
  await scene.apply();
  await scene.reaches('Ready', 'Gate');
  await theatre.rollouts.request(scene.pool, { name: 'skipNode', node: scene.names[0] });
  await theatre.rollouts.client.workflow.getHandle(`pool/${scene.pool}`).terminate();
  await scene.reaches('Stalled', 'Aborted');
  // As a controller that was down all along would find it.
  const { endings } = await new RolloutReader(new Gateway(theatre.rollouts.client), scene.pool).read('1970-01-01');
  expect(endings).toMatchObject([{ kind: 'terminated', brief: { skipped: [scene.names[0]] } }]);

  await scene.apply({ gates: [] });
  await scene.reaches('Ready', 'NodesSkipped', { updatedCount: 1 });
  expect(scene.reboots()).toEqual([0, 1]);
});

test.concurrent('a node that is rolled back by hand is left alone, and a new pull secret reaches it', async () => {
  const scene = await resourceScene({ nodes: 1 });
  const [node] = scene.names;
  const pullSecretRef = { name: 'pull', namespace: scene.pool };
  const setPassword = (password) => {
    const config = JSON.stringify({ auths: { 'registry.example': { auth: btoa(`ci:${password}`) } } });
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: pullSecretRef,
      data: { '.dockerconfigjson': btoa(config) },
    };
    return theatre.kube.apply(paths.secrets(scene.pool, 'pull'), secret, 'git');
  };
  await setPassword('first');
  await scene.apply({}, { pullSecretRef });
  await scene.reaches('Ready', 'AllUpdated');

  await runOn(scene.fleet.node(node).host.machine, ['bootc', 'rollback']);
  scene.fleet.node(node).reboot();
  await scene.reaches('Ready', 'NodesSkipped', { updatedCount: 0 });
  const { pullSecretHash } = (await scene.bootcNode(node)).spec;
  await setPassword('second');
  await eventually(async () => (await scene.bootcNode(node)).spec.pullSecretHash !== pullSecretHash);
  expect((await scene.bootcNode(node)).spec.desiredImage).toBe(theatre.oldImage.pinned);
  expect(await theatre.rollouts.history(scene.pool)).toHaveLength(1);
});

test.concurrent('deleting a pool mid-drain restores its nodes before the finalizer goes', async () => {
  const scene = await resourceScene({ nodes: 1 });
  const [node] = scene.names;
  await scene.blockDrainOf(node);
  await scene.apply();
  await eventually(() => scene.isCordoned(node));
  await theatre.kube.delete(paths.pools(scene.pool));
  await eventually(async () => !(await theatre.kube.find(paths.pools(scene.pool))));
  expect([await scene.isCordoned(node), await scene.bootcNode(node)]).toEqual([false, undefined]);
  expect(await scene.finish()).toMatchObject({ phase: 'Aborted' });
  expect(scene.reboots()).toEqual([0]);
});

test.concurrent(
  "bootc-operator's startup taint is lifted with no setting, once a node is well on the image",
  async () => {
    const taints = [{ key: 'bootc.dev/os-not-ready', effect: 'NoSchedule' }];
    const scene = await resourceScene({ nodes: 1, node: { taints }, rollout: { gates: ['signoff'] } });
    const [old, current, late] = [scene.names[0], `${scene.pool}-current`, `${scene.pool}-late`];
    const isTainted = async (name) => (await scene.node(name)).spec.taints !== undefined;
    const [, lateNode] = await scene.fleet.addNodes({ names: [current, late], image: theatre.image.pinned });
    await lateNode.setReady(false);
    await scene.apply();
    await scene.reaches('Ready', 'Gate');
    await eventually(async () => !(await isTainted(current)));
    expect(await isTainted(old)).toBe(true);

    // The budget counts a node that is NotReady.
    await scene.apply({ gates: [], maxUnavailable: 2 });
    await eventually(async () => !(await isTainted(old)));
    expect([scene.reboots(), await isTainted(late)]).toEqual([[1, 0, 0], true]);
    await lateNode.setReady(true);
    await eventually(async () => !(await isTainted(late)));
    await scene.reaches('Ready', 'AllUpdated');

    // No rollout is open now, so this is the controller's work.
    await scene.patchNode(current, { spec: { taints } });
    await eventually(async () => !(await isTainted(current)));
    expect(scene.reboots()).toEqual([1, 0, 0]);
  },
);

test.concurrent("bootc-operator's slots are taken over, with the cordons that they found", async () => {
  const scene = await resourceScene({ nodes: 2, rollout: { maxUnavailable: 2 } });
  const [rebooted, draining] = scene.names;
  // An unknown dependency keeps the controller off the pool while the operator's state is laid out.
  const { metadata } = await scene.apply({}, { dependsOn: ['not-yet'] });
  const owner = { apiVersion: 'node.bootc.dev/v1alpha1', kind: 'BootcNodePool', name: scene.pool, uid: metadata.uid };
  const slots = [
    [rebooted, 'Booted', 'false'],
    [draining, 'Staged', 'true'],
  ];
  for (const [name, desiredImageState, wasCordoned] of slots) {
    await scene.patchNode(name, { metadata: { labels: { 'bootc.dev/managed': '' } }, spec: { unschedulable: true } });
    const annotations = { 'bootc.dev/in-reboot-slot': '', 'bootc.dev/was-cordoned': wasCordoned };
    await theatre.kube.create(paths.bootcNodes(), {
      apiVersion: owner.apiVersion,
      kind: 'BootcNode',
      metadata: { name, annotations, ownerReferences: [owner] },
      spec: { desiredImage: theatre.image.pinned, desiredImageState },
    });
  }
  await eventually(() => scene.fleet.node(rebooted).reboots === 1);

  await scene.apply();
  await scene.reaches('Ready', 'AllUpdated', { updatedCount: 2 });
  expect(scene.reboots()).toEqual([1, 1]);
  expect(await Promise.all(scene.names.map(scene.isCordoned))).toEqual([false, true]);
});

test('SIGTERM ends each replica cleanly', async () => {
  for (const { child } of replicas) child.kill('SIGTERM');
  await Promise.all(replicas.map(({ ended }) => ended));
  expect(replicas.map(({ child }) => child.exitCode)).toEqual([0, 0]);
});
