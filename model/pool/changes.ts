import type { Dismissal, Target } from '../node/orders.js';
import { ORDINARY_WAITS } from '../status/ordinary-waits.js';
import { waitFor, type Cause } from '../status/status.js';
import { NO_ROUND, setNewGoal, type Child } from './child.js';
import { beginRound } from './rounds.js';
import {
  entry,
  forgetCordon,
  notify,
  priorImageIndex,
  shortId,
  type PoolState,
  type Member,
  type BatchPhase,
  type Halt,
  type Suspicion,
  type Workloads,
} from './state.js';
import { countFailure, noteDeletion } from './reports.js';

/** With this many joiners allowed at the least, an autoscaler cannot keep a rollout alive for ever. */
const MIN_LATE_SEATS = 20;
const BLOCKER_PAUSE_MS = { first: 2_000, longest: 300_000 };

/** The planner's decisions. */
export type Change = PoolChange | MemberChange | ChildChange;

type PoolChange =
  | { kind: 'admit'; nodes: [name: string, id: string][] }
  | { kind: 'mark'; nodes: string[]; state: Member['state'] }
  | { kind: 'assign'; nodes: string[]; batch?: number }
  | { kind: 'enter'; phase: BatchPhase; batch: number; size?: number }
  | { kind: 'rollBack'; why: string }
  | { kind: 'halt'; cause: Halt }
  | { kind: 'noteWorkloads'; workloads: Partial<Workloads> }
  | { kind: 'notePods'; pods: PoolState['flow']['pods'] }
  | { kind: 'noteLost'; nodes: string[] }
  | { kind: 'start'; node: string; uid: string; target: Target; origin?: Child['origin'] };

type MemberChange =
  | { kind: 'forget'; member: string; deleted: boolean }
  | { kind: 'block'; member: string; cause?: Cause }
  | { kind: 'endBackOff'; member: string }
  | { kind: 'suspect'; member: string; suspicion?: Suspicion }
  /** With no cause, it has recovered. */
  | { kind: 'relapse'; member: string; cause?: Halt }
  /** Its Node was deleted during its reboot, and has registered again, healthy and on the target. */
  | { kind: 'return'; member: string }
  | { kind: 'goBack'; member: string; image?: string }
  | { kind: 'readopt'; member: string };

type ChildChange =
  | { kind: 'retarget'; child: string; target: Target }
  | { kind: 'grant'; child: string }
  | { kind: 'permit'; child: string; notAfterMs?: number }
  | { kind: 'dismiss'; child: string; dismissal: Dismissal }
  | { kind: 'restart'; child: string }
  | { kind: 'drop'; child: string };

export function applyChange(state: PoolState, change: Change, nowMs: number): void {
  if ('member' in change) applyToMember(state, change, nowMs);
  else if ('child' in change) applyToChild(state, change, nowMs);
  else applyToPool(state, change, nowMs);
}

function required<T>(record: Record<string, T>, name: string): T {
  const found = entry(record, name);
  if (!found) throw new Error(`The plan names ${name}, which the state lacks.`);
  return found;
}

function applyToPool(state: PoolState, change: PoolChange, nowMs: number): void {
  switch (change.kind) {
    case 'admit':
      return admit(state, change.nodes);
    case 'mark':
      for (const node of change.nodes) required(state.members, node).state = change.state;
      return;
    case 'assign':
      for (const node of change.nodes) required(state.members, node).batch = change.batch;
      return;
    case 'enter': {
      const { phase, batch, size } = change;
      const workloads = phase === 'admission' ? {} : state.flow.workloads;
      state.flow = { phase, batch, size, sinceMs: nowMs, passed: false, workloads };
      state.progressAtMs = nowMs;
      return;
    }
    case 'rollBack':
      beginRound(state, 'back', nowMs);
      return notify(state, 'warning', `Rolling back, as onFailure says: ${change.why}`, nowMs);
    case 'halt':
      state.halt = change.cause;
      return;
    case 'noteWorkloads':
      state.workloads = { ...state.workloads, ...change.workloads };
      return;
    case 'notePods':
      state.flow = { ...state.flow, pods: change.pods };
      return;
    case 'noteLost':
      state.lost = change.nodes;
      return;
    case 'start':
      state.children[change.node] = {
        ticket: ++state.lastTicket,
        uid: change.uid,
        round: entry(state.members, change.node) ? state.round : NO_ROUND,
        generation: state.generation,
        goal: 1,
        target: change.target,
        slot: change.origin !== undefined,
        origin: change.origin,
        sequence: 1,
        delivered: 0,
        reported: 0,
        phase: 'Staging',
        wait: waitFor(ORDINARY_WAITS.Staging, nowMs),
        unverified: change.origin === 'leftovers',
      };
  }
}

function admit(state: PoolState, nodes: [string, string][]): void {
  const late = state.lateSeats !== undefined || undefined;
  for (const [name, id] of nodes) {
    const known = entry(state.nonMembers, name);
    state.members[name] = { id, state: 'pending', late, ...((known?.id ?? id) === id && known) };
    delete state.nonMembers[name];
    forgetCordon(state, name);
  }
  if (state.lateSeats !== undefined) state.lateSeats = Math.max(0, state.lateSeats - nodes.length);
  else state.lateSeats = Math.max(MIN_LATE_SEATS, Object.keys(state.members).length);
}

function applyToMember(state: PoolState, change: MemberChange, nowMs: number): void {
  const name = change.member;
  const member = required(state.members, name);
  switch (change.kind) {
    case 'forget': {
      const child = entry(state.children, name);
      if (change.deleted && child?.permit && child.phase !== 'Releasing') noteDeletion(state, name, child, nowMs);
      // A failure goes on counting, or auto-repair would hide a bad image. A relapse is no longer watched, so it ends.
      if (change.deleted) forgetCordon(state, name);
      else if (member.updated) countFailure(state, name, member.id, undefined, nowMs);
      if (change.deleted && member.from !== undefined) state.deleted = { ...state.deleted, [name]: member.from };
      if (!change.deleted && member.from !== undefined && !(state.direction === 'back' && member.state === 'done')) {
        // A rollback names it, and must still know what it ran if it comes back.
        state.nonMembers[name] = {
          id: member.id,
          from: member.from,
          state: member.state === 'skipped' ? 'skipped' : 'pending',
        };
      }
      delete state.members[name];
      return;
    }
    case 'block':
      if (change.cause?.reason === 'BlockingPod' && member.blocked?.reason === 'BlockingPod')
        pauseBlockerNames(state, nowMs);
      member.blocked = change.cause && waitFor(change.cause, nowMs, member.blocked);
      member.deferred = true;
      return;
    case 'endBackOff':
      delete member.backOff;
      return;
    case 'suspect':
      member.suspect = change.suspicion;
      return;
    case 'relapse':
      // The time in which it was down has shown nothing for the image.
      if (!change.cause && state.flow.phase === 'soak') state.flow = { ...state.flow, sinceMs: nowMs };
      return countFailure(state, name, member.id, change.cause, nowMs);
    case 'return':
      state.failures = state.failures.filter(({ node, wait }) => node !== name || wait.reason !== 'Deleted');
      member.updated = true;
      return;
    case 'goBack':
      member.from = change.image === undefined ? undefined : priorImageIndex(state, change.image);
      return;
    case 'readopt':
      return forgetCordon(state, name);
  }
}

/** Each pause is twice the last, until the pods have stayed the same for a while. */
function pauseBlockerNames(state: PoolState, nowMs: number): void {
  const { ms: lastMs = 0, untilMs = -Infinity } = state.blockerPause ?? {};
  if (nowMs < untilMs) return;
  const { first, longest } = BLOCKER_PAUSE_MS;
  const ms = nowMs - untilMs > longest ? first : Math.min(lastMs * 2, longest);
  state.blockerPause = { ms, untilMs: nowMs + ms };
}

function applyToChild(state: PoolState, change: ChildChange, nowMs: number): void {
  const child = required(state.children, change.child);
  child.sequence++;
  switch (change.kind) {
    case 'retarget':
      if (child.round !== state.round) delete child.retried;
      Object.assign(child, { target: change.target, round: state.round, generation: state.generation });
      return setNewGoal(child, nowMs);
    case 'grant':
      Object.assign(child, { slot: true, slotAtMs: nowMs });
      state.progressAtMs = nowMs;
      return;
    case 'permit': {
      child.permit = { ticket: child.ticket, report: child.reported, notAfterMs: change.notAfterMs };
      child.unverified = true;
      const member = entry(state.members, change.child);
      if (member?.id !== shortId(child.uid) || !child.drained) return;
      delete member.backOff;
      member.from ??= priorImageIndex(state, child.drained.previousImage);
      return;
    }
    case 'dismiss':
      child.dismissal = change.dismissal;
      // A workflow that is in its way hears of this only from the next try to start.
      if (child.retryAtMs !== undefined) child.retryAtMs = nowMs;
      return;
    case 'restart':
      child.firstTicket ??= child.ticket;
      Object.assign(child, { ticket: ++state.lastTicket, delivered: 0, reported: 0 });
      if (!child.permit && child.phase !== 'Failed') child.phase = 'Staging';
      delete child.retryAtMs;
      return;
    case 'drop':
      delete state.children[change.child];
  }
}
