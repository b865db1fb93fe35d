/** Works out where each cluster stands, and what it should be running. */
import type { FleetCluster } from '../../api/schema/fleet.js';
import type { Promotion } from '../../api/schema/fleet-request.js';
import { listSome } from '../../text/text.js';
import { blamesImage } from '../observation.js';
import { releasedTo } from '../promotions.js';
import type { ClusterRecord, FleetState, PoolRecord } from '../state.js';
import type { ClusterPhase } from '../status.js';
import { answersFor, hasArrived, hasBegun, isDone, isUnderWay, lastPromotion, returnOf, type Return } from './pools.js';

export interface Goal {
  promotion: Promotion;
  /** Otherwise its pools may only pull the image. */
  isReleased: boolean;
}

interface Standing {
  phase: ClusterPhase;
  message?: string;
  /** It has failed in a way that shows the image to be at fault. */
  blamesImage?: boolean;
  wakeAtMs?: number;
}

export interface Cluster extends Standing {
  name: string;
  spec: FleetCluster;
  record: ClusterRecord;
  pools: PoolRecord[];
  goal?: Goal;
  isSkipped: boolean;
  /** It gets no requests, because it cannot be reached or is in the fleet under several names. */
  isOutOfReach: boolean;
  /** These two are about its goal. */
  hasBegun: boolean;
  isDone: boolean;
  /** Its pools that are on their way back from a rejected image. */
  returning: Map<PoolRecord, Return>;
  holdsSlot: boolean;
}

export interface ClusterContext {
  stage: string;
  /** The current image is released to this stage next, so its clusters pull it ahead of time. */
  isNextStage: boolean;
  /** Its other names in the fleet. */
  aliases?: string[];
  nowMs: number;
}

export function reviewCluster(
  state: FleetState,
  spec: FleetCluster,
  record: ClusterRecord,
  context: ClusterContext,
): Cluster {
  const { name } = spec;
  const pools = Object.values(record.pools);
  const goal = goalOf(state, pools, context);
  const digest = goal?.isReleased ? goal.promotion.digest : undefined;
  if (digest) for (const pool of pools) noteDone(pool, digest, context.nowMs);
  const returning = returningAmong(state, pools, goal);
  const isSkipped = (returning.size > 0 ? state.promotions[0] : goal?.promotion)?.skipped.includes(name) ?? false;
  const done = digest !== undefined && pools.length > 0 && pools.every((pool) => isDone(pool, digest));
  if (record.slotFor !== digest || done || isSkipped || (digest && isHeldLocally(pools, digest))) delete record.slotFor;

  const facts = {
    name,
    spec,
    record,
    pools,
    goal,
    isSkipped,
    returning,
    isDone: done,
    isOutOfReach: record.problem !== undefined || context.aliases !== undefined,
    hasBegun: digest !== undefined && (record.slotFor !== undefined || pools.some((pool) => hasBegun(pool, digest))),
  };
  const standing = standingOf(facts, context);
  if (standing.phase !== 'Suspect' && standing.phase !== 'Failed') delete record.suspectAtMs;
  const isLost = facts.hasBegun && (standing.phase === 'Failed' || (standing.phase === 'Offline' && !done));
  const holdsSlot = !isSkipped && (record.slotFor !== undefined || isLost || pools.some(isUnderWay));
  return { ...facts, ...standing, holdsSlot };
}

function goalOf(
  state: FleetState,
  pools: readonly PoolRecord[],
  { stage, isNextStage }: ClusterContext,
): Goal | undefined {
  const { promotions } = state;
  const released = releasedTo(state, stage);
  const given = pools.map((pool) => lastPromotion(pool)?.digest);
  // Only a rollback takes a cluster back to an older image.
  const ahead = promotions
    .slice(0, released && promotions.indexOf(released))
    .find(({ digest, outcome }) => outcome !== 'Rejected' && given.includes(digest));
  const isCatchingUp = released && !ahead && pools.some((pool) => !isDone(pool, released.digest));
  const promotion = isNextStage && !isCatchingUp ? promotions[0] : (ahead ?? released);
  return promotion && { promotion, isReleased: promotion === released };
}

function noteDone(pool: PoolRecord, digest: string, nowMs: number): void {
  if (pool.view.promotion?.isRejected) return void delete pool.done;
  if (!answersFor(pool, digest) || pool.view.promotion?.stageOnly) return;
  if (hasArrived(pool)) pool.done = digest;
  if (pool.done === digest) pool.confirmedAtMs ??= nowMs;
}

function returningAmong(state: FleetState, pools: readonly PoolRecord[], goal: Goal | undefined): Cluster['returning'] {
  const age = (digest: string): number => state.promotions.findIndex((each) => each.digest === digest);
  const returning = new Map<PoolRecord, Return>();
  for (const pool of pools) {
    const found = returnOf(state, pool);
    // A rollback that cannot finish makes way for a newer image.
    const isOvertaken = found?.obstacle && goal?.isReleased && age(goal.promotion.digest) < age(found.digest);
    if (found && !isOvertaken) returning.set(pool, found);
  }
  return returning;
}

/** A pool that waits for another of the same cluster goes on as soon as that one is done. */
function isHeldLocally(pools: readonly PoolRecord[], digest: string): boolean {
  const left = pools.filter((pool) => !isDone(pool, digest));
  return left.every(({ view }) => view.state === 'Held') && left.some(({ view }) => view.reason !== 'Dependency');
}

type Facts = Omit<Cluster, keyof Standing | 'holdsSlot'>;

const about = ({ view }: PoolRecord, message = view.message): string => `Pool ${view.name}: ${message}`;

function standingOf(cluster: Facts, { aliases, nowMs }: ClusterContext): Standing {
  const { record, pools, goal, returning } = cluster;
  if (cluster.isSkipped) return { phase: 'Skipped' };
  const silence = record.problem ?? pools.map(silenceOf).find(Boolean);
  if (silence) return { phase: 'Offline', message: silence };
  if (!record.uid) return { phase: 'Pending' };
  if (aliases)
    return { phase: 'Waiting', message: `It is the same cluster as ${listSome(aliases)}. Remove all names but one.` };
  for (const [pool, { obstacle }] of returning)
    if (obstacle) return { phase: 'Failed', message: about(pool, obstacle) };
  if (returning.size > 0) return { phase: 'RollingBack', message: returnMessage([...returning.keys()]) };
  if (!goal?.isReleased)
    return { phase: 'Pending', message: goal && pools.map((pool) => obstacleBeforeRelease(pool, goal)).find(Boolean) };
  if (pools.length === 0) return { phase: 'Waiting', message: 'None of its pools has this fleet in spec.image.fleet.' };

  const { digest } = goal.promotion;
  const given = pools.filter(
    (pool) => lastPromotion(pool)?.digest === digest && pool.view.promotion?.digest === digest,
  );
  // A pool can halt while it only pulls the image.
  const onImage = given.filter(
    ({ view: { rollout } }) => cluster.hasBegun || (rollout?.isHalted && rollout.digest === digest),
  );
  const failed = onImage.filter(({ view }) => view.state === 'Failed');
  const worst = failed.find(({ view }) => blamesImage(view)) ?? failed[0];
  if (worst) return { phase: 'Failed', message: about(worst), blamesImage: blamesImage(worst.view) };
  const suspect = onImage.find(({ view }) => view.state === 'Suspect');
  if (suspect) return suspicionOf(record, suspect, nowMs);
  if (cluster.isDone) return { phase: 'Done' };
  return progressOf(
    record,
    pools.filter((pool) => !isDone(pool, digest)),
    digest,
  );
}

function silenceOf(pool: PoolRecord): string | undefined {
  if (pool.view.state === 'Silent') return about(pool);
  return pool.order?.wasUnanswered && about(pool, pool.order.wasUnanswered);
}

function refusalOf(pool: PoolRecord): string | undefined {
  const { action, answer } = pool.order ?? {};
  return action === 'promote' && answer?.result === 'Refused' ? answer.message : undefined;
}

/** What will keep it from the image when its turn comes, such as a mirror that lacks it. */
function obstacleBeforeRelease(pool: PoolRecord, { promotion: { digest } }: Goal): string | undefined {
  const { state, promotion } = pool.view;
  return refusalOf(pool) ?? (state === 'Failed' && promotion?.digest === digest ? about(pool) : undefined);
}

function stuckNodeAmong(pools: readonly PoolRecord[]): string | undefined {
  const stuck = pools.find(({ view }) => view.node);
  return stuck?.view.node && about(stuck, `${stuck.view.node.name}: ${stuck.view.node.message}`);
}

function returnMessage(pools: readonly PoolRecord[]): string | undefined {
  const going = pools.filter(({ view }) => view.rollout?.isRollback);
  const shown = going.find(({ view }) => !view.rollout?.isBusy) ?? going[0];
  return stuckNodeAmong(going) ?? (shown && about(shown));
}

function suspicionOf(record: ClusterRecord, pool: PoolRecord, nowMs: number): Standing {
  const failsAtMs = (record.suspectAtMs ??= nowMs) + pool.view.graceSeconds * 1000;
  const message = about(pool);
  return failsAtMs > nowMs
    ? { phase: 'Suspect', message, wakeAtMs: failsAtMs }
    : { phase: 'Failed', message, blamesImage: true };
}

/** Every pool has the image and knows of its own holds before any gets a slot, so that `dependsOn` keeps its order. */
function progressOf(record: ClusterRecord, left: readonly PoolRecord[], digest: string): Standing {
  const refusal = left.map(refusalOf).find(Boolean);
  if (refusal) return { phase: 'Waiting', message: refusal };
  if (record.slotFor) {
    const waiting = left.find(({ view }) => view.state === 'Moving') ?? left[0];
    const wait =
      waiting && waiting.view.reason !== 'RolloutInProgress' && !waiting.view.rollout?.isBusy
        ? about(waiting)
        : undefined;
    return { phase: 'Rolling', message: stuckNodeAmong(left) ?? wait };
  }
  const starting = left.find((pool) => !answersFor(pool, digest) || pool.view.state === 'Starting');
  if (starting) return { phase: 'Starting', message: about(starting) };
  // Such a pool needs no slot, and is about to be told so.
  if (left.some(({ view }) => view.state === 'Ready')) return { phase: 'Starting' };
  const failed = left.find(({ view }) => view.state === 'Failed');
  if (!failed && left.some(({ view }) => view.state === 'Moving')) return { phase: 'Queued' };
  const held = failed ?? left.find(({ view }) => view.reason !== 'Dependency') ?? left[0];
  return { phase: 'Waiting', message: held && about(held) };
}
