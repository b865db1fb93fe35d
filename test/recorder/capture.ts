import { homedir, hostname, tmpdir } from 'node:os';
import type { Client } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/proto-utils';
import type { RecordedRun } from '../support/histories.js';
import { eventually } from '../support/wait.js';

const STAND_INS = { identity: 'recorder', stackTrace: '' };

/** A run, its children and the runs that continue it, once they have all closed. */
export async function captureRuns(client: Client, workflowId: string, runId: string): Promise<RecordedRun[]> {
  const handle = client.workflow.getHandle(workflowId, runId);
  await eventually(async () => (await handle.describe()).status.name !== 'RUNNING');
  const original = JSON.parse(historyToJSON(await handle.fetchHistory()));
  const history = JSON.parse(JSON.stringify(original, scrub));
  const runs = [{ workflowId, history }];
  for (const event of history.events) {
    const child = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution;
    const nextRunId = event.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    if (child) runs.push(...(await captureRuns(client, child.workflowId, child.runId)));
    if (nextRunId) runs.push(...(await captureRuns(client, workflowId, nextRunId)));
  }
  return runs;
}

/** Replay reads none of what this replaces. It does read payloads, so those are only checked. */
function scrub(key: string, value) {
  if (value?.kind === 'TASK_QUEUE_KIND_STICKY') return { ...value, name: 'sticky' };
  if (typeof value !== 'string') return value;
  if (Object.hasOwn(STAND_INS, key)) return STAND_INS[key];
  const text = key === 'data' ? Buffer.from(value, 'base64').toString() : value;
  const traces = [`@${hostname()}`, `"${hostname()}"`, ...[process.cwd(), homedir(), tmpdir()].map((dir) => `${dir}/`)];
  const trace = traces.find((each) => text.includes(each));
  if (trace) throw new Error(`The history names this machine (${trace}) in ${key}: ${text}`);
  return value;
}
