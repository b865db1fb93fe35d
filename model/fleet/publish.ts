/** Tells Temporal's lists, Kubernetes and the `event` hooks how a promotion is doing. */
import type { Promotion } from '../api/schema/fleet-request.js';
import type { LoopPass } from '../pool/pass.js';
import type { Announcement } from '../pool/publish.js';
import { timestamp } from '../status/status.js';
import type { FleetHalt } from './planner/holds.js';
import { memoryOf, pinnedRef } from './promotions.js';
import { appendCapped, type FleetState } from './state.js';
import type { PromotionMemo } from './status.js';
import { rolloutRefOf } from './tasks.js';

const END_EVENTS = { Succeeded: 'Done', RolledBack: 'RolledBack', Aborted: 'Aborted' } as const;

type News = [event: Announcement['event'], key: string, message: string];

/** Announces each start, halt, pause, wait for approval and end once. */
export function announce(
  state: FleetState,
  pass: LoopPass<string>,
  current: Promotion,
  halt: FleetHalt | undefined,
): void {
  const [event, key, message] = newsOf(state, current, halt) ?? [];
  const announced = `${event} ${key}`;
  if (state.announced === announced) return;
  state.announced = announced;
  if (!event || message === undefined) return;
  if (event === 'Halted') state.record.halts = appendCapped(state.record.halts, { at: timestamp(pass.nowMs), message });
  const announcement: Announcement = {
    rollout: rolloutRefOf(state),
    isFleet: true,
    event,
    message,
    image: pinnedRef(current),
    occasion: `${event}/${pass.nowMs}`,
    hooks: state.fleet.spec.hooks.filter(({ type }) => type === 'event'),
  };
  pass.effects.push({ kind: 'notify', activity: 'announceEvent', args: [announcement], summary: `announce: ${event}` });
}

function newsOf(state: FleetState, current: Promotion, halt: FleetHalt | undefined): News | undefined {
  const { summary, status, announced } = state;
  const waitFor = (reason: string): string | undefined => status.waits.find((wait) => wait.reason === reason)?.message;
  const [pause, approval] = [waitFor('Paused'), waitFor('Approval')];
  if (announced === undefined && !current.outcome) return ['Started', '', `Promoting ${pinnedRef(current)}.`];
  if (halt) return ['Halted', halt.reason, `Halted. ${halt.message}`];
  if (summary) return [END_EVENTS[summary.phase], '', summary.message];
  if (pause) return ['Paused', '', pause];
  if (announced?.startsWith('Paused')) return ['Resumed', '', 'The pause is lifted.'];
  return approval ? ['WaitingForApproval', approval, approval] : undefined;
}

/** The memo outlives the workflow, and is how the fleet's next one learns what was released and what was rejected. */
export function publishMemo(state: FleetState, pass: LoopPass<string>, { ref, digest, startedAt }: Promotion): void {
  const phase = state.summary?.phase ?? (state.status.phase === 'Halted' ? 'Halted' : 'Rolling');
  const promotion: PromotionMemo = { ref, digest, startedAt, phase };
  const values = { promotion, memory: memoryOf(state) };
  const key = JSON.stringify(values);
  if (state.run.memoKey !== key) pass.effects.push({ kind: 'memo', values });
  state.run.memoKey = key;
}
