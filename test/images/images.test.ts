import { execFile } from 'node:child_process';
import { mkdtempSync, chmodSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { findConnection } from '../../adapters/kube/connection.js';
import { paths } from '../../adapters/kube/paths.js';
import { daemonIs, degradation } from '../../model/api/bootc-node.js';
import { isTrue } from '../../model/kube/objects.js';
import { API_VERSION } from '../../model/api/names.js';
import { Fleet } from '../../sandbox/fleet.js';
import { StandInHost } from '../../sandbox/host/stand-in-host.js';
import { inPackage } from '../../sandbox/package.js';
import { findPrograms } from '../../sandbox/programs/index.js';
import { startRegistry } from '../../sandbox/registry.js';
import { startSandbox } from '../../sandbox/sandbox.js';
import { answersOk, freePort } from '../../sandbox/server.js';
import { serviceAccountPath } from '../../sandbox/workloads.js';
import { eventually } from '../support/wait.js';
import { bootHost, images, runContainer } from './containers.js';

const NAMESPACE = 'bootc-rollout';
/** As OpenShift assigns: a high UID that the image does not know, in group 0. */
const ASSIGNED_USER = '1000680000:0';
let sandbox, kube;

beforeAll(async () => {
  sandbox = await startSandbox();
  kube = sandbox.kube;
  const { helm } = await findPrograms(['helm']);
  const release = ['os', inPackage('deploy/chart'), `--namespace=${NAMESPACE}`, '--create-namespace'];
  const values = `--set=temporal.address=${sandbox.temporalAddress},worker.replicas=0,controller.replicas=0`;
  await promisify(execFile)(helm, ['install', ...release, values], { env: { ...process.env, ...sandbox.env } });
});

afterAll(() => sandbox?.stop());

/** The container as the chart defines it, with what a kubelet adds: a token, the API server and the pod's fields. */
async function containerOf(component, nodeName?) {
  const kind = component === 'daemon' ? 'daemonsets' : 'deployments';
  const { spec } = (await kube.get(`/apis/apps/v1/namespaces/${NAMESPACE}/${kind}/os-${component}`)).spec.template;
  const [container] = spec.containers;
  const boundObjectRef = nodeName && { apiVersion: 'v1', kind: 'Node', name: nodeName };
  const tokens = `${serviceAccountPath(NAMESPACE, spec.serviceAccountName)}/token`;
  const { status } = await kube.create(tokens, { spec: { boundObjectRef } });
  const connection = await findConnection({ kubeconfig: sandbox.kubeconfig });
  const serviceAccount = mkdtempSync(join(sandbox.dir, 'account-'));
  chmodSync(serviceAccount, 0o755);
  writeFileSync(join(serviceAccount, 'token'), status.token);
  writeFileSync(join(serviceAccount, 'ca.crt'), (await connection.credentials()).ca);

  const { hostname, port } = new URL(connection.server);
  const fields = { 'spec.nodeName': nodeName, 'status.podIP': '127.0.0.1' };
  const env = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port, container: 'oci' };
  for (const { name, value, valueFrom } of container.env) env[name] = value ?? fields[valueFrom.fieldRef.fieldPath];
  return { ...container, image: 'full', env, serviceAccount };
}

async function serveUntilReady(component, user?) {
  const container = await containerOf(component);
  const port = await freePort();
  const local = (arg) => arg.replace('$(POD_IP)', '127.0.0.1').replace(container.ports[0].containerPort, port);
  const { child } = runContainer({ ...container, user, args: container.args.map(local) });
  const isReady = () => answersOk(`http://127.0.0.1:${port}${container.readinessProbe.httpGet.path}`);
  await eventually(() => child.exitCode !== null || isReady());
  expect(child.exitCode).toBeNull();
}

async function runToEnd(container) {
  const running = runContainer({ ...(await containerOf('worker')), ...container });
  await running.ended;
  return { code: running.child.exitCode, output: running.output };
}

test.for([
  ['daemon', 15],
  ['full', 130],
])('the %s image adds at most %i MB to its base', ([name, limit]) => {
  const added = images[name].layers.slice(images.base.layers.length);
  expect(new Set(added.map(({ mediaType }) => mediaType))).toEqual(new Set(['application/vnd.oci.image.layer.v1.tar']));
  const megabytes = added.reduce((sum, { size }) => sum + size, 0) / 1e6;
  console.log(`The ${name} image adds ${megabytes.toFixed(1)} MB.`);
  expect(megabytes).toBeLessThanOrEqual(limit);
});

test("a container runs as the image's user, which runAsNonRoot accepts, and its root is read-only", async () => {
  const { output } = await runToEnd({ command: ['sh', '-c'], args: ['id -u; touch /tmp/file'] });
  expect(output).toMatch(/^1000\n.*Read-only file system/);
});

test('nothing that a command or the kubeconfig library imports was trimmed from the full image', async () => {
  const commands = readdirSync(inPackage('cli/commands')).map((file) => `cli/commands/${file.replace(/ts$/, 'js')}`);
  const script = [...commands, 'adapters/kube/kubeconfig.js'].map((file) => `import '/app/dist/${file}';`).join('');
  expect(await runToEnd({ command: ['node', '--input-type=module', '--eval'], args: [script] })).toMatchObject({
    code: 0,
  });
});

test("the worker becomes ready as the image's user", () => serveUntilReady('worker'));

test('under an assigned UID, the worker and the controller roll a pool, and the CLI reports it', async () => {
  const registry = await startRegistry();
  onTestFinished(registry.stop);
  const [old, image] = await Promise.all([registry.push('acme/os:old'), registry.push('acme/os:new')]);
  const labels = { role: 'worker' };
  const fleet = new Fleet(kube, { image: old.pinned, labels });
  onTestFinished(() => fleet.stop());
  await fleet.addNodes({ names: ['node-1'] });
  await Promise.all(['worker', 'controller'].map((component) => serveUntilReady(component, ASSIGNED_USER)));

  const spec = { nodeSelector: { matchLabels: labels }, image: { ref: image.ref } };
  await kube.create(paths.pools(), { apiVersion: API_VERSION, kind: 'BootcNodePool', metadata: { name: 'os' }, spec });
  await eventually(async () => isTrue((await kube.get(paths.pools('os'))).status?.conditions, 'UpToDate'));
  expect((await kube.get(paths.bootcNodes('node-1'))).status.booted.imageDigest).toBe(image.digest);
  expect(await runToEnd({ user: ASSIGNED_USER, args: ['status', 'os', '-o', 'json'] })).toEqual({
    code: 0,
    output: expect.stringContaining(image.digest),
  });
});

test.for(['daemon', 'full'])('the daemon of the %s image stages through the real nsenter', async (image) => {
  const name = `host-${image}`;
  const [booted, desiredImage] = ['a', 'b'].map((digit) => `registry.example/os@sha256:${digit.repeat(64)}`);
  const spec = { desiredImage, desiredImageState: 'Staged' };
  await kube.create(paths.nodes(), { metadata: { name } });
  await kube.create(paths.bootcNodes(), { apiVersion: API_VERSION, kind: 'BootcNode', metadata: { name }, spec });
  const { kubeconfig } = sandbox;
  const host = await StandInHost.create({ name, kubeconfig, image: booted, interpreter: '/usr/local/bin/node' });
  onTestFinished(() => host.stop());

  const container = await containerOf('daemon', name);
  const user = `${container.securityContext.runAsUser}:0`;
  const { child } = runContainer({ ...container, image, user, hostPID: await bootHost(host) });
  const node = await eventually(async () => {
    const node = await kube.get(paths.bootcNodes(name));
    return (daemonIs('Staged', node) || degradation(node) || child.exitCode !== null) && node;
  });

  expect(degradation(node)).toBeUndefined();
  expect(node.status.staged).toMatchObject({ image: desiredImage, downloadOnly: true });
  expect(host.machine.staged.locked).toBe(true);
  expect(host.commands.flat()).not.toContain('nsenter');
  expect([...host.variables]).toEqual(['PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin']);
  // Written through /proc/1/root.
  expect(host.files.read('/var/lib/bootc-rollout/daemon.json')).toBeDefined();

  const pid = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8').trim();
  const [, kibibytes] = /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  console.log(`The daemon of the ${image} image is ${((kibibytes * 1024) / 1e6).toFixed(1)} MB resident.`);
});
