import { Context } from '@temporalio/activity';
import { afterEach, expect, test, vi } from 'vitest';
import { watchChildren } from '../../activities/pool/watch-children.js';

afterEach(() => vi.useRealTimers());

test.each([
  [100, 5_000],
  [5_000, 50_000],
])('with %i children open in the cluster, a lost one is found after %i ms', async (count, ms) => {
  vi.useFakeTimers();
  const context = {
    cancellationSignal: new AbortController().signal,
    info: { attempt: 1 },
    heartbeat: () => undefined,
  };
  vi.spyOn(Context, 'current').mockReturnValue(context);
  const open = Array.from({ length: count }, (_, index) => `node-${index}`);
  const list = vi.fn(() => open.map((name) => ({ workflowId: `node/${name}` })));
  const getHandle = () => ({ describe: async () => ({ status: { name: 'TERMINATED' } }) });
  const lost = watchChildren({ temporal: { workflow: { list, getHandle } } }, open.slice(0, 50));

  open.shift();
  await vi.advanceTimersByTimeAsync(ms - 1);
  expect(list).toHaveBeenCalledTimes(1);
  await vi.advanceTimersByTimeAsync(1);

  expect(await lost).toEqual(['node-0']);
});
