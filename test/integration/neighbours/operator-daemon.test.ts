/** bootc-operator's own daemon on simulated hosts, under our worker. */
import { expect, inject, test, type TestContext } from 'vitest';
import { DaemonNode } from '../../support/neighbours/daemon-node.js';
import { useTheatre } from '../../support/scene.js';
import { eventually } from '../../support/wait.js';

const theatre = useTheatre();
const { kubeconfig } = inject('sandbox');

async function sceneWithOperatorDaemons(context: TestContext, options: object, host: object = {}) {
  const scene = await theatre.scene(options);
  const nodes = await Promise.all(
    scene.fleet.nodes.map((node) => DaemonNode.on(node, { kubeconfig, image: theatre.oldImage.pinned, ...host })),
  );
  context.onTestFailed(() => console.log(...nodes.map(({ operatorOutput }) => operatorOutput)));
  context.onTestFinished(async () => void (await Promise.all(nodes.map((node) => node.stop()))));
  for (const node of nodes) node.runOperatorDaemon({ kubeconfig });
  return {
    ...scene,
    nodes,
    reboots: () => nodes.map(({ machine }) => machine.reboots),
    digests: () => nodes.map(({ machine }) => machine.booted.digest),
  };
}

test('a multi-arch tag is rolled out with one reboot a node, and rolled back with one more', async (context) => {
  const image = await theatre.registry.push('acme/os:multi', { architectures: ['amd64', 'arm64'] });
  const scene = await sceneWithOperatorDaemons(
    context,
    { nodes: 2, spec: { image: { ref: image.ref } } },
    { images: { [image.digest]: { architectures: image.architectures } } },
  );
  await scene.deployment({ replicas: 2 });
  await scene.start();
  expect(await scene.finish()).toMatchObject({ phase: 'Succeeded' });
  expect(scene.reboots()).toEqual([1, 1]);
  expect(scene.digests()).toEqual([image.architectures.amd64, image.architectures.amd64]);
  // It saw the host change as it does in a pod, and not by its fallback of polling.
  for (const node of scene.nodes) expect(node.operatorOutput).toContain('Detected bootc status change via fsnotify');

  await theatre.rollouts.rollback(scene.pool);
  await eventually(() => scene.reboots().every((count) => count === 2), { timeoutMs: 120_000 });
  await scene.finish();
  expect(scene.reboots()).toEqual([2, 2]);
  expect(scene.digests()).toEqual([theatre.oldImage.digest, theatre.oldImage.digest]);
});

test('a host that comes back on the old image fails, and is not rebooted again', async (context) => {
  const scene = await sceneWithOperatorDaemons(context, { nodes: 1 }, { rebootMs: 5_000 });
  const [{ name, machine }] = scene.nodes;
  machine.faults.bootOldImage = true;
  await scene.start();
  await scene.untilNodeWait('OldImage');
  await scene.untilPhase('Halted');
  // The daemon has staged the image again, and would reboot if the permission still stood.
  await eventually(async () => (await scene.bootcNode(name)).status.staged);
  expect((await scene.bootcNode(name)).spec.desiredImageState).toBe('Staged');
  expect([scene.reboots(), await scene.isCordoned(name)]).toEqual([[1], true]);
  expect(await scene.referee.violations()).toEqual([]);
});

test('a node whose pull fails is put off, and the rollout goes on when it works', async (context) => {
  const scene = await sceneWithOperatorDaemons(context, { nodes: 1 });
  const [{ name, machine }] = scene.nodes;
  machine.faults.failPull = true;
  await scene.start();
  await scene.untilWait('NodesPutOff');
  await scene.untilNodeWait('StageFailed');
  expect(await scene.isCordoned(name)).toBe(false);
  machine.faults.failPull = false;
  expect(await scene.finish()).toMatchObject({ phase: 'Succeeded' });
  expect(scene.reboots()).toEqual([1]);
});

test('an abort cannot take back the image that it has staged', async (context) => {
  const scene = await sceneWithOperatorDaemons(context, { nodes: 1, rollout: { gates: ['go'] } });
  const [{ name, machine }] = scene.nodes;
  await scene.start();
  await scene.until(({ counts }) => counts.staged === 1);
  await theatre.rollouts.abort(scene.pool);
  expect(await scene.finish()).toMatchObject({ phase: 'Aborted' });
  await eventually(async () => {
    const { metadata, spec, status } = await scene.bootcNode(name);
    return spec.desiredImage === theatre.oldImage.pinned && status.observedGeneration === metadata.generation;
  });
  expect([machine.reboots, machine.nextBoot.digest]).toEqual([0, theatre.image.digest]);
});
