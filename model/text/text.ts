export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** It does not cut between the two halves of a surrogate pair, such as an emoji. */
export function clip(text: string, maxLength: number): string {
  return wellFormed(text.length <= maxLength ? text : `${text.slice(0, maxLength - 1).replace(/\p{Cs}$/u, '')}…`);
}

/** Room for the longest error that the daemon reports, and our sentence around it. */
const MAX_CAUSE_LENGTH = 2_000;

/** A chain of errors has its root cause at the end, so this cuts from the middle. */
export function clipCause(text: string, maxLength = MAX_CAUSE_LENGTH): string {
  if (text.length <= maxLength) return wellFormed(text);
  const kept = Math.floor(maxLength / 2);
  return clip(text, maxLength - kept) + wellFormed(text.slice(-kept).replace(/^\p{Cs}/u, ''));
}

/** The text as the API server would store it: with U+FFFD for each half of a surrogate pair that stands alone. */
export function wellFormed(text: string): string {
  return text.replace(/\p{Cs}/gu, '\ufffd');
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** "a, b, c and 7 more": short at any fleet size. `total` is for a list that was capped earlier. */
export function listSome(names: readonly string[], shown = 3, total = names.length): string {
  const rest = total - Math.min(shown, names.length);
  return names.slice(0, shown).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}
