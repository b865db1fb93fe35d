import { execFile } from 'node:child_process';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, inject, test } from 'vitest';
import { parse } from 'yaml';
import { paths } from '../../adapters/kube/paths.js';
import { freePort, LOOPBACK } from '../../sandbox/server.js';
import { createNamespace, podTemplate } from '../../sandbox/workloads.js';
import { HAS_PYTHON, startCeph } from '../support/examples/ceph.js';
import { endPod, PodRunner } from '../support/examples/pods.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();

function kubectl(...args: string[]) {
  const { programs, kubeconfig } = inject('sandbox');
  return promisify(execFile)(programs.kubectl, ['--kubeconfig', kubeconfig, ...args]);
}

/** Applies an example, and gives its `rollout` to a pool of simulated nodes. */
async function applyExample(name: string, namespace: string, nodes: number, onTestFinished) {
  const { kube } = testbed;
  const file = `examples/${name}.yaml`;
  const { items } = parse(await readFile(file, 'utf8'));
  const pool = items.find(({ kind }) => kind === 'BootcNodePool');
  const fixture = await testbed.fixture({ nodes, rollout: pool.spec.rollout });
  const dir = await mkdtemp(join(tmpdir(), 'example-'));
  const pods = new PodRunner(kube, namespace, fixture.pool, dir);
  onTestFinished(() => pods.stop().then(() => rm(dir, { recursive: true })));

  await createNamespace(kube, namespace);
  await kubectl('apply', '--validate=strict', '--dry-run=server', '-f', file);
  // The cluster is shared: another test's controller would act on the pool, and its drains would evict these pods.
  const others = items.filter((item) => item !== pool);
  for (const { spec } of others) {
    const template = (spec?.jobTemplate?.spec ?? spec)?.template;
    if (template) template.spec.nodeSelector = fixture.selector;
  }
  await writeFile(join(dir, 'list.json'), JSON.stringify({ apiVersion: 'v1', kind: 'List', items: others }));
  await kubectl('apply', '--validate=strict', '-f', join(dir, 'list.json'));
  return { fixture, pods, dir, items, rollout: pool.spec.rollout };
}

async function expectPass(run: Awaited<ReturnType<PodRunner['runNext']>>) {
  expect(await run.passed, run.log()).toBe(true);
}

describe.concurrent('the example', () => {
  test.skipIf(!HAS_PYTHON)(
    'for Ceph reboots a node only when its OSDs may stop, and lifts each noout',
    async ({ onTestFinished }) => {
      const { kube } = testbed;
      const { fixture, pods, dir, items, rollout } = await applyExample('ceph', 'rook-ceph', 2, onTestFinished);
      const [a, b] = fixture.names;
      const ceph = await startCeph(dir, [a, b, 'other-example-com'], onTestFinished);
      await kube.create(`${paths.namespaces('rook-ceph')}/configmaps`, {
        metadata: { name: 'rook-ceph-mon-endpoints' },
        data: { data: `a=${ceph.monitor}` },
      });
      await kube.create(paths.secrets('rook-ceph'), {
        metadata: { name: 'rook-ceph-mon' },
        stringData: { 'ceph-username': 'client.admin', 'ceph-secret': ceph.key },
      });
      onTestFinished(async () => {
        await kubectl('delete', '-n', 'rook-ceph', 'configmap/rook-ceph-mon-endpoints', 'secret/rook-ceph-mon');
      });
      const port = await freePort();
      const url = `http://${LOOPBACK}:${port}`;
      const receiver = items.find(({ kind }) => kind === 'Deployment').spec.template.spec;
      await pods.start(receiver, { ADDRESS: LOOPBACK, PORT: `${port}` });
      const ask = async (node: string, ...nodesOut: string[]) => {
        const reply = await fetch(url, { method: 'POST', body: JSON.stringify({ nodes: [node], nodesOut }) });
        return `${reply.status} ${(await reply.json()).message}`;
      };

      expect(await eventually(() => ask(a, 'web-1'))).toMatch(/^200/);
      expect(await ask(a, 'other.example.com')).toMatch(/^409 .*unsafe to stop/);
      expect(await ask('web-1', a)).toBe('409 The CRUSH map has no OSD on web-1.');

      await fixture.podOn(a, { name: 'rook-ceph-osd' });
      await testbed.rollouts.start(
        fixture.manifest({ hooks: rollout.hooks.map((hook) => (hook.url ? { ...hook, url } : hook)) }),
      );

      // An OSD elsewhere fails between the first yes and the reboot.
      await pods.nextPod();
      await ceph.stopOsd(2);
      await expectPass(await pods.runNext());
      expect((await fixture.untilNodeWait('Hook')).wait.message).toMatch(/pre-reboot.*409.*unsafe to stop/);
      expect(await ask('other.example.com')).toMatch(/^200/);
      expect([fixture.reboots(), await ceph.withNoout()]).toEqual([[0, 0], [0]]);
      expect((await fixture.pods()).map(({ metadata }) => metadata.deletionTimestamp)).toEqual([undefined]);
      await ceph.startOsd(2);

      // The node is back before its OSD is.
      await pods.nextPod();
      await ceph.stopOsd(0);
      const release = await pods.runNext();
      await eventually(() => release.log().includes('Waiting for the OSDs'));
      expect([fixture.reboots(), await ceph.withNoout()]).toEqual([[1, 0], [0]]);
      await ceph.startOsd(0);
      await expectPass(release);
      expect(await ceph.withNoout()).toEqual([]);

      // The second node never reboots, and its flag is lifted all the same.
      await fixture.blockDrainOf(b);
      await expectPass(await pods.runNext());
      expect(await ceph.withNoout()).toEqual([1]);
      await eventually(() => fixture.isCordoned(b));
      await testbed.rollouts.abort(fixture.pool);
      await expectPass(await pods.runNext());
      expect(await fixture.finish()).toMatchObject({ phase: 'Aborted' });
      expect([fixture.reboots(), await ceph.withNoout()]).toEqual([[1, 0], []]);
    },
  );

  test('for Longhorn drains no node while a volume is unhealthy, unless it is out already', async ({
    onTestFinished,
  }) => {
    const { kube } = testbed;
    const { fixture, pods, items } = await applyExample('longhorn', 'longhorn-hooks', 2, onTestFinished);
    const [a, b] = fixture.names;
    const { spec } = items.find(({ kind }) => kind === 'CronJob').spec.jobTemplate.spec.template;
    const withoutLonghorn = await pods.start(spec, { BOOTC_ROLLOUT_NODE: a });
    expect([await withoutLonghorn.passed, withoutLonghorn.log]).toEqual([false, expect.stringContaining('volumes')]);

    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const definitions = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
    onTestFinished(() => kube.delete(`${definitions}/volumes.longhorn.io`));
    await kube.create(definitions, {
      metadata: { name: 'volumes.longhorn.io' },
      spec: {
        group: 'longhorn.io',
        scope: 'Namespaced',
        names: { kind: 'Volume', plural: 'volumes' },
        versions: [{ name: 'v1beta2', served: true, storage: true, schema }],
      },
    });
    const volumes = `/apis/longhorn.io/v1beta2/namespaces/${fixture.pool}/volumes`;
    const setVolume = (name: string, robustness: string) =>
      kube.apply(
        `${volumes}/${name}`,
        { apiVersion: 'longhorn.io/v1beta2', kind: 'Volume', metadata: { name }, status: { robustness } },
        'longhorn',
      );
    await eventually(() => setVolume('detached', 'unknown'));
    await setVolume('db', 'healthy');
    fixture.fleet.nodes[1].comeBackOnOldImage();
    await fixture.start();
    await expectPass(await pods.runNext());

    await Promise.all([setVolume('db', 'degraded'), setVolume('logs', 'faulted')]);
    const second = await pods.runNext();
    await eventually(() => second.log().includes('Waiting for db (degraded) logs (faulted)'));
    expect([fixture.reboots(), await fixture.isCordoned(b)]).toEqual([[1, 0], false]);
    await Promise.all([setVolume('db', 'healthy'), setVolume('logs', 'healthy')]);
    await expectPass(second);

    // The failed node is what keeps the volume degraded.
    await fixture.untilPhase('Halted');
    await setVolume('db', 'degraded');
    fixture.fleet.nodes[1].comeBackOnOldImage(false);
    await fixture.referee.note({ kind: 'retarget' });
    await fixture.update({}, { image: { ref: testbed.nextImage.ref } });
    await expectPass(await pods.runNext());
    await setVolume('db', 'healthy');
    await expectPass(await pods.runNext());
    await fixture.finish();
    expect(fixture.digests()).toEqual([testbed.nextImage.digest, testbed.nextImage.digest]);
  });

  test('for GPUs lets a Job finish, and keeps a node cordoned until its burn-in passes', async ({ onTestFinished }) => {
    const { kube } = testbed;
    const { fixture, pods, dir } = await applyExample('gpu', 'gpu-hooks', 2, onTestFinished);
    const [a, b] = fixture.names;
    await writeFile(join(dir, 'nv-hostengine'), '#!/bin/sh\n', { mode: 0o755 });
    await writeFile(join(dir, 'dcgmi'), '#!/bin/sh\nexit "$DIAGNOSIS"\n', { mode: 0o755 });
    const gpus = { 'nvidia.com/gpu': '8' };
    for (const name of fixture.names)
      await kube.patch(`${paths.nodes(name)}/status`, { status: { capacity: gpus, allocatable: gpus } });
    const template = podTemplate({
      ...{ namespace: fixture.pool, name: 'train', nodeSelector: { 'kubernetes.io/hostname': a } },
      podSpec: { restartPolicy: 'Never' },
    });
    await kube.create(paths.jobs(fixture.pool), { metadata: { name: 'train' }, spec: { template } });
    const training = await eventually(async () => (await fixture.pods()).find((pod) => pod.status.phase === 'Running'));
    await fixture.start();

    expect((await fixture.untilNodeWait('WaitForPods')).wait.message).toContain(training.metadata.name);
    expect([fixture.reboots(), await fixture.isCordoned(a)]).toEqual([[0, 0], true]);
    await endPod(kube, training, 'Succeeded');

    expect((await pods.nextPod()).spec.nodeName).toBe(a);
    expect([fixture.reboots(), await fixture.isCordoned(a)]).toEqual([[1, 0], true]);
    await expectPass(await pods.runNext({ DIAGNOSIS: '0' }));

    // What dcgmi exits with when a test fails.
    const failing = await pods.runNext({ DIAGNOSIS: '226' });
    expect([failing.pod.spec.nodeName, await failing.passed]).toEqual([b, false]);
    await fixture.untilPhase('Halted');
    expect([await fixture.isCordoned(a), await fixture.isCordoned(b)]).toEqual([false, true]);

    await testbed.rollouts.retryNode(fixture.pool, b);
    await expectPass(await pods.runNext({ DIAGNOSIS: '0' }));
    await fixture.until(({ counts }) => counts.done === 2);
    await testbed.rollouts.resume(fixture.pool);
    await fixture.finish();
    expect(fixture.digests()).toEqual([testbed.image.digest, testbed.image.digest]);
    expect((await kube.get(paths.jobs(fixture.pool, 'train'))).status.succeeded).toBe(1);
  });
});
