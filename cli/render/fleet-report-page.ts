import type { ClusterPhase, FleetReport, Timeline } from '../../model/fleet/status.js';
import { timestamp } from '../../model/status/status.js';
import { html, type Content } from './html.js';
import { clock, duration, shortenDigests } from './layout.js';
import {
  factList,
  haltMarks,
  note,
  page,
  phaseSpan,
  problem,
  REQUEST_HEADINGS,
  requestMarks,
  requestRow,
  section,
  swatch,
  time,
  timeAxis,
  track,
} from './report-parts.js';

const PHASES: Partial<Record<ClusterPhase, string>> = {
  Starting: 'told to pull the image',
  Queued: 'waiting for a slot',
  Waiting: 'waiting for something of its own, such as a window',
  Rolling: 'updating its nodes',
  Done: 'Ready on the image',
  Suspect: 'unhealthy, within its grace',
  Failed: 'halted, rolled back or unhealthy',
  Offline: 'not answering',
  RollingBack: 'going back',
};

export function renderFleetReportPage(report: FleetReport, nowMs: number): string {
  const { fleet, phase, image, startedAt, startedBy, summary, halts, requests = [], clusters, steps } = report;
  const times = [summary?.finishedAt ?? timestamp(nowMs), ...clusters.map(({ since }) => since)].map((at) =>
    Date.parse(at),
  );
  const lengthMs = Math.max(1, Math.max(...times) - Date.parse(startedAt));
  // A little longer than the last change, so that the phase which it began can be seen.
  const shownMs = lengthMs * 1.03;
  const endsAt = timestamp(Date.parse(startedAt) + shownMs);
  const { place, axis } = timeAxis(startedAt, shownMs);
  const spans = (
    timeline: Timeline<string>,
    colourOf: (name: string) => string | undefined = (name) => name,
  ): Content =>
    timeline.map(({ phase, at }, index) =>
      phaseSpan(place, { phase, from: at, to: timeline[index + 1]?.at ?? endsAt }, colourOf(phase)),
    );
  const own = requests.filter(({ at }) => at >= startedAt);
  const isSoak = (step: string): boolean => step.endsWith(': soak');
  const soaks = track(spans(steps, (step) => (isSoak(step) ? 'Soak' : undefined)));
  const rows = [
    ...(steps.some(({ phase }) => isSoak(phase)) ? [['(soaks)', '', '', soaks]] : []),
    ...(own.length > 0 ? [['(requests)', '', '', requestMarks(place, own)]] : []),
    ...(halts.length > 0 ? [['(halts)', '', '', haltMarks(place, halts)]] : []),
    ...clusters.map(({ name, stage, phase, message, timeline }) => [
      name,
      stage,
      [phase === 'Failed' ? problem(phase) : phase, message && note(shortenDigests(message))],
      track(spans(timeline)),
    ]),
  ];
  const facts = {
    Image: image.ref,
    Digest: image.digest,
    Started: clock(startedAt),
    By: startedBy?.by,
    Reason: startedBy?.reason,
    Took: summary ? duration(Date.parse(summary.finishedAt) - Date.parse(startedAt)) : `${duration(lengthMs)} so far`,
  };
  const legend = Object.entries(PHASES).map(([name, meaning]) => [swatch(name), meaning]);
  return page(
    `Promotion in fleet ${fleet}`,
    phase,
    html`<p>${summary?.message ?? report.waits.map(({ message }) => message).join(' ')}</p>
      ${factList(facts)}
      ${section(
        'Halts',
        ['When', 'Cause'],
        halts.map(({ at, message }) => [time(at), problem(message)]),
      )}
      ${section('Requests', REQUEST_HEADINGS, own.map(requestRow))}
      ${section('Clusters', ['Cluster', 'Stage', 'Now', axis], rows)}
      ${section('Colours', ['Phase', 'What it means'], legend)}`,
  );
}
