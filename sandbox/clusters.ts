/** Several sandboxes as the clusters of one fleet. The first is also the hub. */
import { readFile } from 'node:fs/promises';
import { parse } from 'yaml';
import type { KubeClient } from '../adapters/kube/client.js';
import { paths } from '../adapters/kube/paths.js';
import { API_VERSION, FLEET_KIND } from '../model/api/names.js';
import type { FleetCluster } from '../model/api/schema/fleet.js';
import { parseReference } from '../model/image/reference.js';
import { kubeconfigOf } from './control-plane.js';
import { Fleet, nodeNames, type NodeOptions } from './fleet.js';
import { poolManifest } from './manifest.js';
import { startSandbox, type Sandbox, type SandboxOptions } from './sandbox.js';
import type { Stack } from './stack.js';
import { startControllerProcess, startWorkerProcess, type WorkerProcess } from './worker-process.js';

const SECRET_NAMESPACE = 'default';

/** An ordinary installation: its own control plane, Temporal, worker and controller. */
export interface Installation {
  name: string;
  sandbox: Sandbox;
  worker: WorkerProcess;
  controller: WorkerProcess;
}

export async function startInstallation(stack: Stack, name: string, options?: SandboxOptions): Promise<Installation> {
  const sandbox = stack.add(await startSandbox(options));
  const env = { ...sandbox.env, BOOTC_ROLLOUT_CLUSTER_NAME: name };
  const worker = stack.add(await startWorkerProcess(env));
  return { name, sandbox, worker, controller: stack.add(await startControllerProcess(env)) };
}

export interface FollowingPool {
  name: string;
  fleet: string;
  nodes: number;
  /** What the nodes run at first. The pool pulls from its repository. */
  image: string;
  rollout?: object;
  node?: Partial<NodeOptions>;
}

/** Simulated nodes, and a BootcNodePool of them that follows the fleet. */
export async function addFollowingPool(
  stack: Stack,
  { name: cluster, sandbox }: Installation,
  pool: FollowingPool,
): Promise<Fleet> {
  const { name, fleet, image, rollout } = pool;
  const labels = { pool: name };
  const nodes = stack.add(new Fleet(sandbox.kube, pool.node));
  await nodes.addNodes({ names: nodeNames(`${cluster}-${name}`, pool.nodes), labels, image });
  const { repository } = parseReference(image);
  await sandbox.kube.create(
    paths.pools(),
    poolManifest(name, { nodeSelector: { matchLabels: labels }, image: { fleet, repository }, rollout }),
  );
  return nodes;
}

interface AdminKubeconfig {
  clusters: [{ cluster: { server: string; 'certificate-authority': string } }];
  users: [{ user: { token: string } }];
}

/** A kubeconfig for the sandbox that names no file. Without a token, it is an admin's. */
export async function selfContainedKubeconfig({ kubeconfig }: Sandbox, token?: string): Promise<string> {
  const { clusters, users } = parse(await readFile(kubeconfig, 'utf8')) as AdminKubeconfig;
  const { server, 'certificate-authority': file } = clusters[0].cluster;
  const cluster = { server, 'certificate-authority-data': await readFile(file, 'base64') };
  return kubeconfigOf('member', cluster, { token: token ?? users[0].user.token });
}

/** Stores a kubeconfig on the hub, and returns the fleet's entry for it. Its one label is its name, as `cluster`. */
export async function registerCluster(hub: KubeClient, name: string, kubeconfig: string): Promise<FleetCluster> {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData: { value: kubeconfig } };
  await hub.apply(paths.secrets(SECRET_NAMESPACE, name), secret, 'bootc-rollout-sandbox');
  return { name, labels: { cluster: name }, kubeconfigSecretRef: { namespace: SECRET_NAMESPACE, name, key: 'value' } };
}

export function fleetManifest(name: string, spec: object): object {
  return { apiVersion: API_VERSION, kind: FLEET_KIND, metadata: { name }, spec };
}
