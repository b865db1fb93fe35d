import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { createStatefulSet } from '../../sandbox/workloads.js';
import { useTheatre } from '../support/scene.js';
import { eventually } from '../support/wait.js';

const theatre = useTheatre();

describe.concurrent('a rollout', () => {
  test('takes every node to the image once, within the budget and with its workloads kept up', async () => {
    const scene = await theatre.scene({ nodes: 6, rollout: { maxUnavailable: '33%' }, referee: { maxUnavailable: 2 } });
    await Promise.all([
      scene.deployment({ replicas: 6, budget: { maxUnavailable: 1 } }),
      createStatefulSet(theatre.kube, { ...scene.placed, name: 'db', replicas: 3, budget: { maxUnavailable: 1 } }),
      scene.daemonSet(),
    ]);
    await scene.start();

    const summary = await scene.finish();

    expect(summary).toMatchObject({ phase: 'Succeeded', counts: { total: 6, done: 6 }, leftCordoned: [] });
    expect(summary.changed).toEqual([{ previousImage: theatre.oldImage.pinned, nodes: scene.names }]);
    expect(await scene.handle.result()).toEqual(summary);
    expect(scene.digests()).toEqual(Array(6).fill(theatre.image.digest));
    expect(scene.reboots()).toEqual(Array(6).fill(1));
    expect(scene.referee.peakOut()).toBe(2);
    expect((await scene.node(scene.names[0])).metadata.labels).toHaveProperty(['bootc.dev/managed'], '');
    expect((await scene.bootcNode(scene.names[0])).metadata.labels).toEqual({ 'bootc.dev/pool': scene.pool });
  });

  test('goes in name order, and does not touch a node that is on the target', async () => {
    const scene = await theatre.scene();
    await scene.fleet.addNodes({ names: [`${scene.pool}-0`], image: theatre.image.pinned });
    await scene.start();

    await scene.finish();

    expect(scene.referee.cordonOrder()).toEqual(scene.names);
    expect(scene.reboots()).toEqual([1, 1, 1, 0]);
  });

  test('writes nothing the second time', async () => {
    const scene = await theatre.scene({ nodes: 2 });
    await scene.start();
    await scene.finish();
    const versions = () =>
      Promise.all(scene.names.map(async (name) => (await scene.bootcNode(name)).metadata.generation));
    const before = await versions();

    await scene.start();

    expect(await scene.finish()).toMatchObject({ counts: { done: 2 }, changed: [] });
    expect(await versions()).toEqual(before);
  });

  test("gives each node its own architecture's digest, and resolves the tag only once", async () => {
    const image = await theatre.registry.push('acme/multi:stable', { architectures: ['amd64', 'arm64'] });
    const scene = await theatre.scene({ nodes: 1, spec: { image: { ref: image.ref } }, rollout: { paused: true } });
    await scene.fleet.addNodes({ names: [`${scene.pool}-arm`], architecture: 'arm64' });
    await scene.start();
    await scene.untilPhase('Paused');
    await theatre.registry.push('acme/multi:stable', { architectures: ['amd64', 'arm64'] });

    await scene.update({ paused: false });

    await scene.finish();
    expect(scene.digests()).toEqual([image.architectures.amd64, image.architectures.arm64]);
  });

  test('pulls on no more nodes at once than maxStaging', async () => {
    const scene = await theatre.scene({ nodes: 4, rollout: { maxStaging: 2, paused: true } });
    for (const node of scene.fleet.nodes) node.pauseDaemon();
    await scene.start();

    await scene.until(({ nodes }) => nodes.filter(({ wait }) => wait.reason === 'DaemonSilent').length === 2);

    const asked = await Promise.all(scene.names.map(async (name) => (await scene.bootcNode(name)) !== undefined));
    expect(asked).toEqual([true, true, false, false]);
    for (const node of scene.fleet.nodes) node.resumeDaemon();
    await scene.until(({ counts, phase }) => counts.staged === 4 && phase === 'Paused');
  });

  test('counts members that are NotReady against the budget until someone skips them', async () => {
    const scene = await theatre.scene();
    await scene.fleet.node(scene.names[0]).setReady(false);
    await scene.start();

    expect((await scene.untilWait('BudgetFull')).message).toContain(scene.names[0]);
    expect(scene.referee.cordonOrder()).toEqual([]);

    await scene.referee.note({ kind: 'skip', node: scene.names[0] });
    await theatre.rollouts.skipNode(scene.pool, scene.names[0]);
    expect(await scene.finish()).toMatchObject({ phase: 'Succeeded', skipped: [scene.names[0]] });
    expect(scene.reboots()).toEqual([0, 1, 1]);
  });

  test('puts a NotReady node off to the end, names it, and takes it once it is Ready', async () => {
    const scene = await theatre.scene({ rollout: { maxUnavailable: 2 } });
    await scene.fleet.node(scene.names[0]).setReady(false);
    await scene.start();

    const status = await scene.until((status) => status.counts.done === 2 && status.phase === 'Waiting' && status);

    expect(status.waits).toMatchObject([{ reason: 'NodesPutOff', message: expect.stringContaining(scene.names[0]) }]);
    expect(status.nodes).toMatchObject([{ name: scene.names[0], phase: 'PutOff', wait: { reason: 'NotReady' } }]);
    await scene.fleet.node(scene.names[0]).setReady(true);
    await scene.finish();
    expect(scene.reboots()).toEqual([1, 1, 1]);
  });

  test("counts an admin's cordon if asked to, and leaves it and the admin's label in place", async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { countAsUnavailable: ['NotReady', 'Cordoned'] } });
    const [first, second] = scene.names;
    const label = 'node.kubernetes.io/exclude-from-external-load-balancers';
    await scene.patchNode(second, { metadata: { labels: { [label]: 'true' } }, spec: { unschedulable: true } });
    await scene.start();

    await scene.until(({ counts, waits }) => counts.done === 1 && waits[0]?.reason === 'BudgetFull');

    expect(scene.reboots()).toEqual([0, 1]);
    expect(await scene.node(second)).toMatchObject({
      metadata: { labels: { [label]: 'true' } },
      spec: { unschedulable: true },
    });
    await scene.patchNode(second, { spec: { unschedulable: null } });
    await scene.finish();
    expect(await scene.isCordoned(first)).toBe(false);
  });

  test('holds at a budget of 0, and goes on when it is raised', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { maxUnavailable: 0 } });
    await scene.start();
    expect((await scene.untilWait('NoBudget')).message).toContain(scene.names[0]);

    await scene.referee.note({ kind: 'budget', maxUnavailable: 1 });
    await scene.update({ maxUnavailable: 1 });

    expect(await scene.finish()).toMatchObject({ counts: { done: 2 } });
  });

  test('keeps load balancers and autoscalers off a node only while it is in its slot', async () => {
    const scene = await theatre.scene({ nodes: 1 });
    const unblock = await scene.blockDrainOf(scene.names[0]);
    await scene.start();
    await scene.untilNodeWait('DisruptionBudget');

    const { labels, annotations } = (await scene.node(scene.names[0])).metadata;
    expect(labels['node.kubernetes.io/exclude-from-external-load-balancers']).toBe('true');
    expect(annotations).toEqual({
      'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true',
      'karpenter.sh/do-not-disrupt': 'true',
    });

    await unblock();
    await scene.finish();
    const after = (await scene.node(scene.names[0])).metadata;
    expect(after.labels).not.toHaveProperty(['node.kubernetes.io/exclude-from-external-load-balancers']);
    expect(after.annotations ?? {}).toEqual({});
  });
});

describe.concurrent('steering', () => {
  test('a pause restores a node that is draining, and staging goes on', async () => {
    const scene = await theatre.scene();
    const unblock = await scene.blockDrainOf(scene.names[0]);
    await scene.start();
    await scene.untilNodeWait('DisruptionBudget');

    await theatre.rollouts.pause(scene.pool, { by: 'on-call', reason: 'incident' });
    const status = await scene.untilPhase('Paused');
    await scene.referee.note({ kind: 'closed' });

    expect(status.waits).toMatchObject([{ reason: 'Paused', message: 'Paused by on-call: incident' }]);
    expect(await scene.isCordoned(scene.names[0])).toBe(false);
    await unblock();
    await scene.until(({ counts }) => counts.staged === 3);
    expect(scene.reboots()).toEqual([0, 0, 0]);

    await scene.referee.note({ kind: 'open' });
    await theatre.rollouts.resume(scene.pool);
    await scene.finish();
    expect(scene.reboots()).toEqual([1, 1, 1]);
  });

  test('a pause sees a permitted node through, and resume does not override the spec', async () => {
    const scene = await theatre.scene({ nodes: 2 });
    const first = scene.fleet.node(scene.names[0]);
    first.neverReturn();
    await scene.start();
    await eventually(() => first.reboots === 1);

    await scene.update({ paused: true });
    await scene.untilPhase('Paused');
    await scene.referee.note({ kind: 'closed' });
    first.bringBack();
    await scene.until(({ counts }) => counts.done === 1);

    expect(await theatre.rollouts.request(scene.pool, { name: 'resume' })).toMatchObject({ level: 'warning' });
    expect(await scene.status()).toMatchObject({ phase: 'Paused', waits: [{ reason: 'PausedInSpec' }] });
    expect(await scene.isCordoned(first.name)).toBe(false);
    expect(await scene.referee.violations()).toEqual([]);
    expect(scene.reboots()).toEqual([1, 0]);
  });

  test('a bad payload shows in the status and harms nothing', async () => {
    const scene = await theatre.scene({ nodes: 1, rollout: { paused: true } });
    await scene.start();
    await scene.untilPhase('Paused');

    for (const [name, payload] of [
      ['skipNode', { nod: 'x' }],
      ['pause', 7],
      ['retryNode', { node: 'constructor' }],
      ['puase', {}],
      ['report', 3],
    ]) {
      await scene.handle.signal(name, payload);
    }

    const notices = await scene.until(({ notices }) => notices.length === 4 && notices);
    expect(notices.map(({ level, message }) => `${level} ${message}`)).toEqual([
      expect.stringMatching(/^warning skipNode was refused: node: /),
      expect.stringMatching(/^warning pause was refused: /),
      'warning retryNode was refused: constructor is not a member of the pool.',
      expect.stringMatching(/^warning There is no signal "puase"/),
    ]);
    await scene.update({ paused: false });
    expect(await scene.finish()).toMatchObject({ phase: 'Succeeded' });
  });

  test('a new image revokes the permission for the old one, and the node keeps its slot', async () => {
    const scene = await theatre.scene({ nodes: 2 });
    const first = scene.fleet.node(scene.names[0]);
    const unblock = await scene.blockDrainOf(first.name);
    await scene.start();
    await scene.untilNodeWait('DisruptionBudget');
    first.pauseDaemon();
    await unblock();
    await eventually(async () => (await scene.bootcNode(first.name)).spec.desiredImageState === 'Booted');

    await scene.referee.note({ kind: 'retarget' });
    expect(await scene.update({}, { image: { ref: theatre.nextImage.ref } })).toEqual({
      digest: theatre.nextImage.digest,
    });

    expect(await scene.untilNodeWait('Revoking')).toMatchObject({ name: first.name, holdsSlot: true });
    expect((await scene.bootcNode(first.name)).spec.desiredImageState).toBe('Staged');
    first.resumeDaemon();
    await scene.finish();
    expect(scene.digests()).toEqual([theatre.nextImage.digest, theatre.nextImage.digest]);
    expect(scene.reboots()).toEqual([1, 1]);
    expect(scene.referee.cordonOrder()).toEqual(scene.names);
  });

  test('a refused update leaves the rollout as it was', async () => {
    const scene = await theatre.scene({ nodes: 1, rollout: { paused: true } });
    await scene.start();
    await scene.untilPhase('Paused');

    await expect(
      scene.update({ paused: false }, { image: { ref: `${theatre.image.repository}:typo` } }),
    ).rejects.toThrow(/typo/);
    const raw = scene.handle.executeUpdate('updateSpec', { args: [scene.manifest({ maxUnavailable: '2.5%' })] });
    await expect(raw).rejects.toMatchObject({
      cause: { message: expect.stringContaining('spec.rollout.maxUnavailable') },
    });

    expect(await scene.status()).toMatchObject({ phase: 'Paused', image: { digest: theatre.image.digest } });
  });

  test('cancelling restores the draining node, withdraws staged images and closes as cancelled', async () => {
    const scene = await theatre.scene();
    await scene.blockDrainOf(scene.names[0]);
    await scene.start();
    await scene.untilNodeWait('DisruptionBudget');
    await scene.until(({ counts }) => counts.staged === 2);

    await scene.handle.cancel();

    expect(await scene.finish()).toMatchObject({ phase: 'Aborted', counts: { done: 0 } });
    expect((await scene.handle.describe()).status.name).toBe('CANCELLED');
    for (const name of scene.names)
      expect((await scene.bootcNode(name)).spec.desiredImage).toBe(theatre.oldImage.pinned);
    expect(scene.reboots()).toEqual([0, 0, 0]);
  });
});

describe.concurrent('membership', () => {
  test('a node that joins goes after the others', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { paused: true } });
    await scene.start();
    await scene.untilPhase('Paused');
    await scene.fleet.addNodes({ names: [`${scene.pool}-0`] });
    await scene.until(({ counts }) => counts.staged === 3);

    await scene.update({ paused: false });

    await scene.finish();
    expect(scene.referee.cordonOrder()).toEqual([...scene.names, `${scene.pool}-0`]);
  });

  test('a wider selector takes in all its nodes, past the limit on joiners', async () => {
    const scene = await theatre.scene({ nodes: 1, rollout: { paused: true, maxStaging: 1 } });
    const names = Array.from({ length: 22 }, (_, index) => `${scene.pool}-more-${index}`);
    for (const node of await scene.fleet.addNodes({ names, labels: { pool: 'more', with: scene.pool } }))
      node.pauseDaemon();
    await scene.start();
    await scene.untilPhase('Paused');

    await scene.update({}, { nodeSelector: { matchLabels: { with: scene.pool } } });

    await scene.until(({ counts }) => counts.total === 22);
  });

  test('a node that leaves mid-drain is restored and released', async () => {
    const scene = await theatre.scene({ nodes: 2 });
    await scene.blockDrainOf(scene.names[0]);
    await scene.start();
    await scene.untilNodeWait('DisruptionBudget');

    await scene.patchNode(scene.names[0], { metadata: { labels: { pool: null } } });

    expect(await scene.finish()).toMatchObject({ counts: { total: 1, done: 1 } });
    expect((await scene.node(scene.names[0])).metadata.labels).not.toHaveProperty(['bootc.dev/managed']);
    expect(await scene.bootcNode(scene.names[0])).toBeUndefined();
    expect(scene.reboots()).toEqual([0, 1]);
  });

  test('a node that is replaced mid-drain frees its slot, and the replacement starts afresh', async () => {
    const scene = await theatre.scene({ nodes: 2 });
    const unblock = await scene.blockDrainOf(scene.names[0]);
    await scene.start();
    await scene.untilNodeWait('DisruptionBudget');

    await scene.fleet.replace(scene.names[0]);
    await unblock();

    expect(await scene.finish()).toMatchObject({ phase: 'Succeeded', counts: { total: 2, done: 2 } });
    expect(scene.reboots()).toEqual([1, 1]);
  });

  test('a BootcNode that is deleted is put back', async () => {
    const scene = await theatre.scene({ nodes: 1, rollout: { paused: true } });
    await scene.start();
    await scene.until(({ counts }) => counts.staged === 1);

    await theatre.kube.delete(paths.bootcNodes(scene.names[0]));

    expect((await eventually(() => scene.bootcNode(scene.names[0]))).spec.desiredImage).toBe(theatre.image.pinned);
    await scene.update({ paused: false });
    await scene.finish();
    expect(scene.reboots()).toEqual([1]);
  });

  test('a node that another pool owns is left alone and reported', async () => {
    const scene = await theatre.scene({ nodes: 2 });
    const metadata = { name: scene.names[0], labels: { 'bootc.dev/pool': 'storage' } };
    const spec = { desiredImage: theatre.oldImage.pinned, desiredImageState: 'Staged' };
    await theatre.kube.create(paths.bootcNodes(), {
      apiVersion: 'node.bootc.dev/v1alpha1',
      kind: 'BootcNode',
      metadata,
      spec,
    });
    await scene.start();

    expect(await scene.finish()).toMatchObject({
      counts: { total: 1 },
      conflicts: [{ node: scene.names[0], pool: 'storage' }],
    });
    expect((await scene.bootcNode(scene.names[0])).spec).toEqual(spec);
  });
});
