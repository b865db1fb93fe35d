import { WorkflowNotFoundError } from '@temporalio/client';
import { expect, test } from 'vitest';
import { Gateway } from '../../../starter/gateway.js';
import { withFirstStart } from '../../../starter/runs.js';
import { ago } from '../../support/statuses.js';

/** A Temporal that keeps these runs of one rollout, each with its start. */
function gatewayWith(starts: Record<string, string>) {
  const getHandle = (workflowId: string, runId: string) => ({
    async describe() {
      if (!starts[runId]) throw new WorkflowNotFoundError('not found', workflowId, runId);
      return { startTime: new Date(starts[runId]), raw: { workflowExecutionInfo: { firstRunId: 'first' } } };
    },
  });
  return new Gateway({ withDeadline: (_, action) => action(), workflow: { getHandle } });
}

const record = { pool: 'workers', runId: 'third', state: 'Running' as const, startedAt: ago(20) };

test('a rollout that has continued as new started when its first run did', async () => {
  const gateway = gatewayWith({ first: ago(900), third: ago(20) });
  expect(await withFirstStart(gateway, record)).toEqual({ ...record, startedAt: ago(900) });
});

test('it is still listed when Temporal has deleted its first run', async () => {
  expect(await withFirstStart(gatewayWith({ third: ago(20) }), record)).toEqual(record);
});
