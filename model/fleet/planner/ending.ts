/** Tells when a promotion has ended, and when its workflow may close. Both go by what the clusters show now. */
import { timestamp, type FinalPhase } from '../../status/status.js';
import { listSome, plural } from '../../text/text.js';
import type { FleetCause, FleetSummary } from '../status.js';
import type { Cluster } from './clusters.js';
import { isUnderWay } from './pools.js';
import { causeAbout, type Survey } from './survey.js';

export interface Ending {
  summary?: FleetSummary;
  waits: FleetCause[];
  /** Nothing is left for the workflow to do. */
  isOver: boolean;
}

export function findEnding(survey: Survey): Ending {
  const { state, current } = survey;
  if (!current.outcome || !survey.isFresh) return { summary: state.summary, waits: [], isOver: false };
  const online = survey.clusters.filter(({ phase }) => phase !== 'Offline');
  const beingTold = online.filter(({ pools }) => pools.some(({ order }) => order && !order.answer));
  if (current.outcome === 'Aborted') {
    const stopping = online.filter(({ goal, pools }) => goal?.promotion === current && pools.some(isUnderWay));
    const busy = [...new Set([...stopping, ...beingTold])];
    if (busy.length > 0 && !state.summary) return { waits: [causeAbout('Aborting', 'Stopping', busy)], isOver: false };
    return { summary: summaryOf(survey, 'Aborted', []), waits: [], isOver: true };
  }
  const isRollback = current.outcome === 'Rejected';
  const behind = survey.clusters.filter((cluster) => isBehind(cluster, isRollback));
  if (!state.summary) {
    const awaited = behind.filter((cluster) => isAwaited(survey, cluster, isRollback));
    const goesOn = awaited.length > 0 || (!isRollback && state.flow.phase !== 'ended');
    if (goesOn && state.isCancelled && beingTold.length === 0)
      return { summary: summaryOf(survey, 'Aborted', behind), waits: [], isOver: true };
    const silent = awaited.filter(({ phase }) => phase === 'Offline');
    const waits =
      silent.length > 0 ? [causeAbout('ClusterOffline', 'Has the image, and cannot be reached', silent)] : [];
    if (goesOn) return { waits, isOver: false };
  }
  // After a rollback, a cluster may still have to catch up on the image before the rejected one.
  const isLagging = ({ goal, isDone, isSkipped }: Cluster): boolean => !!goal?.isReleased && !isDone && !isSkipped;
  const hasWork = behind.length > 0 || survey.clusters.some(isLagging);
  return {
    summary: summaryOf(survey, isRollback ? 'RolledBack' : 'Succeeded', behind),
    waits:
      behind.length > 0 ? [causeAbout('CatchingUp', isRollback ? 'Yet to go back' : 'Yet to catch up', behind)] : [],
    isOver: beingTold.length === 0 && (state.isCancelled === true || !hasWork),
  };
}

/** A cluster that was seen done and has gone offline since still counts as done. */
function isBehind({ phase, returning, isDone }: Cluster, isRollback: boolean): boolean {
  if (phase === 'Skipped') return false;
  return isRollback ? returning.size > 0 : phase !== 'Done' && !(phase === 'Offline' && isDone);
}

/** A cluster of one node is silent while it reboots, so a rollback waits a while for one that is. */
function isAwaited(survey: Survey, cluster: Cluster, isRollback: boolean): boolean {
  if (!isRollback) return survey.isUpdating(cluster);
  return cluster.phase !== 'Offline' || !survey.hasLasted(cluster, survey.state.fleet.spec.offlineAfterSeconds * 1000);
}

function summaryOf({ state, current, clusters, nowMs }: Survey, phase: FinalPhase, left: Cluster[]): FleetSummary {
  const { ref, digest, startedAt } = current;
  const behind = left.map(({ name }) => name);
  const skipped = clusters.filter((cluster) => cluster.phase === 'Skipped').map(({ name }) => name);
  const updated = clusters.length - behind.length - skipped.length;
  const headline = {
    Succeeded: `${updated} of ${plural(clusters.length, 'cluster')} run ${digest}.`,
    RolledBack: `${digest} is rejected for the whole fleet.`,
    Aborted: `The promotion of ${digest} was aborted. Nodes keep what they run.`,
  }[phase];
  const message = [
    headline,
    behind.length > 0 && `${current.outcome === 'Rejected' ? 'Still on it' : 'Behind'}: ${listSome(behind, 10)}.`,
    skipped.length > 0 && `Skipped: ${listSome(skipped, 10)}.`,
  ];
  return {
    fleet: state.fleet.metadata.name,
    phase,
    image: { ref, digest },
    startedAt,
    behind,
    skipped,
    finishedAt: state.summary?.finishedAt ?? timestamp(nowMs),
    message: message.filter(Boolean).join(' '),
  };
}
