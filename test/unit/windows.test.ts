import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { describeProblems } from '../../model/api/problems.js';
import { parsePool } from '../../model/api/schema/pool.js';
import { nextOpening, openness } from '../../model/pool/windows.js';
import { manifestWith } from '../support/manifests.js';

const HOUR = 3_600_000;
const at = (time) => Date.parse(`${time}Z`);
const window = (start, length, timeZone = 'UTC') => ({ start, length, timeZone });
const cron = (cron, timeZone = 'UTC') => ({ cron, length: '4h', timeZone });
const freeze = (from, to) => ({ from: `${from}:00Z`, to: `${to}:00Z` });
const openUntil = (time) => ({ open: true, closesAtMs: at(time) });
const closedUntil = (time, cause = 'Window') => ({ open: false, cause, opensAtMs: at(time) });
const berlin = (start, length) => [window(start, length, 'Europe/Berlin')];

// 2027-01-09 is a Saturday. Berlin's clocks change on 2027-03-28 and 2027-10-31, at 01:00 UTC.
test.each([
  ['no windows', [], '2027-01-09T12:00', { open: true }],
  ['the start is inside', [window('23:00', '2h')], '2027-01-09T23:00', openUntil('2027-01-10T01:00')],
  ['the end is outside', [window('23:00', '2h')], '2027-01-10T01:00', closedUntil('2027-01-10T23:00')],
  ["across the week's end", [window('sat 23:00', '48h')], '2027-01-11T22:59', openUntil('2027-01-11T23:00')],
  ['next week', [window('Sat 23:00', '48h')], '2027-01-11T23:00', closedUntil('2027-01-16T23:00')],
  ['touching windows', [window('1:00', '1h'), window('2:00', '1h')], '2027-01-09T01:00', openUntil('2027-01-09T03:00')],
  ['windows with no gap', [window('0:00', '13h'), window('12:00', '13h')], '2027-01-09T01:00', { open: true }],
  [
    'a local weekday',
    [window('Sun 09:00', '1h', 'Pacific/Auckland')],
    '2027-01-09T00:00',
    closedUntil('2027-01-09T20:00'),
  ],
  [
    'the length is elapsed time in spring',
    berlin('Sat 23:00', '4h'),
    '2027-03-27T22:00',
    openUntil('2027-03-28T02:00'),
  ],
  ['and in autumn', berlin('Sat 23:00', '4h'), '2027-10-30T21:00', openUntil('2027-10-31T01:00')],
  ['a skipped start comes an hour later', berlin('02:30', '1h'), '2027-03-28T00:00', closedUntil('2027-03-28T01:30')],
  [
    'a repeated start opens the first time',
    berlin('02:30', '15m'),
    '2027-10-31T00:00',
    closedUntil('2027-10-31T00:30'),
  ],
  ['and not the second', berlin('02:30', '15m'), '2027-10-31T01:30', closedUntil('2027-11-01T01:30')],
  ['a full day name', [window('saturday 23:00', '2h')], '2027-01-04T00:00', closedUntil('2027-01-09T23:00')],
  ['a range, over the weekend', [window('Mon-Fri 21:00', '4h')], '2027-01-09T01:00', closedUntil('2027-01-11T21:00')],
  ['its last day', [window('Mon-Fri 21:00', '4h')], '2027-01-08T22:00', openUntil('2027-01-09T01:00')],
  ['a range past Sunday', [window('Fri – Mon 03:00', '1h')], '2027-01-09T04:00', closedUntil('2027-01-10T03:00')],
  ['a list', [window('Tues, Thu-Fri 03:00', '1h')], '2027-01-05T04:00', closedUntil('2027-01-07T03:00')],
  ['the second Tuesday', [cron('30 3 * * 2#2')], '2027-01-12T07:30', closedUntil('2027-02-09T03:30')],
  ['and during it', [cron('30 3 * * TUE#2')], '2027-01-12T07:29', openUntil('2027-01-12T07:30')],
  ['the last day, locally', [cron('0 23 L * *', 'Asia/Tokyo')], '2027-02-01T00:00', closedUntil('2027-02-28T14:00')],
  ['a skipped cron time', [cron('30 2 28 3 *', 'Europe/Berlin')], '2027-01-01T00:00', closedUntil('2027-03-28T01:30')],
])('%s', (_, windows, now, expected) => {
  expect(openness(windows, [], at(now))).toEqual(expected);
});

test('a rare window that is long enough is found behind frequent ones that are not', () => {
  const windows = [window('01:00', '10m'), cron('0 3 1 7 *')];
  expect(nextOpening(windows, [], at('2027-01-01T00:00'), HOUR)).toBe(at('2027-07-01T03:00'));
});

test.each([
  [{ start: 'Mon-Fry 21:00' }, 'start: must be a 24-hour time'],
  [{ start: 'Mondays 21:00' }, 'start: must be a 24-hour time'],
  [{ cron: '* * * * *' }, 'cron: must be five fields'],
  [{ cron: '0 30 3 * * 2' }, 'cron: must be five fields'],
  [{ cron: '0 3 8-14 * 2' }, 'write 2#2'],
  [{ cron: '0 25 * * *' }, 'cron: is not valid'],
  [{ cron: '0 3 30 2 *' }, 'cron: names no real date'],
  [{ cron: '0 3 * * *', start: '03:00' }, 'exactly one of start and cron'],
  [{}, 'exactly one of start and cron'],
])('the window %j is refused', (fields, words) => {
  const { problems } = parsePool(manifestWith({ rollout: { windows: [{ ...fields, length: '4h' }] } }));
  expect(describeProblems(problems)).toContain(words);
});

describe('freezes', () => {
  const nightly = [window('22:00', '4h')];
  const freezes = [freeze('2027-06-01T00:00', '2028-02-01T23:00'), freeze('2027-01-09T23:00', '2027-06-02T00:00')];

  test('cut a window short, and end inside one', () => {
    expect(openness(nightly, freezes, at('2027-01-09T22:00'))).toEqual(openUntil('2027-01-09T23:00'));
    expect(openness(nightly, freezes, at('2027-01-09T23:00'))).toEqual(closedUntil('2028-02-01T23:00', 'Freeze'));
    expect(openness([], freezes, at('2026-01-01T00:00'))).toEqual(openUntil('2027-01-09T23:00'));
  });

  test.each([
    [nightly, 1, at('2027-01-09T22:00')],
    [nightly, 3, at('2028-02-01T23:00')],
    [nightly, 4, at('2028-02-02T22:00')],
    [nightly, 5, undefined],
    [[], 5000, at('2028-02-01T23:00')],
  ])('the next opening in %j with %i hours left', (windows, hours, expected) => {
    expect(nextOpening(windows, freezes, at('2027-01-09T22:00'), hours * HOUR)).toBe(expected);
  });
});

describe('agrees with watching a wall clock, around both changes of the clocks', () => {
  const STEP = HOUR / 2;
  const WEEK = 7 * 48;
  const ZONES = ['UTC', 'Europe/Berlin', 'America/New_York', 'Australia/Lord_Howe', 'Asia/Kolkata'];
  const DAYS = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat'];

  /** The wall clock at each step, as the time in UTC that reads the same. */
  function wallClock(originMs, timeZone) {
    const format = new Intl.DateTimeFormat('sv-SE', { timeZone, dateStyle: 'short', timeStyle: 'short' });
    return Array.from({ length: 9 * WEEK }, (_, step) => at(format.format(originMs + step * STEP).replace(' ', 'T')));
  }

  function openSteps(clocks, windows, freezes) {
    const open = Array(9 * WEEK).fill(windows.length === 0);
    for (const { day, halfHour, steps, zone } of windows) {
      const clock = clocks[zone];
      for (
        let start = clock[0] - (clock[0] % (48 * STEP)) + halfHour * STEP;
        start < clock.at(-1);
        start += 48 * STEP
      ) {
        if (day !== undefined && new Date(start).getUTCDay() !== day) continue;
        const reached = clock.findIndex((wall) => wall >= start);
        // Counting on from the reading before also places a start that the clock jumped over.
        const step = reached - 1 + (start - clock[reached - 1]) / STEP;
        if (reached > 0) open.fill(true, step, step + steps);
      }
    }
    for (const [from, steps] of freezes) open.fill(false, from, from + steps);
    return open;
  }

  const common = { halfHour: fc.oneof(fc.nat(7), fc.nat(47)), zone: fc.constantFrom(...ZONES) };
  const anyWindow = fc.oneof(
    fc.record({ ...common, steps: fc.integer({ min: 1, max: 30 }) }),
    fc.record({ ...common, steps: fc.integer({ min: 1, max: WEEK - 1 }), day: fc.nat(6) }),
  );
  const anyFreeze = fc.tuple(fc.nat(5 * WEEK), fc.integer({ min: 1, max: WEEK / 2 }));
  const anyNow = fc.integer({ min: WEEK + 48, max: 5 * WEEK });

  test.each(['2027-03-03T00:00', '2027-09-22T00:00', '2027-10-10T00:00'])('from %s', (origin) => {
    const clocks = Object.fromEntries(ZONES.map((zone) => [zone, wallClock(at(origin), zone)]));
    const msOf = (step) => at(origin) + step * STEP;
    const isoOf = (step) => new Date(msOf(step)).toISOString();
    const inputs = [fc.array(anyWindow, { maxLength: 3 }), fc.array(anyFreeze, { maxLength: 2 }), anyNow, fc.nat(12)];
    fc.assert(
      fc.property(...inputs, (windows, freezes, now, needed) => {
        const specs = [
          windows.map(({ day, halfHour, steps, zone }) =>
            window(`${DAYS[day] ?? ''} ${halfHour >> 1}:${halfHour % 2 ? '30' : '00'}`.trim(), `${steps * 30}m`, zone),
          ),
          freezes.map(([from, steps]) => ({ from: isoOf(from), to: isoOf(from + steps) })),
        ];
        const open = openSteps(clocks, windows, freezes);
        const state = openness(...specs, msOf(now));
        expect(state.open).toBe(open[now]);
        // Both are cut off at two weeks, inside of which the answers are exact.
        const soon = (ms = Infinity) => Math.min(ms, msOf(now + 2 * WEEK));
        const soonStep = (step) => soon(step < 0 ? undefined : msOf(step));
        expect(soon(state.closesAtMs ?? state.opensAtMs)).toBe(soonStep(open.indexOf(!open[now], now)));
        const fit = open.findIndex((is, step) => is && step >= now && open.slice(step, step + needed).every(Boolean));
        expect(soon(nextOpening(...specs, msOf(now), needed * STEP))).toBe(soonStep(fit));
      }),
      { seed: 1, numRuns: 150 },
    );
  });
});
