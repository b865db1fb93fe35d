/** A pool, an image that is good or has one flaw, and things that only look like a flaw. */
import fc from 'fast-check';

export const FLAWS = [
  'relapses',
  'crashesPods',
  'stallsPods',
  'dead',
  'oldImage',
  'failsAnalysis',
  'failsHook',
] as const;
export const IMITATIONS = ['blip', 'outage', 'preemption', 'scaleDown', 'cloudController', 'podBlip', 'join'] as const;

const upTo = (min: number, max: number) => fc.integer({ min, max });
const batch = fc.record({ size: upTo(1, 3), soakSeconds: fc.constantFrom(0, 60, 300) });

export const scenario = fc.record({
  nodes: upTo(3, 8),
  flaw: fc.option(fc.constantFrom(...FLAWS), { freq: 2, nil: undefined }),
  /** From a node's return to service, for the flaws that show late. */
  showsAfterSeconds: fc.constantFrom(0, 5, 45, 200),
  hasBrokenApp: fc.boolean(),
  hasWindow: fc.boolean(),
  hasChecks: fc.boolean(),
  hasController: fc.boolean(),
  rollout: fc.record({
    maxUnavailable: upTo(1, 3),
    haltAfterFailures: upTo(1, 3),
    failureGraceSeconds: fc.constantFrom(60, 120),
    onFailure: fc.constantFrom('Halt', 'Rollback'),
    batches: fc.array(batch, { maxLength: 3 }),
  }),
  events: fc.array(fc.record({ kind: fc.constantFrom(...IMITATIONS), atSeconds: upTo(0, 400), pick: fc.nat(50) }), {
    maxLength: 5,
  }),
});

export type Scenario = typeof scenario extends fc.Arbitrary<infer T> ? T : never;
