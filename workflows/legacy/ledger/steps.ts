import type { Dismissal, Target } from '../orders.js';
import { ORDINARY_WAITS } from '../../../model/status/ordinary-waits.js';
import { waitFor, type Cause } from '../../../model/status/status.js';
import {
  beginRound,
  entry,
  forgetCordon,
  NO_ROUND,
  notify,
  priorImageIndex,
  setNewGoal,
  shortId,
  type Child,
  type Ledger,
  type Member,
  type Stage,
} from './ledger.js';
import { countFailure } from './reports.js';

/** With this many joiners allowed at the least, an autoscaler cannot keep a rollout alive for ever. */
const MIN_LATE_SEATS = 20;

/** The planner's decisions. Histories store them, so a released step keeps its shape and its meaning. */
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
  | { kind: 'forgive'; member: string }
  | { kind: 'relapse'; member: string; cause?: Cause };

type ChildStep =
  | { kind: 'retarget'; child: string; target: Target }
  | { kind: 'grant'; child: string }
  | { kind: 'permit'; child: string; notAfterMs?: number }
  | { kind: 'dismiss'; child: string; dismissal: Dismissal }
  | { kind: 'restart'; child: string }
  | { kind: 'drop'; child: string };

export function applyStep(ledger: Ledger, step: Step, nowMs: number): void {
  if ('member' in step) applyToMember(ledger, step, nowMs);
  else if ('child' in step) applyToChild(ledger, step, nowMs);
  else applyToPool(ledger, step, nowMs);
}

function required<T>(record: Record<string, T>, name: string): T {
  const found = entry(record, name);
  if (!found) throw new Error(`The plan names ${name}, which the ledger lacks.`);
  return found;
}

function applyToPool(ledger: Ledger, step: PoolStep, nowMs: number): void {
  switch (step.kind) {
    case 'admit':
      return admit(ledger, step.nodes, step.isLast);
    case 'mark':
      for (const node of step.nodes) required(ledger.members, node).state = step.state;
      return;
    case 'assign':
      for (const node of step.nodes) required(ledger.members, node).batch = step.batch;
      return;
    case 'enter': {
      const { stage, batch, size } = step;
      const workloads = stage === 'admission' ? {} : ledger.flow.workloads;
      ledger.flow = { stage, batch, size, sinceMs: nowMs, passed: false, workloads };
      ledger.progressAtMs = nowMs;
      return;
    }
    case 'rollBack':
      beginRound(ledger, 'back', nowMs);
      return notify(ledger, 'warning', `Rolling back, as onFailure says: ${step.why}`, nowMs);
    case 'start':
      ledger.children[step.node] = {
        ticket: ++ledger.lastTicket,
        uid: step.uid,
        round: entry(ledger.members, step.node) ? ledger.round : NO_ROUND,
        goal: 1,
        target: step.target,
        slot: step.origin !== undefined,
        origin: step.origin,
        sequence: 1,
        delivered: 0,
        reported: 0,
        phase: 'Staging',
        wait: waitFor(ORDINARY_WAITS.Staging, nowMs),
        unproven: step.origin === 'leftovers',
        untried: step.origin === 'leftovers' || undefined,
      };
  }
}

function admit(ledger: Ledger, nodes: [string, string][], isLast: boolean): void {
  const late = ledger.lateSeats !== undefined || undefined;
  for (const [name, id] of nodes) {
    const known = entry(ledger.foreknown, name);
    ledger.members[name] = { id, state: 'pending', late, ...((known?.id ?? id) === id && known) };
    delete ledger.foreknown[name];
    forgetCordon(ledger, name);
  }
  if (ledger.lateSeats !== undefined) ledger.lateSeats -= nodes.length;
  else if (isLast) ledger.lateSeats = Math.max(MIN_LATE_SEATS, Object.keys(ledger.members).length);
}

function applyToMember(ledger: Ledger, step: MemberStep, nowMs: number): void {
  const name = step.member;
  const member = required(ledger.members, name);
  switch (step.kind) {
    case 'forget':
      // A failure goes on counting, or auto-repair would hide a bad image. A relapse is no longer watched, so it ends.
      if (step.deleted) forgetCordon(ledger, name);
      else if (member.updated) countFailure(ledger, name, member.id, undefined, nowMs);
      if (!step.deleted && member.from !== undefined && !(ledger.direction === 'back' && member.state === 'done')) {
        // A rollback names it, and must still know what it ran if it comes back.
        ledger.foreknown[name] = {
          id: member.id,
          from: member.from,
          state: member.state === 'skipped' ? 'skipped' : 'pending',
        };
      }
      delete ledger.members[name];
      return;
    case 'block':
      member.blocked = step.cause && waitFor(step.cause, nowMs, member.blocked);
      member.deferred = true;
      return;
    case 'forgive':
      delete member.setback;
      return;
    case 'relapse':
      return countFailure(ledger, name, member.id, step.cause, nowMs);
  }
}

function applyToChild(ledger: Ledger, step: ChildStep, nowMs: number): void {
  const child = required(ledger.children, step.child);
  child.sequence++;
  switch (step.kind) {
    case 'retarget':
      if (child.round !== ledger.round) {
        child.untried = true;
        delete child.retried;
      }
      Object.assign(child, { target: step.target, round: ledger.round });
      delete child.respelt;
      return setNewGoal(child, nowMs);
    case 'grant':
      Object.assign(child, { slot: true, slotAtMs: nowMs, phase: 'Draining' });
      child.wait = waitFor(ORDINARY_WAITS.Draining, nowMs);
      ledger.progressAtMs = nowMs;
      return;
    case 'permit': {
      child.permit = { ticket: child.ticket, report: child.reported, notAfterMs: step.notAfterMs };
      child.unproven = true;
      delete child.untried;
      child.phase = 'Rebooting';
      child.wait = waitFor(ORDINARY_WAITS.Rebooting, nowMs);
      const member = entry(ledger.members, step.child);
      if (member?.id !== shortId(child.uid) || !child.drained) return;
      delete member.setback;
      member.from ??= priorImageIndex(ledger, child.drained.previousImage);
      return;
    }
    case 'dismiss':
      child.dismissal = step.dismissal;
      return;
    case 'restart':
      Object.assign(child, { ticket: ++ledger.lastTicket, delivered: 0, reported: 0 });
      if (!child.permit && child.phase !== 'Failed') child.phase = 'Staging';
      delete child.retryAtMs;
      return;
    case 'drop':
      delete ledger.children[step.child];
  }
}
