import type { NodePhase } from '../../model/status/status.js';
import type { FailureEntry, NodeEntry, RolloutReport } from '../../starter/report.js';
import { html, type Content, type Markup } from './html.js';
import { clock, duration, shortenDigests } from './layout.js';
import { imageSection } from './report-images.js';
import {
  factList,
  haltMarks,
  page,
  percent,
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
  verdict,
  type Place,
} from './report-parts.js';

const PHASES: Record<NodePhase, string> = {
  Staging: 'pulling the image, in service',
  Staged: 'waiting for a slot, in service',
  Draining: 'checks, hooks and evictions',
  Drained: 'waiting for permission',
  Rebooting: 'until the new boot is seen',
  Verifying: 'until it is healthy and back in service',
  Failed: 'holding its slot',
  Releasing: 'being restored, or uncordoned after checks and hooks',
};

const ENDINGS: Record<NodeEntry['ending'], string> = {
  updated: 'updated',
  unchanged: 'needed nothing',
  returned: 'restored',
  putOff: 'put off',
  leftCordoned: 'left cordoned',
  gone: 'deleted',
  unfinished: 'unfinished',
};

const OUTCOMES: Record<FailureEntry['outcome'], string> = {
  failed: 'failed',
  putOff: 'put off',
  notCleanedUp: 'not cleaned up',
};

const LACKS_RESOURCES = 'The cluster could not be read, so requests that the controller answered itself are missing.';

export function renderReportPage(report: RolloutReport, nowMs: number): string {
  const { pool, state, requests, readings, halts, failures } = report;
  const endMs = report.finishedAt ? Date.parse(report.finishedAt) : nowMs;
  const lengthMs = Math.max(1, endMs - Date.parse(report.startedAt));
  const halted = halts.map(({ at, message, nodes }) => [
    time(at),
    // The message quotes the first node's cause.
    [problem(message), nodes.slice(1).map(({ node, message }) => html`<div>${node}: ${message}</div>`)],
  ]);
  const failed = failures.map(({ at, node, outcome, reason, message }) => [
    time(at),
    node,
    OUTCOMES[outcome],
    reason,
    message,
  ]);
  const changed = requests.flatMap(({ at, changes = [], result }) =>
    changes.map(({ path, from, to }) => [time(at), path, value(from), value(to), verdict(result)]),
  );
  const read = readings.map(({ from, at, name, count, lowest, highest, value, within }) => [
    time(from),
    duration(Date.parse(at) - Date.parse(from)),
    name,
    count,
    lowest,
    highest,
    value,
    within ? 'within bounds' : problem('out of bounds'),
  ]);
  return page(
    `Rollout of ${pool}`,
    state,
    html`
      ${overview(report, lengthMs)} ${report.images.map(imageSection)} ${section('Halts', ['When', 'Cause'], halted)}
      ${section('Failures', ['When', 'Node', 'Outcome', 'Reason', 'Cause'], failed)}
      ${section('Requests', REQUEST_HEADINGS, requests.map(requestRow))}
      ${section('Spec changes', ['When', 'Field', 'From', 'To', 'Answer'], changed)}
      ${section('Where the time went', ['Phase', 'What it covers', 'Node time', ''], timeSpent(report))}
      ${section('Analysis', ['From', 'For', 'Query', 'Readings', 'Lowest', 'Highest', 'Last', 'Verdict'], read)}
      ${section('Hooks', ['When', 'Node', 'Hook', 'Result'], hookRows(report))} ${timeline(report, lengthMs)}
    `,
  );
}

function overview(report: RolloutReport, lengthMs: number): Markup {
  const { outcome, startedAt, finishedAt, rolloutId, isComplete, lacksResources } = report;
  const start = report.requests.find(({ name }) => name === 'start');
  const facts = {
    Image: outcome?.ref,
    Digest: outcome?.digest,
    Started: clock(startedAt),
    By: start?.by,
    Reason: start?.reason,
    Took: `${duration(lengthMs)}${finishedAt ? '' : ' so far'}`,
    'Rollout ID': rolloutId,
  };
  return html`<p>${outcome?.message}</p>
    ${!isComplete && html`<p>${problem('Temporal has deleted the first part of this rollout.')}</p>`}
    ${lacksResources && html`<p>${problem(LACKS_RESOURCES)}</p>`} ${factList(facts)}`;
}

function hookRows({ hooks, nodes }: RolloutReport): Content[][] {
  const all = [
    ...hooks.map((hook) => ({ ...hook, node: '' })),
    ...nodes.flatMap(({ name, hooks }) => hooks.map((hook) => ({ ...hook, node: name }))),
  ].sort((a, b) => a.at.localeCompare(b.at));
  const lacking = nodes.filter(({ lacksHooks }) => lacksHooks);
  return [
    ...lacking.map(({ name }) => ['', name, '', problem('Temporal has deleted a history of this node.')]),
    ...all.map((hook) => [
      time(hook.at),
      hook.node,
      hook.name,
      hook.passed ? 'passed' : problem(hook.problem ?? 'failed'),
    ]),
  ];
}

function timeSpent({ secondsByPhase }: RolloutReport): Content[][] {
  const longest = Math.max(...Object.values(secondsByPhase));
  return Object.entries(PHASES).flatMap(([phase, meaning]) => {
    const seconds = secondsByPhase[phase as NodePhase];
    if (!seconds) return [];
    const bar = html`<span data-phase="${phase}" style="width: ${percent(seconds / longest)}"></span>`;
    return [[swatch(phase), meaning, duration(seconds * 1000), track(bar)]];
  });
}

function timeline({ startedAt, requests, halts, nodes }: RolloutReport, lengthMs: number): Content {
  if (nodes.length === 0) return html`<p>No node has been touched.</p>`;
  const { place, axis } = timeAxis(startedAt, lengthMs);
  const headings = ['Node', 'Before', 'After', 'Evictions', 'Result', axis];
  const rows = [
    ['(requests)', '', '', '', '', requestMarks(place, requests)],
    ...(halts.length > 0 ? [['(halts)', '', '', '', '', haltMarks(place, halts)]] : []),
    ...nodes.map((node) => nodeRow(node, place)),
  ];
  return section('Nodes', headings, rows);
}

function nodeRow(node: NodeEntry, place: Place): Content[] {
  const spans = node.spans.map((span) => phaseSpan(place, span, span.phase));
  const result = node.problem ? problem(`${ENDINGS[node.ending]}: ${node.problem}`) : ENDINGS[node.ending];
  return [node.name, image(node.imageBefore), image(node.imageAfter), node.evictions, result, track(spans)];
}

const value = (field: unknown): Content =>
  field === undefined ? 'unset' : html`<samp>${JSON.stringify(field)}</samp>`;

function image(reference: string | undefined): Content {
  return reference && html`<code title="${reference}">${shortenDigests(reference).replace(/.*:/, '')}</code>`;
}
