import type { ResolvedImage } from '../../../model/image/image.js';
import type { Baseline, Instructions, RolloutRef } from '../orders.js';
import { ORDINARY_WAITS } from '../../../model/status/ordinary-waits.js';
import type { BatchSpec, Pool } from '../../../model/api/pool.js';
import type { NextImage, RolloutOptions } from '../../../model/api/requests.js';
import {
  timestamp,
  waitFor,
  type Cause,
  type NodePhase,
  type Notice,
  type Reason,
  type RolloutStatus,
  type Wait,
} from '../../../model/status/status.js';
import { clip } from '../../../model/text/text.js';

const MAX_NOTICES = 20;

/** The round of a child whose node is no member, and is expected on none of this rollout's targets. */
export const NO_ROUND = 0;

/** Only these say something about the image. */
export const IMAGE_FAILURES: readonly Reason[] = [
  'OldImage',
  'Degraded',
  'RebootTimeout',
  'CheckTimeout',
  'HookFailed',
];

/** All that a rollout remembers. It is plain JSON, and crosses continue-as-new. */
export interface Ledger {
  pool: Pool;
  rollout: RolloutRef;
  owner?: RolloutOptions['owner'];
  /** Whether this namespace knows our search attributes. */
  searchable: boolean;
  stallAfterMs?: number;
  /** The last event that people were told of. */
  announced?: string;
  startedAtMs: number;
  /** Unset when each node keeps its image. */
  image?: ResolvedImage;
  approvedImage?: ResolvedImage;
  next?: NextImage;
  heldBy?: RolloutOptions['heldBy'];
  direction: 'forward' | 'back';
  /** Rises with each new image or reboot, and with a rollback. */
  round: number;
  aborting: boolean;
  pause?: RolloutStatus['pause'];
  /** A halt that only `resume`, a new image or a rollback ends. */
  halt?: Cause;
  consent: Consent;
  flow: Flow;
  members: Record<string, Member>;
  /** How many more nodes may join. Unset until the first members are all in. */
  lateSeats?: number;
  /** What was known of nodes before they were admitted. */
  foreknown: Record<string, Pick<Member, 'state' | 'from'> & { id?: string }>;
  priorImages: string[];
  children: Record<string, Child>;
  lastTicket: number;
  failures: Failure[];
  leftCordoned: string[];
  recentSlotMs: number[];
  progressAtMs: number;
  notices: Notice[];
  outlook: Outlook;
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
export type Stage =
  'initialize' | 'admission' | 'preHooks' | 'rolling' | 'workloads' | 'soak' | 'analysis' | 'postHooks' | 'rest';

export interface Flow {
  stage: Stage;
  sinceMs: number;
  batch: number;
  /** Unset for the batch that takes the rest. */
  size?: number;
  /** Whether the stage's task has passed, and else what it last said. */
  passed: boolean;
  news?: Cause;
  /** The Ready pods that each workload had before this batch evicted from it. */
  workloads: Record<string, number>;
}

export interface Member {
  /** The end of its UID: enough to tell a replacement. */
  id: string;
  state: 'pending' | 'done' | 'skipped';
  /** It joined after the start. */
  late?: true;
  /** It could not start at some time, so it goes after the others. */
  deferred?: true;
  /** It rebooted into the current target and was seen well. */
  updated?: true;
  /** Its image before the first permission, as an index into `priorImages`. */
  from?: number;
  batch?: number;
  /** What the planner sees in its way. */
  blocked?: Wait;
  /** What its last child gave up on. */
  setback?: { wait: Wait; tries: number; retryAtMs?: number };
}

export interface Child extends Instructions {
  ticket: number;
  uid: string;
  round: number;
  /** The versions of its orders: the latest, and the one it has. It has 0 until it is started. */
  sequence: number;
  delivered: number;
  reported: number;
  phase: NodePhase;
  wait: Wait;
  unproven: boolean;
  drained?: { baseline: Baseline; previousImage: string };
  /** Unset once it has failed or started over, when its time says nothing about other nodes. */
  slotAtMs?: number;
  /** How it came by its slot, if not by a grant. A `startup` node has run nothing, so it is outside the budget. */
  origin?: 'leftovers' | 'startup';
  /** `retryNode` lets it reboot during a halt. */
  retried?: true;
  /** It was adopted or given another target, and has neither been permitted to boot its target nor been found on it. */
  untried?: true;
  /** Its image has since been asked for in another way: from another repository, say, or with another secret. */
  respelt?: true;
  /** Set while no workflow of ours is running for it: when to start a successor. */
  retryAtMs?: number;
  /** Workflows lost, or not started, since its last report. */
  losses?: number;
}

export interface Failure {
  node: string;
  id: string;
  wait: Wait;
}

/** The planner's latest word on the pool as a whole. */
export type Outlook = Pick<
  RolloutStatus,
  'phase' | 'waits' | 'slots' | 'conflicts' | 'lateJoiners' | 'nextWindow' | 'estimatedFinish'
>;

export function newLedger(pool: Pool, rollout: RolloutRef, options: RolloutOptions, nowMs: number): Ledger {
  const verifying: Wait = {
    reason: 'Verifying',
    message: 'Checking the cluster and the image.',
    since: timestamp(nowMs),
  };
  const ledger: Ledger = {
    pool,
    rollout,
    owner: options.owner,
    searchable: false,
    stallAfterMs: options.stallAfterSeconds && options.stallAfterSeconds * 1000,
    startedAtMs: nowMs,
    image: options.rollback?.rejected,
    approvedImage: options.approvedImage,
    next: options.nextImage && { image: options.nextImage },
    heldBy: options.heldBy,
    direction: options.rollback ? 'back' : 'forward',
    round: 1,
    aborting: false,
    pause: options.paused && { ...options.paused, since: timestamp(nowMs) },
    consent: newConsent(options),
    flow: newFlow('initialize', nowMs),
    members: {},
    foreknown: {},
    priorImages: [],
    children: {},
    lastTicket: 0,
    failures: [],
    leftCordoned: [],
    recentSlotMs: [],
    progressAtMs: nowMs,
    notices: [],
    outlook: { phase: 'Verifying', waits: [verifying], slots: { used: 0, limit: 0 }, conflicts: [] },
  };
  for (const { previousImage, nodes } of options.rollback?.changed ?? []) {
    const from = priorImageIndex(ledger, previousImage);
    for (const node of nodes) ledger.foreknown[node] = { state: 'pending', from };
  }
  for (const node of options.skip ?? []) ledger.foreknown[node] = { state: 'skipped' };
  return ledger;
}

export function newConsent(options: RolloutOptions): Consent {
  return { image: !options.needsApproval, catchUp: options.catchUp ?? false, throughBatch: -1, gates: [] };
}

export function newFlow(stage: Stage, nowMs: number): Flow {
  return { stage, sinceMs: nowMs, batch: 0, passed: false, workloads: {} };
}

/** A node may be called `constructor`. */
export function entry<T>(record: Record<string, T>, name: string): T | undefined {
  return Object.hasOwn(record, name) ? record[name] : undefined;
}

export function isStuck({ phase, dismissal }: Child): boolean {
  return phase === 'Failed' && !dismissal;
}

/** It failed in its slot and is no member. It keeps the slot until it is well, skipped or deleted, or the rollout ends. */
export function isStranded({ members }: Ledger, name: string, child: Child): boolean {
  return isStuck(child) && !entry(members, name);
}

/** It was permitted to boot its target, or has failed on it. */
export function hasTriedTarget({ permit, untried, phase, wait }: Child): boolean {
  return permit !== undefined || (!untried && phase === 'Failed' && IMAGE_FAILURES.includes(wait.reason));
}

/** What befalls its node says something about the rollout's image. */
export function isOnTrial({ round }: Ledger, child: Child): boolean {
  return child.round === round && !child.untried;
}

/** It has to start over. The same image in another spelling is no reason for a second reboot. */
export function isOutdated({ round }: Ledger, child: Child): boolean {
  return child.round !== round || (child.respelt === true && !hasTriedTarget(child));
}

export function shortId(uid: string): string {
  return uid.slice(-8);
}

export function priorImageIndex(ledger: Ledger, image: string): number {
  const index = ledger.priorImages.indexOf(image);
  return index >= 0 ? index : ledger.priorImages.push(image) - 1;
}

export function priorImageOf(ledger: Ledger, member: Member): string | undefined {
  return member.from === undefined ? undefined : ledger.priorImages[member.from];
}

export function notify(ledger: Ledger, level: Notice['level'], message: string, nowMs: number): void {
  ledger.notices = [...ledger.notices, { at: timestamp(nowMs), level, message: clip(message, 600) }].slice(
    -MAX_NOTICES,
  );
}

/** The batches in force. With none, the whole pool is one. */
export function batchesOf(ledger: Ledger): BatchSpec[] {
  return ledger.consent.catchUp ? [] : ledger.pool.spec.rollout.batches;
}

/** An edit may leave fewer batches than have run; the last then stands for the rest. */
export function currentBatch(ledger: Ledger): BatchSpec | undefined {
  const batches = batchesOf(ledger);
  return batches[ledger.flow.batch] ?? batches.at(-1);
}

export function batchIsApproved(ledger: Ledger, batch: number): boolean {
  const { batchPartition = Infinity } = ledger.pool.spec.rollout;
  return ledger.consent.catchUp || batch <= Math.max(batchPartition, ledger.consent.throughBatch);
}

/** A catch-up, or a reboot. Turning it around would reject the image that the whole pool runs. */
export function isOnApprovedImage({ consent, next, image, approvedImage }: Ledger): boolean {
  return consent.catchUp || next !== undefined || (image !== undefined && image.digest === approvedImage?.digest);
}

/** If the node still has our cordon, the next plan adopts it again. */
export function forgetCordon(ledger: Ledger, node: string): void {
  ledger.leftCordoned = ledger.leftCordoned.filter((name) => name !== node);
}

/** Makes a child start over, keeping its slot. */
export function setNewGoal(child: Child, nowMs: number): void {
  child.goal++;
  child.sequence++;
  child.phase = 'Staging';
  child.wait = waitFor(ORDINARY_WAITS.Staging, nowMs);
  delete child.permit;
  delete child.drained;
  delete child.slotAtMs;
}

/** Forgets all that was true only of the last targets. */
export function beginRound(ledger: Ledger, direction: Ledger['direction'], nowMs: number): void {
  ledger.direction = direction;
  ledger.round++;
  ledger.failures = [];
  // Members are adopted again. Nodes that have left the pool stay as they are, and the summary still names them.
  ledger.leftCordoned = ledger.leftCordoned.filter((name) => !entry(ledger.members, name));
  ledger.progressAtMs = nowMs;
  delete ledger.halt;
  for (const child of Object.values(ledger.children)) delete child.retried;
  if (ledger.flow.stage !== 'initialize') ledger.flow = newFlow('admission', nowMs);
  for (const [name, { id, state, late, from }] of Object.entries(ledger.members)) {
    ledger.members[name] = { id, late, from, state: state === 'skipped' ? state : 'pending' };
  }
}
