import type { KubeEvent } from '../adapters/kube/events.js';
import { findCondition } from '../model/kube/objects.js';
import type { Machine } from '../model/pool/planner/draft.js';
import type { PoolResourceStatus } from '../model/api/pool-status.js';
import { listSome } from '../model/text/text.js';
import { ownedBy, takeCensus } from './census.js';
import { busyCleanups, idleCleanups, releases, type Cleanup } from './cleanups.js';
import { place, type Placed } from './dependencies.js';
import { asksOn, noteAsks, noteLookup, noteNodes, noteRollouts, rescuedWhileWaiting } from './memory.js';
import { isUrgent, nextRollout, nextUpdate, type Facts, type Order } from './orders.js';
import { awaitsApproval, isAborting, type OpenRollout, type Situation, type TemporalView } from './situation.js';
import { statusOf, type Standing } from './status.js';

export type Action =
  | Cleanup
  | ({ kind: 'start' | 'update' } & Order)
  | { kind: 'retryNode' | 'skipNode'; node: string }
  | { kind: 'pause' | 'abort' | 'clearAsks' | 'removeFinalizer' };

export interface Decision {
  /** To be written before any action, so that a crash in between loses no memory. */
  status: PoolResourceStatus;
  actions: Action[];
  events: KubeEvent[];
}

interface Plan {
  actions: Action[];
  hasWork?: boolean;
  rescued?: Machine[];
}

type Known = Omit<Standing, 'hasWork'>;

/** Every decision about one pool. Slots are the workflow's business, and none of this touches them. */
export function decide(situation: Situation): Decision {
  const { resource, pools, cluster, temporal } = situation;
  const spec = place(resource, pools);
  const [placed, invalid] = 'problem' in spec ? [undefined, spec.problem] : [spec, undefined];
  const memory = structuredClone(resource.status?.memory ?? {});
  const census = takeCensus(resource.metadata.name, placed?.pool, cluster);
  const known: Known = { situation, placed, invalid, memory, census };
  if (placed) noteLookup(memory, situation, placed);

  // Unknown means wait.
  const { actions, hasWork = false, rescued = [] } = 'problem' in temporal ? { actions: [] } : plan(known, temporal);
  const status = statusOf({ ...known, open: 'open' in temporal ? temporal.open : undefined, hasWork });
  return { status, actions, events: eventsFor(resource.status, status, rescued) };
}

function plan(known: Known, temporal: TemporalView): Plan {
  const { situation, placed, memory, census } = known;
  const { metadata } = situation.resource;
  const { open } = temporal;
  noteRollouts(memory, situation, temporal, census);
  if (metadata.deletionTimestamp) return { actions: planDeletion(known, open) };
  // A rollout in these states takes no update, and what comes meanwhile is for the pass after.
  if (open && (isAborting(open) || open.status.summary || open.status.phase === 'Verifying')) return { actions: [] };
  if (!placed) return { actions: open ? pauseBySignal(known, open) : [] };
  memory.generation = metadata.generation;
  const rescued = open ? rescuedDuring(open, known) : noteNodes(memory, placed, census);
  const asks = asksOn(situation.resource);
  if (asks) noteAsks(memory, asks);

  const facts = factsOf(known, placed, temporal);
  const { actions, hasWork } = open ? planOpen(known, facts, open) : planIdle(known, facts);
  const retries = open ? (asks?.nodes ?? []).map((node): Action => ({ kind: 'retryNode', node })) : [];
  const skips = open ? rescued.map(({ name }): Action => ({ kind: 'skipNode', node: name })) : [];
  const all = [...retries, ...skips, ...actions];
  // Clearing is a conditional write, so of two replicas only one goes on to act.
  return { actions: asks ? [{ kind: 'clearAsks' }, ...all] : all, hasWork, rescued };
}

function rescuedDuring(open: OpenRollout, { memory, census }: Known): Machine[] {
  return awaitsApproval(open) ? rescuedWhileWaiting(memory, census) : [];
}

function factsOf({ situation, memory, census }: Known, placed: Placed, { lastEventAt }: TemporalView): Facts {
  const mayRebootAtMs = lastEventAt === undefined ? 0 : Date.parse(lastEventAt) + situation.tagIntervalMs;
  return { ...placed, memory, census, nowMs: situation.nowMs, mayRebootAtMs };
}

function planIdle(known: Known, facts: Facts): Plan {
  const { situation, memory, census } = known;
  const order = nextRollout(facts);
  const isHeld = facts.heldBy.length > 0 && !isUrgent(facts);
  const cleanups = idleCleanups(facts.pool, memory, census, situation.lookup);
  return { actions: [...cleanups, ...hand(known, 'start', isHeld ? undefined : order)], hasWork: order !== undefined };
}

function planOpen(known: Known, facts: Facts, open: OpenRollout): Plan {
  const { situation, memory, census } = known;
  const order = nextUpdate(facts, open);
  const pause = memory.refusal ? pauseBySignal(known, open) : [];
  return {
    actions: [...pause, ...hand(known, 'update', order), ...busyCleanups(facts.pool, census, situation.lookup)],
  };
}

/** A spec that the rollout cannot be given still stops it, if it says `paused`. */
function pauseBySignal({ situation }: Known, { owner, pool, status }: OpenRollout): Action[] {
  const isUnheard = situation.resource.spec?.rollout?.paused === true && !pool.spec.rollout.paused && !status.pause;
  return isUnheard && owner === 'resource' ? [{ kind: 'pause' }] : [];
}

/** An order that was refused is not sent again at every pass. */
function hand({ situation, placed, memory }: Known, kind: 'start' | 'update', order: Order | undefined): Action[] {
  if (!order) delete memory.refusal;
  if (!order || (memory.refusal && situation.nowMs < Date.parse(memory.refusal.retryAt))) return [];
  const id = order.pool.spec.reboot?.id;
  if (id !== undefined && id === placed?.pool.spec.reboot?.id) memory.rebootIdUnderWay = id;
  return [{ kind, ...order }];
}

function planDeletion({ census }: Known, open: OpenRollout | undefined): Action[] {
  // A rollout from a file, which an invalid resource never took over, is not ours to end.
  if (open && open.owner !== 'resource') return [{ kind: 'removeFinalizer' }];
  if (open) return isAborting(open) ? [] : [{ kind: 'abort' }];
  const owned = ownedBy(census);
  return owned.length > 0 ? releases(owned) : [{ kind: 'removeFinalizer' }];
}

/** The workflow tells of its own starts, halts and ends. */
function eventsFor(before: PoolResourceStatus | undefined, now: PoolResourceStatus, rescued: Machine[]): KubeEvent[] {
  const events: KubeEvent[] = [];
  const { reason = 'Healthy', message = '' } = findCondition(now.conditions, 'Degraded') ?? {};
  const isNews = reason !== findCondition(before?.conditions, 'Degraded')?.reason;
  if (isNews && reason !== 'Healthy' && reason !== 'RolloutHalted') events.push({ type: 'Warning', reason, message });
  if (rescued.length > 0) {
    const names = listSome(rescued.map(({ name }) => name));
    events.push({ type: 'Warning', reason: 'RolledBackByHand', message: `Left alone until retried: ${names}.` });
  }
  return events;
}
