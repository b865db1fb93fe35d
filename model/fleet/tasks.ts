/** Runs a stage's hooks and analysis, with the activities that a pool's batches use. */
import type { AnalysisSpec, HookSpec } from '../api/pool.js';
import type { Stage } from '../api/schema/fleet.js';
import type { RolloutRef } from '../node/orders.js';
import type { Operation } from '../pool/effects.js';
import { activity } from '../pool/pass.js';
import { hookOccasion, PHASE_HOOKS, progressDelayMs } from '../pool/tasks.js';
import type { HookCall, RunningTask, TaskRules } from '../pool/tasks.js';
import { pinnedRef } from './promotions.js';
import type { ClusterRecord, FleetState } from './state.js';

export const FLEET_TASKS: TaskRules<FleetState> = { hooksDue, analysesDue, occasionOf, operationFor };

export function rolloutRefOf({ fleet, id }: FleetState): RolloutRef {
  return { pool: fleet.metadata.name, id, clusterUid: '' };
}

function currentStage({ fleet, flow }: FleetState): Stage | undefined {
  return fleet.spec.stages.find(({ name }) => name === flow.stage);
}

function momentOf({ flow: { phase } }: FleetState): (typeof PHASE_HOOKS)['rest'] {
  if (phase === 'finalize') return PHASE_HOOKS.rest;
  return phase === 'initialize' || phase === 'preHooks' || phase === 'postHooks' ? PHASE_HOOKS[phase] : undefined;
}

/** The hooks of the current phase: the fleet's, then the stage's. */
export function hooksDue(state: FleetState): HookSpec[] {
  const all = [...state.fleet.spec.hooks, ...(currentStage(state)?.hooks ?? [])];
  return all.filter(({ type }) => type === momentOf(state)?.type);
}

export function analysesDue(state: FleetState): AnalysisSpec[] {
  return [...state.fleet.spec.analysis, ...(currentStage(state)?.analysis ?? [])];
}

function operationFor(state: FleetState, { name, hook: index, known, reports }: RunningTask): Operation {
  const { fleet, flow, promotions } = state;
  const afterMs = progressDelayMs(reports);
  const clustersWhere = (holds: (status: ClusterRecord['status']) => boolean): string[] =>
    Object.entries(state.clusters).flatMap(([cluster, { status }]) => (status && holds(status) ? cluster : []));
  const hook = name === 'hooks' && hooksDue(state)[index];
  if (hook) {
    const details = {
      image: promotions[0] && pinnedRef(promotions[0]),
      fleet: fleet.metadata.name,
      stage: flow.stage,
      batch: flow.stage === undefined ? undefined : fleet.spec.stages.findIndex((stage) => stage.name === flow.stage),
      clusters: clustersWhere((status) => flow.stage === undefined || status?.stage === flow.stage),
    };
    const call: HookCall = {
      rollout: rolloutRefOf(state),
      hook,
      occasion: hookOccasion(occasionOf(state), hook, flow),
      phase: momentOf(state)?.phase ?? '',
      details,
    };
    return activity('write', `${hook.type} hook ${hook.name}`, 'callPoolHook', call, known, afterMs);
  }
  const nodes = {
    updated: clustersWhere((status) => status?.phase === 'Done'),
    pending: clustersWhere((status) => status?.phase === 'Pending'),
  };
  const job = { analysis: analysesDue(state), nodes, isMonitor: name === 'monitor' };
  return activity('write', `analyse stage ${flow.stage}`, 'runAnalysis', job, known, afterMs);
}

function occasionOf({ promotions, flow }: FleetState): string {
  return `${promotions[0]?.startedAt}/${flow.stage}/${flow.phase}`;
}
