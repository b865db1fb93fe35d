/** One node runs everything, Temporal included. Only our pods reach that, so the test uses the API server alone. */
import { describe, expect, inject, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { claimOfResource, Referee } from '../../sandbox/referee/referee.js';
import { isReady, POOL, useCluster } from './support/cluster.js';
import { FOLDER, NODE_LABELS } from './support/join.js';
import { STEP_MS, until, wantsBundled } from './support/settings.js';

const { images } = inject('vm');
const CLIENTS = ['worker', 'controller'];

describe.runIf(wantsBundled)('the bundled Temporal, given its images', () => {
  const cluster = useCluster({
    bundled: true,
    workerInPods: ['values-single-node.yaml'],
    kubelet: { shutdownGracePeriod: '60s', shutdownGracePeriodCriticalPods: '40s' },
    cpus: 2,
  });
  const readyPod = (component: string) =>
    until(async () => (await cluster.pods(component)).find(isReady), `a Ready ${component}`);
  const restarts = ({ status }) =>
    [...(status.initContainerStatuses ?? []), ...status.containerStatuses].reduce(
      (sum, each) => sum + each.restartCount,
      0,
    );
  const log = ({ metadata }) => cluster.guest.sh(`cat /var/log/pods/*_${metadata.uid}/*/*.log`);

  async function provideVolume() {
    const path = `${FOLDER}/volume`;
    await cluster.guest.sh(`mkdir ${path}`);
    const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [cluster.guest.name] }];
    const nodeAffinity = { required: { nodeSelectorTerms: [{ matchExpressions }] } };
    const spec = { accessModes: ['ReadWriteOnce'], capacity: { storage: '10Gi' }, local: { path }, nodeAffinity };
    await cluster.kube.create(paths.volumes(), { metadata: { name: 'temporal' }, spec });
  }

  /** Applies a pool that lists nothing, and returns its status once it is at rest. */
  async function rollOut(ref: string) {
    const { kube } = cluster;
    const referee = await Referee.start(kube, { nodeSelector: NODE_LABELS, maxUnavailable: 1 });
    try {
      const { metadata } = await kube.apply(paths.pools(POOL), cluster.manifest(ref), 'test');
      const atRest = async () => {
        const { status } = await kube.get(paths.pools(POOL));
        const isOver = ({ type, status }) => ['Ready', 'Stalled'].includes(type) && status === 'True';
        return status.observedGeneration === metadata.generation && status.conditions.some(isOver) && status;
      };
      const status = await until(atRest, 'the pool to be Ready or Stalled', 2 * STEP_MS);
      expect(status.rollout).toMatchObject({ phase: 'Succeeded', counts: { done: 1 } });
      await referee.note(claimOfResource(status));
      expect(await referee.violations({ ended: true })).toEqual([]);
      expect(referee.cordonOrder()).toEqual([cluster.guest.name]);
      return status;
    } finally {
      referee.stop();
    }
  }

  test('the worker and the controller wait for a Temporal that starts after them', async () => {
    for (const client of CLIENTS) {
      await until(async () => (await log((await cluster.pods(client))[0])).includes('Waiting for Temporal'));
    }
    expect((await cluster.pods('temporal')).map(({ status }) => status.phase)).toEqual(['Pending']);
    expect((await Promise.all(CLIENTS.map(cluster.pods))).flat().map(isReady)).toEqual([false, false]);

    await provideVolume();

    for (const component of ['temporal', ...CLIENTS]) expect(restarts(await readyPod(component)), component).toBe(0);
  });

  test("doctor passes in the worker's container", async () => {
    const [{ containerID }] = (await readyPod('worker')).status.containerStatuses;
    // The API server cannot reach a guest's kubelet, so this does the last step of `kubectl exec` itself.
    const exec = `runc --root /run/containerd/runc/k8s.io exec ${new URL(containerID).host}`;

    expect(await cluster.guest.sh(`${exec} bootc-rollout doctor`)).toMatch(/Temporal/);
  });

  test('a pool that lists nothing drains and updates the only node, with graceful node shutdown on', async () => {
    // It only has the label of the cluster's DNS. Nothing here can look up a name.
    const dns = await cluster.deployment({ name: 'dns', replicas: 1, labels: { 'k8s-app': 'kube-dns' } });
    const [dnsBefore] = (await cluster.kube.list(paths.pods('apps'))).items;
    const temporalBefore = await readyPod('temporal');

    const status = await rollOut(images.new.ref);

    expect(status.deployedDigest).toBe(images.new.digest);
    expect(await cluster.bootedDigests()).toEqual([images.new.digest]);
    expect(cluster.reboots()).toEqual([1]);
    expect((await cluster.node()).spec.unschedulable).toBeUndefined();
    // The kubelet may restart Temporal's pod or end it for good. Either way new containers went on from the volume.
    const containersOf = ({ status }) => status.containerStatuses.map(({ containerID }) => containerID);
    for (const id of containersOf(await readyPod('temporal'))) expect(containersOf(temporalBefore)).not.toContain(id);
    expect(await cluster.kube.find(paths.pods('apps', dnsBefore.metadata.name))).toBeUndefined();
    await until(async () => (await dns.readyPods()) === 1);
  });
});
