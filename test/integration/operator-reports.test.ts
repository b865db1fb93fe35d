/** What bootc-operator's daemon reports, written by the test so that it needs none of the operator's programs. */
import { expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { useTheatre } from '../support/scene.js';
import { eventually } from '../support/wait.js';

const theatre = useTheatre();

test('a failing pull is noticed although the daemon clears Degraded as it tries again', async () => {
  const scene = await theatre.scene({ nodes: 1 });
  const [only] = scene.fleet.nodes;
  only.pauseDaemon();
  await scene.start();
  const { metadata } = await eventually(() => scene.bootcNode(only.name));
  const condition = (type, reason) => ({
    ...{ type, reason, status: 'False', message: '' },
    lastTransitionTime: new Date().toISOString(),
  });
  const booted = { image: theatre.oldImage.pinned, imageDigest: theatre.oldImage.digest, architecture: 'amd64' };

  const { nodes } = await eventually(async () => {
    const conditions = [condition('Idle', 'Staging'), condition('Degraded', 'Healthy')];
    const status = { observedGeneration: metadata.generation, booted, conditions };
    await theatre.kube.patch(`${paths.bootcNodes(only.name)}/status`, { status });
    const now = await scene.status();
    return now.counts.putOff === 1 && now;
  });

  expect(nodes[0].wait).toMatchObject({ reason: 'StageFailed', message: expect.stringContaining('pull failed') });
  only.resumeDaemon();
  await scene.finish();
  expect(scene.reboots()).toEqual([1]);
});
