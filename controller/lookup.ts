import type { KubeClient } from '../adapters/kube/client.js';
import { readPullSecret } from '../adapters/kube/secrets.js';
import { resolveImage, type ResolveOptions } from '../adapters/registry/index.js';
import type { PoolMemory } from '../model/api/pool-status.js';
import { isTag, type ValidPool } from './dependencies.js';
import { isLookupFailure } from './errors.js';
import type { Lookup } from './snapshot.js';

/** Reads the pull secret, and asks the registry unless the digest is already known or comes from `digestSource`. */
export async function lookUp(
  kube: KubeClient,
  { pool, digestSource }: ValidPool,
  known: PoolMemory['resolved'],
  options: ResolveOptions,
): Promise<Lookup> {
  const { pullSecretRef, image } = pool.spec;
  const lookup: Lookup = {};
  try {
    const secret = pullSecretRef && (await readPullSecret(kube, pullSecretRef));
    lookup.secretHash = secret?.hash;
    const last = known?.ref === image.ref ? known.image : undefined;
    if (digestSource || (!isTag(image.ref) && last?.architectures)) return lookup;
    lookup.image = await resolveImage(image.ref, {
      ...options,
      dockerConfigJson: secret?.dockerConfigJson,
      known: last,
    });
  } catch (error) {
    if (!isLookupFailure(error)) throw error;
    lookup.problem = error.message;
  }
  return lookup;
}
