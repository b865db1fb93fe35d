import { expect, onTestFinished, test } from 'vitest';
import { ClusterCache } from '../../../adapters/kube/cluster-cache.js';
import { answer } from '../../support/http-server.js';
import { listAt, mockApi } from '../../support/mock-api.js';

test('catches up while evictions fill every socket of its client', async () => {
  const { kube } = await mockApi((request, response) => {
    if (request.method === 'POST') return;
    return (request.url.includes('?') ? listAt(5) : answer(404))(request, response);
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
