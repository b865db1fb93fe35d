/** What people ask of a fleet. Every request leaves one record that says what came of it. */
import { fleetSignalFor, parseFleetRequest } from '../api/schema/fleet-request.js';
import type { FleetRequest, Promotion } from '../api/schema/fleet-request.js';
import { parseForwardedRequest } from '../api/schema/request.js';
import { hasAnswered, mayHaveForgotten, recordRequest, type Reply } from '../pool/request-log.js';
import { entry, notify } from '../pool/state.js';
import { timestamp } from '../status/status.js';
import { clip } from '../text/text.js';
import { mayBeRolledOut, rejectCurrent, restart } from './promotions.js';
import type { FleetState } from './state.js';

export function applySignal(state: FleetState, name: string, payload: unknown, nowMs: number): void {
  const parsed = parseFleetRequest(name, payload);
  const reply = parsed.ok ? answerTo(state, parsed.value, nowMs) : { refused: parsed.problem };
  recordRequest(state, { request: parsed.ok ? parsed.value : { name: clip(name, 50) }, reply }, nowMs);
}

/** The controller may send a BootcRolloutRequest many times, and only the first counts. */
export function applyForwardedRequest(state: FleetState, payload: unknown, nowMs: number): void {
  const forwarded = parseForwardedRequest(payload);
  if (!forwarded.ok) return notify(state, 'warning', `A forwarded request was refused: ${forwarded.problem}`, nowMs);
  const origin = forwarded.value;
  if (hasAnswered(state, origin)) return;
  const request = fleetSignalFor(origin.spec);
  const { name, ...fields } = request;
  const parsed = parseFleetRequest(name, fields);
  const reply = mayHaveForgotten(state, origin)
    ? { refused: 'the fleet no longer remembers whether it has done this, so it does nothing now.' }
    : parsed.ok
      ? answerTo(state, parsed.value, nowMs)
      : { refused: parsed.problem };
  recordRequest(state, { request, reply, origin }, nowMs);
}

function answerTo(state: FleetState, request: FleetRequest, nowMs: number): Reply {
  const [current] = state.promotions;
  if (!current || state.isCancelled) return { refused: 'the workflow is ending.' };
  if (request.name === 'pause') {
    state.pause ??= { by: request.by, reason: request.reason, since: timestamp(nowMs) };
    return { done: 'no cluster will start, and those under way will be paused.' };
  }
  if ((request.digest ?? current.digest) !== current.digest)
    return { refused: `the image is ${current.digest}, not ${request.digest}.` };
  switch (request.name) {
    case 'resume':
      return resume(state, current, nowMs);
    case 'approve':
      return approve(state, current);
    case 'rollback':
      if (current.outcome !== 'Rejected') rejectCurrent(state, current, nowMs);
      return {
        done: `${current.digest} is rejected, and every cluster that took it will go back${state.pause ? ' once the fleet is resumed' : ''}.`,
      };
    case 'abort':
      return abort(state, current, nowMs);
    case 'retryCluster':
    case 'skipCluster':
      if (!entry(state.clusters, request.cluster)) return { refused: `no stage has a cluster ${request.cluster}.` };
      return (request.name === 'skipCluster' ? skipCluster : retryCluster)(state, request.cluster);
  }
}

/** Lifts either the pause or a halt, so that ending a pause never dismisses a halt that began during it. */
function resume(state: FleetState, current: Promotion, nowMs: number): Reply {
  const { pause, halt, status } = state;
  delete state.pause;
  if (pause) return { done: 'the pause is lifted.' };
  if (current.outcome === 'Aborted') {
    delete current.outcome;
    restart(state, nowMs);
    return { done: `the promotion of ${current.digest} goes on.` };
  }
  if (halt && status.waits.some(({ message }) => message === halt.message)) {
    delete state.halt;
    state.status = { ...status, phase: 'Rolling', waits: [] };
    return { done: 'the promotion may go on.' };
  }
  if (status.phase !== 'Halted') return { refused: 'the fleet is not paused.' };
  return {
    refused: `the halt ends when its clusters are healthy or skipped. ${status.waits[0]?.message ?? ''}`.trim(),
  };
}

/** Approves only the stage that is waiting, so that one approval never opens two. */
function approve({ flow, fleet }: FleetState, current: Promotion): Reply {
  const stage = fleet.spec.stages.find(({ name }) => name === flow.stage);
  const isWaiting = mayBeRolledOut(current) && flow.phase === 'admission' && stage?.approval === 'Manual';
  if (!isWaiting || current.approved.includes(stage.name)) return { refused: 'no stage is waiting for approval.' };
  current.approved.push(stage.name);
  return { done: `stage ${stage.name} may take ${current.digest}.` };
}

export function abort(state: FleetState, current: Promotion, nowMs: number): Reply {
  if (current.outcome === 'Rejected') return { refused: 'the image is rejected. To stop its rollback, pause.' };
  if (current.outcome) return { refused: 'the promotion has ended.' };
  current.outcome = 'Aborted';
  restart(state, nowMs);
  return { done: 'no more nodes will take the image. Those that have it keep it.' };
}

/** Skips it for the older images too, or it would catch up on those. The next image includes it again. */
function skipCluster({ promotions }: FleetState, cluster: string): Reply {
  for (const each of promotions.filter((promotion, index) => index === 0 || mayBeRolledOut(promotion)))
    if (!each.skipped.includes(cluster)) each.skipped.push(cluster);
  return { done: `${cluster} is left out, until retry or the next image.` };
}

function retryCluster({ promotions, clusters }: FleetState, cluster: string): Reply {
  for (const each of promotions) each.skipped = each.skipped.filter((name) => name !== cluster);
  const record = entry(clusters, cluster);
  const pools = Object.values(record?.pools ?? {});
  for (const { order } of pools) if (order?.answer) order.answer.atMs = 0;
  delete record?.suspectAtMs;
  const failed = pools.find(({ view }) => view.state === 'Failed')?.view.name;
  const advice = failed ? ` Pool ${failed} has stopped, and only a retry in that cluster takes it up again.` : '';
  return { done: `${cluster} will be tried again.${advice}` };
}
