import { expect, test, vi } from 'vitest';
import { Evictor } from '../../activities/node/evictor.js';
import { ObservedNode } from '../../activities/node/observed-node.js';
import { nodeView, podView } from '../support/model.js';

function nodeAt(resourceVersion: string, cordon: boolean) {
  const node = nodeView('node-1', { resourceVersion, cordoned: cordon });
  return { ...node, ours: { ...node.ours, cordon } };
}

/** Has a drain's first call evict one pod from a node that it cordoned at version 10. */
async function evictOne({ watched, isQuiet = false }) {
  // The read of the cordon stays fresh, however slow the test is.
  vi.useFakeTimers({ toFake: ['Date'] });
  const uncordoned = { metadata: { name: 'node-1', uid: watched.uid, resourceVersion: '11' }, spec: {}, status: {} };
  const kube = { create: vi.fn(), find: vi.fn(async () => uncordoned) };
  const nodes = { get: () => watched, isQuiet };
  const services = { kube, cache: { nodes, budgetsOf: () => [], subscribe: vi.fn() } };
  const observed = new ObservedNode(services, watched);
  observed.node = nodeAt('10', true);

  await new Promise((wake) => {
    const attempt = { memory: { evictions: 0 }, defer: vi.fn(), sharedFence: vi.fn(), wake };
    new Evictor({ services, attempt, observed }, 'workers', true).push([podView('db', 'node-1')]);
  }).finally(vi.useRealTimers);
  return { reads: kube.find.mock.calls.length, evictions: kube.create.mock.calls.length };
}

test.each([
  ['the cordon', nodeAt('10', true), 1],
  ['the node as it was before the cordon', nodeAt('9', false), 1],
  ['an uncordon since', nodeAt('11', false), 0],
])('just after a cordon, an eviction goes by a watch that shows %s', async (_, watched, evictions) => {
  expect(await evictOne({ watched })).toEqual({ reads: 0, evictions });
});

test('a drain that begins behind a quiet watch asks the API server, and finds the uncordon', async () => {
  expect(await evictOne({ watched: nodeAt('10', true), isQuiet: true })).toEqual({ reads: 1, evictions: 0 });
});
