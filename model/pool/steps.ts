import type { Dismissal, Target } from '../node/orders.js';
import { ORDINARY_WAITS } from '../status/ordinary-waits.js';
import { waitFor, type Cause } from '../status/status.js';
import { NO_ROUND, setNewGoal, type Child } from './child.js';
import {
  beginRound,
  entry,
  forgetCordon,
  notify,
  priorImageIndex,
  shortId,
  type PoolState,
  type Member,
  type Stage,
} from './state.js';
import { countFailure } from './reports.js';

/** With this many joiners allowed at the least, an autoscaler cannot keep a rollout alive for ever. */
const MIN_LATE_SEATS = 20;

/** The planner's decisions. */
export type Step = PoolStep | MemberStep | ChildStep;

type PoolStep =
  | { kind: 'admit'; nodes: [name: string, id: string][]; isLast: boolean }
  | { kind: 'mark'; nodes: string[]; state: Member['state'] }
  | { kind: 'assign'; nodes: string[]; batch?: number }
  | { kind: 'enter'; stage: Stage; batch: number; size?: number }
  | { kind: 'rollBack'; why: string }
  | { kind: 'start'; node: string; uid: string; target: Target; origin?: Child['origin'] };

type MemberStep =
  | { kind: 'forget'; member: string; deleted: boolean }
  | { kind: 'block'; member: string; cause?: Cause }
  | { kind: 'endBackOff'; member: string }
  | { kind: 'relapse'; member: string; cause?: Cause };

type ChildStep =
  | { kind: 'retarget'; child: string; target: Target }
  | { kind: 'grant'; child: string }
  | { kind: 'permit'; child: string; notAfterMs?: number }
  | { kind: 'dismiss'; child: string; dismissal: Dismissal }
  | { kind: 'restart'; child: string }
  | { kind: 'drop'; child: string };

export function applyStep(state: PoolState, step: Step, nowMs: number): void {
  if ('member' in step) applyToMember(state, step, nowMs);
  else if ('child' in step) applyToChild(state, step, nowMs);
  else applyToPool(state, step, nowMs);
}

function required<T>(record: Record<string, T>, name: string): T {
  const found = entry(record, name);
  if (!found) throw new Error(`The plan names ${name}, which the state lacks.`);
  return found;
}

function applyToPool(state: PoolState, step: PoolStep, nowMs: number): void {
  switch (step.kind) {
    case 'admit':
      return admit(state, step.nodes, step.isLast);
    case 'mark':
      for (const node of step.nodes) required(state.members, node).state = step.state;
      return;
    case 'assign':
      for (const node of step.nodes) required(state.members, node).batch = step.batch;
      return;
    case 'enter': {
      const { stage, batch, size } = step;
      const workloads = stage === 'admission' ? {} : state.flow.workloads;
      state.flow = { stage, batch, size, sinceMs: nowMs, passed: false, workloads };
      state.progressAtMs = nowMs;
      return;
    }
    case 'rollBack':
      beginRound(state, 'back', nowMs);
      return notify(state, 'warning', `Rolling back, as onFailure says: ${step.why}`, nowMs);
    case 'start':
      state.children[step.node] = {
        ticket: ++state.lastTicket,
        uid: step.uid,
        round: entry(state.members, step.node) ? state.round : NO_ROUND,
        generation: state.generation,
        goal: 1,
        target: step.target,
        slot: step.origin !== undefined,
        origin: step.origin,
        sequence: 1,
        delivered: 0,
        reported: 0,
        phase: 'Staging',
        wait: waitFor(ORDINARY_WAITS.Staging, nowMs),
        unverified: step.origin === 'leftovers',
      };
  }
}

function admit(state: PoolState, nodes: [string, string][], isLast: boolean): void {
  const late = state.lateSeats !== undefined || undefined;
  for (const [name, id] of nodes) {
    const known = entry(state.nonMembers, name);
    state.members[name] = { id, state: 'pending', late, ...((known?.id ?? id) === id && known) };
    delete state.nonMembers[name];
    forgetCordon(state, name);
  }
  if (state.lateSeats !== undefined) state.lateSeats -= nodes.length;
  else if (isLast) state.lateSeats = Math.max(MIN_LATE_SEATS, Object.keys(state.members).length);
}

function applyToMember(state: PoolState, step: MemberStep, nowMs: number): void {
  const name = step.member;
  const member = required(state.members, name);
  switch (step.kind) {
    case 'forget':
      // A failure goes on counting, or auto-repair would hide a bad image. A relapse is no longer watched, so it ends.
      if (step.deleted) forgetCordon(state, name);
      else if (member.updated) countFailure(state, name, member.id, undefined, nowMs);
      if (!step.deleted && member.from !== undefined && !(state.direction === 'back' && member.state === 'done')) {
        // A rollback names it, and must still know what it ran if it comes back.
        state.nonMembers[name] = {
          id: member.id,
          from: member.from,
          state: member.state === 'skipped' ? 'skipped' : 'pending',
        };
      }
      delete state.members[name];
      return;
    case 'block':
      member.blocked = step.cause && waitFor(step.cause, nowMs, member.blocked);
      member.deferred = true;
      return;
    case 'endBackOff':
      delete member.backOff;
      return;
    case 'relapse':
      return countFailure(state, name, member.id, step.cause, nowMs);
  }
}

function applyToChild(state: PoolState, step: ChildStep, nowMs: number): void {
  const child = required(state.children, step.child);
  child.sequence++;
  switch (step.kind) {
    case 'retarget':
      if (child.round !== state.round) delete child.retried;
      Object.assign(child, { target: step.target, round: state.round, generation: state.generation });
      return setNewGoal(child, nowMs);
    case 'grant':
      Object.assign(child, { slot: true, slotAtMs: nowMs });
      state.progressAtMs = nowMs;
      return;
    case 'permit': {
      child.permit = { ticket: child.ticket, report: child.reported, notAfterMs: step.notAfterMs };
      child.unverified = true;
      const member = entry(state.members, step.child);
      if (member?.id !== shortId(child.uid) || !child.drained) return;
      delete member.backOff;
      member.from ??= priorImageIndex(state, child.drained.previousImage);
      return;
    }
    case 'dismiss':
      child.dismissal = step.dismissal;
      return;
    case 'restart':
      Object.assign(child, { ticket: ++state.lastTicket, delivered: 0, reported: 0 });
      if (!child.permit && child.phase !== 'Failed') child.phase = 'Staging';
      delete child.retryAtMs;
      return;
    case 'drop':
      delete state.children[step.child];
  }
}
