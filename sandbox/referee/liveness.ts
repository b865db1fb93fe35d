import type { RolloutStatus } from '../../model/status/status.js';

/** Rule 14. A status is a moment old, so a pool may show no reason for this long between two steps. */
const LONGEST_SILENCE_MS = 10_000;
/** A pool at rest for this long is judged. It may still finish a step, and report a wait or two. */
const SHORTEST_REST_MS = 6_000;
const MOST_EVENTS_AT_REST = 60;
/** A retried node passes steps that change nothing in the cluster, so one burst of events is no loop. */
const MOST_GAINS_AT_REST = 2;
/** An error can differ with each try, by a port for one. It is reported promptly at first, and then ever more seldom. */
const MOST_NEW_MESSAGES = 15;
/** A report takes 12, and a look can miss one. */
const EVENTS_PER_NEW_MESSAGE = 24;

/** What one look at a running rollout found. */
export interface Sample {
  atMs: number;
  status: Pick<RolloutStatus, 'phase' | 'waits' | 'nodes'>;
  /** Differs whenever anything has happened to the pool: in the cluster, by a person, or by a fault. */
  world: unknown;
  /** The length of each open history of the rollout, by its run. It is asked only at rest. */
  countEvents(): Promise<Record<string, number>>;
}

/** Counts how often the pool's waits, and each node's, got a new message. */
class MessageCount {
  changes = 0;
  private readonly seen = new Map<string, { message?: string; changes: number }>();

  add({ waits, nodes }: Sample['status']): void {
    this.note('pool', waits.map(({ message }) => message).join());
    for (const { name, wait } of nodes) this.note(`node/${name}`, wait?.message);
  }

  private note(key: string, message?: string): void {
    const last = this.seen.get(key) ?? { message, changes: 0 };
    const change = message !== last.message && last.changes < MOST_NEW_MESSAGES ? 1 : 0;
    this.seen.set(key, { message, changes: last.changes + change });
    this.changes += change;
  }
}

/** Checks that every wait has a reason, and that histories do not grow while nothing happens. */
export class LivenessCheck {
  readonly problems = new Set<string>();
  /** How many samples were judged to be at rest. */
  rests = 0;
  private silentSinceMs?: number;
  private world: unknown;
  private rest?: { sinceMs: number; events: Record<string, number>; gains: number[]; messages: MessageCount };

  async add(sample: Sample): Promise<void> {
    this.checkReasons(sample);
    await this.checkGrowth(sample);
  }

  private checkReasons({ atMs, status: { phase, waits, nodes } }: Sample): void {
    for (const { name, phase, wait } of nodes)
      if (!wait?.reason || !wait.message) this.problems.add(`${name} is ${phase}, and does not say what it waits for.`);
    this.silentSinceMs = waits.length + nodes.length > 0 ? undefined : (this.silentSinceMs ?? atMs);
    if (atMs - (this.silentSinceMs ?? atMs) > LONGEST_SILENCE_MS)
      this.problems.add(`The pool is ${phase}, no node is under way, and it does not say what it waits for.`);
  }

  private async checkGrowth(sample: Sample): Promise<void> {
    if (sample.world !== this.world) {
      this.world = sample.world;
      delete this.rest;
      return;
    }
    const events = await sample.countEvents();
    const rest = (this.rest ??= { sinceMs: sample.atMs, events, gains: [], messages: new MessageCount() });
    const gain = Object.entries(events).reduce((sum, [run, length]) => sum + length - (rest.events[run] ?? 0), 0);
    rest.events = events;
    if (gain > 0) rest.gains.push(gain);
    rest.messages.add(sample.status);
    if (sample.atMs - rest.sinceMs < SHORTEST_REST_MS) return;
    this.rests++;
    const growth = rest.gains.reduce((sum, each) => sum + each, 0);
    const allowed = MOST_EVENTS_AT_REST + rest.messages.changes * EVENTS_PER_NEW_MESSAGE;
    if (rest.gains.length > MOST_GAINS_AT_REST && growth > allowed)
      this.problems.add(`Its histories gained ${rest.gains.join(', ')} events while nothing happened.`);
  }
}
