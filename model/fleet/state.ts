import type { Fleet } from '../api/schema/fleet.js';
import type { FleetOptions, Promotion } from '../api/schema/fleet-request.js';
import type { RequestAction } from '../api/schema/rollout-request.js';
import type { PoolEvent, Rejection } from '../pool/effects.js';
import type { Flow, PoolState, RunState } from '../pool/state.js';
import { timestamp, type Attribution, type Cause } from '../status/status.js';
import type { PoolView } from './observation.js';
import type { ClusterPhase, FleetImage, FleetReport, FleetStatus, FleetSummary, Timeline } from './status.js';

/** All that a fleet's workflow remembers. It is plain JSON, and crosses continue-as-new. */
export interface FleetState extends Pick<PoolState, 'notices' | 'requests' | 'task'> {
  version: 1;
  fleet: Fleet;
  /** The run ID of the workflow's first run. */
  id: string;
  owner?: FleetOptions['owner'];
  startedAtMs: number;
  /** Newest first. The first is the current one. */
  promotions: Promotion[];
  startedBy?: Attribution;
  next?: FleetImage & Attribution;
  pause?: FleetStatus['pause'];
  /** By a hook or an analysis. The halts that clusters cause are worked out anew in each plan. */
  halt?: Cause;
  /** A digest that some pool ran before this promotion allowed it to reboot. */
  inUse?: string;
  flow: StageFlow;
  clusters: Record<string, ClusterRecord>;
  /** The watch whose observations count. */
  watch?: { key: string; attempt: number };
  /** Specs that are being verified, oldest first. The one that the workflow was started with has no `id`. */
  updates: { id?: number; fleet: Fleet; options: FleetOptions }[];
  /** Set until that first spec has been verified. Signals wait in it, as some name the image. */
  earlySignals?: Extract<PoolEvent, { kind: 'signal' }>[];
  failure?: Rejection;
  isCancelled?: true;
  status: Pick<FleetStatus, 'phase' | 'waits' | 'stages' | 'unmatched'>;
  record: Pick<FleetReport, 'steps' | 'halts'>;
  summary?: FleetSummary;
  previous?: FleetSummary;
  /** The last event that people were told of. */
  announced?: string;
  run: RunState<string> & { hasPlanned?: true; memoKey?: string };
}

/** In order, and from `admission` to `postHooks` once for each stage. */
export type StagePhase =
  | 'initialize'
  | 'admission'
  | 'preHooks'
  | 'confirm'
  | 'rolling'
  | 'soak'
  | 'analysis'
  | 'postHooks'
  | 'finalize'
  | 'ended';

export interface StageFlow extends Pick<Flow, 'sinceMs' | 'passed' | 'progress' | 'hookHalts'> {
  phase: StagePhase;
  stage?: string;
}

export interface ClusterRecord {
  /** The UID of its namespace kube-system. With `pools`, as last seen. */
  uid?: string;
  pools: Record<string, PoolRecord>;
  /** Why it cannot be reached. */
  problem?: string;
  /** The current watch has reported on it. */
  isFresh?: true;
  /** The digest for which it was given a slot. */
  slotFor?: string;
  suspectAtMs?: number;
  /** What the last plan made of it. */
  status?: { stage: string; phase: ClusterPhase; sinceMs: number; message?: string; holdsSlot: boolean };
  timeline: Timeline<ClusterPhase>;
}

export interface PoolRecord {
  view: PoolView;
  /** The last request that was sent to it. */
  order?: Order;
  /** The UID of the last promote request that it accepted. */
  promotedBy?: string;
  /** The last digest for which it was allowed to reboot. */
  turnFor?: string;
  /** It was seen Ready on this digest. A node that joins later does not undo that. */
  done?: string;
  /** When its controller was last seen to answer for that digest. */
  confirmedAtMs?: number;
}

export interface PoolRequest {
  action: Extract<RequestAction, 'promote' | 'pause' | 'resume' | 'rollback'>;
  digest?: string;
  stageOnly?: boolean;
}

/** A BootcRolloutRequest from the hub. Its name follows from `id`, so sending it again creates nothing. */
export interface Order extends PoolRequest {
  id: string;
  /** How often the same was asked before, to no effect. */
  tries: number;
  /** Why the last one got no answer. The cluster counts as silent until one does. */
  wasUnanswered?: string;
  /** Unset while it is being sent. */
  answer?: OrderAnswer & { atMs: number };
}

/** One that is `Unanswered` may yet be carried out. */
export interface OrderAnswer {
  result: 'Accepted' | 'Refused' | 'Unanswered';
  message: string;
  uid?: string;
}

export function newFleetState(fleet: Fleet, id: string, options: FleetOptions, nowMs: number): FleetState {
  const message = "Checking the image and the clusters' Secrets.";
  return {
    version: 1,
    fleet,
    id,
    owner: options.owner,
    startedAtMs: nowMs,
    promotions: [],
    flow: { phase: 'initialize', sinceMs: nowMs, passed: false },
    clusters: {},
    updates: [{ fleet, options }],
    earlySignals: [],
    notices: [],
    status: {
      phase: 'Verifying',
      waits: [{ reason: 'Verifying', message, since: timestamp(nowMs) }],
      stages: [],
      unmatched: [],
    },
    record: { steps: [], halts: [] },
    run: { operations: {}, lastOperation: 0 },
  };
}

const MAX_TIMELINE_ENTRIES = 30;

/** A full timeline loses an entry from its middle, so that it keeps both its start and its end. */
export function appendCapped<Entry>(timeline: readonly Entry[], entry: Entry, limit = MAX_TIMELINE_ENTRIES): Entry[] {
  return timeline.length < limit ? [...timeline, entry] : [...timeline.toSpliced(Math.floor(limit / 2), 1), entry];
}

export function enter(state: FleetState, phase: StagePhase, stage: string | undefined, nowMs: number): undefined {
  state.flow = { phase, stage, sinceMs: nowMs, passed: false };
  const step = { phase: stage ? `${stage}: ${phase}` : phase, at: timestamp(nowMs) };
  const lasted = state.record.steps.filter(({ at }) => at !== step.at);
  state.record.steps = appendCapped(lasted, step, 10 * MAX_TIMELINE_ENTRIES);
  return undefined;
}

export function markViewsStale({ clusters }: FleetState): void {
  for (const record of Object.values(clusters)) delete record.isFresh;
}

/** The next pass starts a new watch, which reports on every cluster. */
export function replaceWatch(state: FleetState): void {
  delete state.watch;
  markViewsStale(state);
}
