import { afterAll, beforeAll, expect, inject, onTestFinished, test } from 'vitest';
import { KubeClient } from '../../adapters/kube/client.js';
import { fromKubeconfig } from '../../adapters/kube/kubeconfig.js';
import { paths } from '../../adapters/kube/paths.js';
import { WORKER_POD_LABELS } from '../../model/api/names.js';
import { Fleet, nodeNames } from '../../sandbox/fleet.js';
import { startRegistry, type Registry } from '../../sandbox/registry.js';
import { createDeployment, podTemplate } from '../../sandbox/workloads.js';
import { cli } from '../support/cli.js';
import { manifestWith } from '../support/manifests.js';
import { eventually } from '../support/wait.js';

const pool = `plan-${process.pid}`;
const kube = new KubeClient(fromKubeconfig(inject('sandbox')));
let registry: Registry;

beforeAll(async () => void (registry = await startRegistry()));
afterAll(async () => {
  await registry.stop();
  kube.close();
});

/** All that a rollout could change on these nodes, their BootcNodes and their pods. */
async function stateOf(names: string[]) {
  const mine = [
    ...names.flatMap((name) => [paths.nodes(name), paths.bootcNodes(name)]),
    ...(await kube.list(paths.pods(pool), {}, (pod) => paths.pods(pool, pod.metadata.name))).items,
  ];
  // Kubelets go on writing status, so resource versions would not do.
  const objects = await Promise.all(mine.map((path) => kube.find(path)));
  return objects.map((object) => {
    const { uid, labels, annotations, deletionTimestamp } = object?.metadata ?? {};
    return { uid, labels, annotations, deletionTimestamp, spec: object?.spec };
  });
}

test('plan shows the order, the losses and what would block, with no Temporal, and writes nothing', async () => {
  const [old, image] = await Promise.all([registry.push('os:old'), registry.push('os:new')]);
  const names = nodeNames(pool, 5);
  const [first, second, third, fourth, fifth] = names;
  const fleet = new Fleet(kube, { image: old.pinned, labels: { pool } });
  onTestFinished(() => fleet.stop());
  await fleet.addNodes({ names });
  const on = (node: string) => ({ namespace: pool, nodeSelector: { 'kubernetes.io/hostname': node } });
  await createDeployment(kube, { ...on(second), name: 'db', replicas: 1, budget: { minAvailable: 1 } });
  await createDeployment(kube, { ...on(first), name: 'worker', replicas: 1, labels: WORKER_POD_LABELS });
  const bare = podTemplate({ ...on(third), name: 'bare', podSpec: { volumes: [{ name: 'tmp', emptyDir: {} }] } });
  await kube.create(paths.pods(pool), { ...bare, metadata: { ...bare.metadata, name: 'bare' } });
  await eventually(async () => (await kube.get(paths.pods(pool, 'bare'))).spec.nodeName);
  await kube.patch(paths.nodes(fifth), { metadata: { annotations: { 'bootc.dev/reboot-paused': 'true' } } });

  const rollout = {
    order: 'Name',
    batches: [{ size: 1, soakSeconds: 600 }, {}],
    batchPartition: 0,
    gates: ['sign-off'],
    freezes: [{ from: '2020-01-01T00:00:00Z', to: '2099-01-01T00:00:00Z' }],
  };
  const plan = (nodeSelector: object, ...args: string[]) =>
    cli(['plan', '-', '--node-seconds', '60', ...args], {
      input: JSON.stringify(manifestWith({ nodeSelector, image: { ref: image.ref }, rollout }, pool)),
      // A command that tried Temporal would fail on this profile before it connected to anything.
      env: { TEMPORAL_PROFILE: 'none-such' },
    });
  const before = await stateOf(names);

  const asJson = await plan({ matchLabels: { pool } }, '-o', 'json');
  expect(asJson).toMatchObject({ code: 3, stderr: '' });
  expect(JSON.parse(asJson.stdout)).toMatchObject({
    image: { digest: image.digest },
    batches: [
      { nodes: [second], needsApproval: false },
      { nodes: [third, fourth, first], needsApproval: true },
    ],
    blockers: [
      { reason: 'NodePaused', nodes: [fifth] },
      { reason: 'DisruptionBudget', nodes: [second], message: expect.stringContaining(`${pool}/db`) },
      { reason: 'WouldStrand', nodes: [first] },
    ],
    barePods: [{ pod: `${pool}/bare`, node: third }],
    emptyDirs: [{ pod: `${pool}/bare`, node: third }],
    waits: [{ reason: 'Gate' }, { reason: 'Approval' }],
    estimate: { start: '2099-01-01T00:00:00.000Z', finish: '2099-01-01T00:14:00.000Z' },
  });

  const harmless = await plan({ matchLabels: { 'kubernetes.io/hostname': fourth } });
  expect(harmless).toMatchObject({ code: 0, stdout: expect.stringContaining('Nothing would block.') });
  const empty = await plan({ matchLabels: { pool: 'none-such' } });
  expect(empty).toMatchObject({ code: 1, stderr: 'error: spec.nodeSelector matches no node: pool=none-such\n' });
  expect(await stateOf(names)).toEqual(before);
});
