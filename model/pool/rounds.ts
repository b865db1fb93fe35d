/** The state with which a rollout begins, and with which it turns to a new target. */
import type { Pool } from '../api/pool.js';
import type { RolloutOptions } from '../api/requests.js';
import type { RolloutRef } from '../node/orders.js';
import { timestamp, type Wait } from '../status/status.js';
import { entry, priorImageIndex } from './state.js';
import type { BatchPhase, Consent, Flow, PoolState, Workloads } from './state.js';

export function newPoolState(pool: Pool, rollout: RolloutRef, options: RolloutOptions, nowMs: number): PoolState {
  const verifying: Wait = {
    reason: 'Verifying',
    message: 'Checking the cluster and the image.',
    since: timestamp(nowMs),
  };
  const state: PoolState = {
    version: 2,
    pool,
    rollout,
    owner: options.owner,
    startedBy: (options.by ?? options.reason) === undefined ? undefined : { by: options.by, reason: options.reason },
    searchable: false,
    stallAfterMs: options.stallAfterSeconds && options.stallAfterSeconds * 1000,
    startedAtMs: nowMs,
    image: options.rollback?.rejected,
    approvedImage: options.approvedImage,
    next: options.nextImage && { image: options.nextImage },
    heldBy: options.heldBy,
    awaitsFleet: options.awaitsFleet,
    direction: options.rollback ? 'back' : 'forward',
    rollbackTo: options.rollback?.to,
    round: 1,
    generation: 1,
    aborting: false,
    pause: options.paused && { ...options.paused, since: timestamp(nowMs) },
    consent: newConsent(options),
    flow: newFlow('initialize', nowMs),
    members: {},
    nonMembers: {},
    priorImages: [],
    children: {},
    lastTicket: 0,
    failures: [],
    workloads: newWorkloads(),
    leftCordoned: [],
    recentSlotMs: [],
    progressAtMs: nowMs,
    notices: [],
    status: { phase: 'Verifying', waits: [verifying], slots: { used: 0, limit: 0 }, conflicts: [] },
    updates: [],
    run: { operations: {}, lastOperation: 0, lastInheritedTicket: 0 },
  };
  const joiners = new Set(options.rollback?.joiners);
  for (const { previousImage, nodes } of options.rollback?.changed ?? []) {
    const from = priorImageIndex(state, previousImage);
    for (const node of nodes) state.nonMembers[node] = { state: 'pending', from, late: joiners.has(node) || undefined };
  }
  for (const node of options.skip ?? []) state.nonMembers[node] = { state: 'skipped' };
  return state;
}

export function newConsent(options: RolloutOptions): Consent {
  return { image: !options.needsApproval, catchUp: options.catchUp ?? false, throughBatch: -1, gates: [] };
}

export function newWorkloads(): Workloads {
  return { suspect: {}, dismissed: [], wasHealthy: {} };
}

export function newFlow(phase: BatchPhase, nowMs: number): Flow {
  return { phase, sinceMs: nowMs, batch: 0, passed: false, workloads: {} };
}

/** Forgets all that was true only of the last targets. */
export function beginRound(state: PoolState, direction: PoolState['direction'], nowMs: number): void {
  // Nodes on an image that is in doubt need the next one most.
  const wasSound = state.direction === 'forward' && state.status.phase !== 'Halted' && state.failures.length === 0;
  state.direction = direction;
  state.round++;
  delete state.refused;
  state.failures = [];
  state.workloads = { ...newWorkloads(), wasHealthy: state.workloads.wasHealthy };
  // Members are adopted again. Nodes that have left the pool stay as they are, and the summary still names them.
  state.leftCordoned = state.leftCordoned.filter((name) => !entry(state.members, name));
  state.progressAtMs = nowMs;
  delete state.halt;
  delete state.rollbackTo;
  delete state.lost;
  for (const child of Object.values(state.children)) delete child.retried;
  if (state.flow.phase !== 'initialize') state.flow = newFlow('admission', nowMs);
  for (const [name, { id, late, from, ...member }] of Object.entries(state.members)) {
    // The canaries stay the canaries.
    const ahead = (wasSound && direction === 'forward' && member.batch !== 0 && member.updated) || undefined;
    state.members[name] = { id, late, from, ahead, state: member.state === 'skipped' ? 'skipped' : 'pending' };
  }
}
