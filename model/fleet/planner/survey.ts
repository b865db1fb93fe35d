import { amountOf } from '../../api/pool.js';
import type { Stage } from '../../api/schema/fleet.js';
import type { Promotion } from '../../api/schema/fleet-request.js';
import { entry } from '../../pool/state.js';
import { listSome } from '../../text/text.js';
import type { FleetReason } from '../reasons.js';
import { aliasesAmong, membershipOf } from '../stages.js';
import type { FleetState } from '../state.js';
import type { FleetCause } from '../status.js';
import { reviewCluster, type Cluster } from './clusters.js';

const MAX_CLUSTERS_IN_WAIT = 20;
/** A cluster that is `Starting` for longer holds up neither a stage that can do without it, nor the summary. */
const STARTING_MS = 120_000;

export interface StageSurvey {
  stage: Stage;
  clusters: Cluster[];
  /** Those whose goal is the current image, and may take it. */
  onCurrent: Cluster[];
  done: Cluster[];
  /** How many of them must be done. Skipped clusters are left out. */
  needed: number;
  slotLimit: number;
}

/** One plan's picture of the fleet. */
export class Survey {
  readonly stages: StageSurvey[];
  readonly clusters: Cluster[];
  readonly unmatched: string[];
  /** False while a cluster that was online has not been seen by the current watch. Nothing may then move on. */
  readonly isFresh: boolean;
  wakeAtMs?: number;

  constructor(
    readonly state: FleetState,
    readonly current: Promotion,
    readonly nowMs: number,
  ) {
    const { stages, unmatched } = membershipOf(state.fleet.spec);
    const recordOf = (name: string) =>
      (state.clusters[name] = entry(state.clusters, name) ?? { pools: {}, timeline: [] });
    const named = stages.flatMap(({ clusters }) => clusters.map(({ name }) => ({ name, uid: recordOf(name).uid })));
    const aliases = aliasesAmong(named);
    const isBegun = current.outcome === undefined && state.flow.phase !== 'initialize';
    const next = isBegun ? stages.find(({ stage }) => !current.released.includes(stage.name)) : undefined;
    this.stages = stages.map(({ stage, clusters }) => {
      const context = { stage: stage.name, isNextStage: stage === next?.stage, nowMs };
      const reviewed = clusters.map((spec) =>
        reviewCluster(state, spec, recordOf(spec.name), { ...context, aliases: aliases.get(spec.name) }),
      );
      return surveyStage(stage, reviewed, current);
    });
    this.clusters = this.stages.flatMap(({ clusters }) => clusters);
    this.unmatched = unmatched;
    this.isFresh = this.clusters.every(({ record }) => record.isFresh || record.problem !== undefined);
    for (const { wakeAtMs } of this.clusters) this.wakeAt(wakeAtMs);
  }

  wakeAt(atMs: number | undefined): void {
    if (atMs !== undefined && atMs > this.nowMs) this.wakeAtMs = Math.min(this.wakeAtMs ?? Infinity, atMs);
  }

  /** Whether the cluster has been in its phase for this long. If it has not, there is another plan when it has. */
  hasLasted({ record: { status }, phase }: Cluster, ms: number): boolean {
    const endsAtMs = (status?.phase === phase ? status.sinceMs : this.nowMs) + ms;
    this.wakeAt(endsAtMs);
    return endsAtMs <= this.nowMs;
  }

  /** Whether the cluster is updating, or is expected to begin soon. */
  isUpdating(cluster: Cluster): boolean {
    return cluster.phase === 'Starting' ? !this.hasLasted(cluster, STARTING_MS) : cluster.phase === 'Rolling';
  }
}

function surveyStage(stage: Stage, clusters: Cluster[], current: Promotion): StageSurvey {
  const counted = clusters.filter(({ name }) => !current.skipped.includes(name));
  const onCurrent = counted.filter(({ goal }) => goal?.promotion === current && goal.isReleased);
  return {
    stage,
    clusters,
    onCurrent,
    done: onCurrent.filter(({ phase }) => phase === 'Done'),
    needed: Math.min(counted.length, amountOf(stage.minUpdated, counted.length)),
    slotLimit: amountOf(stage.maxConcurrent, clusters.length),
  };
}

export function hasEnough({ done, needed }: StageSurvey): boolean {
  return done.length >= needed;
}

/** `lead` goes before the names. The first cluster's own words follow them. */
export function causeAbout(reason: FleetReason, lead: string, clusters: readonly Cluster[]): FleetCause {
  const names = clusters.map(({ name }) => name);
  const [first] = clusters;
  const detail = first?.message ? ` ${names.length > 1 ? `${first.name}: ` : ''}${first.message}` : '';
  return { reason, message: `${lead}: ${listSome(names)}.${detail}`, clusters: names.slice(0, MAX_CLUSTERS_IN_WAIT) };
}
