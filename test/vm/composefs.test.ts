/** Each test goes on from where the last left the node. */
import { expect, inject, test } from 'vitest';
import { POOL, useCluster } from './support/cluster.js';
import { until } from './support/settings.js';

const { images } = inject('vm');
const cluster = useCluster({ backend: 'composefs' });

test('withdraws an image before the first update, so that a later reboot does not start it', async () => {
  const { guest, rollouts } = cluster;
  const stageAndAbort = async () => {
    await rollouts.start(cluster.manifest(images.next.ref, { rollout: { paused: true } }));
    await cluster.untilStatus(({ counts }) => counts.staged === 1);
    expect((await guest.bootcStatus()).staged.image.imageDigest).toBe(images.next.digest);
    await rollouts.abort(POOL);
  };

  expect((await cluster.refereed(stageAndAbort)).phase).toBe('Aborted');
  await until(async () => {
    const { staged, rollbackQueued } = await guest.bootcStatus();
    return !staged && !rollbackQueued;
  });
  await guest.reboot();
  expect(await cluster.bootedDigests()).toEqual([images.old.digest]);
});

test('rolls a node to a tag', async () => {
  const summary = await cluster.refereed(() => cluster.rollouts.start(cluster.manifest(images.new.ref)));

  expect(summary.phase).toBe('Succeeded');
  expect(await cluster.hostReport()).toMatchObject({ backend: 'composefs' });
  expect(await cluster.bootedDigests()).toEqual([images.new.digest]);
  expect(cluster.reboots()).toEqual([2]);
});

test('rolls it back', async () => {
  expect((await cluster.refereed(() => cluster.rollouts.rollback(POOL))).phase).toBe('RolledBack');
  expect(await cluster.bootedDigests()).toEqual([images.old.digest]);
  expect(cluster.reboots()).toEqual([3]);
});
