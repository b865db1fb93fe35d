const WEEKDAYS = ['mon', 'tue', 'wed', 'thu', 'fri', 'sat', 'sun'];

export const WINDOW_START_PATTERN = /^(?:([A-Za-z]{3}) +)?([01]?[0-9]|2[0-3]):([0-5][0-9])$/;

export interface WindowStart {
  /** 1 is Monday. Unset for a daily window. */
  weekday?: number;
  hour: number;
  minute: number;
}

/** `23:00` or `Sat 23:00`. Stricter than locksmith, which reads `2:00pm` as two in the morning. */
export function parseWindowStart(text: string): WindowStart | undefined {
  const match = WINDOW_START_PATTERN.exec(text);
  if (!match) return undefined;
  const [, day, hour, minute] = match;
  const time = { hour: Number(hour), minute: Number(minute) };
  if (day === undefined) return time;
  const weekday = WEEKDAYS.indexOf(day.toLowerCase()) + 1;
  return weekday > 0 ? { weekday, ...time } : undefined;
}
