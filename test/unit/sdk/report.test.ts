import { defaultPayloadConverter } from '@temporalio/common';
import { expect, test } from 'vitest';
import { renderReportPage } from '../../../cli/render/report-page.js';
import { rolloutEventsIn } from '../../../starter/report-events.js';
import { buildReport } from '../../../starter/report.js';
import { CHROMIUM, launchBrowser } from '../../support/browser.js';
import { manifestWith } from '../../support/manifests.js';
import { ago, image, NOW_MS } from '../../support/statuses.js';

const MARKUP = '"><img src=x onerror="document.title=1"></td><script>document.title=2</script>';

const at = (second: number) => ago(100 - second);
const payloads = (...values: unknown[]) => ({
  payloads: values.map((value) => defaultPayloadConverter.toPayload(value)),
});
const event = (second: number, type: string, attributes: object) => ({
  eventTime: { seconds: Date.parse(at(second)) / 1000 },
  [`${type}EventAttributes`]: attributes,
});
const signal = (second: number, signalName: string, payload: unknown) =>
  event(second, 'workflowExecutionSignaled', { signalName, input: payloads(payload), identity: 'cli@laptop' });

function nodeReport(second: number, node: string, ticket: number, fields: object) {
  return signal(second, 'report', { rolloutId: 'run-1', node, ticket, ...fields });
}

function lastReport(second: number, node: string, ticket: number, ending: object, phases: Record<string, number>) {
  const steps = Object.entries(phases).map(([phase, from]) => ({ phase, at: at(from) }));
  const story = { image: image('b'), previousImage: image('a'), evictions: 3, phases: steps };
  return nodeReport(second, node, ticket, { end: { ending, story } });
}

const soak = { name: 'errors', value: 0.02, within: true, count: 7, lowest: 0.01, highest: 0.04 };
const breach = { name: 'errors', value: 0.5, within: false, count: 1, lowest: 0.5, highest: 0.5 };
const updated = lastReport(80, 'n1', 3, { kind: 'updated' }, { Draining: 40, Rebooting: 50, Verifying: 75 });
const events = [
  event(0, 'workflowExecutionStarted', { identity: 'oncall@laptop', input: payloads(manifestWith({})) }),
  event(1, 'activityTaskScheduled', {
    activityType: { name: 'callPoolHook' },
    input: payloads({ hook: { type: 'initialize-rollout', name: 'ticket', url: 'https://ops.example/gate' } }),
  }),
  event(1, 'activityTaskScheduled', { activityType: { name: 'runAnalysis' } }),
  event(2, 'activityTaskScheduled', { activityType: { name: 'runAnalysis' } }),
  event(2, 'activityTaskCompleted', {
    scheduledEventId: 2,
    result: payloads({ kind: 'news', cause: { message: MARKUP } }),
  }),
  signal(20, 'pause', { by: 'oncall', reason: MARKUP }),
  signal(21, 'skipNode', { nod: 'n9' }),
  signal(22, 'approve', { batch: 1 }),
  signal(23, 'report', 'sent by hand'),
  lastReport(30, 'n1', 1, { kind: 'putOff', cause: { message: 'too slow' } }, { Staging: 0, Draining: 10 }),
  nodeReport(35, 'n2', 2, { phase: 'Staged' }),
  nodeReport(36, 'n8', 9, { phase: 'Staged', rolloutId: 'another' }),
  updated,
  { ...updated, eventTime: event(82, '', {}).eventTime },
  event(84, 'activityTaskCanceled', { scheduledEventId: 3, details: payloads({ readings: [soak] }) }),
  event(85, 'activityTaskCompleted', { scheduledEventId: 4, result: payloads({ readings: [breach] }) }),
  nodeReport(90, 'n2', 2, { phase: 'Failed', sequence: 5 }),
  // From a worker that was frozen.
  nodeReport(91, 'n2', 2, { phase: 'Rebooting', sequence: 4 }),
  event(95, 'workflowExecutionCancelRequested', { identity: 'oncall', cause: 'enough' }),
];

const runs = { rolloutId: 'run-1', runIds: ['run-1'], isComplete: true };
const record = { pool: 'workers', runId: 'run-1', state: 'Running' as const, startedAt: at(0) };
const report = buildReport(record, { ...runs, events: rolloutEventsIn(events as never) }, NOW_MS);

test('it has who paused a rollout that began paused', () => {
  const input = payloads(manifestWith({}), { paused: { by: 'oncall', reason: 'incident' } });
  const [, pause] = rolloutEventsIn([event(0, 'workflowExecutionStarted', { input })] as never);
  expect(pause.entry).toEqual({ at: at(0), name: 'pause', by: 'oncall', reason: 'incident' });
});

test('it has who asked for what, the readings and the hooks', () => {
  expect(report.requests).toEqual([
    { at: at(0), name: 'start', by: 'oncall@laptop', subject: 'quay.io/acme/os:stable' },
    { at: at(20), name: 'pause', by: 'oncall', reason: MARKUP },
    { at: at(21), name: 'skipNode', by: 'cli@laptop', subject: expect.stringContaining('a bad payload: node') },
    { at: at(22), name: 'approve', by: 'cli@laptop', subject: 'batch 1' },
    { at: at(95), name: 'abort', by: 'oncall', reason: 'enough' },
  ]);
  expect(report.readings).toEqual([
    { from: at(1), at: at(84), ...soak },
    { from: at(2), at: at(85), ...breach },
  ]);
  expect(report.hooks).toEqual([{ at: at(2), name: 'initialize-rollout ticket', passed: false, problem: MARKUP }]);
});

test("a node's workflows are joined, a repeated report counts once, and one under way runs until now", () => {
  expect(report.nodes).toMatchObject([
    { name: 'n1', ending: 'updated', imageBefore: image('a'), imageAfter: image('b'), evictions: 6 },
    { name: 'n2', ending: 'unfinished', imageAfter: undefined },
  ]);
  expect(report.secondsByPhase).toEqual({
    Staging: 10,
    Staged: 55,
    Draining: 30,
    Rebooting: 25,
    Verifying: 5,
    Failed: 10,
  });
});

test.skipIf(!CHROMIUM)(
  'in a browser, the page is to scale, loads nothing, and keeps text as text',
  async ({ onTestFinished }) => {
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const requested: string[] = [];
    page.on('request', (request) => requested.push(request.url()));
    await page.setContent(renderReportPage(report, NOW_MS));

    const row = page.getByRole('table', { name: 'Nodes' }).getByRole('row', { name: 'n1' });
    const track = await row.locator('.track').boundingBox();
    const reboot = await row.getByTitle('Rebooting for 25s').boundingBox();
    if (!track || !reboot) throw new Error('The timeline is not visible.');
    expect((reboot.x - track.x) / track.width).toBeCloseTo(0.5);
    expect(reboot.width / track.width).toBeCloseTo(0.25);

    expect(await page.getByText(MARKUP, { exact: true }).count()).toBe(2);
    expect(await page.locator('img, script').count()).toBe(0);
    expect(await page.title()).toBe('Rollout of workers');
    expect(requested).toEqual([]);
  },
);
