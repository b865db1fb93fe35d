/** bootc-operator's own daemon on simulated hosts, under our worker. */
import { expect, inject, test, type TestContext } from 'vitest';
import { DaemonNode } from '../../support/neighbours/daemon-node.js';
import { useTestbed } from '../../support/testbed.js';
import { eventually } from '../../support/wait.js';

const testbed = useTestbed();
const { kubeconfig } = inject('sandbox');

async function fixtureWithOperatorDaemons(context: TestContext, options: object, host: object = {}) {
  const fixture = await testbed.fixture(options);
  const nodes = await Promise.all(
    fixture.fleet.nodes.map((node) => DaemonNode.on(node, { kubeconfig, image: testbed.oldImage.pinned, ...host })),
  );
  context.onTestFailed(() => console.log(...nodes.map(({ operatorOutput }) => operatorOutput)));
  context.onTestFinished(async () => void (await Promise.all(nodes.map((node) => node.stop()))));
  for (const node of nodes) node.runOperatorDaemon({ kubeconfig });
  return {
    ...fixture,
    nodes,
    reboots: () => nodes.map(({ machine }) => machine.reboots),
    digests: () => nodes.map(({ machine }) => machine.booted.digest),
  };
}

test('a multi-arch tag is rolled out with one reboot a node, and rolled back with one more', async (context) => {
  const image = await testbed.registry.push('acme/os:multi', { architectures: ['amd64', 'arm64'] });
  const fixture = await fixtureWithOperatorDaemons(
    context,
    { nodes: 2, spec: { image: { ref: image.ref } } },
    { images: { [image.digest]: { architectures: image.architectures } } },
  );
  await fixture.deployment({ replicas: 2 });
  await fixture.start();
  expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
  expect(fixture.reboots()).toEqual([1, 1]);
  expect(fixture.digests()).toEqual([image.architectures.amd64, image.architectures.amd64]);
  // It saw the host change as it does in a pod, and not by its fallback of polling.
  for (const node of fixture.nodes) expect(node.operatorOutput).toContain('Detected bootc status change via fsnotify');

  await testbed.rollouts.rollback(fixture.pool);
  await eventually(() => fixture.reboots().every((count) => count === 2));
  await fixture.finish();
  expect(fixture.reboots()).toEqual([2, 2]);
  expect(fixture.digests()).toEqual([testbed.oldImage.digest, testbed.oldImage.digest]);
});

test('a host that comes back on the old image fails, and is not rebooted again', async (context) => {
  const fixture = await fixtureWithOperatorDaemons(context, { nodes: 1 }, { rebootMs: 5_000 });
  const [{ name, machine }] = fixture.nodes;
  machine.faults.bootOldImage = true;
  await fixture.start();
  await fixture.untilNodeWait('OldImage');
  await fixture.untilPhase('Halted');
  // The daemon has staged the image again, and would reboot if the permission still stood.
  await eventually(async () => (await fixture.bootcNode(name)).status.staged);
  expect((await fixture.bootcNode(name)).spec.desiredImageState).toBe('Staged');
  expect([fixture.reboots(), await fixture.isCordoned(name)]).toEqual([[1], true]);
  expect(await fixture.referee.violations()).toEqual([]);
});

test('a node whose pull fails is put off, and the rollout goes on when it works', async (context) => {
  const fixture = await fixtureWithOperatorDaemons(context, { nodes: 1 });
  const [{ name, machine }] = fixture.nodes;
  machine.faults.failPull = true;
  await fixture.start();
  await fixture.untilWait('NodesPutOff');
  await fixture.untilNodeWait('StageFailed');
  expect(await fixture.isCordoned(name)).toBe(false);
  machine.faults.failPull = false;
  expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
  expect(fixture.reboots()).toEqual([1]);
});

test('an abort cannot take back the image that it has staged', async (context) => {
  const fixture = await fixtureWithOperatorDaemons(context, { nodes: 1, rollout: { gates: ['go'] } });
  const [{ name, machine }] = fixture.nodes;
  await fixture.start();
  await fixture.until(({ counts }) => counts.staged === 1);
  await testbed.rollouts.abort(fixture.pool);
  expect(await fixture.finish()).toMatchObject({ phase: 'Aborted' });
  await eventually(async () => {
    const { metadata, spec, status } = await fixture.bootcNode(name);
    return spec.desiredImage === testbed.oldImage.pinned && status.observedGeneration === metadata.generation;
  });
  expect([machine.reboots, machine.nextBoot.digest]).toEqual([0, testbed.image.digest]);
});
