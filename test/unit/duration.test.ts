import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseDurationMs } from '../../model/api/duration.js';

test.each([
  ['0', 0],
  ['1h30m', 5_400_000],
  ['1.5h', 5_400_000],
  ['.5s', 500],
  ['1m5ms', 60_005],
  ['2000µs', 2],
  ['2000μs', 2],
])('%s is %i ms', (text, ms) => expect(parseDurationMs(text)).toBe(ms));

test.each(['', '5', '1d', 'h', '.s', '-1h', '1h 30m', '1H', '1e3s', `${'9'.repeat(400)}h`])('%j is refused', (text) =>
  expect(parseDurationMs(text)).toBeUndefined(),
);

test('terms add up in any order', () => {
  const term = fc.tuple(fc.nat(9999), fc.constantFrom(['h', 3_600_000], ['m', 60_000], ['s', 1000], ['ms', 1]));
  fc.assert(
    fc.property(fc.array(term, { minLength: 1 }), (terms) => {
      const text = terms.map(([count, [unit]]) => `${count}${unit}`).join('');
      expect(parseDurationMs(text)).toBe(terms.reduce((sum, [count, [, ms]]) => sum + count * ms, 0));
    }),
    { seed: 1, numRuns: 500 },
  );
});
