const JSON_TOKEN = /"[^"\\\n]*(?:\\.[^"\\\n]*)*"|[\s{}[\],:]+|-?\d[\d.eE+-]*|true|false|null/;
const COMMENT = /\/\/[^\n]*|\/\*[^]*?\*\//;
/** Sticky, so that it stops at the first thing that is not JSON. In YAML, `//` is part of a value such as a URL. */
const TOKEN_OR_COMMENT = new RegExp(`${JSON_TOKEN.source}|(${COMMENT.source})`, 'gy');

/** Blanks the comments of JSON, so that everything else keeps its line. YAML is left as it is. */
export function blankJsonComments(text: string): string {
  return text.replace(TOKEN_OR_COMMENT, (token, comment?: string) => comment?.replace(/[^\n]+/g, ' ') ?? token);
}
