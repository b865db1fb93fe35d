/** What a fleet's workflow tells people. */
import type { RequestRecord } from '../api/requests.js';
import type { Fleet } from '../api/schema/fleet.js';
import type { FleetMemory } from '../api/schema/fleet-request.js';
import type { Attribution, FinalPhase, Notice, Phase } from '../status/status.js';
import type { PoolView } from './observation.js';
import type { FleetReason } from './reasons.js';

export interface FleetCause {
  reason: FleetReason;
  message: string;
  /** The clusters that its remedies are for. Capped. */
  clusters?: string[];
}

export interface FleetWait extends FleetCause {
  since: string;
}

/** In the order in which `status` lists clusters. */
export const CLUSTER_PHASES = [
  'Failed',
  'Suspect',
  'RollingBack',
  'Rolling',
  'Offline',
  'Waiting',
  'Starting',
  'Queued',
  'Skipped',
  'Done',
  'Pending',
  'Idle',
] as const;

/**
 * `Pending`: the image is not released to its stage. `Starting`: it has been told to pull the image. `Queued`: it waits
 * for a slot. `Waiting`: it waits for something of its own. `Idle`: the promotion was given up, and it has nothing to do.
 */
export type ClusterPhase = (typeof CLUSTER_PHASES)[number];

export interface ClusterStatus {
  name: string;
  stage: string;
  phase: ClusterPhase;
  since: string;
  message?: string;
  holdsSlot: boolean;
  /** Its pools that follow the fleet, as last seen. */
  pools: (Pick<PoolView, 'name' | 'state' | 'reason' | 'message' | 'bootedCount' | 'nodeCount' | 'node'> & {
    digest?: string;
  })[];
}

export interface StageStatus {
  name: string;
  state: 'Pending' | 'Current' | 'Passed';
  /** Clusters that are done with the image, that have to be, and that there are. */
  done: number;
  needed: number;
  total: number;
  slots: { used: number; limit: number };
}

export interface FleetImage {
  ref: string;
  digest: string;
}

export interface FleetSummary {
  fleet: string;
  phase: FinalPhase;
  image: FleetImage;
  startedAt: string;
  finishedAt: string;
  /** Clusters that have yet to catch up or, after a rollback, to go back. */
  behind: string[];
  skipped: string[];
  message: string;
}

/** The answer to the `status` query. */
export interface FleetStatus {
  fleet: string;
  /** The run ID of the workflow's first run. */
  rolloutId: string;
  phase: Phase;
  image: { ref: string; digest?: string };
  /** A newer image that waits for this promotion to end or halt. */
  nextImage?: FleetImage;
  isRollback?: true;
  startedAt: string;
  /** The stage that the promotion has reached. */
  stage?: string;
  waits: FleetWait[];
  stages: StageStatus[];
  counts: { total: number } & Partial<Record<ClusterPhase, number>>;
  /** Those in trouble first. Capped; `counts` is not. */
  clusters: ClusterStatus[];
  /** Clusters that no stage selects. Capped. */
  unmatched: string[];
  notices: Notice[];
  requests?: RequestRecord[];
  pause?: Attribution & { since: string };
  /** Set once the promotion has ended. The workflow may stay open, for clusters that have yet to catch up. */
  summary?: FleetSummary;
  /** How the promotion before this one ended. */
  previous?: FleetSummary;
}

/** The answer to the `spec` query. */
export interface FleetBrief {
  fleet: Fleet;
  owner?: 'resource';
  memory: FleetMemory;
}

/** Each lasts until the next begins. */
export type Timeline<Name extends string> = { phase: Name; at: string }[];

/** The answer to the `report` query. */
export interface FleetReport extends Omit<FleetStatus, 'clusters'> {
  startedBy?: Attribution;
  /** The steps of the promotion, such as "canary: soak". */
  steps: Timeline<string>;
  halts: { at: string; message: string }[];
  clusters: (ClusterStatus & { timeline: Timeline<ClusterPhase> })[];
}

/** The memo `promotion`, which lists can show with no worker running. */
export type PromotionMemo = FleetImage & Pick<FleetStatus, 'phase' | 'startedAt'>;
