import { isDeepStrictEqual } from 'node:util';
import type { KubeEvent } from '../adapters/kube/events.js';
import { findCondition } from '../model/kube/objects.js';
import type { Machine } from '../model/pool/planner/draft.js';
import type { PoolResourceStatus } from '../model/api/pool-status.js';
import { listSome } from '../model/text/text.js';
import type { PoolResource } from '../starter/pool-resources.js';
import { ownedBy, membershipOf } from './membership.js';
import { busyCleanups, idleCleanups, releases, type NodeCleanup } from './cleanups.js';
import { validatePool, type ValidPool } from './dependencies.js';
import { retriesOn, noteRetries, noteLookup, noteNodes, noteRollouts, manualRollbacks } from './memory.js';
import { isUrgent, nextRollout, nextUpdate, type Facts, type DesiredRollout } from './desired-rollout.js';
import {
  awaitsApproval,
  awaitsCluster,
  isAborting,
  type OpenRollout,
  type Snapshot,
  type TemporalView,
} from './snapshot.js';
import { foreignCrdStatus, statusOf, type StatusInputs } from './status.js';

export type Action =
  | NodeCleanup
  | ({ kind: 'start' | 'update' } & DesiredRollout)
  | { kind: 'retryNode' | 'skipNode'; node: string }
  | { kind: 'pause' | 'rollback' | 'abort' | 'clearRetryRequests' | 'removeFinalizer' };

export interface PoolDecision {
  /** To be written before any action, so that a crash in between loses no memory. */
  status: PoolResourceStatus;
  actions: Action[];
  events: KubeEvent[];
}

interface ActionPlan {
  actions: Action[];
  hasWork?: boolean;
  rolledBack?: Machine[];
}

type PlanInputs = Omit<StatusInputs, 'hasWork'>;

/** Makes every decision about one pool, except those about slots, which only the workflow grants. */
export function decide(snapshot: Snapshot): PoolDecision {
  const { resource, pools, cluster, temporal } = snapshot;
  const spec = validatePool(resource, pools);
  const [valid, refused] = 'problem' in spec ? [undefined, spec] : [spec, undefined];
  const { problem, awaitsFleet } = refused ?? {};
  const invalid = awaitsFleet ? undefined : problem;
  const memory = structuredClone(resource.status?.memory ?? {});
  const membership = membershipOf(resource.metadata.name, valid?.pool, cluster);
  const inputs: PlanInputs = { snapshot, valid, invalid, awaitsFleet, memory, membership };
  if (valid) noteLookup(memory, snapshot, valid);

  // While Temporal cannot be read, a rollout may be open, so no action is taken.
  const planned: ActionPlan = 'problem' in temporal ? { actions: [] } : plan(inputs, temporal);
  const { actions, hasWork = false, rolledBack = [] } = planned;
  const status = statusOf({ ...inputs, open: 'open' in temporal ? temporal.open : undefined, hasWork });
  return { status, actions, events: eventsFor(resource.status, status, rolledBack) };
}

/** Without its memory the controller would undo rescues, so it only says why it does nothing. */
export function decideOnForeignCrd(resource: PoolResource, nowMs: number): PoolDecision {
  const status = foreignCrdStatus(resource, nowMs);
  return { status, actions: [], events: eventsFor(resource.status, status, []) };
}

function plan(inputs: PlanInputs, temporal: TemporalView): ActionPlan {
  const { snapshot, valid, memory, membership } = inputs;
  const { metadata } = snapshot.resource;
  const { open } = temporal;
  noteRollouts(memory, snapshot, temporal, membership);
  if (metadata.deletionTimestamp) return { actions: planDeletion(inputs, open) };
  // A rollout in these states accepts no update, so a later pass handles any edits.
  if (open && (isAborting(open) || open.status.summary || open.status.phase === 'Verifying')) return { actions: [] };
  if (!valid) return { actions: open ? pauseBySignal(inputs, open) : [] };
  memory.generation = metadata.generation;
  const rolledBack = open ? rolledBackDuring(open, inputs) : noteNodes(memory, valid, membership);
  const requests = retriesOn(snapshot.resource);
  if (requests) noteRetries(memory, requests);

  const facts = factsOf(inputs, valid, temporal);
  const { actions, hasWork } = open ? planOpen(inputs, facts, open) : planIdle(inputs, facts);
  const retries = open ? (requests?.nodes ?? []).map((node): Action => ({ kind: 'retryNode', node })) : [];
  const skips = open ? rolledBack.map(({ name }): Action => ({ kind: 'skipNode', node: name })) : [];
  const all = [...retries, ...skips, ...actions];
  // Clearing is a conditional write, so of two replicas only one goes on to act.
  return { actions: requests ? [{ kind: 'clearRetryRequests' }, ...all] : all, hasWork, rolledBack };
}

function rolledBackDuring(open: OpenRollout, { memory, membership }: PlanInputs): Machine[] {
  return awaitsApproval(open) ? manualRollbacks(memory, membership) : [];
}

function factsOf({ snapshot, memory, membership }: PlanInputs, valid: ValidPool, { lastEventAt }: TemporalView): Facts {
  const mayRebootAtMs = lastEventAt === undefined ? 0 : Date.parse(lastEventAt) + snapshot.tagIntervalMs;
  return { ...valid, memory, membership, nowMs: snapshot.nowMs, mayRebootAtMs };
}

function planIdle(inputs: PlanInputs, facts: Facts): ActionPlan {
  const { snapshot, memory, membership } = inputs;
  const desired = nextRollout(facts);
  const isHeld = facts.heldBy.length > 0 && !isUrgent(facts);
  const cleanups = idleCleanups(facts.pool, memory, membership, snapshot.lookup);
  const start = submit(inputs, 'start', isHeld ? undefined : desired);
  return { actions: [...cleanups, ...start], hasWork: desired !== undefined };
}

function planOpen(inputs: PlanInputs, facts: Facts, open: OpenRollout): ActionPlan {
  const { snapshot, memory, membership } = inputs;
  // A fleet can withdraw an image just as its rollout starts.
  const isWithdrawn =
    facts.fleet && !open.isRollback && memory.rejectedDigests?.includes(open.status.image.digest ?? '');
  if (isWithdrawn) return { actions: [{ kind: 'rollback' }] };
  const desired = nextUpdate(facts, open);
  const isInOutage = awaitsCluster(open);
  const pause = memory.refusal || isInOutage ? pauseBySignal(inputs, open) : [];
  const update = isInOutage ? [] : submit(inputs, 'update', desired);
  return { actions: [...pause, ...update, ...busyCleanups(facts.pool, membership, snapshot.lookup)] };
}

/** A spec that is invalid, is refused or cannot be verified is no update, so its `paused` is sent as a signal. */
function pauseBySignal({ snapshot }: PlanInputs, { owner, pool, status }: OpenRollout): Action[] {
  const needsSignal = snapshot.resource.spec?.rollout?.paused === true && !pool.spec.rollout.paused && !status.pause;
  return needsSignal && owner === 'resource' ? [{ kind: 'pause' }] : [];
}

/** After the workflow has refused a spec, it is not sent again before `refusal.retryAt`. */
function submit(inputs: PlanInputs, kind: 'start' | 'update', desired: DesiredRollout | undefined): Action[] {
  const { snapshot, valid, memory } = inputs;
  if (!desired) delete memory.refusal;
  if (!desired || (memory.refusal && snapshot.nowMs < Date.parse(memory.refusal.retryAt))) return [];
  const id = desired.pool.spec.reboot?.id;
  if (id !== undefined && id === valid?.pool.spec.reboot?.id) memory.rebootIdUnderWay = id;
  return [{ kind, ...desired }];
}

function planDeletion({ membership }: PlanInputs, open: OpenRollout | undefined): Action[] {
  // The resource was invalid and never took over this rollout from a file, so its deletion does not abort it.
  if (open && open.owner !== 'resource') return [{ kind: 'removeFinalizer' }];
  if (open) return isAborting(open) ? [] : [{ kind: 'abort' }];
  const owned = ownedBy(membership);
  return owned.length > 0 ? releases(owned) : [{ kind: 'removeFinalizer' }];
}

/** Starts, halts and ends are left out, because the workflow records those events itself. */
function eventsFor(
  before: PoolResourceStatus | undefined,
  now: PoolResourceStatus,
  rolledBack: Machine[],
): KubeEvent[] {
  const events: KubeEvent[] = [];
  const { reason = 'Healthy', message = '' } = findCondition(now.conditions, 'Degraded') ?? {};
  const isNew = reason !== findCondition(before?.conditions, 'Degraded')?.reason;
  if (isNew && reason !== 'Healthy' && reason !== 'RolloutHalted') events.push({ type: 'Warning', reason, message });
  if (rolledBack.length > 0) {
    const names = listSome(rolledBack.map(({ name }) => name));
    events.push({ type: 'Warning', reason: 'RolledBackByHand', message: `Left alone until retried: ${names}.` });
  }
  return events;
}

/** Whether it acts, changes the memory, or answers a hub, which goes on to other clusters by that answer. */
export function hasConsequences({ actions, status }: PoolDecision, { status: before }: PoolResource): boolean {
  const answersHub = status.promotion?.requestUid !== before?.promotion?.requestUid;
  return actions.length > 0 || answersHub || !isDeepStrictEqual(status.memory, before?.memory);
}
