import { expect, onTestFinished, test, vi } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { Recording } from '../../sandbox/referee/recording.js';
import { eventually } from '../support/wait.js';

test('the changes that a broken watch held up are marked with the time at which it broke', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  function addedAt(atMs) {
    vi.setSystemTime(atMs);
    const metadata = { name: `node-${atMs}`, uid: `${atMs}`, resourceVersion: `${atMs}` };
    return { type: 'ADDED', object: { metadata } };
  }
  const nodeWatches = [
    function* () {
      yield addedAt(1_000);
      vi.setSystemTime(2_000);
      throw new Error('The connection was reset.');
    },
    function () {
      vi.setSystemTime(5_000);
      throw new Error('The connection was refused.');
    },
    function* () {
      for (const atMs of [9_000, 9_100, 20_000]) yield addedAt(atMs);
    },
  ];
  const recording = await Recording.start({
    get: async () => ({ metadata: { resourceVersion: '1' } }),
    list: async () => ({ items: [], resourceVersion: '1' }),
    async *watch(path) {
      yield* path === paths.nodes() && nodeWatches.length > 0 ? nodeWatches.shift()() : [new Promise(() => {})];
    },
  });
  onTestFinished(() => recording.stop());

  await eventually(() => recording.changes.length === 4);

  expect(recording.changes.map(({ earliestMs }) => earliestMs)).toEqual([undefined, 2_000, 2_000, undefined]);
});
