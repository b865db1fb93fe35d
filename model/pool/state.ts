import type { ResolvedImage } from '../image/image.js';
import type { RolloutRef } from '../node/orders.js';
import type { Pool } from '../api/pool.js';
import type { NextImage, RolloutOptions } from '../api/requests.js';
import type { Allocation, Claim } from '../slots/messages.js';
import { timestamp, type Attribution, type FailedHook } from '../status/status.js';
import type { Cause, Difference, FinalPhase, Notice, RolloutStatus, RolloutSummary, Wait } from '../status/status.js';
import { clipCause } from '../text/text.js';
import type { Child } from './child.js';
import type { InspectionResult } from './inspection.js';
import type { PoolEvent, Rejection } from './effects.js';
import type { RequestLog } from './request-log.js';

const MAX_NOTICES = 20;

/** All that a rollout remembers. It is plain JSON, and crosses continue-as-new. */
export interface PoolState {
  version: 2;
  pool: Pool;
  rollout: RolloutRef;
  owner?: RolloutOptions['owner'];
  /** Who started it and why, if that was given. */
  startedBy?: Attribution;
  /** Whether this namespace knows our search attributes. */
  searchable: boolean;
  stallAfterMs?: number;
  startedAtMs: number;
  /** Unset when each node keeps its image. */
  image?: ResolvedImage;
  approvedImage?: ResolvedImage;
  next?: NextImage;
  /** What the registry says of `next`, or else of `image`. */
  inspection?: Partial<InspectionResult> & { key: string; isDone?: boolean };
  heldBy?: RolloutOptions['heldBy'];
  awaitsFleet?: RolloutOptions['awaitsFleet'];
  direction: 'forward' | 'back';
  /** Rises with each new image or reboot, and with a rollback. */
  round: number;
  /** Rises when the same image is asked for in another way: from another repository, say, or with another Secret. */
  generation: number;
  aborting: boolean;
  pause?: RolloutStatus['pause'];
  /** A halt that only `resume`, a new image or a rollback ends. */
  halt?: Halt;
  /** The digest that a rollback was told to go back to. */
  rollbackTo?: string;
  consent: Consent;
  flow: Flow;
  members: Record<string, Member>;
  /** How many more nodes may join. Unset until the first members are in. */
  lateSeats?: number;
  /** What is known of nodes that are yet to be admitted, or that have left. */
  nonMembers: Record<string, Pick<Member, 'state' | 'from' | 'late'> & { id?: string }>;
  /** The `from` of changed members whose Node was deleted. A host that registers again has yet to report its image. */
  deleted?: Record<string, number>;
  priorImages: string[];
  children: Record<string, Child>;
  lastTicket: number;
  failures: Failure[];
  /** Updated nodes that were removed while they were suspect. */
  lost?: string[];
  workloads: Workloads;
  leftCordoned: string[];
  /** Nodes on which the API server refused an undo or a cleanup. Only `retryNode` or a new target tries again. */
  refused?: { node: string; message: string }[];
  failedHooks?: FailedHook[];
  /** Unset until the rollout has to do with a budget of the whole cluster. */
  clusterSlots?: ClusterSlotsState;
  recentSlotMs: number[];
  progressAtMs: number;
  notices: Notice[];
  requests?: RequestLog;
  status: PlannedStatus;
  /** Set until the cluster and the image have been checked. Signals wait in it, as some name the image. */
  preflight?: { hasCluster?: true; hasImage?: true; imageFailure?: Rejection; signals: Signal[] };
  /** The `updateSpec` calls that have not been answered, oldest first. */
  updates: { id: number; pool: Pool; options: RolloutOptions }[];
  /** How far the batch phase's task has got: the hook that it is at, and the last progress that it returned. */
  task?: { name: Task; key: string; hook: number; known?: Cause; reports?: number };
  /** Set once the rollout is over, while its last hooks are called. It has no phase if it was refused. */
  closing?: Partial<Finish> & { failure?: Rejection; hook: number; tries: number; isDone?: true };
  result?: RolloutSummary;
  /** The last event that people were told of, and whether the last status was a wait that somebody chose. */
  announced?: string;
  wasWaitingByChoice?: boolean;
  /** Blocking pods may come and go all day, so after one has replaced another, their names are not watched for a while. */
  blockerPause?: { ms: number; untilMs: number };
  run: PoolRunState;
}

/** The pool's side of its exchange with `cluster/slots`. */
export interface ClusterSlotsState {
  /** The claim that stands. */
  claim?: Claim;
  lastSequence: number;
  /** What the pool may use. */
  allocation?: Allocation;
  /** The sequence of the last allocation that came, and whether a claim has said so. */
  heard: number;
  isAnswered: boolean;
  /** An allocation for an earlier claim than this comes from before a reset, or is for another rollout. */
  firstSequence: number;
}

/** How a rollout ends, and what the cluster showed then. */
export interface Finish {
  phase: FinalPhase;
  differences?: Difference[];
  /** In a rollback, the members whose image no daemon has reported. */
  unreported?: string[];
  /** In a rollback, the skipped members that run the rejected image. */
  skippedOnRejected?: string[];
}

export interface Halt extends Cause {
  /** It does not show that the image is at fault, so `onFailure: Rollback` does not apply. */
  isInconclusive?: true;
}

/** An updated node, or a workload on one, that is unhealthy. */
export interface Suspicion {
  cause: Halt;
  /** When its grace began. Unset while the cluster cannot be seen. */
  sinceMs?: number;
}

/** By `revisionOf`. */
export interface Workloads {
  suspect: Record<string, Suspicion>;
  /** `resume` has said that these are not the image's fault. */
  dismissed: string[];
  /** True for a workload that was Ready on a node before its drain. False, by `replicaOf`, for a pod that was unhealthy. */
  wasHealthy: Record<string, boolean>;
}

type Signal = Extract<PoolEvent, { kind: 'signal' }>;

/** Work that a phase hands to an activity. `monitor` is analysis that can fail but never passes. */
export type Task = 'hooks' | 'workloads' | 'monitor' | 'analysis';

export type OperationName =
  | 'verifyCluster'
  | 'verifyPool'
  | 'verifyUpdate'
  | 'inspection'
  | 'watch'
  | 'watchChildren'
  | 'task'
  | 'cleanups'
  | 'claim'
  | 'timer'
  | 'finalize';

/** What holds for one run of the workflow only. */
export interface RunState<Name extends string> {
  /** An operation is started again when its key changes. */
  operations: Partial<Record<Name, { id: number; key: string | number }>>;
  lastOperation: number;
  /** An activity that has failed for good is not started again before this time. */
  retryAtMs?: Partial<Record<Name, number>>;
}

interface PoolRunState extends RunState<OperationName> {
  /** Children with tickets up to this were started by earlier runs. */
  lastInheritedTicket: number;
  searchKey?: string;
}

/** What people have allowed for this image. */
export interface Consent {
  image: boolean;
  /** Batches, gates and soaks were passed by an earlier rollout. */
  catchUp: boolean;
  throughBatch: number;
  gates: string[];
  expediteUntilMs?: number;
}

/** In order, and from `admission` to `postHooks` once for each batch. `rest` takes the nodes that were put off. */
export type BatchPhase =
  'initialize' | 'admission' | 'preHooks' | 'rolling' | 'workloads' | 'soak' | 'analysis' | 'postHooks' | 'rest';

export interface Flow {
  phase: BatchPhase;
  sinceMs: number;
  batch: number;
  /** Unset for the batch that takes the rest. */
  size?: number;
  /** Whether the batch phase's task has passed, and else what it last said. */
  passed: boolean;
  progress?: Cause;
  /** The Ready pods that each workload had before this batch evicted from it. */
  workloads: Record<string, number>;
  /** How often a hook has halted it here. A Job that has failed is run again under a new name. */
  hookHalts?: number;
  /** The most workload pods that this soak has seen on updated nodes, and on all nodes that run the image. */
  pods?: { updated: number; all: number };
}

export interface Member {
  /** The end of its UID: enough to tell a replacement. */
  id: string;
  state: 'pending' | 'done' | 'skipped';
  /** It joined after the start. */
  late?: true;
  /** It took the target before this one, so those that are further behind go first. */
  ahead?: true;
  /** It could not start at some time, so it goes after the others. */
  deferred?: true;
  /** It rebooted into the current target and was seen healthy. */
  updated?: true;
  suspect?: Suspicion;
  /** Its image before the first permission, or the one that a rollback chose for it, as an index into `priorImages`. */
  from?: number;
  batch?: number;
  /** What the planner sees in its way. */
  blocked?: Wait;
  /** What its last child gave up on. */
  backOff?: { wait: Wait; tries: number; retryAtMs?: number };
}

export interface Failure {
  node: string;
  id: string;
  wait: Wait;
  /** It came with an outage, so it can halt the rollout but not reject the image. */
  isInconclusive?: true;
}

/** The part of the status that the last plan worked out. */
export type PlannedStatus = Pick<
  RolloutStatus,
  'phase' | 'waits' | 'slots' | 'budgets' | 'conflicts' | 'lateJoiners' | 'nextWindow' | 'estimatedFinish'
>;

/** Ignores inherited properties, because a node may be called `constructor`. */
export function entry<T>(record: Record<string, T>, name: string): T | undefined {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}

/** By a person, by the spec, or by a budget as the last plan saw it. */
export function isPaused({ pause, pool, status }: PoolState): boolean {
  return (
    pause !== undefined || pool.spec.rollout.paused || status.waits.some(({ reason }) => reason === 'BudgetPaused')
  );
}

export function refusalFor({ refused }: PoolState, node: string): string | undefined {
  return refused?.find((each) => each.node === node)?.message;
}

export function noteRefusal(state: PoolState, node: string, message: string, nowMs: number): void {
  if (refusalFor(state, node)) return;
  // With thousands of nodes, the words of the first few are enough.
  const isAmongFirst = (state.refused ??= []).length < MAX_NOTICES;
  state.refused.push({ node, message: isAmongFirst ? clipCause(message, 300) : 'Refused.' });
  if (isAmongFirst) notify(state, 'warning', `${node} could not be cleaned up. ${message}`, nowMs);
}

export function shortId(uid: string): string {
  return uid.slice(-8);
}

export function priorImageIndex(state: PoolState, image: string): number {
  const index = state.priorImages.indexOf(image);
  return index >= 0 ? index : state.priorImages.push(image) - 1;
}

export function priorImageOf(state: PoolState, member: Member): string | undefined {
  return member.from === undefined ? undefined : state.priorImages[member.from];
}

export function notify(
  state: Pick<PoolState, 'notices'>,
  level: Notice['level'],
  message: string,
  nowMs: number,
): void {
  const notice = { at: timestamp(nowMs), level, message: clipCause(message, 600) };
  state.notices = [...state.notices, notice].slice(-MAX_NOTICES);
}

/** If the node still has our cordon, the next plan adopts it again. */
export function forgetCordon(state: PoolState, node: string): void {
  state.leftCordoned = state.leftCordoned.filter((name) => name !== node);
}
