import { expect, inject, test } from 'vitest';
import { POOL, useCluster } from './support/cluster.js';

const { images } = inject('vm');
const cluster = useCluster({
  workerInPods: ['values-single-node.yaml'],
  kubelet: { shutdownGracePeriod: '60s', shutdownGracePeriodCriticalPods: '40s' },
});

test('reboots the only node, which runs the worker, with graceful node shutdown on', async () => {
  const skipPods = [{ matchLabels: { 'app.kubernetes.io/name': 'bootc-rollout' } }];
  const [workerBefore] = await cluster.pods('worker');
  const start = () => cluster.rollouts.start(cluster.manifest(images.new.ref, { rollout: { drain: { skipPods } } }));

  expect(await cluster.refereed(start, { skipPods })).toMatchObject({ pool: POOL, phase: 'Succeeded' });
  expect(await cluster.bootedDigests()).toEqual([images.new.digest]);
  expect(cluster.reboots()).toEqual([1]);
  expect((await cluster.node()).spec.unschedulable).toBeUndefined();
  // The kubelet ended the first worker for good, so it was a replacement on the cordoned node that finished the work.
  const phases = (await cluster.pods('worker')).map(({ metadata, status }) => [
    metadata.uid === workerBefore.metadata.uid,
    status.phase,
  ]);
  expect(phases.toSorted()).toEqual([
    [false, 'Running'],
    [true, 'Succeeded'],
  ]);
});
