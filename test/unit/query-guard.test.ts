import { expect, test } from 'vitest';
import { interceptors } from '../../workflows/query-guard.js';

const ACTIVATIONS = {
  replay: { isReplaying: true, jobs: [{ signalWorkflow: {} }] },
  task: { isReplaying: false, jobs: [{ signalWorkflow: {} }] },
  query: { isReplaying: true, jobs: [{ queryWorkflow: { queryId: 'legacy_query' } }] },
  queryWithTask: { isReplaying: true, jobs: [{ queryWorkflow: { queryId: 'some-uuid' } }] },
};

test.each([
  ['replay query task', true],
  ['task replay query query replay task', true],
  ['replay task query task', false],
  ['replay queryWithTask task', false],
])('after "%s", the last is refused: %s', (sequence, isRefused) => {
  const [{ activate }] = interceptors().internals;
  const passed = [];
  const names = sequence.split(' ');
  const run = () => names.forEach((name) => activate({ activation: ACTIVATIONS[name] }, () => passed.push(name)));

  if (isRefused) expect(run).toThrow('loaded again');
  else run();

  expect(passed).toEqual(isRefused ? names.slice(0, -1) : names);
});
