import type { V1SelfSubjectReview } from '@kubernetes/client-node';
import { API_VERSION, REQUEST_KIND } from '../../model/api/names.js';
import type { RequestResource } from '../../model/api/requests.js';
import type { RequestSpec } from '../../model/api/schema/rollout-request.js';
import type { ObjectMeta } from '../../model/kube/objects.js';
import type { KubeClient } from './client.js';
import { paths } from './paths.js';

/** In the caller's own name, which is the only one that the admission policy lets through. */
export async function createRequest(
  kube: KubeClient,
  metadata: Partial<ObjectMeta>,
  spec: Omit<RequestSpec, 'by'>,
): Promise<RequestResource> {
  const { status } = await kube.create<V1SelfSubjectReview>(paths.selfReviews(), {});
  const by = status?.userInfo?.username;
  if (!by) throw new Error('The API server does not say who you are.');
  return kube.create(paths.requests(), {
    apiVersion: API_VERSION,
    kind: REQUEST_KIND,
    metadata,
    spec: { ...spec, by },
  });
}
