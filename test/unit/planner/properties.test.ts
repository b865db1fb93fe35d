import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scenario } from './scenarios.js';
import { Trial } from './trial.js';

/** Set these to search further than the suite does. */
const seed = Number(process.env.PLANNER_SEED ?? 1);
const numRuns = Number(process.env.PLANNER_RUNS ?? 2_000);

const RULES = [
  ...['budget', 'maxStaging', 'control plane', 'one zone', 'only members'],
  ...['OrderedReady: one, among Ready', 'OrderedReady: highest first', 'partition', 'batch size', 'soak'],
  ...['pause', 'paused node', 'halt', 'gate', 'window', 'freeze'],
  ...['cordoned at the reboot', 'the latest image', 'one reboot'],
];

test('generated rollouts keep every rule, say why they wait, and end once nothing blocks them', async () => {
  const tally: Record<string, number> = {};
  const property = fc.asyncProperty(scenario, async (generated) => {
    const ending = await new Trial(generated, tally).play();
    tally[ending] = (tally[ending] ?? 0) + 1;
  });
  await fc.assert(property, { seed, numRuns });

  const seldomTried = [...RULES, 'Succeeded', 'RolledBack', 'Aborted'].filter((each) => (tally[each] ?? 0) < 50);
  expect(seldomTried).toEqual([]);
}, 600_000);
