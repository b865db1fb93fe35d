import type { Promotion } from '../../api/schema/fleet-request.js';
import { notify, type Task } from '../../pool/state.js';
import { timestamp, type Phase } from '../../status/status.js';
import { clipCause } from '../../text/text.js';
import { mayBeRolledOut, rejectCurrent } from '../promotions.js';
import { appendCapped, type FleetState } from '../state.js';
import type { ClusterPhase, FleetCause, StageStatus } from '../status.js';
import type { Cluster } from './clusters.js';
import { findEnding, type Ending } from './ending.js';
import { advanceFlow } from './flow.js';
import { findHolds, type FleetHalt, type Holds } from './holds.js';
import { grantSlots, issueOrders } from './orders.js';
import { hasArrived } from './pools.js';
import { Survey, type StageSurvey } from './survey.js';

const MAX_UNMATCHED_SHOWN = 20;

export interface FleetPlan {
  survey: Survey;
  halt?: FleetHalt;
  task?: Task;
  isOver: boolean;
}

/** Every decision of a promotion, from what the state holds and the time. It changes `state` in place, and does no I/O. */
export function planFleet(state: FleetState, current: Promotion, nowMs: number): FleetPlan {
  let rolledBackFor: FleetHalt | undefined;
  for (;;) {
    const survey = new Survey(state, current, nowMs);
    const holds = findHolds(survey);
    if (!current.outcome && ranItAlready(survey)) state.inUse = current.digest;
    // Only a person rolls back an image that has passed every stage, or that a pool ran before this promotion.
    const isNew = !current.outcome && state.inUse !== current.digest;
    const mayRollBack = state.fleet.spec.onFailure === 'Rollback' && isNew && survey.isFresh;
    if (holds.halt?.blamesImage && mayRollBack) {
      rolledBackFor = { ...holds.halt, message: `Rolling back. ${holds.halt.message}` };
      notify(state, 'warning', rolledBackFor.message, nowMs);
      recordClusters(survey);
      rejectCurrent(state, current, nowMs);
      continue;
    }
    const flow = advanceFlow(survey, holds);
    if (!flow) continue;
    grantSlots(survey, holds);
    issueOrders(survey, holds, flow);
    const ending = findEnding(survey);
    state.summary = ending.summary;
    const causes = [holds.pause, holds.halt, ...(holds.halt ? [] : [...flow.waits, ...ending.waits])];
    recordStatus(
      survey,
      phaseOf(survey, holds, flow.waits, ending),
      causes.flatMap((cause) => cause ?? []),
    );
    recordClusters(survey);
    return { survey, halt: rolledBackFor ?? holds.halt, task: flow.task, isOver: ending.isOver };
  }
}

/** Whether a pool runs the image without having had a turn: a tag was moved back, or the fleet took the pool over. */
function ranItAlready({ clusters, current: { digest } }: Survey): boolean {
  return clusters.some(({ goal, pools }) =>
    pools.some((pool) => {
      const { promotion, bootedCount } = pool.view;
      if (promotion?.digest !== digest || bootedCount === 0 || !hasArrived(pool)) return false;
      return !goal?.isReleased || goal.promotion.digest !== digest || (promotion.stageOnly && pool.turnFor !== digest);
    }),
  );
}

function phaseOf({ state, current, clusters }: Survey, holds: Holds, waits: FleetCause[], ending: Ending): Phase {
  if (clusters.some(({ record }) => !record.uid && !record.problem) && state.status.phase === 'Verifying')
    return 'Verifying';
  if (holds.halt && !holds.pause) return 'Halted';
  if (ending.summary) return ending.summary.phase;
  const moving = current.outcome === 'Rejected' ? 'RollingBack' : 'Rolling';
  // A cluster counts as paused once its own status says so.
  const isBusy = clusters.some(
    ({ phase, pools }) => phase === moving && pools.some(({ view }) => view.rollout && !view.rollout.pausedBy),
  );
  if (holds.pause) return isBusy ? moving : 'Paused';
  return waits.length === 0 || clusters.some(({ phase }) => phase === moving) ? moving : 'Waiting';
}

function recordStatus(survey: Survey, phase: Phase, causes: FleetCause[]): void {
  const { state, nowMs } = survey;
  const earlier = state.status.waits;
  const verifying: FleetCause[] =
    phase === 'Verifying' ? [{ reason: 'Verifying', message: 'Reaching the clusters.' }] : [];
  const waits = [...verifying, ...causes].map((cause) => ({
    ...cause,
    since: earlier.find(({ reason }) => reason === cause.reason)?.since ?? timestamp(nowMs),
  }));
  const stages = survey.stages.map((stage) => stageStatusOf(survey, stage));
  state.status = { phase, waits, stages, unmatched: survey.unmatched.slice(0, MAX_UNMATCHED_SHOWN) };
}

function stageStatusOf(
  { state, current }: Survey,
  { stage: { name }, clusters, done, needed, slotLimit }: StageSurvey,
): StageStatus {
  return {
    name,
    state: current.passed.includes(name) ? 'Passed' : state.flow.stage === name ? 'Current' : 'Pending',
    done: done.length,
    needed,
    total: clusters.length,
    slots: { used: clusters.filter(({ holdsSlot }) => holdsSlot).length, limit: slotLimit },
  };
}

function recordClusters({ stages, current, nowMs }: Survey): void {
  for (const { stage, clusters } of stages) {
    for (const cluster of clusters) {
      const { record, holdsSlot } = cluster;
      const phase = shownPhase(cluster, current);
      const sinceMs = record.status?.phase === phase ? record.status.sinceMs : nowMs;
      const message = cluster.message && clipCause(cluster.message, 600);
      record.status = { stage: stage.name, phase, sinceMs, message, holdsSlot };
      if (record.timeline.at(-1)?.phase !== phase)
        record.timeline = appendCapped(record.timeline, { phase, at: timestamp(nowMs) });
    }
  }
}

/** A cluster that is done with an older image has yet to get the current one, so it is not shown as `Done`. */
function shownPhase({ phase, goal }: Cluster, current: Promotion): ClusterPhase {
  const isAtRest = phase === 'Pending' || (phase === 'Done' && goal?.promotion !== current);
  return !isAtRest ? phase : mayBeRolledOut(current) ? 'Pending' : 'Idle';
}
