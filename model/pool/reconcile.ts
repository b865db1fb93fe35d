import { isControlPlane } from '../node/predicates.js';
import { waitFor, type Cause } from '../status/status.js';
import { messageOf } from '../text/text.js';
import { forgetAllocation, keepClaim } from './claims.js';
import { beginClosing, close } from './closing.js';
import type { Effect, Next, ReconcileInput } from './effects.js';
import { applyEvent } from './events.js';
import { keepInspection } from './inspection.js';
import { interestOf, type Interest } from './interest.js';
import { assumeLegacyPhases } from './migrate.js';
import { dispatchOrders } from './orders.js';
import { activity, Pass } from './pass.js';
import type { Observation } from './planner/draft.js';
import { changesWithoutPlan } from './planner/failed-plan.js';
import { plan, type Plan } from './planner/plan.js';
import { optionsForStart, optionsForUpdate } from './preflight.js';
import { announcedIn, announceFailures, announceHalt, announceSteering } from './publish.js';
import { announceWaits, publishSearchAttributes } from './publish.js';
import { isWaitingForSlot } from './child.js';
import type { PoolState } from './state.js';
import { applyChange, type Change } from './changes.js';
import { keepTask } from './tasks.js';

/** A plan looks at every Node, so in a large cluster each pool lets reports gather between plans. */
const BATCH_MS_A_NODE = 0.4;
const PLANNER_RETRY_MS = 10_000;
/** With this many children moving, a run waits for their reports to stop before it continues as new. */
const BUSY_CHILDREN = 10;
const QUIET_SECONDS = 5;
/** The changes that judge the image, for or against. */
const VERDICTS: readonly Change['kind'][] = ['enter', 'relapse', 'halt', 'rollBack'];

interface Cluster extends Omit<Observation, 'nowMs'> {
  /** Tells when what matters of it has changed. */
  fingerprintOf(interest: Interest, nowMs: number): string;
  /** Looks again, with a consistent read of the Nodes and with pods that have caught up. Unset for a view that cannot be behind. */
  confirm?(): Promise<Seen>;
  /** Set by `confirm` if the workflow that made the pool's allocation has closed. */
  isAllocationVoid?: boolean;
}

/** The cluster, or else why it cannot be seen. */
export type Seen = Cluster | { outage: string };

/** Every decision of a pool's rollout. It changes `state` in place. None of it is replayed. */
export async function reconcile(
  state: PoolState,
  { events, nowMs, isHistoryLong }: Omit<ReconcileInput, 'state'>,
  observe: (state: PoolState) => Promise<Seen> | Seen,
): Promise<{ effects: Effect[]; next: Next; plan?: Plan }> {
  const pass = new Pass(state, nowMs);
  const { effects } = pass;
  const announced = announcedIn(state);
  for (const event of events) applyEvent(pass, event);
  announceSteering(pass, announced);
  // Also before the plan, as a rollback forgets the failures.
  const failures = announceFailures(pass, announced.failures);
  if (state.closing) return { effects, next: close(pass, state.closing) };
  if (state.preflight) return { effects, next: runPreflight(pass) };

  const [seen, outcome] = await makePlan(pass, await observe(state));
  const planned = applyPlan(pass, outcome);
  announceFailures(pass, failures);
  if (planned?.finish && state.updates.length === 0) beginClosing(pass, planned.finish);
  if (state.closing) return { effects, next: close(pass, state.closing), plan: planned };

  publishSearchAttributes(pass);
  const stallAtMs = announceWaits(pass);
  assumeLegacyPhases(state, nowMs);
  effects.push(...dispatchOrders(state));
  // Without a plan the last claim stands. It holds no fewer slots than the pool does.
  if ('cluster' in seen && planned) keepClaim(pass, seen.cluster, planned.demand);
  if (isHistoryLong && !state.aborting && state.updates.length === 0) return { effects, next: continueAsNew(pass) };
  if (planned?.again) return { effects, next: { kind: 'again' }, plan: planned };

  verifyNextUpdate(pass);
  watchInheritedChildren(pass);
  if (planned) keepInspection(pass);
  keepTask(pass, planned ? planned.task : state.task?.name);
  if ('outage' in seen)
    pass.keep('watch', () => activity('watch', 'wait for the cluster', 'awaitCluster', state.rollout));
  else if (!planned) retryPlan(pass);
  else follow(pass, planned, (interest) => seen.fingerprintOf(interest, nowMs), stallAtMs);
  const nodes = 'cluster' in seen && planned ? seen.cluster.nodes : Object.keys(state.members);
  return { effects, next: { kind: 'wait', batchMs: nodes.length * BATCH_MS_A_NODE }, plan: planned };
}

function runPreflight(pass: Pass): Next {
  const { pool, image, preflight } = pass.state;
  const options = optionsForStart(pass.state);
  keepClaim(pass);
  if (!preflight?.hasCluster)
    pass.keep('verifyCluster', () => activity('preflight', 'verify the cluster', 'verifyCluster', options));
  const verifyPool = activity('preflight', 'verify the pool and its image', 'verifyPool', pool, image, options);
  if (!preflight?.hasImage) pass.keep('verifyPool', () => verifyPool);
  return { kind: 'wait', batchMs: 0 };
}

/** The cache may be behind, so a plan that judges the image, or counts on other nodes, is made again once it is not. */
async function makePlan(pass: Pass, seen: Seen): Promise<[Seen, Plan | Cause]> {
  const first = tryToPlan(pass, seen);
  if ('outage' in seen) restartGraces(pass.state);
  if ('outage' in seen || !seen.confirm || 'reason' in first) return [seen, first];
  const isVerdict = first.finish?.phase === 'Succeeded' || first.changes.some(({ kind }) => VERDICTS.includes(kind));
  if (!isVerdict && !first.changes.some((change) => countsOnOthers(pass.state, seen, change))) return [seen, first];
  const confirmed = await seen.confirm();
  // A grace that has been seen out stands, or a read that is always slow would put the verdict off for ever.
  if ('outage' in confirmed && !isVerdict) restartGraces(pass.state);
  if ('cluster' in confirmed && confirmed.isAllocationVoid) forgetAllocation(pass.state);
  return [confirmed, tryToPlan(pass, confirmed)];
}

/** Time in which nobody could see the suspects does not count against them. */
function restartGraces({ members, workloads }: PoolState): void {
  for (const { suspect } of Object.values(members)) delete suspect?.sinceMs;
  for (const suspect of Object.values(workloads.suspect)) delete suspect.sinceMs;
}

function countsOnOthers({ pool }: PoolState, { cluster }: Cluster, change: Change): boolean {
  if (change.kind !== 'permit')
    return change.kind === 'grant' || (change.kind === 'start' && change.origin === 'startup');
  const node = cluster.nodes.find(({ name }) => name === change.child);
  return pool.spec.rollout.order === 'OrderedReady' || (node !== undefined && isControlPlane(node));
}

function tryToPlan({ state, nowMs }: Pass, seen: Seen): Plan | Cause {
  if ('outage' in seen) return { reason: 'ClusterUnreachable', message: seen.outage };
  try {
    return plan(state, { ...seen, nowMs });
  } catch (error) {
    return { reason: 'PlannerFailed', message: `The planner failed: ${messageOf(error)}` };
  }
}

/** Undefined if there is no plan. Nothing is granted or permitted then, and the status says why. */
function applyPlan(pass: Pass, planned: Plan | Cause): Plan | undefined {
  const { state, nowMs } = pass;
  if ('reason' in planned) {
    if (planned.reason === 'PlannerFailed') stopWithoutPlan(pass, planned);
    const waits = [waitFor(planned, nowMs, state.status.waits[0])];
    state.status = { ...state.status, phase: 'Waiting', waits, estimatedFinish: undefined };
    return undefined;
  }
  for (const change of planned.changes) {
    if (change.kind === 'rollBack') announceHalt(pass, `Halted, and rolling back. ${change.why}`);
    applyChange(state, change, nowMs);
  }
  state.status = planned.status;
  return planned;
}

function stopWithoutPlan(pass: Pass, { message }: Cause): void {
  const { state, nowMs } = pass;
  for (const change of changesWithoutPlan(state, nowMs)) applyChange(state, change, nowMs);
  if (!state.aborting || Object.keys(state.children).length + state.updates.length > 0) return;
  pass.warn(`Staged images were not withdrawn. ${message}`);
  beginClosing(pass, { phase: 'Aborted' });
}

function retryPlan(pass: Pass): void {
  const { pool } = pass.state.rollout;
  pass.keep('watch', () => activity('watch', "export the pool's metrics", 'exportMetrics', pool), 'no plan');
  pass.wakeBy(pass.nowMs + PLANNER_RETRY_MS, 'plan again');
}

/** Keeps what the plan asks for running until the next plan. */
function follow(pass: Pass, planned: Plan, fingerprintOf: (interest: Interest) => string, stallAtMs = Infinity): void {
  const { rollout, status } = pass.state;
  const { cleanups, wakeAtMs = Infinity, watchClosely } = planned;
  const { untilMs = 0 } = pass.state.blockerPause ?? {};
  const ignoresBlockerNames = untilMs > pass.nowMs || undefined;
  if (ignoresBlockerNames) pass.wakeBy(untilMs, 'look at the blocking pods');
  const interest = { ...interestOf(pass.state, watchClosely), budgets: planned.watchBudgets, ignoresBlockerNames };
  const fingerprint = fingerprintOf(interest);
  const watch = activity('watch', 'watch the pool', 'watchPool', rollout, interest, fingerprint);
  pass.keep('watch', () => watch, JSON.stringify([fingerprint, interest]));
  if (cleanups.length > 0)
    pass.keep('cleanups', () => activity('write', 'tidy up nodes', 'cleanUpNodes', rollout, cleanups));
  if (stallAtMs < wakeAtMs) pass.wakeBy(stallAtMs, 'check for a stall');
  else pass.wakeBy(planned.wakeAtMs, status.waits[0] ? `wait: ${status.waits[0].reason}` : 'plan again');
}

/** One at a time and in order, so that a slow registry cannot let an older spec win. */
function verifyNextUpdate(pass: Pass): void {
  const { updates, pool, image } = pass.state;
  const [next] = updates;
  if (!next) return;
  const known = next.pool.spec.image.ref === pool.spec.image.ref ? image : undefined;
  const args = [next.pool, known, optionsForUpdate(next.options)];
  pass.keep('verifyUpdate', () => activity('preflight', 'verify the new spec', 'verifyPool', ...args));
}

/** A child that only waits for a slot needs no watching: its loss shows when the slot is sent. */
function watchInheritedChildren(pass: Pass): void {
  const { children, run } = pass.state;
  const inherited = Object.entries(children).filter(
    ([, { ticket, retryAtMs }]) => ticket <= run.lastInheritedTicket && retryAtMs === undefined,
  );
  if (inherited.every(([, child]) => isWaitingForSlot(child))) return pass.cancel('watchChildren');
  const names = inherited.map(([name]) => name);
  pass.keep('watchChildren', () => activity('watch', 'watch the children of earlier runs', 'watchChildren', names));
}

function continueAsNew(pass: Pass): Next {
  const { children, pool } = pass.state;
  keepTask(pass, undefined);
  pass.cancel('cleanups');
  const moving = Object.values(children).filter((child) => !isWaitingForSlot(child)).length;
  return { kind: 'continueAsNew', manifest: pool, quietSeconds: moving < BUSY_CHILDREN ? 0 : QUIET_SECONDS };
}
