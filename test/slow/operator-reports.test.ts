/** What bootc-operator's daemon reports, written by the test so that it needs none of the operator's programs. */
import { expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();

test('a failing pull is noticed although the daemon clears Degraded as it tries again', async () => {
  const fixture = await testbed.fixture({ nodes: 1 });
  const [only] = fixture.fleet.nodes;
  only.pauseDaemon();
  await fixture.start();
  const { metadata } = await eventually(() => fixture.bootcNode(only.name));
  const condition = (type, reason) => ({
    ...{ type, reason, status: 'False', message: '' },
    lastTransitionTime: new Date().toISOString(),
  });
  const booted = { image: testbed.oldImage.pinned, imageDigest: testbed.oldImage.digest, architecture: 'amd64' };

  const { nodes } = await eventually(async () => {
    const conditions = [condition('Idle', 'Staging'), condition('Degraded', 'Healthy')];
    const status = { observedGeneration: metadata.generation, booted, conditions };
    await testbed.kube.patch(`${paths.bootcNodes(only.name)}/status`, { status });
    const now = await fixture.status();
    return now.counts.putOff === 1 && now;
  });

  expect(nodes[0].wait).toMatchObject({ reason: 'StageFailed', message: expect.stringContaining('pull failed') });
  only.resumeDaemon();
  await fixture.finish();
  expect(fixture.reboots()).toEqual([1]);
});
