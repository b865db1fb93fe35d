import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { NODE_LEASE_NAMESPACE } from '../adapters/kube/access.js';
import { KubeClient } from '../adapters/kube/client.js';
import { paths } from '../adapters/kube/paths.js';
import { answersOk, flags, freePort, LOOPBACK, Server } from './server.js';
import { serviceAccountPath } from './workloads.js';

export const CONTROL_PLANE_PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
type Programs = Record<(typeof CONTROL_PLANE_PROGRAMS)[number], string>;

const CONTROLLERS = [
  'deployment',
  'replicaset',
  'statefulset',
  'daemonset',
  'job',
  'disruption',
  'garbagecollector',
  'podgc',
  'namespace',
  'serviceaccount',
  'clusterrole-aggregation',
  'pvc-protection',
  'pv-protection',
];

/** The node lifecycle controller would take simulated fleets, which send no heartbeats, for dead. */
const CONTROLLERS_FOR_REAL_KUBELETS = ['nodelifecycle', 'root-ca-cert-publisher'];

export interface ControlPlane {
  /** A file with an admin's credentials. */
  kubeconfig: string;
  kube: KubeClient;
  etcd: Server;
  apiServer: Server;
  controllerManager: Server;
  scheduler: Server;
}

/** Writes the credentials into `dir`, and returns the servers, not yet started. */
export async function prepareControlPlane(
  programs: Programs,
  dir: string,
  realKubelets = false,
): Promise<ControlPlane> {
  const [etcdUrl, etcdPeerUrl] = [`http://${LOOPBACK}:${await freePort()}`, `http://${LOOPBACK}:${await freePort()}`];
  const port = await freePort();
  const { kubeconfig, kube, certificate, tokenFile, signingKeyFile } = await writeCredentials(
    dir,
    `https://${LOOPBACK}:${port}`,
  );
  const server = (name: keyof Programs, args: Parameters<typeof flags>[0], isReady: () => Promise<boolean>): Server =>
    new Server({ program: programs[name], args: flags(args), dir, isReady });
  const exists = (path: string) => async () => (await kube.find(path)) !== undefined;

  const etcd = {
    'data-dir': join(dir, 'etcd'),
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': etcdPeerUrl,
    'initial-advertise-peer-urls': etcdPeerUrl,
    'initial-cluster': `default=${etcdPeerUrl}`,
    'unsafe-no-fsync': true,
  };
  const apiServer = {
    'etcd-servers': etcdUrl,
    'bind-address': LOOPBACK,
    'advertise-address': LOOPBACK,
    'secure-port': port,
    'cert-dir': dir,
    'token-auth-file': tokenFile,
    'authorization-mode': 'RBAC',
    'service-account-issuer': 'https://kubernetes.default.svc',
    'service-account-key-file': signingKeyFile,
    'service-account-signing-key-file': signingKeyFile,
    'service-cluster-ip-range': '10.96.0.0/16',
    'allow-privileged': true,
    // It refuses to publish a loopback address as an endpoint.
    'endpoint-reconciler-type': 'none',
    // Only the node lifecycle controller would lift the taint that this puts on new nodes.
    ...(!realKubelets && { 'disable-admission-plugins': 'TaintNodesByCondition' }),
  };
  const controllers = [...CONTROLLERS, ...(realKubelets ? CONTROLLERS_FOR_REAL_KUBELETS : [])].join(',');
  const client = { kubeconfig, 'leader-elect': false, 'secure-port': 0, 'kube-api-qps': 2000, 'kube-api-burst': 4000 };
  return {
    kubeconfig,
    kube,
    etcd: new Server({
      program: programs.etcd,
      args: flags(etcd),
      // Without this, etcd 3.4 refuses to start on Arm.
      env: { ETCD_UNSUPPORTED_ARCH: process.arch },
      dir,
      isReady: () => answersOk(`${etcdUrl}/health`),
    }),
    apiServer: server('kube-apiserver', apiServer, () => apiServerIsReady(kube)),
    controllerManager: server(
      'kube-controller-manager',
      { ...client, controllers, 'root-ca-file': certificate, 'flex-volume-plugin-dir': dir },
      exists(serviceAccountPath('default', 'default')),
    ),
    // The scheduler has no port to probe. Pods stay Pending until it is up, so nothing has to wait for it.
    scheduler: server('kube-scheduler', client, () => Promise.resolve(true)),
  };
}

async function apiServerIsReady(kube: KubeClient): Promise<boolean> {
  // These are made by start-up hooks, after the port opens.
  await kube.get(paths.namespaces(NODE_LEASE_NAMESPACE));
  await kube.get(paths.namespaces('default'));
  await kube.get('/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:basic-user');
  await kube.get('/apis/scheduling.k8s.io/v1/priorityclasses/system-cluster-critical');
  return true;
}

async function writeCredentials(dir: string, server: string) {
  const write = async (name: string, content: string | Buffer): Promise<string> => {
    await writeFile(join(dir, name), content, { mode: 0o600 });
    return join(dir, name);
  };
  const token = randomBytes(24).toString('hex');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  // The API server makes this certificate, and the authority in it, when it first starts.
  const certificate = join(dir, 'apiserver.crt');
  const kubeconfig = kubeconfigOf('bootc-rollout-sandbox', { server, 'certificate-authority': certificate }, { token });
  const headers = { Authorization: `Bearer ${token}` };
  return {
    kubeconfig: await write('kubeconfig', kubeconfig),
    kube: new KubeClient({ server, credentials: async () => ({ ca: await readFile(certificate), headers }) }),
    certificate,
    tokenFile: await write('tokens.csv', `${token},admin,admin,system:masters\n`),
    signingKeyFile: await write('service-accounts.key', privateKey.export({ type: 'sec1', format: 'pem' })),
  };
}

/** The text of a kubeconfig with one context. */
export function kubeconfigOf(name: string, cluster: object, user: object): string {
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster }],
    users: [{ name, user }],
  });
}
