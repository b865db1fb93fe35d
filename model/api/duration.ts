import parseDuration from 'parse-duration';

const TERM = String.raw`(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)`;

/** Go's grammar, which the CRD enforces too. The library alone would also take days, spaces and signs. */
export const DURATION_PATTERN = new RegExp(`^(?:0|(?:${TERM})+)$`);

/** A Go duration without a sign, such as `1h30m` or `1.5h`, in whole milliseconds. */
export function parseDurationMs(text: string): number | undefined {
  if (!DURATION_PATTERN.test(text)) return undefined;
  // Go takes both the Greek mu and the micro sign, and the library only the latter.
  const totalMs = parseDuration(text.replaceAll('μ', 'u')) ?? NaN;
  return Number.isFinite(totalMs) ? Math.round(totalMs) : undefined;
}
