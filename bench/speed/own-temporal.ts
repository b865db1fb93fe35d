import { randomBytes } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';
import { msToTs } from '@temporalio/common';
import { SEARCH_ATTRIBUTES } from '../../model/api/names.js';
import type { Sandbox } from '../../sandbox/sandbox.js';
import { waitFor } from '../../sandbox/wait.js';
import { registerSearchAttributes } from '../../starter/search-attributes.js';

/** Points a sandbox at another Temporal, in a new namespace so that no real worker is there. */
export async function useOwnTemporal(sandbox: Sandbox, address: string): Promise<void> {
  await sandbox.temporal.kill();
  const namespace = `bench-${randomBytes(3).toString('hex')}`;
  const connection = await Connection.connect({ address });
  const { workflowService } = connection;
  try {
    await workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: msToTs('1d') });
    await waitFor(() => registerSearchAttributes(new Client({ connection, namespace })));
    // The server caches namespaces.
    await waitFor(() =>
      workflowService.countWorkflowExecutions({ namespace, query: `${SEARCH_ATTRIBUTES.pool} = 'any'` }),
    );
  } finally {
    await connection.close();
  }
  Object.assign(sandbox.env, { TEMPORAL_ADDRESS: address, TEMPORAL_NAMESPACE: namespace });
}
