import { paths } from '../../adapters/kube/paths.js';
import { parseRequestSpec } from '../../model/api/schema/request.js';
import type { PoolResource } from '../../starter/pool-resources.js';
import { describeNotRunning } from '../../starter/requests.js';
import { findRollout, withFirstStart } from '../../starter/runs.js';
import { signalFleet } from './fleet.js';
import { CLOCK_SKEW_MS, refused, type Answer, type Claim, type PendingRequest } from './pending-request.js';
import { isWithdrawal, promote, refusalForFleet, withdraw } from './promote.js';
import { readAnswer } from './read-answer.js';
import { retryInPoolStatus } from './retry.js';
import { startRollbackFor } from './rollback.js';
import type { RequestContext, RequestServices } from './services.js';
import { signalRollout } from './signal.js';

const DELIVERIES: Record<Claim['via'], (context: RequestContext) => Promise<Answer | undefined>> = {
  Signal: signalRollout,
  Start: startRollbackFor,
  PoolStatus: retryInPoolStatus,
};

/** Carries a request out, and is safe to repeat. Returns its answer, unless a rollout has yet to give that. */
export async function deliver(services: RequestServices, request: PendingRequest): Promise<Answer | undefined> {
  const { spec, claim } = request;
  const parsed = parseRequestSpec(spec);
  if (!parsed.ok) return refused(`In spec: ${parsed.problem}`);
  if (spec.pool === undefined) return signalFleet(services, request, spec.fleet ?? '');
  const pool = await services.kube.find<PoolResource>(paths.pools(spec.pool));
  if (!pool) return (await readAnswer(services.gateway, request)) ?? refused(`There is no BootcNodePool ${spec.pool}.`);

  // These need no Temporal, so a hub can withdraw a promotion during an outage.
  const local = { ...services, request, pool };
  const refusal = claim ? undefined : refusalForFleet(local);
  if (refusal) return refusal;
  if (spec.action === 'promote') return promote(local);
  if (!claim && isWithdrawal(local)) return withdraw(local);

  await services.clusterCheck.require();
  const context = { ...local, latest: await findRollout(services.gateway, spec.pool) };
  const way = claim?.via ?? (await chooseWay(context));
  return typeof way === 'string' ? DELIVERIES[way](context) : way;
}

async function chooseWay(context: RequestContext): Promise<Claim['via'] | Answer> {
  const { request, pool, latest } = context;
  const { action, node } = request.spec;
  const { name, deletionTimestamp } = pool.metadata;
  if (await predatesRollout(context)) {
    return refused(`The latest rollout of ${name} began after this request was made. Ask again if you mean that one.`);
  }
  if (latest?.state === 'Running') {
    if (action !== 'retry' || node !== undefined) return 'Signal';
    return refused(`A rollout of ${name} is running. Name a node to retry.`);
  }
  if (deletionTimestamp) return refused(`Pool ${name} is being deleted.`);
  if (action === 'rollback') return 'Start';
  if (action === 'retry') return 'PoolStatus';
  return refused(describeNotRunning(name, latest, action));
}

/** Whether the request is older than the rollout. A pause is always safe, and a digest says which rollout is meant. */
async function predatesRollout({ gateway, request, latest }: RequestContext): Promise<boolean> {
  const { action, digest } = request.spec;
  if (!latest || action === 'pause' || (digest !== undefined && action !== 'abort')) return false;
  const { startedAt } = await withFirstStart(gateway, latest);
  return Date.parse(request.metadata.creationTimestamp ?? '') + CLOCK_SKEW_MS < Date.parse(startedAt);
}
