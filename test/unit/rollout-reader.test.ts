import { expect, test, vi } from 'vitest';
import { RolloutReader } from '../../controller/rollout-reader.js';
import { RolloutError } from '../../starter/errors.js';
import { describeRollout, rolloutsOf } from '../../starter/runs.js';
import { readStatus } from '../../starter/watch.js';

vi.mock('../../starter/runs.js');
vi.mock('../../starter/watch.js');

/** Reads a pool whose rollout was terminated, and whose query fails with this code. */
function read(minutesAgo, code, options?) {
  const finishedAt = new Date(Date.now() - minutesAgo * 60_000).toISOString();
  const record = { pool: 'workers', runId: 'r', state: 'Terminated', finishedAt };
  vi.mocked(describeRollout).mockResolvedValue({ record });
  vi.mocked(rolloutsOf).mockResolvedValue([record]);
  vi.mocked(readStatus).mockRejectedValue(new RolloutError('Terminated', ''));
  const gateway = { query: () => Promise.reject(new RolloutError(code, '')) };
  return new RolloutReader(gateway, 'workers').read('1970-01-01', options);
}

test.each([
  [9, 'NoWorker'],
  [11, 'TemporalUnavailable'],
])('a rollout that was terminated %d minutes ago is waited for on %s', async (minutesAgo, code) => {
  await expect(read(minutesAgo, code)).rejects.toMatchObject({ code });
});

test.each([
  ['after ten minutes', 11, {}],
  ['at once if its pool is deleted', 0, { isDeleted: true }],
])('a terminated rollout that no worker replays is given up on %s', async (_, minutesAgo, options) => {
  const { closedRollouts } = await read(minutesAgo, 'NoWorker', options);
  expect(closedRollouts).toEqual([{ kind: 'terminated', finishedAt: expect.any(String) }]);
});

test('an open rollout is described once a pass, and queried only when it has moved', async () => {
  const gateway = { query: vi.fn(async () => ({})) };
  const reader = new RolloutReader(gateway, 'workers');
  const record = { pool: 'workers', runId: 'r', state: 'Running' };
  vi.mocked(describeRollout).mockClear();
  for (const position of ['r/5', 'r/5', 'r/9']) {
    vi.mocked(describeRollout).mockResolvedValue({ record, position });
    await reader.read(undefined);
  }
  expect(describeRollout).toHaveBeenCalledTimes(3);
  // The status and the spec, at each of two positions.
  expect(gateway.query).toHaveBeenCalledTimes(4);
});
