import { expect, inject, test } from 'vitest';
import { POOL, useCluster } from './support/cluster.js';
import { until } from './support/settings.js';

const { images } = inject('vm');
const cluster = useCluster({ nodes: 2 });

test('rolls two nodes to a tag, with pods under a budget', async () => {
  const web = await cluster.deployment({ name: 'web', replicas: 2, budget: { maxUnavailable: 1 } });

  const summary = await cluster.refereed(() => cluster.rollouts.start(cluster.manifest(images.new.ref)));

  expect(summary).toMatchObject({ phase: 'Succeeded', counts: { done: 2 } });
  expect(await cluster.bootedDigests()).toEqual([images.new.digest, images.new.digest]);
  expect(cluster.reboots()).toEqual([1, 1]);
  const { nodes } = await cluster.rollouts.report(POOL);
  expect(nodes.reduce((sum, { evictions }) => sum + evictions, 0)).toBeGreaterThanOrEqual(2);
  await until(async () => (await web.readyPods()) === 2);
});

test('rolls them back', async () => {
  const summary = await cluster.refereed(() => cluster.rollouts.rollback(POOL));

  expect(summary).toMatchObject({ phase: 'RolledBack', unreached: [] });
  expect(await cluster.bootedDigests()).toEqual([images.old.digest, images.old.digest]);
  expect(cluster.reboots()).toEqual([2, 2]);
});
