/** Our writes to a BootcNodePool. Each fails with 409 unless it is still as the caller saw it. */
import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../adapters/kube/client.js';
import { paths } from '../adapters/kube/paths.js';
import { POOL_FINALIZER, RETRY_NODES_ANNOTATION, RETRY_ROLLOUT_ANNOTATION } from '../model/api/names.js';
import type { PoolResourceStatus } from '../model/api/pool-status.js';
import type { PoolResource } from '../starter/pool-resources.js';
import { statusPatch } from './stored-status.js';

function patchMetadata(kube: KubeClient, { metadata }: PoolResource, change: object): Promise<PoolResource> {
  return kube.patch(paths.pools(metadata.name), { metadata: { ...change, resourceVersion: metadata.resourceVersion } });
}

export function hasFinalizer({ metadata }: PoolResource): boolean {
  return metadata.finalizers?.includes(POOL_FINALIZER) ?? false;
}

export function addFinalizer(kube: KubeClient, pool: PoolResource): Promise<PoolResource> {
  return patchMetadata(kube, pool, { finalizers: [...(pool.metadata.finalizers ?? []), POOL_FINALIZER] });
}

export function removeFinalizer(kube: KubeClient, pool: PoolResource): Promise<PoolResource> {
  return patchMetadata(kube, pool, { finalizers: pool.metadata.finalizers?.filter((name) => name !== POOL_FINALIZER) });
}

export function clearRetryRequests(kube: KubeClient, pool: PoolResource): Promise<PoolResource> {
  const annotations = { [RETRY_ROLLOUT_ANNOTATION]: null, [RETRY_NODES_ANNOTATION]: null };
  return patchMetadata(kube, pool, { annotations });
}

export async function writeStatus(
  kube: KubeClient,
  pool: PoolResource,
  status: PoolResourceStatus,
): Promise<PoolResource> {
  const written = await kube.patch<PoolResource>(
    `${paths.pools(pool.metadata.name)}/status`,
    statusPatch(pool, status),
  );
  if (written.status?.memory || !status.memory) return written;
  throw new Error('The BootcNodePool CRD drops status.memory, so nothing is rolled out. Apply deploy/crds/.');
}

/** Whether the installed CRD stores `status.memory`. It writes nothing. */
export async function keepsMemory(kube: KubeClient, { metadata, status }: PoolResource): Promise<boolean> {
  if (status?.memory) return true;
  const probe = { status: { memory: { generation: 0 } } };
  const result = await kube.patch<PoolResource>(`${paths.pools(metadata.name)}/status`, probe, { dryRun: 'All' });
  return result.status?.memory !== undefined;
}

/** Whether the pool's spec and memory are unchanged. A write to Temporal cannot be made conditional on that. */
export async function isCurrent(kube: KubeClient, seen: PoolResource): Promise<boolean> {
  const basis = ({ metadata, status }: PoolResource): unknown => [metadata.uid, metadata.generation, status?.memory];
  const live = await kube.find<PoolResource>(paths.pools(seen.metadata.name));
  return live !== undefined && isDeepStrictEqual(basis(live), basis(seen));
}
