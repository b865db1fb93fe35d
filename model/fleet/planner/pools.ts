/** Questions about one pool of one cluster. */
import { isRejected } from '../promotions.js';
import type { FleetState, PoolRecord, PoolRequest } from '../state.js';

/** A promote request that the pool's status does not answer yet, and that it may still act on. */
function pendingPromote({ order, view }: PoolRecord): PoolRequest | undefined {
  if (order?.action !== 'promote' || order.answer?.result === 'Refused') return undefined;
  return order.answer?.uid && order.answer.uid === view.promotion?.requestUid ? undefined : order;
}

/** Whether its status answers our last promote request, and that was for this digest. No clock is involved. */
export function answersFor(pool: PoolRecord, digest: string): boolean {
  const { promotion } = pool.view;
  return promotion?.digest === digest && promotion.requestUid === pool.promotedBy && !pendingPromote(pool);
}

/** What it has been told, whether or not its status says so yet. */
export function lastPromotion(pool: PoolRecord): Pick<PoolRequest, 'digest' | 'stageOnly'> | undefined {
  return pendingPromote(pool) ?? pool.view.promotion;
}

export function isDone(pool: PoolRecord, digest: string): boolean {
  return pool.done === digest && pool.view.promotion?.digest === digest;
}

/** Its nodes all run the image that it was given, and it has nothing left to do. */
export function hasArrived({ view }: PoolRecord): boolean {
  return !view.rollout && (view.state === 'Ready' || view.state === 'Suspect');
}

export function hasBegun(pool: PoolRecord, digest: string): boolean {
  const { promotion, bootedCount } = pool.view;
  return promotion?.digest === digest && (!promotion.stageOnly || bootedCount > 0);
}

/** Whether it has a node out, or may take one out without another word from the hub. */
export function isUnderWay(pool: PoolRecord): boolean {
  const { promotion, rollout, state } = pool.view;
  if (promotion && isDone(pool, promotion.digest)) return false;
  const isAtRest = hasArrived(pool) || (!rollout && state === 'Failed');
  const isReleased = promotion?.stageOnly === false || pendingPromote(pool)?.stageOnly === false;
  return rollout?.isBusy === true || (isReleased && !isAtRest);
}

/** An image that the fleet has rejected, and that the pool has yet to be told of. */
export function digestToReject(state: FleetState, pool: PoolRecord): string | undefined {
  const { promotion, rollout, reason, bootedCount } = pool.view;
  const isStopped = promotion?.isRejected || (reason === 'Aborted' && bootedCount === 0);
  const candidates = [
    rollout && !rollout.isRollback ? rollout.digest : undefined,
    pendingPromote(pool)?.digest,
    isStopped ? undefined : promotion?.digest,
  ];
  return candidates.find((digest) => isRejected(state, digest));
}

export interface Return {
  digest: string;
  /** Why it cannot go on without a person. */
  obstacle?: string;
}

/** Unset if the pool has nothing of a rejected image. */
export function returnOf(state: FleetState, pool: PoolRecord): Return | undefined {
  const { order, view } = pool;
  const untold = digestToReject(state, pool);
  if (untold) {
    // A pool refuses a request for a moment as one rollout gives way to the next.
    const isRefused = order?.action === 'rollback' && order.answer?.result === 'Refused' && order.tries > 0;
    return { digest: untold, obstacle: isRefused ? order.answer?.message : undefined };
  }
  const digest = view.rollout?.isRollback ? view.rollout.digest : view.promotion?.digest;
  if (digest === undefined || !isRejected(state, digest)) return undefined;
  if (view.rollout?.isRollback) return { digest, obstacle: view.rollout.isHalted ? view.message : undefined };
  return view.bootedCount > 0
    ? { digest, obstacle: `${view.bootedCount} of its nodes still run ${digest}.` }
    : undefined;
}
