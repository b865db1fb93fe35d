import type { KubeObject } from '../../model/kube/objects.js';
import type { KubeClient } from './client.js';

const PASSING_LABEL = 'bootc.dev/fence';

/**
 * A worker that froze or died may have a write on its way, conditional on the version that it saw. Deciding against
 * that write changes nothing, so it could still land. This moves the version on, and leaves the object as it was.
 * It fails with 409 if the write has landed already.
 */
export async function voidLateWrites<T extends KubeObject>(
  kube: KubeClient,
  path: string,
  resourceVersion: string,
): Promise<T> {
  await kube.patch(path, { metadata: { resourceVersion, labels: { [PASSING_LABEL]: '' } } });
  return kube.patch<T>(path, { metadata: { labels: { [PASSING_LABEL]: null } } });
}
