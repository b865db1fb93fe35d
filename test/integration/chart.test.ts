import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { missingPermissions } from '../../adapters/kube/access.js';
import { KubeClient } from '../../adapters/kube/client.js';
import { findConnection } from '../../adapters/kube/connection.js';
import { paths } from '../../adapters/kube/paths.js';
import { isTrue } from '../../model/kube/objects.js';
import { API_VERSION } from '../../model/api/names.js';
import { Fleet } from '../../sandbox/fleet.js';
import { StandInHost } from '../../sandbox/host/stand-in-host.js';
import { inPackage } from '../../sandbox/package.js';
import { spawnOwned } from '../../sandbox/process.js';
import { Referee } from '../../sandbox/referee/referee.js';
import { startRegistry } from '../../sandbox/registry.js';
import { startSandbox } from '../../sandbox/sandbox.js';
import { answersOk, freePort } from '../../sandbox/server.js';
import { createNamespace, serviceAccountPath } from '../../sandbox/workloads.js';
import { cli } from '../support/cli.js';
import { writeKubeconfig } from '../support/kubeconfig.js';
import { eventually } from '../support/wait.js';

const NAMESPACE = 'bootc-rollout';
const NAMES = ['node-1', 'node-2'];
const selector = { role: 'worker' };
const cleanUps = [];
const logs = [];
const hosts = [];
const kubeconfigs = {};
let sandbox, kube, fleet, referee, registry, oldImage, image;

const run = (program, ...args) =>
  promisify(execFile)(inject('sandbox').programs[program], args, { env: { ...process.env, ...sandbox.env } });

const podsOf = async (component) =>
  (await kube.list(paths.pods(NAMESPACE), { labelSelector: `app.kubernetes.io/component=${component}` })).items;

/** A kubeconfig with the token that a kubelet would give the pod, or with one that outlives it. */
async function kubeconfigOf(name, { metadata, spec }, isBound) {
  const boundObjectRef = isBound ? { apiVersion: 'v1', kind: 'Pod', name: metadata.name } : undefined;
  const request = { spec: { boundObjectRef } };
  const { status } = await kube.create(`${serviceAccountPath(NAMESPACE, spec.serviceAccountName)}/token`, request);
  return (kubeconfigs[name] = await writeKubeconfig(sandbox, name, status.token));
}

async function clientOf(name) {
  expect(kubeconfigs).toHaveProperty([name]);
  const client = new KubeClient(await findConnection({ kubeconfig: kubeconfigs[name] }));
  cleanUps.push(() => client.close());
  return client;
}

/** Runs the pod's container as a process, with its arguments and environment, until its probes pass. */
async function runService(component) {
  const pod = await eventually(async () => (await podsOf(component))[0]);
  const [{ args, env, ports, livenessProbe, readinessProbe }] = pod.spec.containers;
  const port = await freePort();
  const local = args.map((arg) => arg.replace('$(POD_IP)', '127.0.0.1').replace(ports[0].containerPort, port));
  const settings = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  const { child, ended } = spawnOwned(process.execPath, [inPackage('dist/cli/main.js'), ...local], {
    env: { ...settings, HOME: sandbox.dir, KUBECONFIG: await kubeconfigOf(component, pod, false) },
  });
  cleanUps.push(() => (child.kill('SIGKILL'), ended));
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => logs.push(`${text}`));
  for (const { httpGet } of [livenessProbe, readinessProbe])
    await eventually(() => answersOk(`http://127.0.0.1:${port}${httpGet.path}`));
}

/** Runs the built daemon once its pod is on the node, in place of the fleet's own. */
async function runDaemon(name) {
  const pod = await eventually(async () => (await podsOf('daemon')).find(({ spec }) => spec.nodeName === name));
  const { kubelet } = fleet.node(name);
  const host = await StandInHost.create({
    ...{ name, image: oldImage.pinned, rebootMs: 300, kubeconfig: await kubeconfigOf(name, pod, true) },
    nodeFlags: pod.spec.containers[0].env.find((each) => each.name === 'NODE_OPTIONS').value.split(' '),
    images: { [image.digest]: { credentials: 'robot:s3cret' } },
    onShutdown: () => kubelet.hostWentDown(),
    onBoot: ({ bootId }) => kubelet.hostBooted(bootId),
  });
  cleanUps.push(() => host.stop());
  hosts.push(host);
  kubelet.hostBooted(host.machine.bootId);
  host.startDaemon();
}

async function createSecret(namespace, name) {
  await createNamespace(kube, namespace);
  const config = { auths: { [registry.address]: { username: 'robot', password: 's3cret' } } };
  const stringData = { '.dockerconfigjson': JSON.stringify(config) };
  await kube.create(paths.secrets(namespace), { metadata: { name }, stringData });
}

// A cluster of its own, because a controller acts on every pool.
beforeAll(async () => {
  [sandbox, registry] = await Promise.all([startSandbox({ crds: false }), startRegistry()]);
  cleanUps.push(sandbox.stop, registry.stop);
  kube = sandbox.kube;
  [oldImage, image] = await Promise.all([registry.push('acme/os:old'), registry.push('acme/os:new')]);
  await Promise.all([createSecret('images', 'pull'), createSecret('images', 'hook'), createSecret('shop', 'pull')]);
  fleet = new Fleet(kube, { image: oldImage.pinned, labels: selector, leasePeriodMs: 2000 });
  cleanUps.push(() => fleet.stop());
  for (const node of await fleet.addNodes({ names: NAMES })) node.pauseDaemon();

  await run(
    ...['helm', 'install', 'os', inPackage('deploy/chart'), `--namespace=${NAMESPACE}`, '--create-namespace'],
    `--set=temporal.address=${sandbox.temporalAddress}`,
    '--set-json=secretAccess=[{"namespace":"images","pullSecrets":["pull"]}]',
  );
  referee = await Referee.start(kube, { nodeSelector: selector, maxUnavailable: 1, secrets: ['s3cret'] });
  cleanUps.push(() => referee.stop());
});

afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

test('the installed chart rolls a BootcNodePool over its own pods, each part with its own token', async (context) => {
  context.onTestFailed(() => console.log(logs.join(''), ...hosts.map(({ output }) => output)));
  await Promise.all([runService('worker'), runService('controller')]);
  expect((await podsOf('worker')).map(({ spec }) => spec.nodeName).sort()).toEqual(NAMES);
  const spec = {
    nodeSelector: { matchLabels: selector },
    image: { ref: image.ref },
    pullSecretRef: { namespace: 'images', name: 'pull' },
  };
  await kube.create(paths.pools(), { apiVersion: API_VERSION, kind: 'BootcNodePool', metadata: { name: 'os' }, spec });
  await Promise.all(NAMES.map(runDaemon));

  const isUpToDate = async () => isTrue((await kube.get(paths.pools('os'))).status?.conditions, 'UpToDate');
  await eventually(isUpToDate);
  const eventsOf = async (kind) =>
    (await kube.list(paths.events('default'), { fieldSelector: `involvedObject.kind=${kind}` })).items.map(
      ({ reason }) => reason,
    );
  await eventually(async () => (await eventsOf('BootcNodePool')).includes('Done'));
  expect(await eventsOf('Node')).toEqual(expect.arrayContaining(['Draining', 'Rebooting', 'Updated']));
  expect(hosts.map(({ machine }) => [machine.booted.digest, machine.reboots])).toEqual(
    NAMES.map(() => [image.digest, 1]),
  );
  expect(await referee.violations({ ended: true })).toEqual([]);
  expect(logs.join('') + hosts.map(({ output }) => output).join('')).not.toMatch(/forbidden|s3cret/i);
});

describe.concurrent('afterwards', () => {
  test("a daemon may write its own node's status, and no other's, nor any spec", async () => {
    await kubeconfigOf('unbound', (await podsOf('daemon'))[0], false);
    const [daemon, unbound] = await Promise.all([clientOf('node-1'), clientOf('unbound')]);
    const report = async (client, name) =>
      client.replace(`${paths.bootcNodes(name)}/status`, await client.get(paths.bootcNodes(name)));
    await eventually(() => report(daemon, 'node-1'));
    await expect(report(daemon, 'node-2')).rejects.toThrow('only the status of the node that it runs on');
    await expect(report(unbound, 'node-1')).rejects.toThrow('only the status of the node that it runs on');
    const permission = daemon.patch(paths.bootcNodes('node-1'), { spec: { desiredImageState: 'Booted' } });
    await expect(permission).rejects.toMatchObject({ status: 403 });
  });

  test.for([
    ['worker', [200, 200, 403, 403]],
    ['controller', [200, 200, 403, 403]],
    ['node-1', [200, 403, 403, 403]],
  ])('%s reads only the Secrets that the values list', async ([name, statuses]) => {
    const client = await clientOf(name);
    const asked = [['images', 'pull'], ['images', 'hook'], ['shop', 'pull'], ['images']];
    const statusOf = (where) =>
      client.get(paths.secrets(...where)).then(
        () => 200,
        ({ status }) => status,
      );
    expect(await Promise.all(asked.map(statusOf))).toEqual(statuses);
  });

  test('the worker and the controller meet the restricted Pod Security Standard, and the daemon does not', async () => {
    await createNamespace(kube, 'strict');
    await run('kubectl', 'label', 'namespace', 'strict', 'pod-security.kubernetes.io/enforce=restricted');
    const admit = async (component) => {
      const [{ spec }] = await podsOf(component);
      const pod = { metadata: { name: component }, spec: { ...spec, serviceAccountName: 'default' } };
      return kube.create(paths.pods('strict'), pod, { dryRun: 'All' }).then(() => 'admitted', String);
    };
    await eventually(async () => (await admit('daemon')).includes('violates PodSecurity'));
    expect(await Promise.all(['worker', 'controller'].map(admit))).toEqual(['admitted', 'admitted']);
  });

  test("only the daemon passes OpenShift's access review for a privileged pod, and only in its namespace", async () => {
    const mayUse = async ([component, namespace]) => {
      const constraint = { group: 'security.openshift.io', resource: 'securitycontextconstraints', name: 'privileged' };
      const account = { namespace: NAMESPACE, name: `os-${component}` };
      return (await missingPermissions(kube, [{ ...constraint, namespace, verbs: ['use'] }], account)).length === 0;
    };
    const asked = [
      ['daemon', NAMESPACE],
      ['daemon', 'shop'],
      ['worker', NAMESPACE],
      ['controller', NAMESPACE],
    ];
    expect(await Promise.all(asked.map(mayUse))).toEqual([true, false, false, false]);
  });

  test("doctor passes with the worker's token, and names a permission that an account has lost", async () => {
    const doctor = (kubeconfig) => cli(['doctor', '-o', 'json', '--kubeconfig', kubeconfig], { env: sandbox.env });
    const healthy = await doctor(kubeconfigs.worker);
    expect(JSON.parse(healthy.stdout).filter(({ state }) => state !== 'ok')).toEqual([]);
    expect(healthy.code).toBe(0);

    await run('kubectl', 'delete', 'rolebinding', 'os-worker', '--namespace=kube-node-lease');
    const { code, stdout } = await doctor(sandbox.kubeconfig);
    const findings = JSON.parse(stdout).filter(({ check }) => check === 'RBAC');
    expect(findings.map(({ state }) => state)).toEqual(['failed', 'ok', 'ok']);
    expect(findings[0].message).toContain('bootc-rollout/os-worker may not list leases, watch leases');
    expect(code).toBe(1);
  });
});
