import { setTimeout as sleep } from 'node:timers/promises';
import type { Arena, Happening } from './arena.js';
import { ChaosPool } from './pool.js';
import { replayAll } from './replay.js';
import { cuesOf } from './script.js';
import { SeedRun, type SeedResult } from './seed.js';
import { unleash, type Track } from './shared-faults.js';
import { measureTakeover } from './takeover.js';
import { weatherOf } from './weather.js';

/** A seed's wave, and so its draw of shared faults, is fixed. How many it meets, and when, depends on the other seeds. */
const WAVE_SIZE = 40;
/** The next wave begins once no more than this many seeds are still running. */
const STRAGGLERS = 12;
const STAGGER_MS = 500;

export interface ChaosOptions {
  seeds: readonly number[];
  takeoverRounds?: number;
  /** In place of the shared faults that each wave would draw. */
  weather?: (wave: number, calm: AbortSignal) => Track[];
  onResult?: (result: SeedResult) => void;
}

export interface ChaosReport {
  results: SeedResult[];
  happenings: Happening[];
  /** What belongs to no seed: a leaked secret, a worker that ended by itself, or a history that did not replay. */
  problems: string[];
  continuations: number;
  replayed: number;
  takeoversMs: number[];
  durationMs: number;
}

export async function runChaos(arena: Arena, options: ChaosOptions): Promise<ChaosReport> {
  const startedAtMs = Date.now();
  const takeoversMs: number[] = [];
  for (let round = 0; round < (options.takeoverRounds ?? 0); round++) {
    takeoversMs.push(...(await measureTakeover(arena, round)));
  }
  const results = await playWaves(arena, options);
  const { count: continuations } = await arena.parts.temporal.workflow.count("ExecutionStatus = 'ContinuedAsNew'");
  const problems = [...(await arena.leaks()).map(({ message }) => `Rule 10: ${message}`), ...(await crashes(arena))];
  const { count: replayed, problems: mismatches } = await replayAll(arena.parts.temporal);
  problems.push(...mismatches);
  const { happenings } = arena;
  return { results, happenings, problems, replayed, continuations, takeoversMs, durationMs: Date.now() - startedAtMs };
}

async function playWaves(arena: Arena, options: ChaosOptions): Promise<SeedResult[]> {
  const { seeds, weather = weatherOf, onResult } = options;
  const waveOf = (seed: number): number => Math.ceil(seed / WAVE_SIZE);
  const results: SeedResult[] = [];
  const running = new Set<Promise<void>>();
  for (const wave of new Set(seeds.map(waveOf))) {
    const pools = seeds.filter((seed) => waveOf(seed) === wave).map((seed) => new ChaosPool(arena, seed));
    await Promise.all(pools.map((pool) => pool.setUp()));
    // Shared faults end once most of the wave has, so that the last of them does not hold up the next wave.
    const calm = new AbortController();
    let ended = 0;
    for (const [place, pool] of pools.entries()) {
      const run = sleep(place * STAGGER_MS).then(async () => {
        const result = await new SeedRun(pool, cuesOf(pool.seed)).play();
        results.push(result);
        running.delete(run);
        if (++ended > pools.length / 2) calm.abort();
        onResult?.(result);
      });
      running.add(run);
    }
    await unleash(arena, wave, weather(wave, calm.signal));
    while (running.size > STRAGGLERS) await Promise.race(running);
  }
  await Promise.all(running);
  return results.sort((a, b) => a.seed - b.seed);
}

async function crashes({ workers }: Arena): Promise<string[]> {
  const endings = await Promise.all(workers.map(({ ended }) => Promise.race([ended, sleep(0, undefined)])));
  return workers.flatMap(({ log }, index) => {
    const ending = endings[index];
    return ending && !ending.includes('SIGKILL') ? `A worker ${ending}:\n${log.slice(-20).join('\n')}` : [];
  });
}
