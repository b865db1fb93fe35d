import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ClusterCache } from '../../../adapters/kube/cluster-cache.js';
import { answer } from '../../support/http-server.js';
import { listAt, mockApi } from '../../support/mock-api.js';

test('catches up while evictions fill every socket of its client', async () => {
  const { kube } = await mockApi((request, response) => {
    if (request.method === 'POST') return;
    return (request.url.includes('?') ? listAt(5) : answer(200, { resources: [] }))(request, response);
  });
  const methods = new Set();
  kube.onRequest = (method) => methods.add(method);
  for (let count = 0; count < 100; count++) kube.create('/eviction', {}).catch(() => undefined);
  const cache = new ClusterCache(kube);
  onTestFinished(() => cache.stop());

  // With shared sockets, the evictions' timeouts would have to pass first.
  const first = await Promise.race([cache.fresh(), kube.get('/version').catch(() => 'the queue')]);

  expect(first).toMatchObject({ nodes: [] });
  expect([...methods].sort()).toEqual(['GET', 'POST']);
});

describe('an API server that has just started', () => {
  const BUDGET = { metadata: { name: 'all', resourceVersion: '5' }, spec: { maxUnavailable: 1 } };
  const LEASE = { metadata: { namespace: 'medik8s-leases', name: 'node-a', resourceVersion: '5' }, spec: {} };

  /** `answers` has the replies to the two questions, whether there are budgets and whether there are Leases. */
  async function cacheOf() {
    const answers = {
      discovery: answer(200, { resources: [{ name: 'bootcdisruptionbudgets' }] }),
      namespace: answer(200, {}),
    };
    const { kube } = await mockApi((request, response) => {
      const { url } = request;
      const items = url.includes('/bootcdisruptionbudgets') ? [BUDGET] : url.includes('/leases') ? [LEASE] : [];
      const question = url.startsWith('/apis/') ? answers.discovery : answers.namespace;
      return (url.includes('?') ? listAt(5, items) : question)(request, response);
    });
    const cache = new ClusterCache(kube);
    onTestFinished(() => cache.stop());
    return { cache, answers };
  }

  test('hides no budget while its discovery lacks our group', async () => {
    const { cache, answers } = await cacheOf();
    const { discovery } = answers;
    answers.discovery = answer(404);
    await expect(cache.fresh()).rejects.toMatchObject({ status: 404 });

    answers.discovery = discovery;
    expect((await cache.fresh()).disruptionBudgets).toMatchObject([{ name: 'all' }]);
  });

  test.each([
    ['hides no Lease while it has yet to load RBAC', 403, 1],
    ['is believed if it says that the namespace of the Leases is gone', 404, 0],
  ])('%s', async (_, status, leases) => {
    const { cache, answers } = await cacheOf();
    expect((await cache.fresh()).leases.size).toBe(1);
    const now = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 10_000);
    onTestFinished(() => now.mockRestore());

    answers.namespace = answer(status);
    expect((await cache.fresh()).leases.size).toBe(leases);
  });
});
