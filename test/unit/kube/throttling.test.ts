import { expect, test } from 'vitest';
import { missingPermissions } from '../../../adapters/kube/access.js';
import { answer, type Handler } from '../../support/http-server.js';
import { listAt, mockApi, objectAt, queryOf, throttle } from '../../support/mock-api.js';

function throttlingEvery(nth: number, handle: Handler): Handler {
  let count = 0;
  return (request, response) => (count++ % nth === 0 ? throttle() : handle)(request, response);
}

test('a list of 30 pages repeats only the pages that were throttled', async () => {
  const { kube, requests } = await mockApi(
    throttlingEvery(20, (request, response) => {
      const page = Number(queryOf(request).continue ?? 0);
      listAt(5, [objectAt(`n${page}`, 1)], page < 29 ? `${page + 1}` : undefined)(request, response);
    }),
  );
  expect((await kube.list('/nodes')).items).toHaveLength(30);
  expect(requests).toHaveLength(32);
});

test('a read waits as long as it is told to', async () => {
  const times: number[] = [];
  const { kube } = await mockApi((...call) => (times.push(performance.now()) > 1 ? listAt(1) : throttle(1))(...call));
  await kube.get('/nodes');
  expect(times[1] - times[0]).toBeGreaterThan(900);
});

const tooLarge = { details: { causes: [{ reason: 'ResourceVersionTooLarge' }] } };

test.each([
  ['a 429 for good', throttle(), 11],
  ['a 503 with Retry-After', answer(503, '', { 'retry-after': '0' }), 11],
  ['a 429 with no Retry-After', answer(429), 1],
  ['a wait of an hour', throttle(3600), 1],
  ['a 403 with Retry-After', answer(403, '', { 'retry-after': '0' }), 1],
  ['a cache that is behind', answer(504, tooLarge, { 'retry-after': '0' }), 1],
])('a read gives up on %s', async (_, handler, tries) => {
  const { kube, requests } = await mockApi(handler);
  await expect(kube.get('/nodes')).rejects.toMatchObject({ name: 'KubeError' });
  expect(requests).toHaveLength(tries);
});

test('closing the client ends the wait', async () => {
  const { kube, requests } = await mockApi((request, response) => {
    response.on('finish', () => setImmediate(() => kube.close()));
    throttle(15)(request, response);
  });
  await expect(kube.get('/nodes')).rejects.toMatchObject({ name: 'KubeError' });
  expect(requests).toHaveLength(1);
});

test("a command's write is sent again, whole", async () => {
  const { kube, requests } = await mockApi(throttlingEvery(2, answer(200, {})), { repeatsWrites: true });
  await kube.patch('/nodes/a', { spec: {} });
  expect(requests.map(({ body }) => body)).toEqual(['{"spec":{}}', '{"spec":{}}']);
});

test("a service's write is not, but its access reviews are", async () => {
  const { kube } = await mockApi(throttlingEvery(5, answer(200, { status: { allowed: true } })));
  await expect(kube.patch('/nodes/a', {})).rejects.toMatchObject({ status: 429, retryAfterMs: 0 });
  expect(await missingPermissions(kube)).toEqual([]);
});
