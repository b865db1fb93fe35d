import { createHash } from 'node:crypto';
import type { KubeClient } from '../../adapters/kube/client.js';
import { readClusterUid } from '../../adapters/kube/access.js';
import { ignoreStatus, KubeError } from '../../adapters/kube/errors.js';
import { withMember } from '../../adapters/kube/member-clusters.js';
import { paths } from '../../adapters/kube/paths.js';
import { createRequest } from '../../adapters/kube/requests.js';
import { SecretError } from '../../adapters/kube/secrets.js';
import { FLEET_LABEL } from '../../model/api/names.js';
import type { RequestResource } from '../../model/api/requests.js';
import { MAX_MESSAGE_LENGTH } from '../../model/fleet/observation.js';
import type { OrderJob } from '../../model/fleet/reconcile.js';
import type { OrderAnswer } from '../../model/fleet/state.js';
import { clip, clipCause } from '../../model/text/text.js';
import { Attempt } from '../attempt.js';
import type { Services } from '../services.js';

const ANSWER_TIMEOUT_MS = 30_000;
const FIRST_POLL_MS = 50;
const LAST_POLL_MS = 1_000;

/** Creates one BootcRolloutRequest in a cluster of the fleet, unless it is there, and waits a while for its answer. */
export function sendRequest({ kube: hub, temporal }: Services, job: OrderJob): Promise<OrderAnswer> {
  return Attempt.run({ temporal, memory: undefined, isUrgent: false }, async (attempt) => {
    try {
      const answer = await withMember(hub, job.cluster, (kube) => ask(kube, job, attempt));
      return { ...answer, message: clipCause(answer.message, MAX_MESSAGE_LENGTH) };
    } catch (error) {
      if (!(error instanceof KubeError || error instanceof SecretError)) throw error;
      return { result: 'Unanswered', message: clipCause(error.message, MAX_MESSAGE_LENGTH) };
    }
  });
}

async function ask(kube: KubeClient, job: OrderJob, attempt: Attempt): Promise<OrderAnswer> {
  const { fleet, pool, action, digest, stageOnly } = job;
  if ((await readClusterUid(kube)) !== job.clusterUid)
    return { result: 'Refused', message: 'Its Secret now names another cluster.' };
  // The name has the form of a generated one, so that the cluster's controller deletes the request in time.
  const hash = createHash('sha256').update(job.id).digest('hex');
  const generateName = `${clip(fleet, 20).replace(/[^a-z0-9]/g, '-')}-${action}-${hash.slice(0, 15)}`;
  const metadata = { generateName, name: generateName + hash.slice(15, 20), labels: { [FLEET_LABEL]: fleet } };
  const spec = { pool, action, digest, stageOnly, fromFleet: fleet, reason: clip(job.reason, 200) };
  try {
    await attempt.fence();
    await createRequest(kube, metadata, spec).catch(ignoreStatus(409));
  } catch (error) {
    if (error instanceof KubeError && error.isRefusal) return { result: 'Refused', message: error.message };
    throw error;
  }
  const deadlineMs = Date.now() + ANSWER_TIMEOUT_MS;
  for (let pauseMs = FIRST_POLL_MS; Date.now() < deadlineMs; pauseMs = Math.min(1.5 * pauseMs, LAST_POLL_MS)) {
    await attempt.sleep(pauseMs);
    const {
      metadata: { uid },
      status,
    } = await kube.get<RequestResource>(paths.requests(metadata.name));
    if (status?.result) return { result: status.result, message: status.message ?? '', uid };
  }
  return { result: 'Unanswered', message: `Its controller has not answered the request ${metadata.name}.` };
}
