import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { POD_ANNOTATIONS } from '../../sandbox/fleet.js';
import { useTheatre } from '../support/scene.js';
import { eventually } from '../support/wait.js';

const theatre = useTheatre();

describe.concurrent('a node after its permission', () => {
  test('has not failed if it is well and its uncordon is refused', async () => {
    const scene = await theatre.scene({ nodes: 1 });
    const [node] = scene.fleet.nodes;
    const admission = '/apis/admissionregistration.k8s.io/v1';
    const metadata = { name: scene.pool };
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['nodes'] }];
    const matchConstraints = { resourceRules, objectSelector: { matchLabels: scene.selector } };
    const validations = [{ expression: '!has(oldObject.spec.unschedulable) || has(object.spec.unschedulable)' }];
    await theatre.kube.create(`${admission}/validatingadmissionpolicies`, {
      metadata,
      spec: { matchConstraints, validations },
    });
    const binding = { policyName: scene.pool, validationActions: ['Deny'] };
    await theatre.kube.create(`${admission}/validatingadmissionpolicybindings`, { metadata, spec: binding });
    node.neverReturn();
    await scene.start();
    await eventually(() => node.reboots === 1);
    const uncordon = () =>
      theatre.kube.patch(paths.nodes(node.name), { spec: { unschedulable: null } }, { dryRun: 'All' });
    await eventually(() =>
      uncordon().then(
        () => false,
        (error) => error.status === 422,
      ),
    );

    node.bringBack();

    // That step has no deadline, so the wait cannot end as a failure of the image.
    await scene.until(({ nodes }) => nodes[0]?.phase === 'Releasing' && nodes[0].wait.reason === 'ApiRefused');
    await theatre.kube.delete(`${admission}/validatingadmissionpolicybindings/${scene.pool}`);
    expect(await scene.finish()).toMatchObject({ phase: 'Succeeded', counts: { done: 1, failed: 0 } });
  });

  test('has failed if it comes back on the old image, and is rebooted again only when asked', async () => {
    const scene = await theatre.scene({ nodes: 2 });
    const first = scene.fleet.node(scene.names[0]);
    first.comeBackOnOldImage();
    await scene.start();

    const status = await scene.untilPhase('Halted');

    expect(status.waits).toMatchObject([{ reason: 'FailedNodes' }]);
    expect(status.nodes).toMatchObject([
      { name: first.name, phase: 'Failed', holdsSlot: true, wait: { reason: 'OldImage' } },
    ]);
    expect(await scene.isCordoned(first.name)).toBe(true);
    expect(scene.reboots()).toEqual([1, 0]);

    first.comeBackOnOldImage(false);
    await scene.referee.note({ kind: 'retry', node: first.name });
    await theatre.rollouts.retryNode(scene.pool, first.name);
    expect(await scene.finish()).toMatchObject({ phase: 'Succeeded' });
    expect(scene.reboots()).toEqual([2, 1]);
  });

  test('keeps its slot past the timeout, though its Ready is stale, and recovers by itself', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { rebootTimeoutSeconds: 15 } });
    const first = scene.fleet.node(scene.names[0]);
    first.neverReturn();
    await scene.start();

    expect(await scene.untilNodeWait('RebootTimeout')).toMatchObject({ name: first.name, holdsSlot: true });
    await scene.untilPhase('Halted');
    expect(scene.referee.cordonOrder()).toEqual([first.name]);

    await scene.update({ rebootTimeoutSeconds: 600 });
    first.bringBack();
    await scene.finish();
    expect(scene.reboots()).toEqual([1, 1]);
  });

  test.each([
    ['kubelet', (node) => node.neverReturn(), /kubelet has not reported since the reboot/],
    [
      'daemon',
      (node) => void eventually(() => node.reboots === 1).then(() => node.pauseDaemon()),
      /its daemon has not/,
    ],
  ])('says so when its %s stays silent after the reboot', async (_name, silence, message) => {
    const node = { rebootMs: 3000, unknownAfterMs: 1000 };
    const scene = await theatre.scene({ nodes: 1, node, rollout: { rebootTimeoutSeconds: 15 } });
    silence(scene.fleet.node(scene.names[0]));
    await scene.start();

    expect((await scene.untilNodeWait('RebootTimeout')).wait.message).toMatch(message);
  });

  test('holds its slot until its DaemonSet pods are Ready again, and then for minReadySeconds', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { minReadySeconds: 4 }, referee: { minReadySeconds: 2 } });
    await scene.daemonSet();
    const first = scene.fleet.node(scene.names[0]);
    first.neverReturn();
    await scene.start();
    await eventually(() => first.reboots === 1);
    const pod = (await scene.pods()).find(({ spec }) => spec.nodeName === first.name).metadata.name;
    const setBroken = (value) =>
      theatre.kube.patch(paths.pods(scene.pool, pod), {
        metadata: { annotations: { [POD_ANNOTATIONS.neverReady]: value } },
      });
    await setBroken('true');
    first.bringBack();

    expect((await scene.untilNodeWait('DaemonSets')).wait.message).toContain(pod);
    expect(scene.referee.cordonOrder()).toEqual([first.name]);

    await setBroken(null);
    await scene.finish();
    expect((await theatre.rollouts.report(scene.pool)).secondsByPhase.Verifying).toBeGreaterThan(7.9);
  });

  test('halts the pool at haltAfterFailures, counting one that was deleted before it was well', async () => {
    const scene = await theatre.scene({ nodes: 4, rollout: { maxUnavailable: 2 } });
    const [first, second] = scene.fleet.nodes;
    first.neverReturn();
    second.neverReturn();
    second.comeBackOnOldImage();
    await scene.start();
    await eventually(() => first.reboots === 1 && second.reboots === 1);
    second.bringBack();
    await scene.untilNodeWait('OldImage');

    await scene.fleet.remove(first.name);

    expect((await scene.untilWait('TooManyFailures')).message).toContain(first.name);
    expect(await scene.status()).toMatchObject({ phase: 'Halted', slots: { used: 1, limit: 2 } });
    expect(scene.referee.cordonOrder().toSorted()).toEqual([first.name, second.name]);

    for (const { name } of [first, second]) await scene.referee.note({ kind: 'skip', node: name });
    const notice = await theatre.rollouts.request(scene.pool, { name: 'retryNode', node: first.name });
    expect(notice.message).toContain('its failure no longer counts');
    await theatre.rollouts.skipNode(scene.pool, second.name);
    expect(await scene.finish()).toMatchObject({ phase: 'Succeeded', skipped: [second.name], counts: { done: 2 } });
  });

  test('stays cordoned through an abort if it failed, and the next rollout adopts it before any other', async () => {
    const scene = await theatre.scene({ nodes: 2 });
    const last = scene.fleet.node(scene.names[1]);
    last.comeBackOnOldImage();
    await scene.start();
    await scene.untilPhase('Halted');

    await theatre.rollouts.abort(scene.pool);

    expect(await scene.finish()).toMatchObject({ phase: 'Aborted', leftCordoned: [last.name] });
    expect(await scene.isCordoned(last.name)).toBe(true);

    last.comeBackOnOldImage(false);
    await scene.referee.note({ kind: 'retarget' });
    await theatre.rollouts.start(scene.manifest({}, { image: { ref: theatre.nextImage.ref } }));
    await scene.finish();
    expect(scene.digests()).toEqual([theatre.nextImage.digest, theatre.nextImage.digest]);
    expect(scene.referee.peakOut()).toBe(1);
  });

  test('stays cordoned and counts as out if it fails after leaving the pool, until the next rollout sees it well', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { rebootTimeoutSeconds: 10, haltAfterFailures: 3 } });
    const [leaver] = scene.fleet.nodes;
    leaver.neverReturn();
    await scene.start();
    await eventually(() => leaver.reboots === 1);
    await scene.patchNode(leaver.name, { metadata: { labels: { pool: null } } });
    expect((await scene.untilWait('FailedNodes')).message).toContain(leaver.name);
    await eventually(async () => (await scene.node(leaver.name)).metadata.annotations?.['karpenter.sh/do-not-disrupt']);
    await scene.update({ maxUnavailable: 2 });
    expect((await scene.until(({ summary }) => summary)).leftCordoned).toEqual([leaver.name]);
    await eventually(async () => !(await theatre.rollouts.isRunning(scene.pool)));
    leaver.bringBack();

    await theatre.rollouts.start(scene.manifest({ rebootTimeoutSeconds: 600 }));

    await scene.until(({ summary }) => summary);
    expect([await scene.isCordoned(leaver.name), await scene.bootcNode(leaver.name)]).toEqual([false, undefined]);
  });

  test('is uncordoned by skipNode without its daemon, with a warning', async () => {
    const scene = await theatre.scene({ nodes: 1 });
    const [only] = scene.fleet.nodes;
    only.neverReturn();
    await scene.start();
    await eventually(() => only.reboots === 1);

    await scene.referee.note({ kind: 'skip', node: only.name });
    const notice = await theatre.rollouts.request(scene.pool, { name: 'skipNode', node: only.name });

    expect(notice.message).toContain('may yet do so');
    expect(await scene.finish()).toMatchObject({ skipped: [only.name] });
  });

  test('is verified after a soft reboot, which keeps the boot ID', async () => {
    const images = { [theatre.image.digest]: { softRebootCapable: true } };
    const scene = await theatre.scene({
      nodes: 1,
      node: { images },
      spec: { disruption: { rebootPolicy: 'AllowSoftReboot' } },
    });
    const [only] = scene.fleet.nodes;
    const { bootId } = only.host;
    await scene.start();

    await scene.finish();

    expect([only.bootedDigest, only.host.bootId, only.reboots]).toEqual([theatre.image.digest, bootId, 1]);
  });
});

describe.concurrent('staging', () => {
  test('a node that cannot pull is put off with the error, holds up nobody, and goes once it is asked to', async () => {
    const scene = await theatre.scene({ nodes: 2 });
    const [first] = scene.fleet.nodes;
    first.host.faults.failPull = true;
    await scene.start();

    const { nodes } = await scene.until((status) => status.counts.done === 1 && status.counts.putOff === 1 && status);

    expect(nodes).toMatchObject([
      { name: first.name, wait: { reason: 'StageFailed', message: expect.stringContaining('error') } },
    ]);
    first.host.faults.failPull = false;
    await scene.finish();
    expect(scene.reboots()).toEqual([1, 1]);
  });

  test('times out on a silent daemon', async () => {
    const scene = await theatre.scene({ nodes: 1, rollout: { stageTimeoutSeconds: 1 } });
    scene.fleet.nodes[0].pauseDaemon();
    await scene.start();

    expect((await scene.untilNodeWait('StageTimeout')).wait.message).toMatch(/within 1 s. The daemon has not answered/);

    scene.fleet.nodes[0].resumeDaemon();
    await scene.finish();
  });

  test('an image that a stray reboot dropped is staged again before the drain', async () => {
    const scene = await theatre.scene({ nodes: 1, rollout: { paused: true } });
    const [only] = scene.fleet.nodes;
    await scene.start();
    await scene.until(({ counts }) => counts.staged === 1);
    only.host.faults.failPull = true;
    only.reboot();
    await eventually(async () => !(await scene.bootcNode(only.name)).status.staged);
    only.host.faults.failPull = false;
    expect(only.bootedDigest).toBe(theatre.oldImage.digest);

    await scene.update({ paused: false });

    await scene.finish();
    expect([only.bootedDigest, only.reboots]).toEqual([theatre.image.digest, 2]);
  });
});

describe.concurrent('a reboot with no new image', () => {
  test('takes every node through a slot once', async () => {
    const scene = await theatre.scene({
      nodes: 2,
      spec: { image: { ref: theatre.oldImage.ref }, reboot: { id: 'one' } },
    });
    await scene.deployment({ replicas: 2 });
    await scene.start();
    await scene.finish();
    await scene.start();
    await scene.finish();

    expect(scene.reboots()).toEqual([1, 1]);
    expect(scene.referee.cordonOrder()).toEqual(scene.names);
    expect(scene.digests()).toEqual([theatre.oldImage.digest, theatre.oldImage.digest]);
  });

  test('takes only the nodes that ask, by annotation or from the host', async () => {
    const scene = await theatre.scene({ spec: { image: { ref: theatre.oldImage.ref } } });
    await scene.start();
    await scene.finish();
    await scene.patchNode(scene.names[0], { metadata: { annotations: { 'bootc.dev/reboot-needed': 'true' } } });
    scene.fleet.nodes[2].host.requestReboot();
    await eventually(async () => (await scene.bootcNode(scene.names[2])).status.rebootRequired);

    await theatre.rollouts.reboot(scene.pool, { onlyRequested: true });

    await scene.finish();
    expect(scene.reboots()).toEqual([1, 0, 1]);
    expect((await scene.node(scene.names[0])).metadata.annotations ?? {}).toEqual({});
  });
});

describe.concurrent('rollback', () => {
  test('does not wait for ever for the pods of a dead kubelet', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { batches: [{ size: 1, soakSeconds: 600 }, {}] } });
    const [bad] = scene.fleet.nodes;
    await scene.start();
    await scene.untilWait('Soak');
    const neverEnds = { metadata: { finalizers: ['example.com/hold'] }, podSpec: { terminationGracePeriodSeconds: 1 } };
    await scene.podOn(bad.name, neverEnds);
    await bad.setReady(false);

    await theatre.rollouts.rollback(scene.pool);

    await eventually(() => bad.bootedDigest === theatre.oldImage.digest);
    expect(await scene.pods()).toHaveLength(1);
  });

  test('remembers a node that left the pool and came back', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { batches: [{ size: 1, soakSeconds: 600 }, {}] } });
    await scene.start();
    await scene.untilWait('Soak');
    await scene.patchNode(scene.names[0], { metadata: { labels: { pool: null } } });
    await scene.until(({ counts }) => counts.total === 1);
    await scene.patchNode(scene.names[0], { metadata: { labels: scene.selector } });
    await scene.until(({ counts }) => counts.total === 2);

    await scene.referee.note({ kind: 'retarget', rollback: true });
    await theatre.rollouts.rollback(scene.pool);

    await scene.finish();
    expect(scene.digests()).toEqual([theatre.oldImage.digest, theatre.oldImage.digest]);
  });

  test('returns each changed node to its own image, the failed one first and in its slot', async () => {
    const scene = await theatre.scene({ nodes: 3, rollout: { gates: [] } });
    const odd = `${scene.pool}-0`;
    await scene.fleet.addNodes({ names: [odd], image: theatre.nextImage.pinned });
    scene.fleet.node(scene.names[1]).comeBackOnOldImage();
    await scene.start();
    await scene.untilPhase('Halted');
    const now = Date.now();
    const freezes = [{ from: new Date(now - 60_000).toISOString(), to: new Date(now + 3_600_000).toISOString() }];
    await scene.update({ freezes, gates: ['sign-off'] });

    await scene.referee.note({ kind: 'retarget' });
    await theatre.rollouts.rollback(scene.pool);

    expect(await scene.finish()).toMatchObject({
      phase: 'RolledBack',
      rejectedDigest: theatre.image.digest,
      unreached: [],
    });
    const { digest } = theatre.oldImage;
    expect(scene.digests()).toEqual([digest, digest, digest, theatre.nextImage.digest]);
    expect(scene.reboots()).toEqual([2, 1, 0, 2]);
    expect((await scene.bootcNode(scene.names[2])).spec.desiredImage).toBe(theatre.oldImage.pinned);
  });

  test('begins by itself with onFailure, and names the node that it cannot reach', async () => {
    const rollout = { maxUnavailable: 2, haltAfterFailures: 1, onFailure: 'Rollback', rebootTimeoutSeconds: 12 };
    const scene = await theatre.scene({ nodes: 2, rollout, referee: { haltAfterFailures: 99 } });
    const [dead] = scene.fleet.nodes;
    dead.neverReturn();
    await scene.start();
    await scene.until(({ counts }) => counts.done === 1);
    await scene.referee.note({ kind: 'retarget' });

    expect(await scene.finish()).toMatchObject({
      phase: 'RolledBack',
      unreached: [dead.name],
      leftCordoned: [dead.name],
    });
    expect(scene.fleet.nodes[1].bootedDigest).toBe(theatre.oldImage.digest);
  });

  test('takes an updated node that has gone bad although it fills the budget', async () => {
    const scene = await theatre.scene({
      rollout: { haltAfterFailures: 1, batches: [{ size: 2, soakSeconds: 600 }, {}] },
    });
    await scene.start();
    await scene.untilWait('Soak');
    const bad = scene.fleet.nodes[1];
    await bad.setReady(false);

    expect(await scene.untilNodeWait('Relapsed')).toMatchObject({ name: bad.name });
    await scene.untilWait('TooManyFailures');

    await scene.referee.note({ kind: 'retarget' });
    await theatre.rollouts.rollback(scene.pool);
    await eventually(() => bad.bootedDigest === theatre.oldImage.digest);
    await bad.setReady(true);
    await scene.finish();
    expect(scene.referee.cordonOrder()).toEqual([scene.names[0], bad.name, bad.name, scene.names[0]]);
  });
});
