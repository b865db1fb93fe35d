import { setTimeout as sleep } from 'node:timers/promises';
import type { V1SubjectAccessReview } from '@kubernetes/client-node';
import type { KubeObject } from '../../model/kube/objects.js';
import { API_GROUP, API_VERSION, MAINTENANCE_NAMESPACE, REQUEST_POLICY } from '../../model/api/names.js';
import type { KubeClient } from './client.js';
import { ignoreStatus, KubeError } from './errors.js';
import { paths } from './paths.js';

/** A permission that one of our programs needs. */
export interface Need {
  group: string;
  /** With any subresource, as in `pods/eviction`. */
  resource: string;
  verbs: string[];
  /** These narrow it to where it is needed. */
  namespace?: string;
  name?: string;
}

export const NODE_LEASE_NAMESPACE = 'kube-node-lease';

/** What a worker cannot do without. It also writes Events and reads Secrets where it may. */
export const WORKER_NEEDS: Need[] = [
  { group: '', resource: 'nodes', verbs: ['get', 'list', 'watch', 'patch'] },
  { group: API_GROUP, resource: 'bootcnodes', verbs: ['get', 'list', 'watch', 'create', 'patch', 'delete'] },
  { group: '', resource: 'pods', verbs: ['list', 'watch'] },
  { group: '', resource: 'pods/eviction', verbs: ['create'] },
  { group: '', resource: 'persistentvolumeclaims', verbs: ['get'] },
  { group: '', resource: 'persistentvolumes', verbs: ['get'] },
  { group: 'apps', resource: 'daemonsets', verbs: ['get'] },
  { group: 'apps', resource: 'replicasets', verbs: ['get'] },
  { group: 'apps', resource: 'statefulsets', verbs: ['get'] },
  { group: 'policy', resource: 'poddisruptionbudgets', verbs: ['list', 'watch'] },
  { group: 'storage.k8s.io', resource: 'volumeattachments', verbs: ['list', 'watch'] },
  { group: 'coordination.k8s.io', resource: 'leases', verbs: ['list', 'watch'], namespace: NODE_LEASE_NAMESPACE },
  { group: '', resource: 'namespaces', verbs: ['get'], name: 'kube-system' },
];

/** What it also needs where the kind BootcDisruptionBudget is installed. */
export const BUDGET_NEEDS: Need[] = [
  { group: API_GROUP, resource: 'bootcdisruptionbudgets', verbs: ['list', 'watch'] },
  { group: API_GROUP, resource: 'bootcdisruptionbudgets/status', verbs: ['patch'] },
];

/** And where medik8s's namespace exists. */
export const LEASE_NEEDS: Need[] = [
  {
    group: 'coordination.k8s.io',
    resource: 'leases',
    verbs: ['get', 'list', 'watch', 'create', 'update', 'delete'],
    namespace: MAINTENANCE_NAMESPACE,
  },
];

/** What the controller cannot do without. Like a worker, it also writes Events and reads Secrets where it may. */
export const CONTROLLER_RULES: Need[] = [
  { group: API_GROUP, resource: 'bootcnodepools', verbs: ['get', 'list', 'watch', 'patch'] },
  { group: API_GROUP, resource: 'bootcnodepools/status', verbs: ['patch'] },
  { group: API_GROUP, resource: 'bootcnodes', verbs: ['get', 'list', 'watch', 'patch', 'delete'] },
  { group: '', resource: 'nodes', verbs: ['get', 'list', 'watch', 'patch'] },
  { group: API_GROUP, resource: 'bootcrolloutrequests', verbs: ['get', 'list', 'watch', 'delete'] },
  { group: API_GROUP, resource: 'bootcrolloutrequests/status', verbs: ['patch'] },
  { group: API_GROUP, resource: 'bootcfleets', verbs: ['get', 'list', 'watch', 'patch'] },
  { group: API_GROUP, resource: 'bootcfleets/status', verbs: ['patch'] },
  ...['validatingadmissionpolicies', 'validatingadmissionpolicybindings'].map((resource) => ({
    group: 'admissionregistration.k8s.io',
    resource,
    verbs: ['get'],
    name: REQUEST_POLICY,
  })),
];

export const DAEMON_NEEDS: Need[] = [
  { group: API_GROUP, resource: 'bootcnodes', verbs: ['get', 'list', 'watch'] },
  { group: API_GROUP, resource: 'bootcnodes/status', verbs: ['update'] },
];

export interface ServiceAccount {
  namespace: string;
  name: string;
}

/** Which of the needs this client lacks, as in "patch nodes". Asking about another account takes an admin. */
export async function missingPermissions(
  kube: KubeClient,
  needs: readonly Need[] = WORKER_NEEDS,
  account?: ServiceAccount,
): Promise<string[]> {
  const path = account ? paths.othersAccessReviews() : paths.accessReviews();
  const subject = account && {
    user: `system:serviceaccount:${account.namespace}:${account.name}`,
    groups: ['system:authenticated', 'system:serviceaccounts', `system:serviceaccounts:${account.namespace}`],
  };
  const denied = ({ verbs, ...need }: Need): Promise<string[]>[] =>
    verbs.map(async (verb) => {
      const [resource, subresource] = need.resource.split('/');
      const spec = { ...subject, resourceAttributes: { ...need, resource, subresource, verb } };
      const { status } = await kube.create<Required<V1SubjectAccessReview>>(path, { spec });
      return status.allowed ? [] : [`${verb} ${need.resource}`];
    });
  return (await Promise.all(needs.flatMap(denied))).flat();
}

/** Whether the API server serves this collection: for a custom resource, whether its CRD is installed. */
export async function isServed(kube: KubeClient, collection: string): Promise<boolean> {
  return (await kube.get(collection, { limit: '1' }).catch(ignoreStatus(404))) !== undefined;
}

/**
 * The same by discovery, which any account may read. It throws a 404 if our whole group is missing, because an API
 * server that has just started also says so for a moment.
 */
export async function isDiscovered(kube: KubeClient, resource: string): Promise<boolean> {
  const { resources } = await kube.get<{ resources: { name: string }[] }>(`/apis/${API_VERSION}`);
  return resources.some(({ name }) => name === resource);
}

export async function readClusterUid(kube: KubeClient): Promise<string> {
  return (await kube.get<KubeObject>(paths.namespaces('kube-system'))).metadata.uid;
}

/** For callers that can do without it. */
export async function readClusterUidWithin(kube: KubeClient, timeoutMs: number): Promise<string> {
  const uid = await Promise.race([readClusterUid(kube), sleep(timeoutMs, undefined, { ref: false })]);
  if (uid === undefined) throw new KubeError(`The Kubernetes API at ${kube.server} is slow to answer.`, 0);
  return uid;
}
