import { median } from '../speed/figures.js';
import { POINTS } from './fault-points.js';
import type { ChaosReport } from './run.js';
import { POOL_FAULT_NAMES } from './fault-injector.js';
import type { SeedResult } from './seed.js';
import { SHARED_FAULT_NAMES } from './shared-faults.js';

const TAKEOVER_TARGET_MS = 15_000;

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

export function hasPassed({ results, problems, takeoversMs }: ChaosReport): boolean {
  const isSafe = problems.length === 0 && results.every((result) => result.problems.length === 0);
  return isSafe && takeoversMs.every((ms) => ms <= TAKEOVER_TARGET_MS);
}

export function describeSeed({ seed, problems, phase, durationMs, log }: SeedResult, isVerbose = false): string {
  if (problems.length === 0)
    return [`seed ${seed}: ${phase} in ${seconds(durationMs)}`, ...(isVerbose ? log : [])].join('\n');
  const again = `Run it again with: npm run chaos -- --seed ${seed}`;
  return [`seed ${seed}: FAILED`, ...[...problems, ...log, again].map((line) => `  ${line}`)].join('\n');
}

export function describeRun(report: ChaosReport): string {
  const { results, faultEvents, problems, continuations, takeoversMs, durationMs } = report;
  const failed = results.filter((result) => result.problems.length > 0).map(({ seed }) => seed);
  const total = (key: 'nodes' | 'permissions'): number => results.reduce((sum, result) => sum + result[key], 0);
  const tally = (key: 'fault' | 'point', names: readonly string[]): string[] =>
    names.map((name) => `${`${faultEvents.filter((each) => each[key] === name).length}`.padStart(6)}  ${name}`);
  const takeovers =
    `${takeoversMs.length} drains resumed after their worker's SIGKILL: median ${seconds(median(takeoversMs))}, ` +
    `longest ${seconds(Math.max(...takeoversMs))} (target ${seconds(TAKEOVER_TARGET_MS)}).`;
  return [
    'Faults that hit one pool',
    ...tally('fault', POOL_FAULT_NAMES),
    'Faults that hit a whole wave, each counted once',
    ...tally('fault', SHARED_FAULT_NAMES),
    'Faults by the moment at which they were aimed',
    ...tally('point', POINTS),
    '',
    `${results.length} seeds, ${faultEvents.length} faults, ${total('nodes')} nodes, ` +
      `${total('permissions')} reboots permitted, ${continuations} times continued as new, ` +
      `${report.replayed} histories replayed, in ${seconds(durationMs)}.`,
    ...(takeoversMs.length > 0 ? [takeovers] : []),
    ...problems,
    ...(failed.length > 0 ? [`Failed seeds: ${failed.join(', ')}.`] : []),
    hasPassed(report) ? 'No rule was broken, and nothing was left behind.' : 'The run FAILED.',
  ].join('\n');
}
