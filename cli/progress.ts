import { json, plain } from '../model/text/plain.js';
import type { RolloutStatus } from '../model/status/status.js';
import { withClusterFlags } from './cluster-flags.js';
import { renderChanges } from './render/changes.js';
import { clock, paint, paragraphs, wrap } from './render/layout.js';
import { renderStatus } from './render/status.js';
import { isInteractive, LiveArea, viewOf } from './terminal.js';

/** The times on the screen move on even when the status does not. */
const REDRAW_MS = 1_000;

/** Shows a rollout as it goes. */
export interface Progress {
  update(status: RolloutStatus): void;
  /** Something to know until the next status, such as a missing worker. */
  warn(text: string): void;
  /** A line that stays. */
  note(text: string): void;
  end(): void;
}

export function openProgress(output = 'text'): Progress {
  if (output === 'json') return asLines((_, status) => [json(status, 0)], console.error);
  if (isInteractive()) return onScreen();
  return asLines((before, status) => renderChanges(before, status, Date.now()).map(withClusterFlags), console.log);
}

function asLines(
  linesFor: (before: RolloutStatus | undefined, status: RolloutStatus) => string[],
  printAside: (line: string) => void,
): Progress {
  let before: RolloutStatus | undefined;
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

function onScreen(): Progress {
  const area = new LiveArea();
  let latest: RolloutStatus | undefined;
  let warning = '';
  const screen = (): string => {
    const view = viewOf();
    const banner = wrap(warning, 0, view).map((line) => paint(line, 'bad', view));
    return withClusterFlags(paragraphs(banner, latest ? [renderStatus(latest, view)] : []));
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
      area.keep(screen());
    },
  };
}
