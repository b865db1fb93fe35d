import { DateTime } from 'luxon';
import { parseDurationMs } from '../api/duration.js';
import type { FreezeSpec, WindowSpec } from '../api/pool.js';
import { parseWindowStart, type WindowStart } from '../api/window-start.js';

export type Openness =
  { open: true; closesAtMs?: number } | { open: false; cause: 'Window' | 'Freeze'; opensAtMs?: number };

/** Windows repeat weekly. The second week covers for a first that a change of the clocks made unusual. */
const LOOKAHEAD_MS = 15 * 24 * 3_600_000;

/** The start is inside and the end is outside. */
interface Interval {
  startMs: number;
  endMs: number;
}

interface Calendar {
  /** For each window, its first occurrence that ends after a given time. */
  windows: ((afterMs: number) => Interval)[];
  freezes: Interval[];
}

/** Whether reboots are allowed now, and when that changes. Windows that touch or overlap count as one. */
export function openness(windows: readonly WindowSpec[], freezes: readonly FreezeSpec[], nowMs: number): Openness {
  const calendar = calendarOf(windows, freezes);
  const opensAtMs = firstOpenMs(calendar, nowMs);
  if (opensAtMs > nowMs) return { open: false, cause: freezeAt(calendar, nowMs) ? 'Freeze' : 'Window', opensAtMs };
  const closesAtMs = firstClosedMs(calendar, nowMs, LOOKAHEAD_MS);
  return closesAtMs === Infinity ? { open: true } : { open: true, closesAtMs };
}

/** The earliest time from `fromMs` on with `neededMs` of open time left, or undefined if no window is that long. */
export function nextOpening(
  windows: readonly WindowSpec[],
  freezes: readonly FreezeSpec[],
  fromMs: number,
  neededMs: number,
): number | undefined {
  const calendar = calendarOf(windows, freezes);
  // Only the end of a freeze can bring an opening that the weeks before it did not have.
  const thawsMs = calendar.freezes.map(({ endMs }) => endMs).filter((endMs) => endMs > fromMs);
  let atMs = fromMs;
  for (const originMs of [fromMs, ...thawsMs.sort((a, b) => a - b)]) {
    atMs = firstOpenMs(calendar, Math.max(atMs, originMs));
    while (atMs < originMs + LOOKAHEAD_MS) {
      const closesAtMs = firstClosedMs(calendar, atMs, neededMs);
      if (closesAtMs - atMs >= neededMs) return atMs;
      atMs = firstOpenMs(calendar, closesAtMs);
    }
  }
  return undefined;
}

function firstOpenMs(calendar: Calendar, fromMs: number): number {
  const { windows } = calendar;
  const windowMs = windows.length === 0 ? fromMs : Math.min(...windows.map((next) => next(fromMs).startMs));
  const atMs = Math.max(fromMs, windowMs);
  const freeze = freezeAt(calendar, atMs);
  return freeze ? firstOpenMs(calendar, freeze.endMs) : atMs;
}

/** Windows that run into each other for longer than `withinMs` are taken to go on for ever. */
function firstClosedMs({ windows, freezes }: Calendar, openMs: number, withinMs: number): number {
  const frozenMs = Math.min(...freezes.map(({ startMs }) => startMs).filter((startMs) => startMs > openMs));
  if (windows.length === 0) return frozenMs;
  for (let atMs = openMs; atMs < frozenMs && atMs <= openMs + withinMs;) {
    const current = windows.map((next) => next(atMs)).filter(({ startMs }) => startMs <= atMs);
    if (current.length === 0) return atMs;
    atMs = Math.max(...current.map(({ endMs }) => endMs));
  }
  return frozenMs;
}

function freezeAt({ freezes }: Calendar, atMs: number): Interval | undefined {
  return freezes.find(({ startMs, endMs }) => startMs <= atMs && atMs < endMs);
}

function calendarOf(windows: readonly WindowSpec[], freezes: readonly FreezeSpec[]): Calendar {
  return {
    windows: windows.map(occurrencesOf),
    freezes: freezes.map(({ from, to }) => ({ startMs: Date.parse(from), endMs: Date.parse(to) })),
  };
}

/** The returned function is asked about later and later times, so it keeps its last answer while that holds. */
function occurrencesOf(window: WindowSpec): (afterMs: number) => Interval {
  const start = parseWindowStart(window.start);
  const lengthMs = parseDurationMs(window.length);
  if (!start || !lengthMs) throw new Error(`The window "${window.start}" was not validated.`);
  let last: Interval | undefined;
  return (afterMs) => {
    if (!last || last.endMs <= afterMs) {
      const startMs = firstStartAfterMs(start, window.timeZone, afterMs - lengthMs);
      last = { startMs, endMs: startMs + lengthMs };
    }
    return last;
  };
}

/** A start that the clocks skip comes as much later as they jumped. One that they repeat counts the first time. */
function firstStartAfterMs({ weekday, hour, minute }: WindowStart, zone: string, afterMs: number): number {
  const local = DateTime.fromMillis(afterMs, { zone });
  if (!local.isValid) throw new Error(`The time zone "${zone}" was not validated.`);
  // From yesterday, whose start a jump of the clocks may have pushed past midnight.
  for (
    let date = DateTime.utc(local.year, local.month, local.day).minus({ days: 1 });
    ;
    date = date.plus({ days: 1 })
  ) {
    if (weekday !== undefined && date.weekday !== weekday) continue;
    const wallTime = DateTime.fromObject({ year: date.year, month: date.month, day: date.day, hour, minute }, { zone });
    const startMs = Math.min(...wallTime.getPossibleOffsets().map((reading) => reading.toMillis()));
    if (startMs > afterMs) return startMs;
  }
}
