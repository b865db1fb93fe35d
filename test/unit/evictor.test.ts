import { expect, test, vi } from 'vitest';
import { Evictor } from '../../activities/node/evictor.js';
import { ObservedNode } from '../../activities/node/observed-node.js';
import { nodeView, podView } from '../support/model.js';

function nodeAt(resourceVersion: string, cordon: boolean) {
  const node = nodeView('node-1', { resourceVersion, cordoned: cordon });
  return { ...node, ours: { ...node.ours, cordon } };
}

test.each([
  ['the cordon', nodeAt('10', true), 1],
  ['the node as it was before the cordon', nodeAt('9', false), 1],
  ['an uncordon since', nodeAt('11', false), 0],
])('just after a cordon, an eviction heeds a watch that shows %s', async (_, watched, evictions) => {
  // The read of the cordon stays fresh, however slow the test is.
  vi.useFakeTimers({ toFake: ['Date'] });
  const kube = { create: vi.fn() };
  const cache = { nodes: new Map([['node-1', watched]]), budgetsOf: () => [], subscribe: vi.fn() };
  const services = { kube, cache };
  const observed = new ObservedNode(services, watched);
  observed.node = nodeAt('10', true);

  await new Promise((wake) => {
    const attempt = { memory: { evictions: 0 }, defer: vi.fn(), sharedFence: vi.fn(), wake };
    new Evictor({ services, attempt, observed }, 'workers', true).push([podView('db', 'node-1')]);
  }).finally(vi.useRealTimers);

  expect(kube.create).toHaveBeenCalledTimes(evictions);
});
