/** Gives out slots, and decides what each pool is told next. */
import type { Order, PoolRecord, PoolRequest } from '../state.js';
import type { Cluster } from './clusters.js';
import type { FlowState } from './flow.js';
import { shortfallBefore, type Holds } from './holds.js';
import { answersFor, digestToReject, hasArrived, isDone, lastPromotion } from './pools.js';
import type { Survey } from './survey.js';

const MAX_ORDERS_IN_FLIGHT = 100;
/** The same request is repeated after this long, and then ever more seldom. An accepted one needs time to show. */
const FIRST_REPEAT_MS = { Accepted: 15_000, Refused: 5_000, Unanswered: 5_000 };
const LAST_REPEAT_MS = 3_600_000;

export function grantSlots(survey: Survey, holds: Holds): void {
  if (holds.isStopped || !survey.isFresh || survey.state.isCancelled) return;
  for (const stage of survey.stages) {
    const isInDoubt = (holds.suspicion ?? shortfallBefore(survey, stage)) !== undefined;
    let free = stage.slotLimit - stage.clusters.filter(({ holdsSlot }) => holdsSlot).length;
    for (const cluster of stage.clusters) {
      const { phase, goal, record, holdsSlot } = cluster;
      if (phase !== 'Queued' || !goal || (isInDoubt && goal.promotion === survey.current)) continue;
      if (free < (holdsSlot ? 0 : 1)) continue;
      if (!holdsSlot) free--;
      record.slotFor = goal.promotion.digest;
      Object.assign(cluster, { phase: 'Rolling', holdsSlot: true, hasBegun: true });
    }
  }
}

/** It compares what each pool has with what it should have, so a request that is lost or undone is simply made again. */
export function issueOrders(survey: Survey, holds: Holds, flow: FlowState): void {
  const { state, nowMs } = survey;
  const due: { pool: PoolRecord; request: PoolRequest }[] = [];
  let room = MAX_ORDERS_IN_FLIGHT;
  for (const cluster of survey.clusters) {
    for (const pool of cluster.pools) {
      const { order } = pool;
      if (order && !order.answer) room--;
      else if (cluster.record.isFresh && !cluster.isOutOfReach) {
        const request = requestFor(survey, holds, flow, cluster, pool) ?? (order?.wasUnanswered ? order : undefined);
        if (request && isDue(survey, request, order)) due.push({ pool, request });
        else if (!request && order) order.tries = 0;
      }
    }
  }
  // Requests that only stage an image are the least urgent, so they go last.
  due.sort((a, b) => Number(a.request.stageOnly === true) - Number(b.request.stageOnly === true));
  for (const { pool, request } of due.slice(0, Math.max(0, room))) {
    const { action, digest, stageOnly } = request;
    const last = isSameRequest(request, pool.order) ? pool.order : undefined;
    // The time keeps IDs apart after a reset of the workflow.
    const id = last?.wasUnanswered ? last.id : `${state.id}/${nowMs}/${++state.run.lastOperation}`;
    pool.order = {
      action,
      digest,
      stageOnly,
      id,
      tries: last ? last.tries + 1 : 0,
      wasUnanswered: pool.order?.wasUnanswered,
    };
    if (stageOnly === false) pool.turnFor = digest;
    if (action === 'promote') delete pool.confirmedAtMs;
    if (action === 'promote' && pool.done !== digest) delete pool.done;
  }
}

function isSameRequest(a: PoolRequest, b: PoolRequest | undefined): boolean {
  return a.action === b?.action && a.digest === b.digest && a.stageOnly === b.stageOnly;
}

function isDue(survey: Survey, request: PoolRequest, last: Order | undefined): boolean {
  if (!last?.answer || !isSameRequest(request, last)) return true;
  const dueAtMs = last.answer.atMs + Math.min(FIRST_REPEAT_MS[last.answer.result] * 2 ** last.tries, LAST_REPEAT_MS);
  survey.wakeAt(dueAtMs);
  return dueAtMs <= survey.nowMs;
}

function requestFor(
  survey: Survey,
  holds: Holds,
  flow: FlowState,
  cluster: Cluster,
  pool: PoolRecord,
): PoolRequest | undefined {
  const { rollout, promotion, state: poolState } = pool.view;
  const rejected = digestToReject(survey.state, pool);
  if (rejected && cluster.returning.has(pool)) return { action: 'rollback', digest: rejected };

  // A pool that has failed has stopped by itself, and its own people must be able to retry it.
  const isMoving = promotion?.stageOnly === false && !isDone(pool, promotion.digest) && poolState !== 'Failed';
  const mustPause = cluster.returning.has(pool) ? holds.pause !== undefined : holds.isStopped && isMoving;
  if (rollout && mustPause && !rollout.pausedBy) return { action: 'pause' };

  const promote = cluster.returning.has(pool) ? undefined : promoteFor(survey, holds, flow, cluster, pool);
  if (promote || rollout?.pausedBy !== 'fleet' || mustPause) return promote;
  // The fleet's pause may be all that keeps the pool from an image that it must not take. It then stays.
  const mayGo = cluster.record.slotFor !== undefined && cluster.record.slotFor === rollout.digest;
  const isSafe = rollout.isRollback || rollout.awaitsFleet || mayGo || isDone(pool, rollout.digest ?? '');
  return isSafe ? { action: 'resume', digest: rollout.digest } : undefined;
}

function promoteFor(
  survey: Survey,
  holds: Holds,
  flow: FlowState,
  cluster: Cluster,
  pool: PoolRecord,
): PoolRequest | undefined {
  const { goal, record } = cluster;
  if (!goal) return undefined;
  const { digest } = goal.promotion;
  const { view } = pool;
  const has = lastPromotion(pool);
  const isOnImage = view.promotion?.digest === digest && has?.digest === digest;
  const needsNoSlot = isDone(pool, digest) || (isOnImage && hasArrived(pool));
  // Only an open rollout can be paused, so a pool that has yet to begin loses its permission instead.
  const mayReboot = record.slotFor !== undefined && (!holds.isStopped || view.rollout !== undefined);
  const request = { action: 'promote', digest, stageOnly: !goal.isReleased || !(needsNoSlot || mayReboot) } as const;

  const takesBack = request.stageOnly && has?.digest === digest && has.stageOnly === false;
  if (goal.isReleased && isOnImage && view.state === 'Failed' && !cluster.isSkipped) return undefined;
  if (takesBack) return request;
  if (holds.isStopped || cluster.isSkipped || !survey.isFresh || survey.state.isCancelled) return undefined;
  const isOutdated = flow.confirm?.clusters.includes(cluster) && (pool.confirmedAtMs ?? 0) < flow.confirm.sinceMs;
  return answersFor(pool, digest) && has?.stageOnly === request.stageOnly && !isOutdated ? undefined : request;
}
