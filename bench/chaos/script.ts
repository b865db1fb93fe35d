import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../model/text/text.js';
import type { Ambush } from './arena.js';
import { Dice } from './dice.js';
import { CALL_MOMENTS, MOMENTS, type Moment } from './moments.js';
import type { Operator } from './operator.js';
import { CALL_FAULTS, POOL_FAULTS } from './pool-faults.js';
import type { ChaosPool } from './pool.js';
import type { Treatment } from './proxy.js';

/** The worker's call is held this long at most, so that a quick fault lands before its next step. */
const HOLD_MS = 200;
export const POOL_FAULT_NAMES = [...Object.keys(POOL_FAULTS), ...Object.keys(CALL_FAULTS)];

/** A fault, due when the pool reaches this moment for the `nth` time. */
export interface Cue {
  fault: string;
  moment: Moment;
  nth: number;
}

/** Every seventh seed has one fault alone, so that 200 seeds give each its turn. */
export function cuesOf(seed: number): Cue[] {
  const dice = new Dice(`cues ${seed}`);
  const cue = (fault = dice.pick(POOL_FAULT_NAMES)): Cue => ({
    fault,
    moment: dice.pick(fault in CALL_FAULTS ? CALL_MOMENTS : MOMENTS),
    nth: dice.pick([1, 1, 2, 2, 3]),
  });
  if (seed % 7 === 2) return [cue(POOL_FAULT_NAMES[Math.floor(seed / 7) % POOL_FAULT_NAMES.length])];
  return Array.from({ length: dice.between(7, 10) }, () => cue());
}

/** Plays one pool's cues as their moments come. */
export class Script {
  /** Errors of the faults themselves. */
  readonly mishaps: string[] = [];
  private readonly seen = new Map<Moment, number>();
  private readonly playing: Promise<unknown>[] = [];
  private readonly over = new AbortController();
  private lastCordoned = '';

  constructor(
    private readonly pool: ChaosPool,
    private readonly operator: Operator,
    private cues: readonly Cue[],
  ) {
    pool.arena.ambushes.add(this.ambush);
    pool.onBoot = (node) => void this.play(this.due('boot'), node);
  }

  /** No new fault begins, and those under way end. */
  async finish(): Promise<void> {
    this.cues = [];
    this.over.abort();
    this.pool.arena.ambushes.delete(this.ambush);
    await Promise.all(this.playing);
  }

  private readonly ambush: Ambush = (aim) => {
    if (aim?.pool !== this.pool.name) return undefined;
    const { moment, node = this.lastCordoned } = aim;
    if (moment === 'cordon') this.lastCordoned = node;
    const due = this.due(moment);
    if (due.length === 0) return undefined;
    const ofCall = due.find(({ fault }) => fault in CALL_FAULTS);
    const treatment: Treatment = ofCall ? CALL_FAULTS[ofCall.fault as keyof typeof CALL_FAULTS] : {};
    const after = (): Promise<unknown> => {
      if (ofCall) this.record(ofCall, node);
      return Promise.race([this.play(due, node), sleep(HOLD_MS)]);
    };
    if (treatment.refuse) void after();
    return { ...treatment, after };
  };

  private due(moment: Moment): Cue[] {
    const nth = (this.seen.get(moment) ?? 0) + 1;
    this.seen.set(moment, nth);
    return this.cues.filter((cue) => cue.moment === moment && cue.nth === nth);
  }

  private play(cues: readonly Cue[], node: string): Promise<unknown> {
    const { pool, operator } = this;
    if (this.over.signal.aborted) return Promise.resolve();
    const played = cues.map(async (cue) => {
      const dice = new Dice(`blow ${pool.seed}/${this.cues.indexOf(cue)}`);
      const happened = (detail?: string): void => this.record(cue, detail);
      await POOL_FAULTS[cue.fault]?.({ pool, operator, dice, node, over: this.over.signal, happened }).catch((error) =>
        this.mishaps.push(`The fault "${cue.fault}" went wrong: ${messageOf(error)}`),
      );
    });
    this.playing.push(...played);
    return Promise.all(played);
  }

  private record({ fault, moment }: Cue, detail?: string): void {
    this.pool.arena.record({ fault, moment, detail, pool: this.pool.name });
  }
}
