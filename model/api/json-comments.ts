const JSON_TOKEN = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|[\s{}[\],:]+|-?\d[\d.eE+-]*|true|false|null/;
const COMMENT = /\/\/[^\n]*|\/\*[^]*?\*\//;
const DOCUMENT_START = /^---\s/;
/** Takes the rest of the text, or each later document would search it for the end again. */
const UNCLOSED_COMMENT = /\/\*[^]*/;
/** From the first thing that is not JSON to the next document. In YAML, `//` is part of a value such as a URL. */
const YAML = /[^]+?(?=^---\s)/;
const PIECES = [DOCUMENT_START, JSON_TOKEN, new RegExp(`(${COMMENT.source})`), UNCLOSED_COMMENT, YAML];
/** Sticky, so that it stops at YAML that no document follows. */
const TOKEN_OR_COMMENT = new RegExp(PIECES.map(({ source }) => source).join('|'), 'gmy');

/**
 * Blanks the comments of JSON, so that everything else keeps its line. The libraries would cut YAML's unquoted URLs at
 * `//`, and cannot be given only the JSON: YAML may open with `{` too, and a comment may hold a `---`.
 */
export function blankJsonComments(text: string): string {
  return text.replace(TOKEN_OR_COMMENT, (token, comment?: string) => comment?.replace(/[^\n]+/g, ' ') ?? token);
}
