/** Control characters, which start escape sequences, and the marks that reverse the direction of text. */
const UNSAFE = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Text from a cluster or a user, made safe for one line of a terminal. */
export function plain(text: string): string {
  return text.replace(/[\t\r\n]+/g, ' ').replace(UNSAFE, '\ufffd');
}

/** The same for a message that has lines of its own. */
export function plainLines(text: string): string {
  return text.split('\n').map(plain).join('\n');
}

/** JSON escapes only the lower control characters by itself. */
export function json(value: unknown, indent = 2): string {
  const escape = (mark: string): string =>
    mark === '\n' ? mark : `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value, undefined, indent).replace(UNSAFE, escape);
}

/** For commands that get pasted into shells. */
export function shellWord(text: string): string {
  return /^[\w/][\w./:@-]*$/.test(text) ? text : `'${plain(text).replaceAll("'", String.raw`'\''`)}'`;
}
