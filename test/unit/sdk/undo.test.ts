import { expect, test } from 'vitest';
import type { RolloutSummary } from '../../../model/status/status.js';
import { refuseWhileImageWaits, undoOf } from '../../../starter/undo.js';
import { digest, image, summaryWith } from '../../support/statuses.js';

/** A rollout to one image, from `{ a: ['n1'] }`: the nodes by the image that they had. */
function rollout(to: string, from: Record<string, string[]>, more: Partial<RolloutSummary> = {}) {
  const changed = Object.entries(from).map(([character, nodes]) => ({ previousImage: image(character), nodes }));
  return summaryWith({ image: { repository: 'quay.io/acme/os', digest: digest(to) }, changed, ...more });
}

test.each([
  [
    'an abort and a new start',
    [rollout('c', { b: ['n2'] }), rollout('c', { b: ['n1'] }, { phase: 'Aborted' })],
    { b: ['n2', 'n1'] },
  ],
  [
    'an older image',
    [rollout('c', { b: ['n1'] }), rollout('b', { a: ['n2'] }), rollout('c', { a: ['n3'] })],
    { b: ['n1'] },
  ],
  ['a node that was changed twice', [rollout('c', { b: ['n1'] }), rollout('c', { a: ['n1'] })], { b: ['n1'] }],
  [
    'a reboot that kept images',
    [rollout('c', { c: ['n1'] }, { image: undefined }), rollout('c', { b: ['n1'] })],
    { b: ['n1'] },
  ],
  ['a reboot on the same image', [rollout('c', { c: ['n1'] }), rollout('c', { b: ['n1'] })], { b: ['n1'] }],
  [
    'an earlier rollback',
    [rollout('c', { b: ['n1'] }), rollout('c', { a: ['n2'] }, { phase: 'RolledBack' })],
    { b: ['n1'] },
  ],
  [
    'a rollback that missed a node',
    [rollout('c', { b: ['n1'] }, { phase: 'RolledBack', unreached: ['n1'] })],
    { b: ['n1'] },
  ],
])('the way back, given %s', async (_, newestFirst, expected) => {
  const { image: rejected, changed } = rollout('c', expected);
  expect(await undoOf(newestFirst)).toEqual({ rejected, changed });
});

test('nodes that only caught up are marked, so that they go back with the pool', async () => {
  const { image: rejected, changed } = rollout('c', { a: ['n3'], b: ['n1', 'n2'] });
  const summaries = [rollout('c', { a: ['n3'] }), rollout('c', { b: ['n1', 'n2'] })];
  expect(await undoOf(summaries)).toEqual({ rejected, changed, joiners: ['n3'] });
});

test('a node that came from an image that was rejected goes back with the pool', async () => {
  const earlier = rollout('b', { a: ['n1'] }, { phase: 'RolledBack', rejectedDigest: digest('b') });
  expect(await undoOf([rollout('c', { b: ['n1'], a: ['n2'] }), earlier])).toMatchObject({ joiners: ['n1'] });
});

test('a repeated rollback rejects the same image, and is not itself undone', async () => {
  const summaries = [
    rollout('c', { b: ['n1'] }, { phase: 'RolledBack', rejectedDigest: digest('c') }),
    rollout('c', { b: ['n1'] }),
  ];
  expect(await undoOf(summaries)).toEqual({ rejected: summaries[0].image, changed: [] });
});

test('a rollout that changed nothing does not reach back to the image before', async () => {
  const summaries = [rollout('c', {}, { phase: 'Aborted' }), rollout('b', { a: ['n1'] })];
  expect(await undoOf(summaries)).toEqual({ rejected: summaries[0].image, changed: [] });
});

const waiting = { image: { repository: 'quay.io/acme/os', digest: digest('d') } };
const poolThatRemembers = (memory) => [{ metadata: { name: 'workers' }, status: { memory } }];

test.each([
  ['the new image still waits', poolThatRemembers({ resolved: waiting })],
  ['the cluster cannot be asked', undefined],
])('after a catch-up, the approved image is not undone if %s', (_, resources) => {
  expect(() => refuseWhileImageWaits('workers', waiting, resources)).toThrow(`open the rollout of ${digest('d')}`);
});

test.each([
  ['the tag has moved back', poolThatRemembers({ resolved: { image: { digest: digest('c') } } })],
  ['it was aborted', poolThatRemembers({ resolved: waiting, abortedGeneration: 1 })],
  ['the resource is gone', []],
])('after a catch-up, the approved image may be undone if %s', (_, resources) => {
  expect(() => refuseWhileImageWaits('workers', waiting, resources)).not.toThrow();
});
