import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { POD_ANNOTATIONS } from '../../sandbox/fleet.js';
import { refuse } from '../support/admission.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();

describe.concurrent('a node after its permission', () => {
  test('has not failed if it is healthy and its uncordon is refused', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const [node] = fixture.fleet.nodes;
    const isUncordon = 'oldObject != null && has(oldObject.spec.unschedulable) && !has(object.spec.unschedulable)';
    const allow = await refuse(testbed.kube, fixture, 'nodes', isUncordon);
    node.neverReturn();
    await fixture.start();
    await eventually(() => node.reboots === 1);

    node.bringBack();

    // That step has no deadline, so the wait cannot end as a failure of the image.
    await fixture.until(({ nodes }) => nodes[0]?.phase === 'Releasing' && nodes[0].wait.reason === 'ApiRefused');
    await allow();
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', counts: { done: 1, failed: 0 } });
  });

  test('has failed if it comes back on the old image, and is rebooted again only when asked', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const first = fixture.fleet.node(fixture.names[0]);
    first.comeBackOnOldImage();
    await fixture.start();

    const status = await fixture.untilPhase('Halted');

    expect(status.waits).toMatchObject([{ reason: 'FailedNodes' }]);
    // The other node may still be pulling.
    expect(status.nodes.filter(({ phase }) => phase !== 'Staging')).toMatchObject([
      { name: first.name, phase: 'Failed', holdsSlot: true, wait: { reason: 'OldImage' } },
    ]);
    expect(await fixture.isCordoned(first.name)).toBe(true);
    expect(fixture.reboots()).toEqual([1, 0]);

    first.comeBackOnOldImage(false);
    await fixture.referee.note({ kind: 'retry', node: first.name });
    await testbed.rollouts.retryNode(fixture.pool, first.name);
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
    expect(fixture.reboots()).toEqual([2, 1]);
  });

  test('keeps its slot past the timeout, though its Ready is stale, and recovers by itself', async () => {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { rebootTimeoutSeconds: 15 } });
    const first = fixture.fleet.node(fixture.names[0]);
    first.neverReturn();
    await fixture.start();

    expect(await fixture.untilNodeWait('RebootTimeout')).toMatchObject({ name: first.name, holdsSlot: true });
    await fixture.untilPhase('Halted');
    expect(fixture.referee.cordonOrder()).toEqual([first.name]);

    await fixture.update({ rebootTimeoutSeconds: 600 });
    first.bringBack();
    await fixture.finish();
    expect(fixture.reboots()).toEqual([1, 1]);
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
    const fixture = await testbed.fixture({ nodes: 1, node, rollout: { rebootTimeoutSeconds: 15 } });
    silence(fixture.fleet.node(fixture.names[0]));
    await fixture.start();

    expect((await fixture.untilNodeWait('RebootTimeout')).wait.message).toMatch(message);
  });

  test('holds its slot until its DaemonSet pods are Ready again, and then for minReadySeconds', async () => {
    const fixture = await testbed.fixture({
      nodes: 2,
      rollout: { minReadySeconds: 4 },
      referee: { minReadySeconds: 2 },
    });
    await fixture.daemonSet();
    const first = fixture.fleet.node(fixture.names[0]);
    first.neverReturn();
    await fixture.start();
    await eventually(() => first.reboots === 1);
    const pod = (await fixture.pods()).find(({ spec }) => spec.nodeName === first.name).metadata.name;
    const setBroken = (value) =>
      testbed.kube.patch(paths.pods(fixture.pool, pod), {
        metadata: { annotations: { [POD_ANNOTATIONS.neverReady]: value } },
      });
    await setBroken('true');
    first.bringBack();

    expect((await fixture.untilNodeWait('DaemonSets')).wait.message).toContain(pod);
    expect(fixture.referee.cordonOrder()).toEqual([first.name]);

    await setBroken(null);
    await fixture.finish();
    expect((await testbed.rollouts.report(fixture.pool)).secondsByPhase.Verifying).toBeGreaterThan(7.9);
  });

  test('halts the pool at haltAfterFailures, counting one that was deleted before it was healthy', async () => {
    const fixture = await testbed.fixture({ nodes: 4, rollout: { maxUnavailable: 2 } });
    const [first, second] = fixture.fleet.nodes;
    first.neverReturn();
    second.neverReturn();
    second.comeBackOnOldImage();
    await fixture.start();
    await eventually(() => first.reboots === 1 && second.reboots === 1);
    second.bringBack();
    await fixture.untilNodeWait('OldImage');

    await fixture.fleet.remove(first.name);

    expect((await fixture.untilWait('TooManyFailures')).message).toContain(first.name);
    expect(await fixture.status()).toMatchObject({ phase: 'Halted', slots: { used: 1, limit: 2 } });
    expect(fixture.referee.cordonOrder().toSorted()).toEqual([first.name, second.name]);

    for (const { name } of [first, second]) await fixture.referee.note({ kind: 'skip', node: name });
    const notice = await testbed.rollouts.request(fixture.pool, { name: 'retryNode', node: first.name });
    expect(notice.message).toContain('its failure no longer counts');
    await testbed.rollouts.skipNode(fixture.pool, second.name);
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', skipped: [second.name], counts: { done: 2 } });
  });

  test('stays cordoned through an abort if it failed, and the next rollout adopts it before any other', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const last = fixture.fleet.node(fixture.names[1]);
    last.comeBackOnOldImage();
    await fixture.start();
    await fixture.untilPhase('Halted');

    await testbed.rollouts.abort(fixture.pool);

    expect(await fixture.finish()).toMatchObject({ phase: 'Aborted', leftCordoned: [last.name] });
    expect(await fixture.isCordoned(last.name)).toBe(true);

    last.comeBackOnOldImage(false);
    await fixture.referee.note({ kind: 'retarget' });
    await testbed.rollouts.start(fixture.manifest({}, { image: { ref: testbed.nextImage.ref } }));
    await fixture.finish();
    expect(fixture.digests()).toEqual([testbed.nextImage.digest, testbed.nextImage.digest]);
    expect(fixture.referee.peakOut()).toBe(1);
  });

  test('stays cordoned and counts as out if it fails after leaving the pool, until the next rollout sees it healthy', async () => {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { rebootTimeoutSeconds: 10, haltAfterFailures: 3 } });
    const [leaver] = fixture.fleet.nodes;
    leaver.neverReturn();
    await fixture.start();
    await eventually(() => leaver.reboots === 1);
    await fixture.patchNode(leaver.name, { metadata: { labels: { pool: null } } });
    expect((await fixture.untilWait('FailedNodes')).message).toContain(leaver.name);
    await eventually(
      async () => (await fixture.node(leaver.name)).metadata.annotations?.['karpenter.sh/do-not-disrupt'],
    );
    await fixture.update({ maxUnavailable: 2 });
    expect((await fixture.until(({ summary }) => summary)).leftCordoned).toEqual([leaver.name]);
    await eventually(async () => !(await testbed.rollouts.isRunning(fixture.pool)));
    leaver.bringBack();

    await testbed.rollouts.start(fixture.manifest({ rebootTimeoutSeconds: 600 }));

    await fixture.until(({ summary }) => summary);
    expect([await fixture.isCordoned(leaver.name), await fixture.bootcNode(leaver.name)]).toEqual([false, undefined]);
  });

  test('is uncordoned by skipNode without its daemon, with a warning', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const [only] = fixture.fleet.nodes;
    only.neverReturn();
    await fixture.start();
    await eventually(() => only.reboots === 1);

    await fixture.referee.note({ kind: 'skip', node: only.name });
    const notice = await testbed.rollouts.request(fixture.pool, { name: 'skipNode', node: only.name });

    expect(notice.message).toContain('may yet do so');
    expect(await fixture.finish()).toMatchObject({ skipped: [only.name] });
  });

  test('is verified after a soft reboot, which keeps the boot ID', async () => {
    const images = { [testbed.image.digest]: { softRebootCapable: true } };
    const fixture = await testbed.fixture({
      nodes: 1,
      node: { images },
      spec: { disruption: { rebootPolicy: 'AllowSoftReboot' } },
    });
    const [only] = fixture.fleet.nodes;
    const { bootId } = only.host;
    await fixture.start();

    await fixture.finish();

    expect([only.bootedDigest, only.host.bootId, only.reboots]).toEqual([testbed.image.digest, bootId, 1]);
  });
});

describe.concurrent('staging', () => {
  test('a node that cannot pull is put off with the error, holds up nobody, and goes once it is asked to', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const [first] = fixture.fleet.nodes;
    first.host.faults.failPull = true;
    await fixture.start();

    const { nodes } = await fixture.until((status) => status.counts.done === 1 && status.counts.putOff === 1 && status);

    expect(nodes).toMatchObject([
      { name: first.name, wait: { reason: 'StageFailed', message: expect.stringContaining('error') } },
    ]);
    first.host.faults.failPull = false;
    await fixture.finish();
    expect(fixture.reboots()).toEqual([1, 1]);
  });

  test('times out on a silent daemon', async () => {
    const fixture = await testbed.fixture({ nodes: 1, rollout: { stageTimeoutSeconds: 1 } });
    fixture.fleet.nodes[0].pauseDaemon();
    await fixture.start();

    expect((await fixture.untilNodeWait('StageTimeout')).wait.message).toMatch(
      /within 1 s. The daemon has not answered/,
    );

    fixture.fleet.nodes[0].resumeDaemon();
    await fixture.finish();
  });

  test('an image that a stray reboot dropped is staged again before the drain', async () => {
    const fixture = await testbed.fixture({ nodes: 1, rollout: { paused: true } });
    const [only] = fixture.fleet.nodes;
    await fixture.start();
    await fixture.until(({ counts }) => counts.staged === 1);
    only.host.faults.failPull = true;
    only.reboot();
    await eventually(async () => !(await fixture.bootcNode(only.name)).status.staged);
    only.host.faults.failPull = false;
    expect(only.bootedDigest).toBe(testbed.oldImage.digest);

    await fixture.update({ paused: false });

    await fixture.finish();
    expect([only.bootedDigest, only.reboots]).toEqual([testbed.image.digest, 2]);
  });
});

describe.concurrent('a reboot with no new image', () => {
  test('takes every node through a slot once', async () => {
    const fixture = await testbed.fixture({
      nodes: 2,
      spec: { image: { ref: testbed.oldImage.ref }, reboot: { id: 'one' } },
    });
    await fixture.deployment({ replicas: 2 });
    await fixture.start();
    await fixture.finish();
    await fixture.start();
    await fixture.finish();

    expect(fixture.reboots()).toEqual([1, 1]);
    expect(fixture.referee.cordonOrder()).toEqual(fixture.names);
    expect(fixture.digests()).toEqual([testbed.oldImage.digest, testbed.oldImage.digest]);
  });

  test('takes only the nodes that ask, by annotation or from the host', async () => {
    const fixture = await testbed.fixture({ spec: { image: { ref: testbed.oldImage.ref } } });
    await fixture.start();
    await fixture.finish();
    await fixture.patchNode(fixture.names[0], { metadata: { annotations: { 'bootc.dev/reboot-needed': 'true' } } });
    fixture.fleet.nodes[2].host.requestReboot();
    await eventually(async () => (await fixture.bootcNode(fixture.names[2])).status.rebootRequired);

    await testbed.rollouts.reboot(fixture.pool, { onlyRequested: true });

    await fixture.finish();
    expect(fixture.reboots()).toEqual([1, 0, 1]);
    expect((await fixture.node(fixture.names[0])).metadata.annotations ?? {}).toEqual({});
  });
});

describe.concurrent('rollback', () => {
  test('does not wait for ever for the pods of a dead kubelet', async () => {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { batches: [{ size: 1, soakSeconds: 600 }, {}] } });
    const [bad] = fixture.fleet.nodes;
    await fixture.start();
    await fixture.untilWait('Soak');
    const neverEnds = { metadata: { finalizers: ['example.com/hold'] }, podSpec: { terminationGracePeriodSeconds: 1 } };
    await fixture.podOn(bad.name, neverEnds);
    await bad.setReady(false);

    await testbed.rollouts.rollback(fixture.pool);

    await eventually(() => bad.bootedDigest === testbed.oldImage.digest);
    expect(await fixture.pods()).toHaveLength(1);
  });

  test('remembers a node that left the pool and came back', async () => {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { batches: [{ size: 1, soakSeconds: 600 }, {}] } });
    await fixture.start();
    await fixture.untilWait('Soak');
    await fixture.patchNode(fixture.names[0], { metadata: { labels: { pool: null } } });
    await fixture.until(({ counts }) => counts.total === 1);
    await fixture.patchNode(fixture.names[0], { metadata: { labels: fixture.selector } });
    await fixture.until(({ counts }) => counts.total === 2);

    await fixture.referee.note({ kind: 'retarget', rollback: true });
    await testbed.rollouts.rollback(fixture.pool);

    await fixture.finish();
    expect(fixture.digests()).toEqual([testbed.oldImage.digest, testbed.oldImage.digest]);
  });

  test('returns each changed node to its own image, the failed one first and in its slot', async () => {
    const fixture = await testbed.fixture({ nodes: 3, rollout: { gates: [] } });
    const odd = `${fixture.pool}-0`;
    await fixture.fleet.addNodes({ names: [odd], image: testbed.nextImage.pinned });
    fixture.fleet.node(fixture.names[1]).comeBackOnOldImage();
    await fixture.start();
    await fixture.untilPhase('Halted');
    const now = Date.now();
    const freezes = [{ from: new Date(now - 60_000).toISOString(), to: new Date(now + 3_600_000).toISOString() }];
    await fixture.update({ freezes, gates: ['sign-off'] });

    await fixture.referee.note({ kind: 'retarget' });
    await testbed.rollouts.rollback(fixture.pool);

    expect(await fixture.finish()).toMatchObject({
      phase: 'RolledBack',
      rejectedDigest: testbed.image.digest,
      unreached: [],
    });
    const { digest } = testbed.oldImage;
    expect(fixture.digests()).toEqual([digest, digest, digest, testbed.nextImage.digest]);
    expect(fixture.reboots()).toEqual([2, 1, 0, 2]);
    expect((await fixture.bootcNode(fixture.names[2])).spec.desiredImage).toBe(testbed.oldImage.pinned);
  });

  test('begins by itself with onFailure, and names the node that it cannot reach', async () => {
    const rollout = { maxUnavailable: 2, haltAfterFailures: 1, onFailure: 'Rollback', rebootTimeoutSeconds: 12 };
    const fixture = await testbed.fixture({ nodes: 2, rollout, referee: { haltAfterFailures: 99 } });
    const [dead] = fixture.fleet.nodes;
    dead.neverReturn();
    await fixture.start();
    await fixture.until(({ counts }) => counts.done === 1);
    await fixture.referee.note({ kind: 'retarget' });

    expect(await fixture.finish()).toMatchObject({
      phase: 'RolledBack',
      unreached: [dead.name],
      leftCordoned: [dead.name],
    });
    expect(fixture.fleet.nodes[1].bootedDigest).toBe(testbed.oldImage.digest);
  });

  test('takes an updated node that has gone bad although it fills the budget', async () => {
    const fixture = await testbed.fixture({
      rollout: { haltAfterFailures: 1, failureGraceSeconds: 1, batches: [{ size: 2, soakSeconds: 600 }, {}] },
    });
    await fixture.start();
    await fixture.untilWait('Soak');
    const bad = fixture.fleet.nodes[1];
    await bad.setReady(false);

    expect(await fixture.untilNodeWait('Relapsed')).toMatchObject({ name: bad.name });
    await fixture.untilWait('TooManyFailures');

    await fixture.referee.note({ kind: 'retarget' });
    await testbed.rollouts.rollback(fixture.pool);
    await eventually(() => bad.bootedDigest === testbed.oldImage.digest);
    await bad.setReady(true);
    await fixture.finish();
    expect(fixture.referee.cordonOrder()).toEqual([fixture.names[0], bad.name, bad.name, fixture.names[0]]);
  });
});
