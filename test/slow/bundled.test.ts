/** Rollouts over the nodes that run the chart's own pods. Temporal and the worker run only while their pods do. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, inject, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { isTrue } from '../../model/kube/objects.js';
import { inPackage } from '../../sandbox/package.js';
import { startControllerProcess } from '../../sandbox/worker-process.js';
import { cli } from '../support/cli.js';
import { useOwnCluster } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const DNS = { name: 'dns', replicas: 1, labels: { 'k8s-app': 'kube-dns' } };

// A cluster of its own, because any other worker's pod would need its DNS.
const testbed = useOwnCluster();

const run = (program, ...args) =>
  promisify(execFile)(inject('sandbox').programs[program], args, { env: { ...process.env, ...testbed.sandbox.env } });

const readyPods = async (fixture, component) =>
  (await fixture.pods()).filter(
    ({ metadata, status }) =>
      metadata.labels['app.kubernetes.io/component'] === component && isTrue(status.conditions, 'Ready'),
  );

/** Installs the chart in a namespace that admits only restricted pods, with Temporal's volume on the first node. */
async function install(fixture, { onTestFinished }) {
  const { pool, names, selector } = fixture;
  await run('kubectl', 'label', 'namespace', pool, 'pod-security.kubernetes.io/enforce=restricted');
  const placed = ['worker', 'controller', 'temporal.bundled'].map(
    (part) => `${part}.nodeSelector.pool=${selector.pool}`,
  );
  const values = ['temporal.bundled.enabled=true', 'temporal.bundled.web.enabled=true', 'daemon.enabled=false'];
  const helm = (...args) => run('helm', ...args, `--namespace=${pool}`);
  await helm('install', 'os', inPackage('deploy/chart'), '--skip-crds', `--set=${[...values, ...placed].join()}`);
  onTestFinished(async () => {
    await helm('uninstall', 'os');
    await eventually(async () => (await fixture.pods()).length === 0);
  });
  const matchExpressions = [{ key: 'kubernetes.io/hostname', operator: 'In', values: [names[0]] }];
  const nodeAffinity = { required: { nodeSelectorTerms: [{ matchExpressions }] } };
  const spec = {
    accessModes: ['ReadWriteOnce'],
    capacity: { storage: '10Gi' },
    local: { path: '/data' },
    nodeAffinity,
  };
  await testbed.kube.create(paths.volumes(), { metadata: { name: pool }, spec });
  await testbed.kube.patch(paths.claims(pool, 'os-temporal'), {
    metadata: { annotations: { 'pv.kubernetes.io/bind-completed': 'yes' } },
    spec: { volumeName: pool },
  });
  // The sandbox has no volume controller, whose further writes would have the scheduler try the pod again.
  await eventually(async () => {
    await testbed.kube.patch(paths.volumes(pool), { metadata: { annotations: { seen: `${Date.now()}` } } });
    return (await testbed.kube.get(paths.pods(pool, 'os-temporal-0'))).spec.nodeName;
  });
  await untilReady(fixture);
  await fixture.deployment({ ...DNS, namespace: `${pool}-system` });
  return helm;
}

async function untilReady(fixture) {
  for (const [component, count] of Object.entries({ temporal: 1, worker: 2, controller: 2 }))
    await eventually(async () => (await readyPods(fixture, component)).length === count, { what: component });
}

test.for([
  ['with graceful node shutdown', { shutdownGracePeriodMs: 30_000 }],
  ['without it', {}],
])('a pool that lists nothing updates the only node, %s', async ([, node], context) => {
  const fixture = await testbed.fixture({ nodes: 1, node: { ...node, rebootMs: 3000 } });
  await install(fixture, context);
  const planned = await cli(['plan', '-', '-o', 'json'], {
    env: testbed.env,
    input: JSON.stringify(fixture.manifest()),
  });
  expect(JSON.parse(planned.stdout).blockers).toEqual([]);
  await fixture.start();

  await eventually(() => fixture.fleet.nodes[0].host.machine.power === 'off');
  await Promise.all([testbed.sandbox.temporal.kill(), ...testbed.workers.map((worker) => worker.kill())]);
  await eventually(() => fixture.reboots()[0] === 1);
  await untilReady(fixture);
  expect(await fixture.isCordoned(fixture.names[0])).toBe(true);
  const dns = (await testbed.kube.list(paths.pods(`${fixture.pool}-system`))).items;
  expect(dns.map(({ status }) => status.phase)).toEqual(['Pending']);
  const [controller] = await Promise.all([
    startControllerProcess(testbed.env),
    testbed.startWorker(),
    testbed.sandbox.temporal.start(),
  ]);
  await controller.stop();

  expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', counts: { done: 1 } });
  expect(fixture.reboots()).toEqual([1]);
});

test("the node with Temporal's local volume goes last, and an upgrade leaves its pod alone", async (context) => {
  const fixture = await testbed.fixture({ nodes: 3, node: { shutdownGracePeriodMs: 30_000 } });
  const helm = await install(fixture, context);
  const revision = async () => {
    const { metadata, status } = await testbed.kube.get(paths.statefulSets(fixture.pool, 'os-temporal'));
    return [metadata.generation, status.updateRevision];
  };
  const before = await revision();
  await helm('upgrade', 'os', inPackage('deploy/chart'), '--reuse-values');
  expect(await revision()).toEqual(before);
  await fixture.start();

  expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', counts: { done: 3 } });
  expect(fixture.referee.cordonOrder().at(-1)).toBe(fixture.names[0]);
  await untilReady(fixture);
});

test('the only DNS is not drained for a pool whose hooks would need it', async (context) => {
  const hooks = [{ type: 'post-reboot', name: 'smoke', url: 'https://ops.invalid/smoke' }];
  const fixture = await testbed.fixture({ nodes: 1, rollout: { hooks } });
  await install(fixture, context);
  await fixture.start();

  expect((await fixture.untilNodeWait('WouldStrand')).wait.message).toContain("is the cluster's only DNS");
  expect(fixture.referee.cordonOrder()).toEqual([]);
});

test('with an external database, the only DNS is not drained', async (context) => {
  const fixture = await testbed.fixture({ nodes: 1 });
  const helm = await install(fixture, context);
  const external = ['host=db.example', 'passwordSecret=login'].map(
    (each) => `temporal.bundled.externalDatabase.${each}`,
  );
  await helm('upgrade', 'os', inPackage('deploy/chart'), '--reuse-values', `--set=${external.join()}`);
  await eventually(async () => (await readyPods(fixture, 'temporal'))[0].spec.initContainers.length === 1);
  await fixture.start();

  expect((await fixture.untilNodeWait('WouldStrand')).wait.message).toContain("is the cluster's only DNS");
  expect(await testbed.kube.find(paths.claims(fixture.pool, 'os-temporal'))).toBeDefined();
});
