import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { afterAll, describe, expect, inject, onTestFinished, test, vi } from 'vitest';
import { KubeClient } from '../../adapters/kube/client.js';
import { fromKubeconfig } from '../../adapters/kube/kubeconfig.js';
import { paths } from '../../adapters/kube/paths.js';
import { daemonIs, type BootcNode } from '../../model/api/bootc-node.js';
import { findCondition, isTrue, type Condition, type KubeObject } from '../../model/kube/objects.js';
import { API_VERSION, MANAGED_LABEL } from '../../model/api/names.js';
import { Fleet, nodeNames, POD_ANNOTATIONS, type NodeOptions } from '../../sandbox/fleet.js';
import { startRegistry } from '../../sandbox/registry.js';
import { sandboxEnv, startSandbox } from '../../sandbox/sandbox.js';
import { createDaemonSet, createDeployment, createPinnedStatefulSet } from '../../sandbox/workloads.js';
import { eventually } from '../support/wait.js';

interface Node extends KubeObject {
  status: { conditions: Condition[]; nodeInfo: { bootID: string; architecture: string } };
}
interface Pod extends KubeObject {
  spec: { nodeName: string };
  status: { conditions: Condition[]; containerStatuses: { containerID: string }[] };
}

const shared = inject('sandbox');
const kube = new KubeClient(fromKubeconfig(shared));
afterAll(() => kube.close());

const OLD = `registry.invalid/os@sha256:${'1'.repeat(64)}`;
const NEW = `registry.invalid/os@sha256:${'2'.repeat(64)}`;

async function run(program: string, args: string[], env = shared.env) {
  return (await promisify(execFile)(program, args, { env: { ...process.env, ...env } })).stdout;
}

/** A fleet whose node names, label and namespace are its own. */
async function newFleet(count: number, options: Partial<NodeOptions> = {}, client = kube) {
  const namespace = `sandbox-${Math.random().toString(36).slice(2, 8)}`;
  const [names, labels] = [nodeNames(namespace, count), { fleet: namespace }];
  const fleet = new Fleet(client, { rebootMs: 50, pullMs: 10 });
  onTestFinished(() => fleet.stop());
  await fleet.addNodes({ names, labels, image: OLD, ...options });
  const name = names[0] as string;
  const readNode = () => client.get<Node>(paths.nodes(name));
  const readPods = async () => (await client.list<Pod>(paths.pods(namespace))).items;
  const where = { namespace, nodeSelector: labels };
  return { fleet, names, name, node: fleet.node(name), where, readNode, readPods };
}

const readiness = (object: Node | Pod | undefined) => findCondition(object?.status.conditions, 'Ready')?.status;
const containerOf = (pod: Pod | undefined) => pod?.status.containerStatuses[0]?.containerID;
const evict = ({ metadata: { namespace, name } }: Pod) =>
  kube.create(`${paths.pods(namespace, name)}/eviction`, {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name },
  });

function isAlive(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

describe('the servers', () => {
  test('a service account gets a working token, and RBAC limits it', async () => {
    const { kubectl } = shared.programs;
    const token = (await run(kubectl, ['create', 'token', 'default'])).trim();
    await expect(run(kubectl, ['--token', token, 'get', 'secrets'])).rejects.toThrow(
      /forbidden.*system:serviceaccount:default:default/,
    );
  });

  test("the user's own Temporal settings do not reach a child process", async () => {
    vi.stubEnv('TEMPORAL_TLS', 'true')
      .stubEnv('TEMPORAL_PROFILE', 'production')
      .stubEnv('TEMPORAL_NAMESPACE', 'theirs');
    onTestFinished(() => void vi.unstubAllEnvs());
    const listed = await run(shared.programs.temporal, ['operator', 'search-attribute', 'list'], sandboxEnv(shared));
    expect(listed).toMatch(/BootcPool +Keyword/);
  });

  test('workflows, objects and kubelets survive a restart, and stop leaves nothing', async () => {
    const sandbox = await startSandbox({ searchAttributes: false });
    onTestFinished(() => sandbox.stop());
    const connection = await Connection.connect({ address: sandbox.temporalAddress });
    const workflow = await new Client({ connection }).workflow.start('any', { workflowId: 'kept', taskQueue: 'none' });
    const { fleet, node, where, readNode } = await newFleet(1, {}, sandbox.kube);

    await Promise.all([sandbox.temporal.kill(), sandbox.apiServer.kill()]);
    await expect(readNode()).rejects.toThrow('Cannot reach');
    node.reboot();
    await Promise.all([sandbox.temporal.start(), sandbox.apiServer.start()]);

    await eventually(async () => (await workflow.describe()).status.name === 'RUNNING');
    await eventually(async () => node.reboots === 1 && (await readNode()).status.nodeInfo.bootID === node.host.bootId);
    await createDeployment(sandbox.kube, { ...where, name: 'web', replicas: 1 });

    const pids = [sandbox.temporal.pid, sandbox.apiServer.pid] as number[];
    expect(pids.filter(isAlive)).toHaveLength(2);
    await Promise.all([connection.close(), fleet.stop()]);
    await sandbox.stop();
    expect(pids.filter(isAlive)).toEqual([]);
    expect(existsSync(sandbox.dir)).toBe(false);
  });

  test.each(['SIGINT', 'SIGKILL'] as const)('a server and its folder go when their owner gets %s', async (signal) => {
    const built = (file: string) => new URL(`../../dist/sandbox/${file}`, import.meta.url).href;
    const source = `
      import { tmpdir } from 'node:os';
      import { temporaryFolder } from '${built('leftovers.js')}';
      import { Server } from '${built('server.js')}';
      const { path: dir } = await temporaryFolder(tmpdir() + '/sandbox-test-');
      const server = new Server({ program: 'sleep', args: ['600'], dir, isReady: async () => true });
      await server.start();
      console.log(JSON.stringify({ dir, pid: server.pid }));`;
    const owner = spawn(process.execPath, ['--input-type=module', '-e', source], { detached: true });
    const { dir, pid } = JSON.parse((await once(createInterface(owner.stdout), 'line'))[0]);
    expect([isAlive(pid), existsSync(dir)]).toEqual([true, true]);
    // To the whole group, as a terminal does.
    process.kill(-(owner.pid as number), signal);
    await eventually(() => !isAlive(pid) && !existsSync(dir));
  });

  test('the registry holds valid images under the digests that it reports', async () => {
    const registry = await startRegistry();
    onTestFinished(() => registry.stop());
    const crane = async (...args: string[]) => (await run(shared.programs.crane, args)).trim();
    const single = await registry.push('acme/os:stable');
    expect(await crane('digest', single.ref)).toBe(single.digest);
    const multi = await registry.push('acme/os:stable', { architectures: ['amd64', 'arm64'] });
    expect(await crane('digest', single.ref)).toBe(multi.digest);
    expect(await crane('digest', '--platform=linux/arm64', multi.ref)).toBe(multi.architectures.arm64);
    expect(await crane('validate', '--remote', multi.pinned)).toContain('PASS');
  });
});

describe('simulated kubelets', () => {
  test('register a Node, renew its Lease and report NotReady when told to', async () => {
    const taints = [{ key: 'example.com/special', effect: 'NoSchedule' }];
    const { name, node, readNode } = await newFleet(1, { architecture: 'arm64', leasePeriodMs: 100, taints });
    expect(await readNode()).toMatchObject({
      metadata: { labels: { 'kubernetes.io/arch': 'arm64', 'kubernetes.io/hostname': name } },
      spec: { taints },
      status: { conditions: [{ type: 'Ready', status: 'True' }], nodeInfo: { architecture: 'arm64' } },
    });
    const leaseVersion = async () =>
      (await kube.get<KubeObject>(paths.leases('kube-node-lease', name))).metadata.resourceVersion;
    const first = await leaseVersion();
    await eventually(async () => (await leaseVersion()) !== first);
    await node.setReady(false);
    expect(readiness(await readNode())).toBe('False');
  });

  test('a pinned replica waits for its node, and its budget holds the others meanwhile', async () => {
    const { names, where, readPods } = await newFleet(3);
    const nodes = names.slice(0, 2);
    const database = await createPinnedStatefulSet(kube, {
      ...where,
      name: 'db',
      nodes,
      budget: { maxUnavailable: 1 },
    });
    const [first, second] = (await readPods()) as [Pod, Pod];
    expect([first.spec.nodeName, second.spec.nodeName].sort()).toEqual(nodes);

    await kube.patch(paths.nodes(first.spec.nodeName), { spec: { unschedulable: true } });
    await evict(first);
    await eventually(async () =>
      (await readPods()).some((pod) => pod.status.conditions?.[0]?.reason === 'Unschedulable'),
    );
    await expect(evict(second)).rejects.toMatchObject({ status: 429 });
    await kube.patch(paths.nodes(first.spec.nodeName), { spec: { unschedulable: false } });
    await database.ready();
    expect((await readPods())[0]?.spec.nodeName).toBe(first.spec.nodeName);
  });

  test('a pod stays unready for as long as its annotation says', async () => {
    const { where, readPods } = await newFleet(1);
    const annotations = { [POD_ANNOTATIONS.neverReady]: 'true' };
    const web = await createDeployment(kube, { ...where, name: 'web', replicas: 1, annotations, wait: false });
    const pod = await eventually(async () => (await readPods()).find((pod) => readiness(pod) === 'False'));
    const cleared = { metadata: { annotations: { [POD_ANNOTATIONS.neverReady]: null } } };
    await kube.patch(paths.pods(where.namespace, pod.metadata.name), cleared);
    await web.ready();
    expect(containerOf((await readPods())[0])).toBe(containerOf(pod));
  });

  test('a node that is down looks healthy, and after its boot has a new boot ID and restarted pods', async () => {
    const { node, where, readNode, readPods } = await newFleet(1);
    await createDaemonSet(kube, { ...where, name: 'agent' });
    const [nodeBefore, [podBefore]] = [await readNode(), await readPods()];
    const slowStart = { metadata: { annotations: { [POD_ANNOTATIONS.startMs]: '500' } } };
    const { metadata } = await kube.patch<Pod>(paths.pods(where.namespace, podBefore?.metadata.name), slowStart);

    node.neverReturn();
    node.reboot();
    await createDeployment(kube, { ...where, name: 'web', replicas: 1, wait: false });
    await eventually(async () => (await readPods())[1]?.spec.nodeName);
    expect((await readNode()).status).toEqual(nodeBefore.status);
    expect((await readPods()).map(readiness)).toEqual(['True', undefined]);

    node.bringBack();
    const seen = [];
    const since = { resourceVersion: metadata.resourceVersion, labelSelector: 'app=agent' };
    for await (const { type, object } of kube.watch<Pod>(
      paths.pods(where.namespace),
      since,
      AbortSignal.timeout(60_000),
    )) {
      if (type === 'BOOKMARK') continue;
      seen.push({ ready: readiness(object), restarted: containerOf(object) !== containerOf(podBefore) });
      if (isTrue(object.status.conditions, 'Ready')) break;
    }
    expect(seen).toEqual([
      { ready: 'False', restarted: true },
      { ready: 'True', restarted: true },
    ]);
    expect((await readNode()).status.nodeInfo.bootID).not.toBe(nodeBefore.status.nodeInfo.bootID);
  });

  test('a long outage turns the node Unknown', async () => {
    const { node, readNode } = await newFleet(1, { unknownAfterMs: 100 });
    node.neverReturn();
    node.reboot();
    await eventually(async () => readiness(await readNode()) === 'Unknown');
    node.bringBack();
    await eventually(async () => readiness(await readNode()) === 'True');
  });

  test('a managed node runs its daemon, and its replacement starts on the first image', async () => {
    const { fleet, name, node, readNode } = await newFleet(1);
    const spec = { desiredImage: NEW, desiredImageState: 'Staged' };
    await kube.create(paths.bootcNodes(), { apiVersion: API_VERSION, kind: 'BootcNode', metadata: { name }, spec });
    await kube.patch(paths.nodes(name), { metadata: { labels: { [MANAGED_LABEL]: '' } } });
    await eventually(async () => daemonIs('Staged', await kube.get<BootcNode>(paths.bootcNodes(name))));
    await kube.patch(paths.bootcNodes(name), { spec: { desiredImageState: 'Booted' } });
    await eventually(async () => (await kube.get<BootcNode>(paths.bootcNodes(name))).status?.booted?.image === NEW);
    expect(node.reboots).toBe(1);

    const before = await readNode();
    const successor = await fleet.replace(name);
    expect((await readNode()).metadata.uid).not.toBe(before.metadata.uid);
    expect(OLD).toContain(successor.bootedDigest);
  });
});
