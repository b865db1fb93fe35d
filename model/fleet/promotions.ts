/** The images that a fleet has been given, and how one follows another. */
import type { FleetMemory, Promotion } from '../api/schema/fleet-request.js';
import { formatReference, parseReference } from '../image/reference.js';
import { notify } from '../pool/state.js';
import { timestamp } from '../status/status.js';
import { enter, type FleetState } from './state.js';
import type { FleetImage } from './status.js';

const RECENT_PROMOTIONS = 10;
const MAX_REJECTED = 50;

export function mayBeRolledOut({ outcome }: Promotion): boolean {
  return outcome === undefined || outcome === 'Succeeded';
}

export function pinnedRef({ ref, digest }: FleetImage): string {
  return formatReference({ ...parseReference(ref), digest });
}

/** The newest image that the clusters of this stage may take. */
export function releasedTo({ promotions }: FleetState, stage: string): Promotion | undefined {
  return promotions.find((each) => mayBeRolledOut(each) && each.released.includes(stage));
}

export function isRejected({ promotions }: FleetState, digest: string | undefined): boolean {
  return promotions.some((each) => each.outcome === 'Rejected' && each.digest === digest);
}

export function memoryOf({ promotions, pause }: FleetState): FleetMemory {
  return { promotions, pause: pause && { by: pause.by, reason: pause.reason } };
}

/** A newer image waits behind a promotion that is going well, so that nightly builds cannot restart a soak for ever. */
export function isNextDue({ next, summary, status, pause, isCancelled }: FleetState): boolean {
  return next !== undefined && !isCancelled && (summary !== undefined || (status.phase === 'Halted' && !pause));
}

/** Makes `next` the current image. */
export function beginNext(state: FleetState, nowMs: number): void {
  if (!state.next) return;
  const { ref, digest, by, reason } = state.next;
  const [last] = state.promotions;
  const startedAt = timestamp(nowMs);
  if (last) {
    const message = `${last.digest} was replaced by ${digest}. ${state.status.waits[0]?.message ?? ''}`.trim();
    if (!last.outcome) notify(state, 'warning', message, nowMs);
    last.outcome ??= 'Aborted';
    const image = { ref: last.ref, digest: last.digest };
    const ending = { startedAt: last.startedAt, finishedAt: startedAt, behind: [], skipped: last.skipped, message };
    state.previous = state.summary ?? { fleet: state.fleet.metadata.name, phase: 'Aborted', image, ...ending };
  }
  const promotion = { ref, digest, startedAt, approved: [], released: [], passed: [], skipped: [] };
  state.promotions = [promotion, ...worthKeeping(state).filter((each) => each.digest !== digest)];
  state.startedBy = { by, reason };
  state.record = { steps: [], halts: [] };
  for (const cluster of Object.values(state.clusters)) cluster.timeline = [];
  delete state.next;
  delete state.announced;
  restart(state, nowMs);
  enter(state, 'initialize', undefined, nowMs);
}

function worthKeeping(state: FleetState): Promotion[] {
  const { promotions, fleet } = state;
  const kept = new Set([
    ...promotions.slice(0, RECENT_PROMOTIONS),
    ...promotions.filter(({ outcome }) => outcome === 'Rejected').slice(0, MAX_REJECTED),
    ...fleet.spec.stages.map(({ name }) => releasedTo(state, name)),
  ]);
  return promotions.filter((each) => kept.has(each));
}

/** Clears the summary, the halt and the waits after a new image, a rollback, an abort or a resume. */
export function restart(state: FleetState, nowMs: number): void {
  delete state.summary;
  delete state.halt;
  const phase = state.promotions[0]?.outcome === 'Rejected' ? 'RollingBack' : 'Rolling';
  state.status = { ...state.status, phase, waits: [] };
  state.flow = { ...state.flow, sinceMs: nowMs, progress: undefined };
}

export function rejectCurrent(state: FleetState, current: Promotion, nowMs: number): void {
  current.outcome = 'Rejected';
  // A cluster that was skipped may have taken the image all the same.
  current.skipped = [];
  restart(state, nowMs);
  enter(state, 'ended', undefined, nowMs);
}
