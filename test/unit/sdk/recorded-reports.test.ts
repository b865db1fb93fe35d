import { historyFromJSON } from '@temporalio/common/proto-utils';
import { describe, expect, test } from 'vitest';
import { renderReportPage } from '../../../cli/render/report-page.js';
import { readEvents } from '../../../starter/report-events.js';
import { buildReport } from '../../../starter/report.js';
import { listRecordings, readRecording } from '../../support/histories.js';

const runIdOf = ({ history }) => history.events[0].workflowExecutionStartedEventAttributes.originalExecutionRunId;

/** The report of a recording's last rollout, from a Temporal that still has the runs that `isKept`. */
async function reportOf(name: string, isKept = (workflowId: string) => workflowId !== '') {
  const runs = readRecording(name);
  const fetched: string[] = [];
  const getHandle = (workflowId: string, runId: string) => ({
    fetchHistory() {
      fetched.push(workflowId);
      const run = runs.find((each) => each.workflowId === workflowId && runIdOf(each) === runId);
      return run && isKept(workflowId) ? historyFromJSON(run.history) : undefined;
    },
  });
  const gateway = { client: { workflow: { getHandle } }, find: async (read) => read() };
  const last = runs
    .filter(({ workflowId }) => workflowId.startsWith('pool/'))
    .toSorted((a, b) => Date.parse(a.history.events[0].eventTime) - Date.parse(b.history.events[0].eventTime))
    .at(-1);
  const { eventTime: startedAt } = last.history.events[0];
  const record = { pool: last.workflowId.slice('pool/'.length), runId: runIdOf(last), state: 'Running', startedAt };
  return { ...buildReport(record, await readEvents(gateway, record), Date.now()), fetched };
}

test.each(listRecordings().filter((name) => name.startsWith('0.1.0/')))('%s opens whole', async (name) => {
  const report = await reportOf(name);
  expect(report).toMatchObject({
    isComplete: true,
    requests: expect.arrayContaining([expect.objectContaining({ name: 'start' })]),
  });
  expect(report.nodes.filter(({ lacksHooks }) => lacksHooks)).toEqual([]);
  expect(renderReportPage(report, Date.now())).toContain(report.rolloutId);
});

describe.each(['0.1.0', '0.2.0'])('a rollout of %s', (version) => {
  test('that halted and was retried has the halt and the failure, and no node history is read', async () => {
    const { halts, failures, nodes, fetched } = await reportOf(`${version}/halted.json`);
    expect(nodes).toMatchObject([{ ending: 'updated' }]);
    expect(halts).toMatchObject([
      { message: expect.stringContaining(`Halted. Failed nodes hold every slot: ${nodes[0].name}.`) },
    ]);
    expect(failures).toMatchObject([{ node: nodes[0].name, outcome: 'failed', reason: 'OldImage' }]);
    expect(fetched).toHaveLength(1);
  });

  test('has the differences of its spec changes', async () => {
    const { requests } = await reportOf(`${version}/update-spec.json`);
    expect(requests.filter(({ name }) => name === 'updateSpec')).toContainEqual(
      expect.objectContaining({
        result: 'Accepted',
        changes: expect.arrayContaining([expect.objectContaining({ path: 'spec.image.ref' })]),
      }),
    );
  });

  test("has each node's hooks, or says that they are lost", async () => {
    const name = `${version}/batches-hooks-checks.json`;
    const { nodes } = await reportOf(name);
    expect(nodes.length).toBeGreaterThan(1);
    for (const { hooks } of nodes) {
      const passed = hooks.filter((hook) => hook.passed).map((hook) => hook.name.split(' ')[0]);
      expect(passed).toEqual(['pre-drain', 'post-reboot']);
    }
    const later = await reportOf(name, (workflowId) => workflowId.startsWith('pool/'));
    expect(later.nodes).toMatchObject(nodes.map(() => ({ hooks: [], lacksHooks: true })));
  });

  test('that was refused has why', async () => {
    const { requests } = await reportOf(`${version}/refused-no-members.json`);
    expect(requests).toMatchObject([{ result: 'Refused', message: expect.stringContaining('nodeSelector') }]);
  });
});
