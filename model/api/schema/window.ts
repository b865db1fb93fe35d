import { z } from 'zod';
import { DURATION_PATTERN, parseDurationMs } from '../duration.js';
import { section, serverRule } from './fields.js';
import { parseWindowStart, WINDOW_START_PATTERN } from '../window-start.js';

const HOUR_MS = 3_600_000;
const START_RULE = 'must be a 24-hour time such as "23:00", or a three-letter day and a time such as "Sat 23:00"';
const ORDER_RULE = 'a freeze must end after it begins';

function isTimeZone(name: string): boolean {
  // Newer versions of Node also take offsets such as +02:00; every worker must give the same answer.
  if (!/^[A-Za-z]/.test(name)) return false;
  try {
    new Intl.DateTimeFormat('en-US', { timeZone: name });
    return true;
  } catch {
    return false;
  }
}

const window = section({
  start: z
    .string()
    .regex(new RegExp(WINDOW_START_PATTERN), { error: START_RULE, abort: true })
    .refine((start) => parseWindowStart(start) !== undefined, START_RULE)
    .describe('When the window opens: "23:00" for every day, "Sat 23:00" for every week.'),
  length: z
    .string()
    .regex(new RegExp(DURATION_PATTERN), {
      error: 'must be a duration such as 4h or 1h30m; there is no unit for days',
      abort: true,
    })
    .describe('How long it stays open, such as 4h or 1h30m: under 24h if daily, under 168h if weekly.'),
  timeZone: z
    .string()
    .refine(isTimeZone, 'must be an IANA time zone such as Europe/Berlin')
    .default('UTC')
    .describe('The IANA time zone of start.'),
}).superRefine(({ start, length }, context) => {
  const opening = parseWindowStart(start);
  if (!opening) return;
  const [period, limitHours] = opening.weekday ? ['weekly', 168] : ['daily', 24];
  const lengthMs = parseDurationMs(length) ?? 0;
  if (lengthMs > 0 && lengthMs < limitHours * HOUR_MS) return;
  const message = `must be over 0 and under ${limitHours}h for a ${period} window`;
  context.addIssue({ code: 'custom', path: ['length'], message });
});

const instant = z.iso.datetime({
  offset: true,
  abort: true,
  error: ({ input }) =>
    input === undefined ? undefined : 'must be a date and time with a zone, such as 2027-12-20T00:00:00Z',
});

const freeze = section({
  from: instant.describe('When the freeze begins, such as 2027-12-20T00:00:00Z.'),
  to: instant.describe('When it ends.'),
})
  .refine(({ from, to }) => Date.parse(from) < Date.parse(to), { path: ['to'], error: ORDER_RULE })
  .meta(serverRule('self.from < self.to', ORDER_RULE));

export type WindowSpec = z.output<typeof window>;
export type FreezeSpec = z.output<typeof freeze>;
export const windowSchema = (): z.ZodType<WindowSpec> => window;
export const freezeSchema = (): z.ZodType<FreezeSpec> => freeze;
