import { Context } from '@temporalio/activity';
import { expect, test, vi } from 'vitest';
import { awaitCluster } from '../../activities/observe.js';
import { exportMetrics } from '../../activities/pool/observe.js';

test.each([
  ['the cluster is away', (services) => awaitCluster(services, { pool: 'workers', clusterUid: 'u' })],
  ['the planner fails', (services) => exportMetrics(services, 'workers')],
])("a pool's gauges are exported for as long as %s", async (_, start) => {
  const cancellation = new AbortController();
  const context = { cancellationSignal: cancellation.signal, info: { attempt: 1 }, heartbeat: () => undefined };
  vi.spyOn(Context, 'current').mockReturnValue(context);
  const watched = new Set();
  const telemetry = { watching: (pool) => (watched.add(pool), () => watched.delete(pool)) };

  const activity = start({ telemetry });
  expect([...watched]).toEqual(['workers']);

  cancellation.abort(new Error('cancelled'));
  await expect(activity).rejects.toThrow('cancelled');
  expect([...watched]).toEqual([]);
});
