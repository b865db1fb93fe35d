import { setTimeout as sleep } from 'node:timers/promises';
import { KubeClient, withKube } from '../adapters/kube/client.js';
import { findConnection, type ClusterChoice } from '../adapters/kube/connection.js';
import { hasStatus } from '../adapters/kube/errors.js';
import { paths } from '../adapters/kube/paths.js';
import { digestsOf, type ResolvedImage } from '../model/image/image.js';
import type { ObjectMeta } from '../model/kube/objects.js';
import { RETRY_NODES_ANNOTATION, RETRY_ROLLOUT_ANNOTATION } from '../model/api/names.js';
import type { PoolResourceStatus } from '../model/api/pool-status.js';
import type { Pause } from '../model/status/status.js';

/** The cluster is optional here, so it is not worth a long wait. */
const TIMEOUT_MS = 4_000;

export interface PoolResource {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  spec?: { image?: { ref?: string; fleet?: string }; rollout?: { paused?: boolean } };
  status?: PoolResourceStatus;
}

/** The cluster's BootcNodePools, or `undefined` when it cannot be asked: operators may have only Temporal. */
export async function readPoolResources(choice: ClusterChoice): Promise<PoolResource[] | undefined> {
  let kube: KubeClient | undefined;
  try {
    kube = new KubeClient(await findConnection(choice));
    const tooSlow = sleep(TIMEOUT_MS, undefined, { ref: false });
    return (await Promise.race([kube.list<PoolResource>(paths.pools()), tooSlow]))?.items;
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    // A kubeconfig or context that the user named must load, so that error is not hidden.
    if (!kube && (choice.kubeconfig ?? choice.context)) throw error;
    return undefined;
  } finally {
    kube?.close();
  }
}

export async function readPoolResource(choice: ClusterChoice, pool: string): Promise<PoolResource | undefined> {
  return (await readPoolResources(choice))?.find(({ metadata }) => metadata.name === pool);
}

/** Asks the controller to take up again a node that it leaves alone, or with no node, the rollout itself. */
export async function annotateForRetry(
  choice: ClusterChoice,
  { metadata }: PoolResource,
  node?: string,
): Promise<void> {
  const earlier = metadata.annotations?.[RETRY_NODES_ANNOTATION];
  const annotations = node
    ? { [RETRY_NODES_ANNOTATION]: earlier ? `${earlier},${node}` : node }
    : { [RETRY_ROLLOUT_ANNOTATION]: 'true' };
  await withKube(choice, (kube) => kube.patch(paths.pools(metadata.name), { metadata: { annotations } }));
}

/** What `spec.image.ref` names, if that was rolled back. */
export function rejectedTargetOf(resource: PoolResource | undefined): ResolvedImage | undefined {
  const { resolved, rejectedDigests = [] } = resource?.status?.memory ?? {};
  const isRejected = resolved && digestsOf(resolved.image).some((digest) => rejectedDigests.includes(digest));
  return isRejected ? resolved.image : undefined;
}

export function skippedNodesOf(resource: PoolResource | undefined): string[] | undefined {
  return resource?.status?.memory?.skippedNodes?.map(({ name }) => name);
}

/** A new rollout must be given the remembered pause, or the controller would take the pool for resumed. */
export function pauseOf(resource: PoolResource | undefined): Pause | undefined {
  return resource?.status?.memory?.pause;
}
