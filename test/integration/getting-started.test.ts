/** The walk-through's commands as they stand. The worker and the controller run as processes, and nodes are simulated. */
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { inPackage } from '../../sandbox/package.js';
import { startControllerProcess } from '../../sandbox/worker-process.js';
import { adminShell, blocksOf } from '../support/manual.js';
import { useOwnCluster } from '../support/testbed.js';

const PAGE = 'docs/getting-started.md';
const testbed = useOwnCluster();

test('the walk-through rolls two nodes, takes them back, and leaves nothing on them', async ({ onTestFinished }) => {
  const { sandbox, kube, oldImage, image } = testbed;
  const cwd = join(sandbox.dir, 'checkout');
  mkdirSync(cwd);
  symlinkSync(inPackage('deploy'), join(cwd, 'deploy'));
  writeFileSync(
    join(cwd, 'trial.yaml'),
    blocksOf(PAGE, 'Roll out an image', 'yaml')[0].replace('quay.io/acme/os:42', image.ref),
  );
  const run = adminShell(cwd, { env: testbed.env, cwd });
  const follow = (heading: string) => run(blocksOf(PAGE, heading).join('\n'));
  const fleet = testbed.newFleet({ image: oldImage.pinned, rebootMs: 300, pullMs: 50 });
  const controller = await startControllerProcess(testbed.env);
  onTestFinished(() => Promise.all([fleet.stop(), controller.kill()]));
  await fleet.addNodes({ names: ['node-1', 'node-2'] });
  await run(
    'helm install bootc-rollout deploy/chart --namespace bootc-rollout --create-namespace --skip-crds --set temporal.bundled.enabled=true',
  );
  const digests = () => fleet.nodes.map(({ bootedDigest }) => bootedDigest);

  await follow('Roll out an image');
  expect(digests()).toEqual([image.digest, image.digest]);
  await follow('Take it back');
  expect(digests()).toEqual([oldImage.digest, oldImage.digest]);
  await follow('Uninstall');

  const nodes = (await kube.list(paths.nodes())).items;
  expect(JSON.stringify(nodes.map(({ metadata, spec }) => [metadata.labels, metadata.annotations, spec]))).not.toMatch(
    /bootc|unschedulable/,
  );
  expect(await run('kubectl get crds,clusterroles,validatingadmissionpolicies -o name')).not.toContain('bootc');
});
