import stringWidth from 'string-width';
import { json, plain } from '../model/text/plain.js';
import type { Notice } from '../model/status/status.js';
import { withClusterFlags } from './cluster-flags.js';
import type { View } from './render/layout.js';

const DEFAULT_COLUMNS = 80;

export type Stream = Pick<NodeJS.WriteStream, 'write'> &
  Partial<Pick<NodeJS.WriteStream, 'isTTY' | 'columns' | 'rows'>>;

export function isInteractive(stream: Stream = process.stdout, env = process.env): boolean {
  return stream.isTTY === true && env.TERM !== 'dumb';
}

export function viewOf(stream: Stream = process.stdout, env = process.env): View {
  const color = isInteractive(stream, env) && !env.NO_COLOR;
  return { columns: stream.columns || DEFAULT_COLUMNS, color, nowMs: Date.now() };
}

/** Prints a value as JSON, or as `render` shows it. */
export function show<T>(value: T, output: string, render: (value: T, view: View) => string): void {
  console.log(output === 'json' ? json(value) : withClusterFlags(render(value, viewOf())));
}

export function say(text: string): void {
  console.log(withClusterFlags(plain(text)));
}

const told = new Set<string>();

/** Prints each notice once, on standard error, where it does not disturb what scripts read. */
export function tell({ level, message }: Pick<Notice, 'level' | 'message'>): void {
  if (!told.has(message)) console.error(withClusterFlags(plain(level === 'warning' ? `warning: ${message}` : message)));
  told.add(message);
}

/**
 * Redraws the bottom lines of a terminal. log-update is not used, because it drops the top of a tall screen, which
 * holds the rollout's phase, and breaks the long commands that people paste. node:readline would write the move
 * and the text apart, which flickers.
 */
export class LiveArea {
  private rowsDrawn = 0;

  constructor(private readonly stream: Stream = process.stdout) {}

  /** The cursor cannot go back up past the top of the screen, so the text is cut to fit. */
  draw(text: string): void {
    const { columns } = viewOf(this.stream);
    const room = (this.stream.rows || Infinity) - 1;
    let [shown, rows] = ['', 0];
    for (const line of text.split('\n')) {
      const height = Math.max(1, Math.ceil(stringWidth(line) / columns));
      if (rows + height > room) break;
      [shown, rows] = [`${shown}${line}\n`, rows + height];
    }
    this.replaceWith(shown, rows);
  }

  /** Prints text that stays, in place of what was drawn. */
  keep(text: string): void {
    this.replaceWith(`${text}\n`, 0);
  }

  private replaceWith(text: string, rows: number): void {
    const upAndClear = this.rowsDrawn > 0 ? `\x1b[${this.rowsDrawn}F\x1b[J` : '';
    this.stream.write(upAndClear + text);
    this.rowsDrawn = rows;
  }
}
