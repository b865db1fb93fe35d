import { Context } from '@temporalio/activity';
import { afterEach, expect, test, vi } from 'vitest';
import { Attempt } from '../../activities/attempt.js';

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

/** The times between an attempt's heartbeats, over five minutes of a fake clock. */
async function pausesOf(heartbeatTimeoutMs, isUrgent) {
  vi.useFakeTimers();
  const beatsAtMs = [Date.now()];
  vi.spyOn(Context, 'current').mockReturnValue({
    cancellationSignal: new AbortController().signal,
    info: { attempt: 1, heartbeatTimeoutMs },
    heartbeat: () => beatsAtMs.push(Date.now()),
  });
  await Attempt.run({ temporal: undefined, memory: undefined, isUrgent }, () => vi.advanceTimersByTimeAsync(300_000));
  return beatsAtMs.slice(1).map((atMs, index) => atMs - beatsAtMs[index]);
}

test.each([
  ['a step of a node', 12_000, true, 1_000, 6_000],
  ['a watch', 12_000, false, 3_000, 6_000],
  ['a step that 0.1.0 scheduled', 9_000, true, 1_000, 3_000],
])('%s heartbeats less often as it ages, and never near its timeout', async (_, timeoutMs, isUrgent, first, last) => {
  const pauses = await pausesOf(timeoutMs, isUrgent);
  expect([pauses[0], pauses.at(-1), Math.max(...pauses)]).toEqual([first, last, last]);
});

test('on a busy worker even a young step heartbeats seldom, and still never near its timeout', async () => {
  let resolve;
  const promise = new Promise((given) => (resolve = given));
  vi.spyOn(Context, 'current').mockReturnValue({ cancellationSignal: { addEventListener: vi.fn() }, info: {} });
  vi.useFakeTimers();
  const others = Array.from({ length: 2_000 }, () => Attempt.run({}, () => promise));
  vi.clearAllTimers();

  expect(new Set(await pausesOf(12_000, true))).toEqual(new Set([6_000]));

  resolve();
  await Promise.all(others);
});
