import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../model/text/text.js';
import type { Interceptor } from './environment.js';
import { SeededRandom } from './random.js';
import { CALL_POINTS, POINTS, type FaultPoint } from './fault-points.js';
import type { Operator } from './operator.js';
import { CALL_FAULTS, POOL_FAULTS, type PoolFault } from './pool-faults.js';
import type { ChaosPool } from './pool.js';
import type { CallFault } from './proxy.js';

/** The worker's call is held this long at most, so that a quick fault lands before its next step. */
const HOLD_MS = 200;
export const POOL_FAULT_NAMES = [...Object.keys(POOL_FAULTS), ...Object.keys(CALL_FAULTS)];

/** A fault, due when the pool reaches this point for the `nth` time. */
export interface ScheduledFault {
  fault: string;
  point: FaultPoint;
  nth: number;
}

/** Three seeds in every 14 have a single fault, so that 200 seeds try every fault by itself. */
export function scheduleOf(seed: number): ScheduledFault[] {
  const random = new SeededRandom(`cues ${seed}`);
  const entry = (fault = random.pick(POOL_FAULT_NAMES)): ScheduledFault => ({
    fault,
    point: random.pick(fault in CALL_FAULTS ? CALL_POINTS : POINTS),
    nth: random.pick([1, 1, 2, 2, 3]),
  });
  const place = [2, 9, 11].indexOf(seed % 14);
  if (place >= 0) return [entry(POOL_FAULT_NAMES[(Math.floor(seed / 14) * 3 + place) % POOL_FAULT_NAMES.length])];
  return Array.from({ length: random.between(7, 10) }, () => entry());
}

/** Injects one pool's scheduled faults as it reaches their points. */
export class FaultInjector {
  /** Errors of the faults themselves. */
  readonly errors: string[] = [];
  private readonly seen = new Map<FaultPoint, number>();
  private readonly running: Promise<unknown>[] = [];
  private readonly done = new AbortController();
  private lastCordoned = '';

  constructor(
    private readonly pool: ChaosPool,
    private readonly operator: Operator,
    private schedule: readonly ScheduledFault[],
    private readonly faults: Record<string, PoolFault> = POOL_FAULTS,
  ) {
    pool.env.interceptors.add(this.interceptor);
    pool.onBoot = (node) => void this.inject(this.due('boot'), node);
  }

  /** No new fault begins, and those under way end. */
  async finish(): Promise<void> {
    this.schedule = [];
    this.done.abort();
    this.pool.env.interceptors.delete(this.interceptor);
    await Promise.all(this.running);
  }

  private readonly interceptor: Interceptor = (call) => {
    if (call?.pool !== this.pool.name) return undefined;
    const { point, node = this.lastCordoned } = call;
    if (point === 'cordon') this.lastCordoned = node;
    const due = this.due(point);
    if (due.length === 0) return undefined;
    const ofCall = due.find(({ fault }) => fault in CALL_FAULTS);
    const callFault: CallFault = ofCall ? CALL_FAULTS[ofCall.fault as keyof typeof CALL_FAULTS] : {};
    const after = (): Promise<unknown> => {
      if (ofCall) this.record(ofCall, node);
      return Promise.race([this.inject(due, node), sleep(HOLD_MS)]);
    };
    if (callFault.refuse) void after();
    return { ...callFault, after };
  };

  private due(point: FaultPoint): ScheduledFault[] {
    const nth = (this.seen.get(point) ?? 0) + 1;
    this.seen.set(point, nth);
    return this.schedule.filter((entry) => entry.point === point && entry.nth === nth);
  }

  private inject(schedule: readonly ScheduledFault[], node: string): Promise<unknown> {
    const { pool, operator } = this;
    if (this.done.signal.aborted) return Promise.resolve();
    const injected = schedule.map(async (entry) => {
      const random = new SeededRandom(`blow ${pool.seed}/${this.schedule.indexOf(entry)}`);
      const record = (detail?: string): void => this.record(entry, detail);
      await this.faults[entry.fault]?.({ pool, operator, random, node, done: this.done.signal, record }).catch(
        (error) => this.errors.push(`The fault "${entry.fault}" went wrong: ${messageOf(error)}`),
      );
    });
    this.running.push(...injected);
    return Promise.all(injected);
  }

  private record({ fault, point }: ScheduledFault, detail?: string): void {
    this.pool.env.record({ fault, point, detail, pool: this.pool.name });
  }
}
