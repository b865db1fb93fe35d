/** The product as users install it: the worker, the controller and the daemons all run in pods on the nodes. */
import { expect, inject, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { isTrue } from '../../model/kube/objects.js';
import { POOL, useCluster } from './support/cluster.js';
import { until } from './support/settings.js';

const { images } = inject('vm');
const cluster = useCluster({ nodes: 2, workerInPods: [] });

test('rolls two nodes to a tag, with pods under a budget', async () => {
  const web = await cluster.deployment({ name: 'web', replicas: 2, budget: { maxUnavailable: 1 } });
  const apply = () => cluster.kube.create(paths.pools(), cluster.manifest(images.new.ref));

  expect(await cluster.refereed(apply)).toMatchObject({ phase: 'Succeeded', counts: { done: 2 } });
  expect(await cluster.bootedDigests()).toEqual([images.new.digest, images.new.digest]);
  expect(cluster.reboots()).toEqual([1, 1]);
  await until(async () => (await web.readyPods()) === 2);
  await until(async () => isTrue((await cluster.kube.get(paths.pools(POOL))).status.conditions, 'Ready'));
});

test('rolls them back', async () => {
  const summary = await cluster.refereed(() => cluster.rollouts.rollback(POOL));

  expect(summary).toMatchObject({ phase: 'RolledBack', unreached: [] });
  expect(await cluster.bootedDigests()).toEqual([images.old.digest, images.old.digest]);
  expect(cluster.reboots()).toEqual([2, 2]);
});
