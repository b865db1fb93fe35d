import type { V1SubjectAccessReview } from '@kubernetes/client-node';
import type { KubeObject } from '../../model/kube/objects.js';
import { API_GROUP } from '../../model/api/names.js';
import type { KubeClient } from './client.js';
import { hasStatus } from './errors.js';
import { paths } from './paths.js';

export interface Rule {
  group: string;
  /** With any subresource, as in `pods/eviction`. */
  resource: string;
  verbs: string[];
}

/** What a worker cannot do without. It also writes Events and reads Secrets where it may. */
const WORKER_RULES: Rule[] = [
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
];

export const NODE_LEASE_NAMESPACE = 'kube-node-lease';
/** The worker needs this in `NODE_LEASE_NAMESPACE` alone. */
const LEASE_RULE: Rule = { group: 'coordination.k8s.io', resource: 'leases', verbs: ['list', 'watch'] };

/** A rule, narrowed to where it is needed. */
export interface Need extends Rule {
  namespace?: string;
  name?: string;
}

export const WORKER_NEEDS: Need[] = [
  ...WORKER_RULES,
  { ...LEASE_RULE, namespace: NODE_LEASE_NAMESPACE },
  { group: '', resource: 'namespaces', verbs: ['get'], name: 'kube-system' },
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
  try {
    await kube.get(collection, { limit: '1' });
    return true;
  } catch (error) {
    if (hasStatus(error, 404)) return false;
    throw error;
  }
}

export async function readClusterUid(kube: KubeClient): Promise<string> {
  return (await kube.get<KubeObject>(paths.namespaces('kube-system'))).metadata.uid;
}
