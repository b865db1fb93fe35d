import { randomBytes } from 'node:crypto';
import { Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import { SEARCH_ATTRIBUTES } from '../../model/api/names.js';
import type { Sandbox } from '../../sandbox/sandbox.js';
import { waitFor } from '../../sandbox/wait.js';

const KEYWORD = 2;

/** Points a sandbox at another Temporal, in a new namespace so that no real worker is there. */
export async function useOwnTemporal(sandbox: Sandbox, address: string): Promise<void> {
  await sandbox.temporal.kill();
  const namespace = `bench-${randomBytes(3).toString('hex')}`;
  const connection = await Connection.connect({ address });
  const { workflowService, operatorService } = connection;
  try {
    await workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: msToTs('1d') });
    const searchAttributes = Object.fromEntries(Object.values(SEARCH_ATTRIBUTES).map((name) => [name, KEYWORD]));
    await waitFor(() => operatorService.addSearchAttributes({ namespace, searchAttributes }));
    // The server caches namespaces.
    await waitFor(() =>
      workflowService.countWorkflowExecutions({ namespace, query: `${SEARCH_ATTRIBUTES.pool} = 'any'` }),
    );
  } finally {
    await connection.close();
  }
  Object.assign(sandbox.env, { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace });
}
