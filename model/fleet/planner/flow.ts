/** Moves a promotion through its stages. */
import type { Task } from '../../pool/state.js';
import { timestamp } from '../../status/status.js';
import { enter, type StagePhase } from '../state.js';
import type { FleetCause } from '../status.js';
import { analysesDue, hooksDue } from '../tasks.js';
import type { Cluster } from './clusters.js';
import { shortfallBefore, shortfallOf, type Holds } from './holds.js';
import { causeAbout, hasEnough, type StageSurvey, type Survey } from './survey.js';

/** A pool whose controller answered a request this recently is not asked to confirm its status. */
const FRESH_MS = 30_000;
const JUDGING: readonly StagePhase[] = ['soak', 'analysis', 'postHooks'];

export interface FlowState {
  waits: FleetCause[];
  task?: Task;
  /** Clusters that are asked to answer for the image again, and how recent an answer must be. */
  confirm?: { clusters: Cluster[]; sinceMs: number };
}

/** Returns undefined after it has changed the phase. The caller then surveys the clusters again. */
export function advanceFlow(survey: Survey, holds: Holds): FlowState | undefined {
  const { state, current, nowMs } = survey;
  const { flow } = state;
  if (current.outcome === 'Rejected' || current.outcome === 'Aborted' || !survey.isFresh) return { waits: [] };
  const open = survey.stages.find(({ stage }) => !current.passed.includes(stage.name));
  if (flow.phase === 'initialize') {
    const wait = current.released.length > 0 ? undefined : waitForHooks(survey, holds);
    return wait ?? enterStage(survey, open);
  }
  // An edit can add, move or remove a stage.
  if (flow.stage !== open?.stage.name) return enterStage(survey, open);
  if (open) return advanceStage(survey, holds, open);
  if (flow.phase === 'ended') return { waits: [] };
  const wait = current.outcome ? undefined : waitForHooks(survey, holds);
  if (wait) return wait;
  current.outcome = 'Succeeded';
  return enter(state, 'ended', undefined, nowMs);
}

function enterStage({ state, current, nowMs }: Survey, open: StageSurvey | undefined): undefined {
  const name = open?.stage.name;
  if (name === undefined) return enter(state, 'finalize', undefined, nowMs);
  delete state.summary;
  return enter(state, current.released.includes(name) ? 'rolling' : 'admission', name, nowMs);
}

function advanceStage(survey: Survey, holds: Holds, open: StageSurvey): FlowState | undefined {
  const { state, current, nowMs } = survey;
  const { flow } = state;
  const { name, approval } = open.stage;
  const to = (phase: StagePhase): undefined => enter(state, phase, name, nowMs);
  const isJudging = JUDGING.includes(flow.phase);
  // A soak proves nothing about a cluster that failed during it.
  if (isJudging && holds.halt && !state.halt) return to('rolling');
  const blockers = [
    holds.suspicion,
    holds.silence ?? shortfallBefore(survey, open),
    isJudging && !hasEnough(open) && !holds.silence && !holds.suspicion && shortfallOf(open),
  ];
  const waits = blockers.flatMap((cause) => cause || []);
  const held = holds.isStopped || waits.length > 0 ? { waits } : undefined;

  switch (flow.phase) {
    case 'admission':
      if (approval === 'Automatic' || current.approved.includes(name)) return held ?? to('preHooks');
      return {
        waits: [...waits, { reason: 'Approval', message: `Stage ${name} needs approval for ${current.digest}.` }],
      };
    case 'preHooks':
      return held ?? waitForHooks(survey, holds) ?? to('confirm');
    case 'confirm': {
      if (held) flow.sinceMs = nowMs;
      const wait = held ?? confirm(survey, open);
      if (!wait) current.released.push(name);
      return wait ?? to('rolling');
    }
    case 'rolling':
      return held ?? roll(survey, open) ?? to('soak');
    case 'soak':
      return soak(survey, holds, open, waits) ?? held ?? to('analysis');
    case 'analysis':
      return held ?? waitForAnalysis(survey, holds) ?? to('postHooks');
    default: {
      const wait = held ?? waitForHooks(survey, holds);
      if (!wait) current.passed.push(name);
      return wait;
    }
  }
}

function waitForHooks(survey: Survey, holds: Holds): FlowState | undefined {
  return hooksDue(survey.state).length > 0 ? waitForTask(survey, holds, 'hooks') : undefined;
}

function waitForAnalysis(survey: Survey, holds: Holds): FlowState | undefined {
  return analysesDue(survey.state).length > 0 ? waitForTask(survey, holds, 'analysis') : undefined;
}

function waitForTask({ state }: Survey, holds: Holds, task: 'hooks' | 'analysis'): FlowState | undefined {
  const { passed, progress } = state.flow;
  if (passed) return undefined;
  if (holds.isStopped) return { waits: [] };
  const reason = task === 'analysis' ? 'Analysis' : progress?.reason === 'HookRunning' ? 'HookRunning' : 'Hook';
  const doing = task === 'analysis' ? 'Running the analysis.' : `Calling the ${hooksDue(state)[0]?.type} hooks.`;
  return { waits: [{ reason, message: progress?.message ?? doing }], task };
}

/** A status stays Ready when its controller dies, so the stage before has to answer a new request. */
function confirm({ state, stages }: Survey, open: StageSurvey): FlowState | undefined {
  const sinceMs = state.flow.sinceMs - FRESH_MS;
  const before = stages[stages.indexOf(open) - 1];
  const clusters =
    before?.done.filter(({ pools }) => pools.some(({ confirmedAtMs = 0 }) => confirmedAtMs < sinceMs)) ?? [];
  if (clusters.length === 0) return undefined;
  return {
    waits: [causeAbout('Confirming', 'Asking whether they are still healthy', clusters)],
    confirm: { clusters, sinceMs },
  };
}

function roll(survey: Survey, open: StageSurvey): FlowState | undefined {
  const { stage, onCurrent, done, clusters, slotLimit } = open;
  const isMoving = (cluster: Cluster): boolean => survey.isUpdating(cluster) || cluster.phase === 'RollingBack';
  if (onCurrent.filter(isMoving).length > 0) return { waits: [] };
  if (onCurrent.some(({ phase }) => phase === 'Queued')) {
    const holders = clusters.filter(({ holdsSlot }) => holdsSlot);
    return {
      waits:
        holders.length < slotLimit ? [] : [causeAbout('StageFull', `Stage ${stage.name} has no slot free`, holders)],
    };
  }
  if (!hasEnough(open)) return { waits: [shortfallOf(open)] };
  const hasBooted = done.some(({ pools }) => pools.some(({ view }) => view.bootedCount > 0));
  if (hasBooted || open === survey.stages.at(-1)) return undefined;
  const message = `No node of stage ${stage.name} has booted the image, so it proves nothing. Give it a cluster with nodes, or remove it.`;
  return { waits: [{ reason: 'NoEvidence', message }] };
}

function soak(survey: Survey, holds: Holds, { stage }: StageSurvey, blockers: FleetCause[]): FlowState | undefined {
  const { state } = survey;
  const { sinceMs, progress } = state.flow;
  const endsAtMs = sinceMs + stage.soakSeconds * 1000;
  if (endsAtMs <= survey.nowMs) return undefined;
  survey.wakeAt(endsAtMs);
  const waits: FleetCause[] = [
    ...blockers,
    { reason: 'Soak', message: `Stage ${stage.name} soaks until ${timestamp(endsAtMs)}.` },
  ];
  if (holds.halt || analysesDue(state).length === 0) return { waits };
  return { waits: progress ? [...waits, { reason: 'Analysis', message: progress.message }] : waits, task: 'monitor' };
}
