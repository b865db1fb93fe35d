import fc from 'fast-check';
import { expect, test } from 'vitest';
import { OLD, pinned } from '../../support/model.js';
import { FLAWS, IMITATIONS, scenario } from './scenarios.js';
import { Trial } from './trial.js';

/** Set these to search further than the suite does. */
const seed = Number(process.env.PLANNER_SEED ?? 1);
const numRuns = Number(process.env.PLANNER_RUNS ?? 1_000);

test('no flaw passes the batch in which it shows, no good image is rejected, and every claim is true', async () => {
  const tally: Record<string, number> = {};
  const property = fc.asyncProperty(scenario, async (generated) => {
    const trial = new Trial(generated);
    const ending = await trial.play();
    const stopped = generated.flaw && ending !== 'Succeeded' ? [generated.flaw] : [];
    for (const each of [ending, ...stopped, ...trial.world.met]) tally[each] = (tally[each] ?? 0) + 1;
  });
  await fc.assert(property, { seed, numRuns });

  const wanted = [...FLAWS, ...IMITATIONS, 'Succeeded', 'RolledBack', 'Halted'];
  expect(wanted.filter((each) => (tally[each] ?? 0) < 15)).toEqual([]);
}, 1_800_000);

const PLAIN = {
  nodes: 4,
  showsAfterSeconds: 5,
  events: [],
  rollout: {
    maxUnavailable: 1,
    haltAfterFailures: 1,
    failureGraceSeconds: 60,
    onFailure: 'Rollback',
    batches: [{ size: 1, soakSeconds: 60 }, {}],
  },
};

test.each([
  ['A batch passed', { flaw: 'crashesPods' }, { hidesPods: true }],
  ['followed while the flaw showed', { flaw: 'crashesPods' }, { hidesPods: true, rollout: { batches: [] } }],
  [
    'A good image was rejected',
    { events: [{ kind: 'blip', atSeconds: 70, pick: 0 }] },
    { rollout: { failureGraceSeconds: 0 } },
  ],
  ['but node-1 runs', {}, { afterEnd: ({ hosts }) => (hosts[0].image = pinned(OLD)) }],
])('the referee says "%s" when the product is misled', async (breach, changes, sabotage) => {
  await new Trial({ ...PLAIN, ...changes }).play();
  await expect(new Trial({ ...PLAIN, ...changes }, sabotage).play()).rejects.toThrow(breach);
});
