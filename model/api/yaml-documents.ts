import {
  Composer,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  Parser,
  visit,
  type CST,
  type Document,
} from 'yaml';
import { MAX_NESTING, MAX_YAML_ALIASES, MAX_YAML_DOCUMENTS, MAX_YAML_LINES, MAX_YAML_TOKENS } from './limits.js';
import type { Problem } from './problems.js';
import { clip, messageOf } from '../text/text.js';

const TOO_MANY_ALIASES = `a document may expand at most ${MAX_YAML_ALIASES} aliases`;
const LEXEME_LIMITS = [
  { pattern: /^\r?\n$/, most: MAX_YAML_LINES, what: 'lines' },
  { pattern: /^(---|\.\.\.)$/, most: MAX_YAML_DOCUMENTS, what: 'documents' },
  // White space and the lexer's own marks do not count.
  { pattern: /^(?!\s|\p{Cc}$)/u, most: MAX_YAML_TOKENS, what: 'keys, values and punctuation marks' },
];

export interface YamlDocument {
  value: unknown;
  /** The line of the field, or of the nearest thing around it that exists. */
  lineOf(path: Problem['path']): number;
}

export class YamlError extends Error {
  override readonly name = 'YamlError';

  constructor(
    message: string,
    readonly line: number,
  ) {
    super(message);
  }
}

/** Reads YAML, and so JSON. Throws `YamlError`, which quotes no value: a Secret may share the file. */
export function parseYamlDocuments(text: string): YamlDocument[] {
  const lines = new LineCounter();
  const lineAt = (offset: number): number => lines.linePos(offset).line;
  // The library's own check for duplicate keys takes quadratic time and does not name the key.
  const composer = new Composer({ schema: 'core', merge: true, uniqueKeys: false, logLevel: 'error' });
  return withoutStackTraces(() => [...composer.compose(tokensOf(text, lines))]).map((document) => {
    const [error] = document.errors;
    if (error) throw syntaxError(error.message, text, lineAt(error.pos[0]));
    checkKeysAndAliases(document, lineAt);
    const lineOf = (path: Problem['path']): number => lineAt(offsetOf(document.contents, path) ?? document.range[0]);
    try {
      return { value: document.toJS({ maxAliasCount: MAX_YAML_ALIASES + 1 }) as unknown, lineOf };
    } catch (cause) {
      const isExcess = /Excessive alias/.test(messageOf(cause));
      throw new YamlError(isExcess ? TOO_MANY_ALIASES : `not valid YAML: ${messageOf(cause)}`, lineOf([]));
    }
  });
}

/** The library makes an Error for every mistake in a file, and a million stack traces take many seconds. */
function withoutStackTraces<Result>(work: () => Result): Result {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 0;
  try {
    return work();
  } finally {
    Error.stackTraceLimit = limit;
  }
}

/** Common mistakes in pasted text, which the library's message would not name. */
const PASTE_MISTAKES: [RegExp, string][] = [
  [/\u00A0/, 'this line has a no-break space; type a plain one'],
  [/^\s*```/, 'remove the Markdown fence'],
  [/^\s*\/[/*]/, 'a YAML comment starts with #; in JSON, look for an unclosed comment or a mistake before it'],
];

function syntaxError(message: string, text: string, line: number): YamlError {
  const source = text.split('\n')[line - 1] ?? '';
  // The library quotes the source after a colon, or from a backslash on.
  const cause = PASTE_MISTAKES.find(([pattern]) => pattern.test(source))?.[1] ?? message.replace(/(: | \\).*/s, '');
  return new YamlError(`not valid YAML or JSON: ${cause}`, line);
}

/** Checks the depth as it goes, because the later steps are recursive. */
function* tokensOf(text: string, lines: LineCounter): Generator<CST.Token> {
  const parser = new Parser(lines.addNewLine);
  lines.addNewLine(0);
  for (const lexeme of lexemesOf(text)) {
    yield* parser.next(lexeme);
    // The stack also holds the document and the current scalar.
    if (parser.stack.length > MAX_NESTING + 2) {
      throw new YamlError(`nested deeper than the limit of ${MAX_NESTING} levels`, lines.linePos(parser.offset).line);
    }
  }
  yield* parser.end();
}

/** Lexing is cheap, so tokens are counted before any is parsed. */
function lexemesOf(text: string): string[] {
  const lexemes: string[] = [];
  const limits = LEXEME_LIMITS.map((limit) => ({ ...limit, count: 0 }));
  for (const lexeme of new Lexer().lex(text)) {
    const limit = limits.find(({ pattern }) => pattern.test(lexeme));
    if (limit && ++limit.count > limit.most) throw new Error(`has more than the limit of ${limit.most} ${limit.what}`);
    lexemes.push(lexeme);
  }
  return lexemes;
}

function checkKeysAndAliases(document: Document, lineAt: (offset: number) => number): void {
  let aliases = 0;
  visit(document, {
    Alias(_, alias) {
      const line = lineAt(startOf(alias) ?? 0);
      if (++aliases > MAX_YAML_ALIASES) throw new YamlError(TOO_MANY_ALIASES, line);
      if (!alias.resolve(document))
        throw new YamlError('this alias has no anchor; quote text that starts with *', line);
    },
    Map(_, map) {
      const firstLines = new Map<unknown, number>();
      for (const { key } of map.items) {
        // A merge key's value is a symbol.
        if (!isScalar(key) || typeof key.value === 'symbol') continue;
        const [name, line] = [String(key.value), lineAt(startOf(key) ?? 0)];
        const firstLine = firstLines.get(name);
        if (firstLine) {
          throw new YamlError(`the key ${JSON.stringify(clip(name, 80))} was already set on line ${firstLine}`, line);
        }
        firstLines.set(name, line);
      }
    },
  });
}

function offsetOf(node: unknown, [step, ...rest]: Problem['path']): number | undefined {
  if (isSeq(node) && typeof step === 'number') return offsetOf(node.items[step], rest) ?? startOf(node.items[step]);
  const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
  return pair && (offsetOf(pair.value, rest) ?? startOf(pair.key));
}

function startOf(node: unknown): number | undefined {
  return isNode(node) ? node.range?.[0] : undefined;
}
