import type { KubeObject } from '../../model/kube/objects.js';
import type { KubeClient } from './client.js';

const FENCE_LABEL = 'bootc.dev/fence';

/**
 * A worker that froze or died may have a write in flight, conditional on the resourceVersion that it saw. That write
 * can land for as long as the object is unchanged. Adding and removing a label changes the version, so that it fails.
 * It fails with 409 if the write has landed already.
 */
export async function voidLateWrites<T extends KubeObject>(
  kube: KubeClient,
  path: string,
  resourceVersion: string,
): Promise<T> {
  await kube.patch(path, { metadata: { resourceVersion, labels: { [FENCE_LABEL]: '' } } });
  return kube.patch<T>(path, { metadata: { labels: { [FENCE_LABEL]: null } } });
}
