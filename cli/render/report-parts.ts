/** What the reports of pools and of fleets are made of. */
import type { RequestEntry } from '../../starter/report.js';
import { html, type Content, type Markup } from './html.js';
import { clock, duration, shortenDigests } from './layout.js';
import { REPORT_STYLE } from './report-style.js';

/** One page that loads nothing and runs nothing. */
export function page(title: string, state: string, body: Markup): string {
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'" />
        <meta name="viewport" content="width=device-width" />
        <title>${title}</title>
        ${REPORT_STYLE}
      </head>
      <body>
        <h1>${title}: ${state}</h1>
        ${body}
      </body>
    </html>`.source;
}

/** A fact with no text is left out. */
export function factList(facts: Record<string, string | undefined>): Markup {
  return html`<dl>
    ${Object.entries(facts).map(
      ([label, text]) =>
        text &&
        html`<dt>${label}</dt>
          <dd>${text}</dd>`,
    )}
  </dl>`;
}

/** Where a stretch of time lies on the page's one time axis, as CSS. */
export type Place = (from: string, to: string) => string;

export function timeAxis(startedAt: string, lengthMs: number): { place: Place; axis: Markup } {
  const share = (at: string): number => Math.min(1, Math.max(0, (Date.parse(at) - Date.parse(startedAt)) / lengthMs));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((part) => html`<span>${duration(part * lengthMs)}</span>`);
  return {
    place: (from, to) => `left: ${percent(share(from))}; width: ${percent(share(to) - share(from))}`,
    axis: html`<div class="axis">${ticks}</div>`,
  };
}

/** One phase on the time axis. `colour` is a `data-phase` of the style sheet. */
export function phaseSpan(
  place: Place,
  { phase, from, to }: Record<'phase' | 'from' | 'to', string>,
  colour: string | undefined,
): Markup {
  const title = `${phase} for ${duration(Date.parse(to) - Date.parse(from))} from ${clock(from)}`;
  return html`<span data-phase="${colour}" style="${place(from, to)}" title="${title}"></span>`;
}

export function requestMarks(place: Place, requests: readonly { at: string; name: string }[]): Markup {
  return track(requests.map(({ at, name }) => mark(place, 'request', name, at)));
}

export function haltMarks(place: Place, halts: readonly { at: string }[]): Markup {
  return track(halts.map(({ at }) => mark(place, 'halt', 'Halted', at)));
}

function mark(place: Place, kind: string, label: string, at: string): Markup {
  return html`<span class="${kind}" style="${place(at, at)}" title="${label} at ${clock(at)}"></span>`;
}

export const REQUEST_HEADINGS = ['When', 'What', 'About', 'Who', 'Why', 'Answer'];

export function requestRow({
  at,
  name,
  subject,
  by,
  verified,
  resource,
  reason,
  result,
  message,
}: RequestEntry): Content[] {
  const standing = note(`${verified ? 'verified' : 'unverified'}${resource ? `, request ${resource.name}` : ''}`);
  const about = subject && html`<span title="${subject}">${shortenDigests(subject)}</span>`;
  return [time(at), name, about, [by, standing], reason, [verdict(result), message && note(shortenDigests(message))]];
}

export function verdict(result: RequestEntry['result']): Content {
  return result === 'Refused' ? problem(result) : (result ?? 'None on record');
}

/** A table, or nothing when there are no rows. */
export function section(title: string, headings: Content[], rows: Content[][]): Content {
  if (rows.length === 0) return false;
  return html`<h2>${title}</h2>
    <table aria-label="${title}">
      <thead>
        <tr>
          ${headings.map((heading) => html`<th>${heading}</th>`)}
        </tr>
      </thead>
      <tbody>
        ${rows.map(
          (row) =>
            html`<tr>
              ${row.map((cell) => html`<td>${cell}</td>`)}
            </tr>`,
        )}
      </tbody>
    </table>`;
}

export const track = (spans: Content): Markup => html`<div class="track">${spans}</div>`;
export const time = (at: string): Markup => html`<time>${clock(at)}</time>`;
export const problem = (text: string): Markup => html`<span class="problem">${text}</span>`;
export const note = (text: string): Markup => html`<div class="note">${text}</div>`;
export const swatch = (phase: string): Markup => html`<span class="swatch" data-phase="${phase}"></span>${phase}`;
export const percent = (share: number): string => `${(100 * share).toFixed(3)}%`;
