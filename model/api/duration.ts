const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 60e3, h: 3600e3 };
const TERM = String.raw`(\d+(?:\.\d*)?|\.\d+)(${Object.keys(UNIT_MS).join('|')})`;

export const DURATION_PATTERN = new RegExp(`^(?:0|(?:${TERM})+)$`);

/** A Go duration without a sign, such as `1h30m` or `1.5h`, in whole milliseconds. */
export function parseDurationMs(text: string): number | undefined {
  if (!DURATION_PATTERN.test(text)) return undefined;
  let totalMs = 0;
  for (const [, count, unit = ''] of text.matchAll(new RegExp(TERM, 'g'))) {
    totalMs += Number(count) * (UNIT_MS[unit] ?? 0);
  }
  return Number.isFinite(totalMs) ? Math.round(totalMs) : undefined;
}
