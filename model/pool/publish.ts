import type { HookSpec } from '../api/pool.js';
import { detailsAsSentences } from '../image/details.js';
import { referenceTo } from '../image/image.js';
import type { RolloutRef } from '../node/orders.js';
import { APPROVAL_REASONS, HALT_REASONS, type Reason } from '../status/status.js';
import { statusOf } from '../status/views.js';
import { listSome } from '../text/text.js';
import { failuresOf, unhealthyNodesOf, type NodeFailure } from './failures.js';
import type { Pass } from './pass.js';
import type { PoolState } from './state.js';

/** The status publisher: it tells Temporal's lists, Kubernetes and the `event` hooks how the rollout is doing. */

const DEFAULT_STALL_MS = 30 * 60_000;
const MAX_FAILURES_ANNOUNCED = 20;
/** A reading of the image's details gives up after 15 s. */
const AWAIT_DETAILS_MS = 20_000;
/** A wait that somebody chose is not a stall. */
const CHOSEN: readonly Reason[] = [
  ...APPROVAL_REASONS,
  ...(['Paused', 'PausedInSpec', 'Window', 'Freeze', 'WindowTooShort', 'Soak', 'Dependency', 'NoBudget'] as const),
  ...(['BudgetPaused', 'BudgetFreeze', 'HookRunning', 'Promotion'] as const),
];

const REQUEST_EVENTS = { pause: 'Paused', resume: 'Resumed', expedite: 'Expedited' } as const;

export interface Announcement {
  rollout: RolloutRef;
  /** `rollout.pool` is then the name of a fleet. */
  isFleet?: true;
  event:
    | 'Started'
    | 'WaitingForApproval'
    | 'Stalled'
    | 'Halted'
    | 'RolledBack'
    | 'Aborted'
    | 'Failed'
    | 'Done'
    | 'Paused'
    | 'Resumed'
    | 'Expedited'
    | 'ImageChanged'
    | 'NodeFailed';
  occasion: string;
  message: string;
  image?: string;
  hooks: HookSpec[];
  /** With `NodeFailed`, the new failures. With `Halted`, the nodes that are failed or suspect. Capped. */
  failures?: NodeFailure[];
}

/** What has been announced, as of the start of a pass. */
interface Announced {
  requestCount: number;
  /** Unset during the preflight, as `Started` tells the spec. */
  spec?: { isPaused: boolean; digest?: string };
  failures: ReadonlyMap<string, NodeFailure>;
}

export function announce(
  { state, effects, nowMs }: Pass,
  event: Announcement['event'],
  message: string,
  failures?: NodeFailure[],
): void {
  const { rollout, pool, image } = state;
  // Hooks hear of failures with the halt, or a bad image would send a message for every node.
  const hooks = event === 'NodeFailed' ? [] : pool.spec.rollout.hooks.filter(({ type }) => type === 'event');
  const occasion = `${event}/${nowMs}`;
  const announcement: Announcement = { rollout, event, occasion, message, image: image && referenceTo(image), hooks };
  if (failures?.length) announcement.failures = failures.slice(0, MAX_FAILURES_ANNOUNCED);
  effects.push({ kind: 'notify', activity: 'announceEvent', args: [announcement], summary: `announce: ${event}` });
}

/** Call before a rollback forgets the failures. */
export function announceHalt(pass: Pass, message: string): void {
  const failures = unhealthyNodesOf(pass.state);
  announce(pass, 'Halted', message + describeFirst(failures), failures);
}

function describeFirst([first]: readonly NodeFailure[]): string {
  return first ? ` ${first.node}: ${first.message}` : '';
}

export function announcedIn(state: PoolState): Announced {
  const spec = state.preflight ? undefined : { isPaused: state.pool.spec.rollout.paused, digest: state.image?.digest };
  return { requestCount: state.requests?.count ?? 0, spec, failures: failuresOf(state) };
}

/** Announces what requests and new specs have changed. A rollout that is ending has only its end to announce. */
export function announceSteering(pass: Pass, before: Announced): void {
  const { requests = { count: 0, records: {} }, aborting, closing, pool, image } = pass.state;
  if (aborting || closing) return;
  const records = Object.values(requests.records);
  const fresh = records.slice(Math.max(0, records.length - (requests.count - before.requestCount)));
  const accepted = fresh.filter(({ result }) => result === 'Accepted');
  for (const record of accepted) {
    const [, event] = Object.entries(REQUEST_EVENTS).find(([name]) => name === record.name) ?? [];
    const isLatest = accepted.findLast(({ name }) => name === record.name) === record;
    if (event && isLatest) announce(pass, event, record.message);
  }
  if (!before.spec) return;
  const { paused } = pool.spec.rollout;
  if (paused !== before.spec.isPaused)
    announce(pass, paused ? 'Paused' : 'Resumed', `spec.rollout.paused is now ${paused}.`);
  if (image && image.digest !== before.spec.digest)
    announce(pass, 'ImageChanged', `The target is now ${referenceTo(image)}.`);
}

/** Announces the failures that are not `known`, and returns those that now are. */
export function announceFailures(pass: Pass, known: Announced['failures']): Announced['failures'] {
  const failures = failuresOf(pass.state);
  const fresh = [...failures].flatMap(([key, failure]) => (known.has(key) ? [] : failure));
  const names = listSome(fresh.map(({ node }) => node));
  if (fresh.length > 0) announce(pass, 'NodeFailed', `Failed: ${names}.${describeFirst(fresh)}`, fresh);
  return failures;
}

export function publishSearchAttributes({ state, effects }: Pass): void {
  const { phase } = state.status;
  const image = state.image ? referenceTo(state.image) : state.pool.spec.image.ref;
  if (!state.searchable || state.run.searchKey === phase + image) return;
  state.run.searchKey = phase + image;
  effects.push({ kind: 'searchAttributes', values: { pool: state.rollout.pool, phase, image } });
}

/** Announces a halt, a wait for approval or a stall, each once. Returns when to look again. */
export function announceWaits(pass: Pass): number | undefined {
  const { state, nowMs } = pass;
  const { waits } = state.status;
  const once = (event: Announcement['event'], message: () => string, key: string = event): undefined => {
    if (state.announced !== key) announce(pass, event, message());
    state.announced = key;
  };
  const isChosen = waits.some(({ reason }) => CHOSEN.includes(reason));
  if (isChosen || state.wasWaitingByChoice) state.progressAtMs = nowMs;
  // A pause hides the phase, and must not hide the halt.
  const halt = waits.find(({ reason }) => HALT_REASONS.some((each) => each === reason));
  state.wasWaitingByChoice = isChosen || halt !== undefined;
  if (halt) {
    // One halt can follow another with no pause between them. Release 0.1.0 stored only the event's name.
    const key = `Halted ${state.round} ${halt.reason}`;
    if (state.announced !== key && state.announced !== 'Halted') announceHalt(pass, `Halted. ${sentences(waits)}`);
    state.announced = key;
    return undefined;
  }
  const approvalWaits = waits.filter(({ reason }) => APPROVAL_REASONS.includes(reason));
  const approvals = sentences(approvalWaits);
  const detailsDueMs =
    approvalWaits[0] && awaitsDetails(state) && Date.parse(approvalWaits[0].since) + AWAIT_DETAILS_MS;
  if (detailsDueMs && nowMs < detailsDueMs) return detailsDueMs;
  const withDetails = (): string => [approvals, ...detailsAsSentences(statusOf(state).imageDetails)].join(' ');
  if (approvals) return once('WaitingForApproval', withDetails, `${state.round} ${approvals}`);
  const stallMs = state.stallAfterMs ?? DEFAULT_STALL_MS;
  if (state.progressAtMs + stallMs <= nowMs) {
    const causes = (): string => sentences([...waits, statusOf(state).nodes[0]?.wait]);
    return once('Stalled', () => `Nothing has moved for ${stallMs / 1000} s. ${causes()}`);
  }
  delete state.announced;
  return isChosen ? undefined : state.progressAtMs + stallMs;
}

/** People approve from the event alone, so it is worth a short wait for what it says of the image. */
function awaitsDetails({ next, image, direction, inspection }: PoolState): boolean {
  const offered = next?.image ?? image;
  return direction === 'forward' && offered !== undefined && inspection?.details?.digest !== offered.digest;
}

function sentences(causes: readonly ({ message: string } | undefined)[]): string {
  return causes.flatMap((cause) => cause?.message ?? []).join(' ');
}
