import type { KubeObject } from '../../model/kube.js';
import { API_GROUP } from '../../model/names.js';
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
export const WORKER_RULES: Rule[] = [
  { group: '', resource: 'nodes', verbs: ['get', 'list', 'watch', 'patch'] },
  { group: API_GROUP, resource: 'bootcnodes', verbs: ['get', 'list', 'watch', 'create', 'patch', 'delete'] },
  { group: '', resource: 'pods', verbs: ['list', 'watch'] },
  { group: '', resource: 'pods/eviction', verbs: ['create'] },
  { group: '', resource: 'persistentvolumeclaims', verbs: ['get'] },
  { group: '', resource: 'persistentvolumes', verbs: ['get'] },
  { group: 'apps', resource: 'daemonsets', verbs: ['get'] },
  { group: 'policy', resource: 'poddisruptionbudgets', verbs: ['list', 'watch'] },
  { group: 'storage.k8s.io', resource: 'volumeattachments', verbs: ['list', 'watch'] },
];

export const NODE_LEASE_NAMESPACE = 'kube-node-lease';
/** The worker needs this in `NODE_LEASE_NAMESPACE` alone. */
export const LEASE_RULE: Rule = { group: 'coordination.k8s.io', resource: 'leases', verbs: ['list', 'watch'] };

/** What this client may not do of what a worker must, as in "patch nodes". */
export async function missingPermissions(kube: KubeClient): Promise<string[]> {
  const denied = (rule: Rule, namespace?: string): Promise<string[]>[] =>
    rule.verbs.map(async (verb) => {
      const [resource, subresource] = rule.resource.split('/');
      const spec = { resourceAttributes: { group: rule.group, resource, subresource, verb, namespace } };
      const { status } = await kube.create<{ status: { allowed: boolean } }>(paths.accessReviews(), { spec });
      return status.allowed ? [] : [`${verb} ${rule.resource}`];
    });
  const checks = [...WORKER_RULES.flatMap((rule) => denied(rule)), ...denied(LEASE_RULE, NODE_LEASE_NAMESPACE)];
  return (await Promise.all(checks)).flat();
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
