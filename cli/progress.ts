import { json, plain } from '../model/text/plain.js';
import type { RolloutStatus } from '../model/status/status.js';
import { withClusterFlags } from './cluster-flags.js';
import { renderChanges } from './render/changes.js';
import { clock, paint, paragraphs, wrap, type View } from './render/layout.js';
import { renderStatus } from './render/status.js';
import { isInteractive, LiveArea, viewOf } from './terminal.js';

/** The times on the screen move on even when the status does not. */
const REDRAW_MS = 1_000;

/** Shows a rollout as it goes. */
export interface Progress<Status = RolloutStatus> {
  update(status: Status): void;
  /** Something to know until the next status, such as a missing worker. */
  warn(text: string): void;
  /** A line that stays. */
  note(text: string): void;
  end(): void;
}

export interface Renderers<Status> {
  screen(status: Status, view: View): string;
  /** For logs: what is new since the status before. */
  changes(before: Status | undefined, status: Status, nowMs: number): string[];
}

export function openProgress(output?: string): Progress {
  return openProgressOf({ screen: renderStatus, changes: renderChanges }, output);
}

export function openProgressOf<Status>(render: Renderers<Status>, output = 'text'): Progress<Status> {
  if (output === 'json') return asLines((_, status) => [json(status, 0)], console.error);
  if (isInteractive()) return onScreen(render);
  return asLines((before, status) => render.changes(before, status, Date.now()).map(withClusterFlags), console.log);
}

function asLines<Status>(
  linesFor: (before: Status | undefined, status: Status) => string[],
  printAside: (line: string) => void,
): Progress<Status> {
  let before: Status | undefined;
  let warning: string | undefined;
  const note = (text: string): void => printAside(`${clock(Date.now())} ${withClusterFlags(plain(text))}`);
  return {
    update(status) {
      for (const line of linesFor(before, status)) console.log(line);
      [before, warning] = [status, undefined];
    },
    warn(text) {
      if (text !== warning) note(`warning: ${(warning = text)}`);
    },
    note,
    end: () => undefined,
  };
}

function onScreen<Status>(render: Renderers<Status>): Progress<Status> {
  const area = new LiveArea();
  let latest: Status | undefined;
  let warning = '';
  const screen = (): string => {
    const view = viewOf();
    const banner = wrap(warning, 0, view).map((line) => paint(line, 'bad', view));
    return withClusterFlags(paragraphs(banner, latest ? [render.screen(latest, view)] : []));
  };
  const timer = setInterval(() => area.draw(screen()), REDRAW_MS).unref();
  return {
    update(status) {
      [latest, warning] = [status, ''];
      area.draw(screen());
    },
    warn(text) {
      warning = text;
      area.draw(screen());
    },
    note: (text) => area.keep(wrap(text, 0, viewOf()).join('\n')),
    end() {
      clearInterval(timer);
      if (latest ?? warning) area.keep(screen());
    },
  };
}
