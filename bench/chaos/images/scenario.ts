import type { ScheduledFault } from '../fault-injector.js';
import type { FaultPoint } from '../fault-points.js';
import { SeededRandom } from '../random.js';
import type { PoolSettings } from '../settings.js';

/** What a seed that judges an image draws. */

export const FLAWS = [
  'node dies',
  'node turns NotReady',
  'pods crash',
  'pods stay unready',
  'DaemonSet crashes',
  'analysis fails',
] as const;
export type Flaw = (typeof FLAWS)[number];

/** Things that look like a bad image, and the moments at which each can be aimed. */
const IMITATIONS = {
  preemption: ['stage', 'cordon', 'permit', 'boot', 'uncordon', 'uncordon'],
  'updated node blips': ['uncordon'],
  'rebooting Node deleted, and registers again': ['cordon'],
} satisfies Record<string, FaultPoint[]>;
export type Imitation = keyof typeof IMITATIONS;

/** A node must be out for longer than the shared faults can keep it so before a good image may be blamed. */
const GOOD_IMAGE_LIMITS = { failureGraceSeconds: 90, rebootTimeoutSeconds: 180 };
const BAD_IMAGE_LIMITS = { failureGraceSeconds: 8, rebootTimeoutSeconds: 20 };
/** Long enough for each flaw to show, and then for the referee's lags. */
const BAD_IMAGE_SOAK_SECONDS = 12;
const LONGEST_POD_START_MS = 7_000;
const POOL_SIZE = 4;

export interface Scenario {
  /** Unset for a good image. */
  flaw?: Flaw;
  settings: PoolSettings;
  isResource: boolean;
  /** Its replicas return to each node after the reboot. Other apps move about, and may leave a canary empty. */
  appIsOnEveryNode: boolean;
  hasBrokenApp: boolean;
  hasAutoscaler: boolean;
  hasAnalysis: boolean;
  /** The hooks' `onFailure`, if it has hooks. */
  hooks?: 'Retry' | 'Halt';
  /** What keeps the rollout from beginning at once. */
  closure?: 'window' | 'freeze';
  schedule: ScheduledFault[];
}

/** Every second seed, except those that have a single fault (see `scheduleOf`). */
export function judgesImage(seed: number): boolean {
  return seed % 2 === 0 && seed % 7 !== 2;
}

export function scenarioOf(seed: number): Scenario {
  const random = new SeededRandom(`scenario ${seed}`);
  const flaw = seed % 4 === 0 ? FLAWS[(seed / 4) % FLAWS.length] : undefined;
  // With no soak, a rollout this small could end before the other flaws show.
  const needsBatches = flaw !== undefined && flaw !== 'pods crash' && flaw !== 'DaemonSet crashes';
  const sizes = !needsBatches && random.oneIn(4) ? [] : random.pick([[1], [1], [2], [1, 1]]);
  const soakSeconds = flaw ? BAD_IMAGE_SOAK_SECONDS : random.between(3, 8);
  // Each flaw has too few seeds to leave its owner and `onFailure` to chance.
  const turn = Math.floor(seed / 4) + Math.floor(seed / 4 / FLAWS.length);
  const checked = {
    ...(flaw ? BAD_IMAGE_LIMITS : GOOD_IMAGE_LIMITS),
    maxUnavailable: random.between(1, 2),
    haltAfterFailures: random.pick([1, 1, 2]),
    onFailure: turn % 3 === 1 ? ('Halt' as const) : ('Rollback' as const),
    batches: sizes.length > 0 ? [...sizes.map((size) => ({ size, soakSeconds })), {}] : [],
  };
  const continueAsNewAfterEvents = random.oneIn(3) ? random.between(40, 150) : undefined;
  const appIsOnEveryNode = flaw === 'pods stay unready' || (flaw === 'pods crash' && !random.oneIn(3));
  const hasBrokenApp = random.oneIn(3);
  return {
    flaw,
    settings: { size: POOL_SIZE, continueAsNewAfterEvents, checked, longestPodStartMs: LONGEST_POD_START_MS },
    isResource: turn % 4 < 2,
    appIsOnEveryNode,
    hasBrokenApp,
    hasAutoscaler: !appIsOnEveryNode && !hasBrokenApp && random.oneIn(2),
    hasAnalysis: flaw === 'analysis fails' || random.oneIn(3),
    hooks: random.oneIn(2) ? random.pick(['Retry', 'Halt', 'Halt'] as const) : undefined,
    closure: random.oneIn(4) ? random.pick(['window', 'freeze'] as const) : undefined,
    schedule: scheduleFrom(random, flaw ? 1 : 3),
  };
}

function scheduleFrom(random: SeededRandom, imitations: number): ScheduledFault[] {
  const nth = (): number => random.pick([1, 1, 2, 3]);
  const imitate = (): ScheduledFault => {
    const fault = random.pick(Object.keys(IMITATIONS) as Imitation[]);
    return { fault, point: random.pick<FaultPoint>(IMITATIONS[fault]), nth: nth() };
  };
  const fault = random.pick(['API answers 429', 'API answers 500', 'reply lost']);
  return [
    ...Array.from({ length: imitations }, imitate),
    { fault, point: random.pick(['slot', 'cordon', 'permit', 'uncordon'] as const), nth: nth() },
  ];
}
