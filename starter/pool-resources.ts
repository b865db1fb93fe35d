import { KubeClient } from '../adapters/kube/client.js';
import { findConnection, type ClusterChoice } from '../adapters/kube/connection.js';
import { hasStatus } from '../adapters/kube/errors.js';
import { paths } from '../adapters/kube/paths.js';
import type { PoolResourceStatus } from '../model/pool-status.js';

/** The cluster is optional here, so it is not worth a long wait. */
const PATIENCE_MS = 4_000;

export interface PoolResource {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
  spec?: { image?: { ref?: string } };
  status?: PoolResourceStatus;
}

/** The cluster's BootcNodePools, or `undefined` when it cannot be asked: operators may have only Temporal. */
export async function readPoolResources(choice: ClusterChoice): Promise<PoolResource[] | undefined> {
  let kube: KubeClient | undefined;
  let timer: NodeJS.Timeout | undefined;
  try {
    kube = new KubeClient(await findConnection(choice));
    const tooSlow = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), PATIENCE_MS)));
    return (await Promise.race([kube.list<PoolResource>(paths.pools()), tooSlow]))?.items;
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    // Whoever names a cluster wants to hear that the name is wrong.
    if (!kube && (choice.kubeconfig ?? choice.context)) throw error;
    return undefined;
  } finally {
    clearTimeout(timer);
    kube?.close();
  }
}
