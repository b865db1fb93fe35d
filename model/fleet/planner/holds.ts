/** What holds the whole fleet. */
import { amountOf } from '../../api/pool.js';
import { describePause } from '../../status/status.js';
import type { FleetCause } from '../status.js';
import type { Cluster } from './clusters.js';
import { causeAbout, hasEnough, type StageSurvey, type Survey } from './survey.js';

export interface FleetHalt extends FleetCause {
  /** `onFailure: Rollback` applies. */
  blamesImage: boolean;
}

export interface Holds {
  pause?: FleetCause;
  halt?: FleetHalt;
  /** No cluster gets a slot, and those under way are paused. */
  isStopped: boolean;
  /** No further cluster goes to the current image, and no stage passes. */
  suspicion?: FleetCause;
  /** No stage passes, because a bad image looks like an outage. */
  silence?: FleetCause;
}

const failedIn = (clusters: readonly Cluster[]): Cluster[] => clusters.filter(({ phase }) => phase === 'Failed');

export function findHolds(survey: Survey): Holds {
  const { state, current, stages } = survey;
  const pause: FleetCause | undefined = state.pause && { reason: 'Paused', message: describePause(state.pause) };
  if (current.outcome === 'Rejected') return { pause, halt: blockedRollback(survey), isStopped: pause !== undefined };
  const halts = [
    taskHalt(survey),
    tooManyFailures(survey),
    ...stages.map((stage) => stageHalt(survey, stage)),
    lastingSilence(survey),
  ];
  const halt = halts.find((each) => each?.blamesImage) ?? halts.find(Boolean);
  const suspects = stages.flatMap(({ onCurrent }) => onCurrent.filter(({ phase }) => phase === 'Suspect'));
  const silent = silentClusters(survey);
  return {
    pause,
    halt,
    isStopped: (pause ?? halt) !== undefined,
    suspicion: suspects.length > 0 ? causeAbout('ClusterSuspect', 'Unhealthy since the update', suspects) : undefined,
    silence: silent.length > 0 ? causeAbout('ClusterOffline', 'Silent since taking the image', silent) : undefined,
  };
}

function taskHalt({ state: { halt } }: Survey): FleetHalt | undefined {
  return (
    halt && {
      reason: halt.reason === 'HookFailed' ? 'HookFailed' : 'AnalysisFailed',
      message: halt.message,
      blamesImage: true,
    }
  );
}

function tooManyFailures({ state, stages, clusters }: Survey): FleetHalt | undefined {
  const failed = failedIn(stages.flatMap(({ onCurrent }) => onCurrent));
  const limit = Math.max(1, amountOf(state.fleet.spec.haltAfterFailures, clusters.length));
  if (failed.length < limit) return undefined;
  const blamesImage = failed.filter((cluster) => cluster.blamesImage).length >= limit;
  return { ...causeAbout('TooManyFailures', 'Failed on this image', failed), blamesImage };
}

function stageHalt({ current }: Survey, survey: StageSurvey): FleetHalt | undefined {
  const { stage, onCurrent, slotLimit } = survey;
  const failed = failedIn(onCurrent);
  if (failed.length === 0 || current.outcome) return undefined;
  const blamesImage = failed.every((cluster) => cluster.blamesImage);
  if (current.passed.includes(stage.name)) {
    const lead = `Stage ${stage.name} had passed, and has since failed in`;
    return hasEnough(survey) ? undefined : { ...causeAbout('EvidenceWithdrawn', lead, failed), blamesImage };
  }
  const isInTheWay =
    failed.filter(({ holdsSlot }) => holdsSlot).length >= slotLimit &&
    onCurrent.some(({ phase }) => phase === 'Queued');
  if (!isInTheWay && onCurrent.length - failed.length >= survey.needed) return undefined;
  return { ...causeAbout('FailedClusters', `Stage ${stage.name} cannot pass without`, failed), blamesImage };
}

/** Clusters that took the image and are offline. One that was done counts only if its stage cannot pass without it. */
function silentClusters({ stages, current }: Survey): Cluster[] {
  return stages.flatMap((stage) => {
    const needsAll = !current.outcome && !hasEnough(stage);
    return stage.onCurrent.filter(
      ({ phase, hasBegun, isDone }) => phase === 'Offline' && hasBegun && (!isDone || needsAll),
    );
  });
}

function lastingSilence(survey: Survey): FleetHalt | undefined {
  const { offlineAfterSeconds } = survey.state.fleet.spec;
  const lost = silentClusters(survey).filter((cluster) => survey.hasLasted(cluster, offlineAfterSeconds * 1000));
  const lead = `Silent for ${offlineAfterSeconds} s after taking the image`;
  return lost.length > 0 ? { ...causeAbout('ClusterSilent', lead, lost), blamesImage: false } : undefined;
}

/** A halt lets the next image begin, so this one waits until no other cluster is still rolling back. */
function blockedRollback({ clusters }: Survey): FleetHalt | undefined {
  const blocked = failedIn(clusters).filter(({ returning }) => returning.size > 0);
  if (blocked.length === 0 || clusters.some(({ phase }) => phase === 'RollingBack')) return undefined;
  return { ...causeAbout('RollbackBlocked', 'Cannot go back', blocked), blamesImage: false };
}

/** Why this stage must not move: one before it has lost what it passed with. */
export function shortfallBefore({ stages, current }: Survey, stage: StageSurvey): FleetCause | undefined {
  return current.outcome ? undefined : stages.slice(0, stages.indexOf(stage)).map(lossIn).find(Boolean);
}

/** Why a stage that has passed would not pass now. Nodes that were scaled away are no evidence either way. */
function lossIn(survey: StageSurvey): FleetCause | undefined {
  if (!hasEnough(survey)) return shortfallOf(survey);
  const views = survey.done.flatMap(({ pools }) => pools.map(({ view }) => view));
  if (views.some(({ bootedCount }) => bootedCount > 0) || views.every(({ nodeCount }) => nodeCount === 0))
    return undefined;
  return causeAbout('NoEvidence', `No node of stage ${survey.stage.name} runs the image any more`, survey.done);
}

export function shortfallOf({ stage, clusters, done, needed }: StageSurvey): FleetCause {
  const missing = clusters.filter(({ phase }) => phase !== 'Skipped').filter((cluster) => !done.includes(cluster));
  return causeAbout(
    'MinUpdated',
    `Stage ${stage.name} has ${done.length} of the ${needed} clusters that it needs. Not done`,
    missing,
  );
}
