import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../../adapters/kube/client.js';
import { hasStatus, KubeError } from '../../adapters/kube/errors.js';
import { paths } from '../../adapters/kube/paths.js';
import { createRequest } from '../../adapters/kube/requests.js';
import { REQUEST_KIND } from '../../model/api/names.js';
import type { RequestResource } from '../../model/api/requests.js';
import { parseRequestSpec } from '../../model/api/schema/request.js';
import type { RequestSpec, RequestStatus } from '../../model/api/schema/rollout-request.js';
import { RolloutError } from '../../starter/errors.js';
import { tell } from '../terminal.js';

const ANSWER_TIMEOUT_MS = 30_000;
/** If the controller already says that Temporal or the worker is away, a long wait is unlikely to help. */
const TIMEOUT_IN_OUTAGE_MS = 4_000;
const ANSWER_POLL_MS = 200;

export type Action = Omit<RequestSpec, 'pool' | 'by'>;

/** Creates a request in the caller's name, and returns its status once it is accepted. */
export async function submit(
  kube: KubeClient,
  spec: Omit<RequestSpec, 'by'>,
  outage?: RolloutError,
): Promise<RequestStatus> {
  const { name } = await create(kube, spec);
  const deadlineMs = Date.now() + (outage ? TIMEOUT_IN_OUTAGE_MS : ANSWER_TIMEOUT_MS);
  for (; Date.now() < deadlineMs; await sleep(ANSWER_POLL_MS)) {
    const { status } = (await kube.get<RequestResource>(paths.requests(name)).catch(ignoreTransient)) ?? {};
    if (status?.result === 'Accepted' && !status.verified)
      tell({ level: 'warning', message: 'No admission policy checked your name, so it is on record as unverified.' });
    if (status?.result === 'Accepted') return status;
    if (status?.result === 'Refused') throw new RolloutError('Refused', status.message ?? 'The request was refused.');
  }
  const why = outage?.message ?? 'The controller has not answered it yet.';
  const advice = `See it with: kubectl get bootcrolloutrequest ${name} -o wide`;
  throw new RolloutError('NoWorker', `The request is recorded, and takes effect later. ${why} ${advice}`);
}

async function create(kube: KubeClient, spec: Omit<RequestSpec, 'by'>): Promise<RequestResource['metadata']> {
  const parsed = parseRequestSpec({ ...spec, by: 'the caller' });
  if (!parsed.ok) throw new RolloutError('InvalidInput', parsed.problem);
  const metadata = { generateName: `${spec.pool ?? spec.fleet}-${spec.action}-` };
  try {
    return (await createRequest(kube, metadata, spec)).metadata;
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    throw new RolloutError('NotFound', `The cluster has no CRD for ${REQUEST_KIND}. Apply deploy/crds/.`);
  }
}

/** The request exists by now. A user who saw an error would take it for failed, and create a second one. */
function ignoreTransient(error: unknown): undefined {
  if (!(error instanceof KubeError && error.isTransient)) throw error;
}
