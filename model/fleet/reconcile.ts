import type { ClusterAddress } from '../api/schema/fleet.js';
import type { Effect, Next, ReconcileInput, Rejection } from '../pool/effects.js';
import { activity, LoopPass } from '../pool/pass.js';
import { keepTaskWith } from '../pool/tasks.js';
import { applyEvent, orderOperation } from './events.js';
import type { Cluster } from './planner/clusters.js';
import { planFleet } from './planner/plan.js';
import { beginNext, isNextDue } from './promotions.js';
import { announce, publishMemo } from './publish.js';
import type { FleetState, Order, PoolRequest } from './state.js';
import { FLEET_TASKS } from './tasks.js';
import { verifyNextUpdate } from './updates.js';

/** A plan's cost grows with the fleet, so a large one lets observations gather between plans. */
const BATCH_MS_A_CLUSTER = 2;

export interface WatchJob {
  fleet: string;
  key: string;
  clusters: ClusterAddress[];
}

export interface OrderJob extends PoolRequest, Pick<Order, 'id'> {
  fleet: string;
  cluster: ClusterAddress;
  /** The cluster that was seen. A Secret that has come to name another gets no request. */
  clusterUid?: string;
  pool: string;
  reason: string;
}

/** Every decision of a fleet's workflow. It changes `state` in place. None of it is replayed. */
export function reconcileFleet(
  state: FleetState,
  { events, nowMs, isHistoryLong }: Omit<ReconcileInput, 'state'>,
): { effects: Effect[]; next: Next } {
  const pass = new LoopPass<string>(state.run, nowMs);
  const { effects } = pass;
  for (const event of events) applyEvent(state, pass, event);
  if (state.failure) return close(state, pass, { kind: 'fail', failure: state.failure });
  if (isNextDue(state) && !state.run.hasPlanned) beginNext(state, nowMs);
  const [current] = state.promotions;
  if (!current && state.isCancelled) return close(state, pass, { kind: 'cancel' });
  verifyNextUpdate(state, pass);
  if (!current) return { effects, next: { kind: 'wait', batchMs: 0 } };

  const { survey, halt, task, isOver } = planFleet(state, current, nowMs);
  state.run.hasPlanned = true;
  announce(state, pass, current, halt);
  publishMemo(state, pass, current);
  if (isOver && state.isCancelled) return close(state, pass, { kind: 'cancel' });
  // Each promotion has runs of its own, so that the last of them can always be asked for its report.
  const wantsNewRun = (isHistoryLong || isNextDue(state)) && !state.isCancelled;
  if (state.updates.length === 0 && wantsNewRun) {
    keepTaskWith(FLEET_TASKS, state, pass, undefined);
    return { effects, next: { kind: 'continueAsNew', manifest: state.fleet, quietSeconds: 0 } };
  }
  if (state.updates.length === 0 && isOver && !state.owner) return close(state, pass, { kind: 'complete' });

  keepWatch(state, pass, survey.clusters);
  keepOrders(state, pass, survey.clusters);
  keepTaskWith(FLEET_TASKS, state, pass, task);
  pass.wakeBy(survey.wakeAtMs, state.status.waits[0] ? `wait: ${state.status.waits[0].reason}` : 'plan again');
  return { effects, next: { kind: 'wait', batchMs: survey.clusters.length * BATCH_MS_A_CLUSTER } };
}

function close(state: FleetState, pass: LoopPass<string>, next: Next): { effects: Effect[]; next: Next } {
  const failure: Rejection = state.failure ?? { type: 'Closing', message: 'The workflow is ending.' };
  for (const { id } of state.updates.splice(0)) if (id !== undefined) pass.effects.push({ kind: 'reply', id, failure });
  pass.cancel(...Object.keys(state.run.operations));
  return { effects: pass.effects, next };
}

const addressOf = ({ spec: { name, kubeconfigSecretRef } }: Cluster): ClusterAddress => ({ name, kubeconfigSecretRef });

function keepWatch(state: FleetState, pass: LoopPass<string>, clusters: readonly Cluster[]): void {
  const { key } = (state.watch ??= { key: `${pass.nowMs}/${++state.run.lastOperation}`, attempt: 1 });
  const job = (): WatchJob => ({ fleet: state.fleet.metadata.name, key, clusters: clusters.map(addressOf) });
  pass.keep('watch', () => activity('watch', 'watch the clusters', 'watchFleet', job()), key);
}

function keepOrders(state: FleetState, pass: LoopPass<string>, clusters: readonly Cluster[]): void {
  const fleet = state.fleet.metadata.name;
  const [why] = state.status.waits;
  for (const cluster of clusters) {
    for (const { order, view } of cluster.pools) {
      if (!order || order.answer) continue;
      const { id, action, digest, stageOnly } = order;
      const reason = action === 'pause' && why ? `Fleet ${fleet}: ${why.message}` : `Fleet ${fleet}`;
      const target = { fleet, cluster: addressOf(cluster), clusterUid: cluster.record.uid, pool: view.name };
      const job: OrderJob = { ...target, id, action, digest, stageOnly, reason };
      const summary = `${stageOnly ? 'stage' : action}: ${cluster.name}, pool ${view.name}`;
      pass.keep(orderOperation(cluster.name, view.name), () => activity('watch', summary, 'sendRequest', job), id);
    }
  }
}
