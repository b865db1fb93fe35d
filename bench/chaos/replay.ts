import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { inPackage } from '../../sandbox/package.js';

export interface Replays {
  count: number;
  problems: string[];
}

/** Replays every history, since a run replays one only if its worker dies. Those that fail are saved to files. */
export async function replayAll({ workflow }: Client): Promise<Replays> {
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const replays: Replays = { count: 0, problems: [] };
  const workflowBundle = { codePath: inPackage('dist/workflow-bundle.js') };
  const histories = workflow.list({ pageSize: 1000 }).intoHistories({ concurrency: 1 });
  for await (const { workflowId, runId, error } of Worker.runReplayHistories({ workflowBundle }, histories)) {
    replays.count++;
    if (!error) continue;
    const file = join(await mkdtemp(join(tmpdir(), 'bootc-rollout-history-')), 'history.json');
    await writeFile(file, historyToJSON(await workflow.getHandle(workflowId, runId).fetchHistory()));
    replays.problems.push(`${workflowId} does not replay: ${error.message} Its history is in ${file}.`);
  }
  return replays;
}
