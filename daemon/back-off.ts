const FIRST_RETRY_MS = 1_000;

/** Doubles with each failure. The jitter keeps a fleet that failed together from retrying together. */
export function backOffMs(failures: number, longestMs: number): number {
  return Math.min(FIRST_RETRY_MS * 2 ** (failures - 1), longestMs) * (0.75 + Math.random() / 4);
}
