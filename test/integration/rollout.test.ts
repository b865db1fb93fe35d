import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { createStatefulSet } from '../../sandbox/workloads.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();

describe.concurrent('a rollout', () => {
  test('takes every node to the image once, within the budget and with its workloads kept up', async () => {
    const fixture = await testbed.fixture({
      nodes: 6,
      rollout: { maxUnavailable: '33%' },
      referee: { maxUnavailable: 2 },
    });
    await Promise.all([
      fixture.deployment({ replicas: 6, budget: { maxUnavailable: 1 } }),
      createStatefulSet(testbed.kube, { ...fixture.placed, name: 'db', replicas: 3, budget: { maxUnavailable: 1 } }),
      fixture.daemonSet(),
    ]);
    await fixture.start();

    const summary = await fixture.finish();

    expect(summary).toMatchObject({ phase: 'Succeeded', counts: { total: 6, done: 6 }, leftCordoned: [] });
    expect(summary.changed).toEqual([{ previousImage: testbed.oldImage.pinned, nodes: fixture.names }]);
    expect(await fixture.handle.result()).toEqual(summary);
    expect(fixture.digests()).toEqual(Array(6).fill(testbed.image.digest));
    expect(fixture.reboots()).toEqual(Array(6).fill(1));
    expect(fixture.referee.peakOut()).toBe(2);
    expect((await fixture.node(fixture.names[0])).metadata.labels).toHaveProperty(['bootc.dev/managed'], '');
    expect((await fixture.bootcNode(fixture.names[0])).metadata.labels).toEqual({ 'bootc.dev/pool': fixture.pool });
  });

  test("runs its nodes on a task queue of their own, where they cannot hold up the pool's tasks", async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    await fixture.start();
    await fixture.finish();

    const child = testbed.client.workflow.getHandle(`node/${fixture.names[0]}`);
    expect((await fixture.handle.describe()).taskQueue).toBe('bootc-rollout');
    expect((await child.describe()).taskQueue).toBe('bootc-rollout-nodes');
  });

  test('goes in name order, and does not touch a node that is on the target', async () => {
    const fixture = await testbed.fixture();
    await fixture.fleet.addNodes({ names: [`${fixture.pool}-0`], image: testbed.image.pinned });
    await fixture.start();

    await fixture.finish();

    expect(fixture.referee.cordonOrder()).toEqual(fixture.names);
    expect(fixture.reboots()).toEqual([1, 1, 1, 0]);
  });

  test('writes nothing the second time', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    await fixture.start();
    await fixture.finish();
    const versions = () =>
      Promise.all(fixture.names.map(async (name) => (await fixture.bootcNode(name)).metadata.generation));
    const before = await versions();

    await fixture.start();

    expect(await fixture.finish()).toMatchObject({ counts: { done: 2 }, changed: [] });
    expect(await versions()).toEqual(before);
  });

  test("gives each node its own architecture's digest, and resolves the tag only once", async () => {
    const image = await testbed.registry.push('acme/multi:stable', { architectures: ['amd64', 'arm64'] });
    const fixture = await testbed.fixture({ nodes: 1, spec: { image: { ref: image.ref } }, rollout: { paused: true } });
    await fixture.fleet.addNodes({ names: [`${fixture.pool}-arm`], architecture: 'arm64' });
    await fixture.start();
    await fixture.untilPhase('Paused');
    await testbed.registry.push('acme/multi:stable', { architectures: ['amd64', 'arm64'] });

    await fixture.update({ paused: false });

    await fixture.finish();
    expect(fixture.digests()).toEqual([image.architectures.amd64, image.architectures.arm64]);
  });

  test('pulls on no more nodes at once than maxStaging', async () => {
    const fixture = await testbed.fixture({ nodes: 4, rollout: { maxStaging: 2, paused: true } });
    for (const node of fixture.fleet.nodes) node.pauseDaemon();
    await fixture.start();

    await fixture.until(({ nodes }) => nodes.filter(({ wait }) => wait.reason === 'DaemonSilent').length === 2);

    const asked = await Promise.all(fixture.names.map(async (name) => (await fixture.bootcNode(name)) !== undefined));
    expect(asked).toEqual([true, true, false, false]);
    for (const node of fixture.fleet.nodes) node.resumeDaemon();
    await fixture.until(({ counts, phase }) => counts.staged === 4 && phase === 'Paused');
  });

  test('counts members that are NotReady against the budget until someone skips them', async () => {
    const fixture = await testbed.fixture();
    await fixture.fleet.node(fixture.names[0]).setReady(false);
    await fixture.start();

    expect((await fixture.untilWait('BudgetFull')).message).toContain(fixture.names[0]);
    expect(fixture.referee.cordonOrder()).toEqual([]);

    await fixture.referee.note({ kind: 'skip', node: fixture.names[0] });
    await testbed.rollouts.skipNode(fixture.pool, fixture.names[0]);
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', skipped: [fixture.names[0]] });
    expect(fixture.reboots()).toEqual([0, 1, 1]);
  });

  test('puts a NotReady node off to the end, names it, and takes it once it is Ready', async () => {
    const fixture = await testbed.fixture({ rollout: { maxUnavailable: 2 } });
    await fixture.fleet.node(fixture.names[0]).setReady(false);
    await fixture.start();

    const status = await fixture.until((status) => status.counts.done === 2 && status.phase === 'Waiting' && status);

    expect(status.waits).toMatchObject([{ reason: 'NodesPutOff', message: expect.stringContaining(fixture.names[0]) }]);
    expect(status.nodes).toMatchObject([{ name: fixture.names[0], phase: 'PutOff', wait: { reason: 'NotReady' } }]);
    await fixture.fleet.node(fixture.names[0]).setReady(true);
    await fixture.finish();
    expect(fixture.reboots()).toEqual([1, 1, 1]);
  });

  test("counts an admin's cordon if asked to, and leaves it and the admin's label in place", async () => {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { countAsUnavailable: ['NotReady', 'Cordoned'] } });
    const [first, second] = fixture.names;
    const label = 'node.kubernetes.io/exclude-from-external-load-balancers';
    await fixture.patchNode(second, { metadata: { labels: { [label]: 'true' } }, spec: { unschedulable: true } });
    await fixture.start();

    await fixture.until(({ counts, waits }) => counts.done === 1 && waits[0]?.reason === 'BudgetFull');

    expect(fixture.reboots()).toEqual([0, 1]);
    expect(await fixture.node(second)).toMatchObject({
      metadata: { labels: { [label]: 'true' } },
      spec: { unschedulable: true },
    });
    await fixture.patchNode(second, { spec: { unschedulable: null } });
    await fixture.finish();
    expect(await fixture.isCordoned(first)).toBe(false);
  });

  test('holds at a budget of 0, and goes on when it is raised', async () => {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { maxUnavailable: 0 } });
    await fixture.start();
    expect((await fixture.untilWait('NoBudget')).message).toContain(fixture.names[0]);

    await fixture.referee.note({ kind: 'budget', maxUnavailable: 1 });
    await fixture.update({ maxUnavailable: 1 });

    expect(await fixture.finish()).toMatchObject({ counts: { done: 2 } });
  });

  test('keeps load balancers and autoscalers off a node only while it is in its slot', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const unblock = await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');

    const { labels, annotations } = (await fixture.node(fixture.names[0])).metadata;
    expect(labels['node.kubernetes.io/exclude-from-external-load-balancers']).toBe('true');
    expect(annotations).toEqual({
      'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true',
      'karpenter.sh/do-not-disrupt': 'true',
    });

    await unblock();
    await fixture.finish();
    const after = (await fixture.node(fixture.names[0])).metadata;
    expect(after.labels).not.toHaveProperty(['node.kubernetes.io/exclude-from-external-load-balancers']);
    expect(after.annotations ?? {}).toEqual({});
  });
});

describe.concurrent('steering', () => {
  test('a pause restores a node that is draining, and staging goes on', async () => {
    const fixture = await testbed.fixture();
    const unblock = await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');

    await testbed.rollouts.pause(fixture.pool, { by: 'on-call', reason: 'incident' });
    const status = await fixture.untilPhase('Paused');
    await fixture.referee.note({ kind: 'closed' });

    expect(status.waits).toMatchObject([{ reason: 'Paused', message: 'Paused by on-call: incident' }]);
    expect(await fixture.isCordoned(fixture.names[0])).toBe(false);
    await unblock();
    await fixture.until(({ counts }) => counts.staged === 3);
    expect(fixture.reboots()).toEqual([0, 0, 0]);

    await fixture.referee.note({ kind: 'open' });
    await testbed.rollouts.resume(fixture.pool);
    await fixture.finish();
    expect(fixture.reboots()).toEqual([1, 1, 1]);
  });

  test('a pause sees a permitted node through, and resume does not override the spec', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const first = fixture.fleet.node(fixture.names[0]);
    first.neverReturn();
    await fixture.start();
    await eventually(() => first.reboots === 1);

    await fixture.update({ paused: true });
    await fixture.untilPhase('Paused');
    await fixture.referee.note({ kind: 'closed' });
    first.bringBack();
    await fixture.until(({ counts }) => counts.done === 1);

    expect(await testbed.rollouts.request(fixture.pool, { name: 'resume' })).toMatchObject({ level: 'warning' });
    expect(await fixture.status()).toMatchObject({ phase: 'Paused', waits: [{ reason: 'PausedInSpec' }] });
    expect(await fixture.isCordoned(first.name)).toBe(false);
    expect(await fixture.referee.violations()).toEqual([]);
    expect(fixture.reboots()).toEqual([1, 0]);
  });

  test('a bad payload shows in the status and harms nothing', async () => {
    const fixture = await testbed.fixture({ nodes: 1, rollout: { paused: true } });
    await fixture.start();
    await fixture.untilPhase('Paused');

    for (const [name, payload] of [
      ['skipNode', { nod: 'x' }],
      ['pause', 7],
      ['retryNode', { node: 'constructor' }],
      ['puase', {}],
      ['report', 3],
    ]) {
      await fixture.handle.signal(name, payload);
    }

    const notices = await fixture.until(({ notices }) => notices.length === 4 && notices);
    expect(notices.map(({ level, message }) => `${level} ${message}`)).toEqual([
      expect.stringMatching(/^warning skipNode was refused: node: /),
      expect.stringMatching(/^warning pause was refused: /),
      'warning retryNode was refused: constructor is not a member of the pool.',
      expect.stringMatching(/^warning There is no signal "puase"/),
    ]);
    await fixture.update({ paused: false });
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
  });

  test('a new image revokes the permission for the old one, and the node keeps its slot', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const first = fixture.fleet.node(fixture.names[0]);
    const unblock = await fixture.blockDrainOf(first.name);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
    first.pauseDaemon();
    await unblock();
    await eventually(async () => (await fixture.bootcNode(first.name)).spec.desiredImageState === 'Booted');

    await fixture.referee.note({ kind: 'retarget' });
    expect(await fixture.update({}, { image: { ref: testbed.nextImage.ref } })).toEqual({
      digest: testbed.nextImage.digest,
    });

    expect(await fixture.untilNodeWait('Revoking')).toMatchObject({ name: first.name, holdsSlot: true });
    expect((await fixture.bootcNode(first.name)).spec.desiredImageState).toBe('Staged');
    first.resumeDaemon();
    await fixture.finish();
    expect(fixture.digests()).toEqual([testbed.nextImage.digest, testbed.nextImage.digest]);
    expect(fixture.reboots()).toEqual([1, 1]);
    expect(fixture.referee.cordonOrder()).toEqual(fixture.names);
  });

  test('a refused update leaves the rollout as it was', async () => {
    const fixture = await testbed.fixture({ nodes: 1, rollout: { paused: true } });
    await fixture.start();
    await fixture.untilPhase('Paused');

    await expect(
      fixture.update({ paused: false }, { image: { ref: `${testbed.image.repository}:typo` } }),
    ).rejects.toThrow(/typo/);
    const raw = fixture.handle.executeUpdate('updateSpec', { args: [fixture.manifest({ maxUnavailable: '2.5%' })] });
    await expect(raw).rejects.toMatchObject({
      cause: { message: expect.stringContaining('spec.rollout.maxUnavailable') },
    });

    expect(await fixture.status()).toMatchObject({ phase: 'Paused', image: { digest: testbed.image.digest } });
  });

  test('cancelling restores the draining node, withdraws staged images and closes as cancelled', async () => {
    const fixture = await testbed.fixture();
    await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
    await fixture.until(({ counts }) => counts.staged === 2);

    await fixture.handle.cancel();

    expect(await fixture.finish()).toMatchObject({ phase: 'Aborted', counts: { done: 0 } });
    expect((await fixture.handle.describe()).status.name).toBe('CANCELLED');
    for (const name of fixture.names)
      expect((await fixture.bootcNode(name)).spec.desiredImage).toBe(testbed.oldImage.pinned);
    expect(fixture.reboots()).toEqual([0, 0, 0]);
  });
});

describe.concurrent('membership', () => {
  test('a node that joins goes after the others', async () => {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { paused: true } });
    await fixture.start();
    await fixture.untilPhase('Paused');
    await fixture.fleet.addNodes({ names: [`${fixture.pool}-0`] });
    await fixture.until(({ counts }) => counts.staged === 3);

    await fixture.update({ paused: false });

    await fixture.finish();
    expect(fixture.referee.cordonOrder()).toEqual([...fixture.names, `${fixture.pool}-0`]);
  });

  test('a wider selector takes in all its nodes, past the limit on joiners', async () => {
    const fixture = await testbed.fixture({ nodes: 1, rollout: { paused: true, maxStaging: 1 } });
    const names = Array.from({ length: 22 }, (_, index) => `${fixture.pool}-more-${index}`);
    for (const node of await fixture.fleet.addNodes({ names, labels: { pool: 'more', with: fixture.pool } }))
      node.pauseDaemon();
    await fixture.start();
    await fixture.untilPhase('Paused');

    await fixture.update({}, { nodeSelector: { matchLabels: { with: fixture.pool } } });

    await fixture.until(({ counts }) => counts.total === 22);
  });

  test('a node that leaves mid-drain is restored and released', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');

    await fixture.patchNode(fixture.names[0], { metadata: { labels: { pool: null } } });

    expect(await fixture.finish()).toMatchObject({ counts: { total: 1, done: 1 } });
    expect((await fixture.node(fixture.names[0])).metadata.labels).not.toHaveProperty(['bootc.dev/managed']);
    expect(await fixture.bootcNode(fixture.names[0])).toBeUndefined();
    expect(fixture.reboots()).toEqual([0, 1]);
  });

  test('a node that is replaced mid-drain frees its slot, and the replacement starts afresh', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const unblock = await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');

    await fixture.fleet.replace(fixture.names[0]);
    await unblock();

    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', counts: { total: 2, done: 2 } });
    expect(fixture.reboots()).toEqual([1, 1]);
  });

  test('a BootcNode that is deleted is put back', async () => {
    const fixture = await testbed.fixture({ nodes: 1, rollout: { paused: true } });
    await fixture.start();
    await fixture.until(({ counts }) => counts.staged === 1);

    await testbed.kube.delete(paths.bootcNodes(fixture.names[0]));

    expect((await eventually(() => fixture.bootcNode(fixture.names[0]))).spec.desiredImage).toBe(testbed.image.pinned);
    await fixture.update({ paused: false });
    await fixture.finish();
    expect(fixture.reboots()).toEqual([1]);
  });

  test('a node that another pool owns is left alone and reported', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const metadata = { name: fixture.names[0], labels: { 'bootc.dev/pool': 'storage' } };
    const spec = { desiredImage: testbed.oldImage.pinned, desiredImageState: 'Staged' };
    await testbed.kube.create(paths.bootcNodes(), {
      apiVersion: 'node.bootc.dev/v1alpha1',
      kind: 'BootcNode',
      metadata,
      spec,
    });
    await fixture.start();

    expect(await fixture.finish()).toMatchObject({
      counts: { total: 1 },
      conflicts: [{ node: fixture.names[0], pool: 'storage' }],
    });
    expect((await fixture.bootcNode(fixture.names[0])).spec).toEqual(spec);
  });
});

test('the pool hears of each phase that lasts, and no step waits for that report', async () => {
  const fixture = await testbed.fixture({ nodes: 1 });
  const [node] = fixture.fleet.nodes;
  const unblock = await fixture.blockDrainOf(node.name);
  node.neverReturn();
  await fixture.start();

  await fixture.until(({ nodes }) => nodes[0]?.phase === 'Draining');
  await unblock();
  await fixture.until(({ nodes }) => nodes[0]?.phase === 'Rebooting');

  const { events } = await testbed.client.workflow.getHandle(`node/${node.name}`).fetchHistory();
  const summaries = events.map(({ userMetadata }) => Buffer.from(userMetadata?.summary?.data ?? []).toString());
  expect(summaries).toContain('"tell the pool: Drained"');
  expect(summaries).not.toContain('"tell the pool: Rebooting"');
  await fixture.referee.note({ kind: 'skip', node: node.name });
  await testbed.rollouts.skipNode(fixture.pool, node.name);
  await fixture.finish();
});
