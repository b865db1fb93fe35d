import { afterAll, beforeAll, expect, test } from 'vitest';
import { callHook } from '../../adapters/hooks.js';
import { paths } from '../../adapters/kube/paths.js';
import { readPullSecret, readSecret } from '../../adapters/kube/secrets.js';
import { measure } from '../../adapters/prometheus/index.js';
import { startApiServer, type ApiServer } from '../support/api-server.js';
import { answer, serveInTest } from '../support/http-server.js';

const PLANTED = 'hunter2';
const config = (password) => JSON.stringify({ auths: { 'quay.io': { username: 'me', password } } });

let server: ApiServer;
beforeAll(async () => void (server = await startApiServer()));
afterAll(() => server?.stop());

async function secret(stringData) {
  const { metadata } = await server.kube.create(paths.secrets('default'), {
    metadata: { generateName: 's-' },
    stringData,
  });
  return { name: metadata.name, namespace: 'default' };
}

function call(fields) {
  const hook = { type: 'event', name: 'chat', method: 'POST', timeoutSeconds: 30, onFailure: 'Retry', ...fields };
  return callHook(server.kube, hook, {}, 'key');
}

test('reads values as text, and names a Secret that is missing', async () => {
  expect(await readSecret(server.kube, await secret({ a: 'ä\n' }))).toEqual({ a: 'ä\n' });
  await expect(readSecret(server.kube, { name: 'gone', namespace: 'default' })).rejects.toThrow(
    'The Secret default/gone does not exist.',
  );
});

test("a pull secret's hash follows its content alone", async () => {
  const ref = await secret({ '.dockerconfigjson': config('old') });
  const after = async (patch) => {
    await server.kube.patch(paths.secrets(ref.namespace, ref.name), patch);
    return readPullSecret(server.kube, ref);
  };
  const first = await readPullSecret(server.kube, ref);
  expect(first.dockerConfigJson).toBe(config('old'));
  expect(await after({ metadata: { labels: { a: 'b' } } })).toEqual(first);
  expect((await after({ stringData: { '.dockerconfigjson': config('new') } })).hash).not.toBe(first.hash);
});

test('reads the older .dockercfg', async () => {
  const ref = await secret({ '.dockercfg': JSON.stringify(JSON.parse(config('a')).auths) });
  expect((await readPullSecret(server.kube, ref)).dockerConfigJson).toBe(config('a'));
});

test.each([
  ['has no key .dockerconfigjson', { config: PLANTED }],
  ['is not valid JSON', { '.dockerconfigjson': `${PLANTED}{` }],
  ['has no "auths"', { '.dockerconfigjson': `"${PLANTED}"` }],
])('a pull secret that %s is refused unquoted', async (problem, values) => {
  const { message } = await readPullSecret(server.kube, await secret(values)).catch((error) => error);
  expect(message).toContain(problem);
  expect(message).not.toContain(PLANTED);
});

test('a hook takes its URL and headers from Secrets, and its failure shows neither', async () => {
  const { url, requests } = await serveInTest(answer(403, PLANTED));
  const urlFrom = { ...(await secret({ url: `${url}/${PLANTED}\n` })), key: 'url' };
  const headersFrom = await secret({ Authorization: `Bearer ${PLANTED}\n` });
  expect(await call({ urlFrom, headersFrom })).toEqual({ ok: false, problem: 'it answered 403, not 2xx' });
  expect(requests).toMatchObject([{ url: `/${PLANTED}`, headers: { authorization: `Bearer ${PLANTED}` } }]);
});

test.each([
  ['has no key url', () => ({ other: PLANTED })],
  ['must be a URL', () => ({ url: PLANTED })],
  ['must not hold a user name', (host) => ({ url: `http://me:${PLANTED}@${host}` })],
  ['cannot be sent as an HTTP header', (host) => ({ url: `http://${host}`, token: `${PLANTED}\nsecond line` })],
])('a hook is not called when its Secret %s', async (problem, valuesFor) => {
  const { host, requests } = await serveInTest(answer(200));
  const ref = await secret(valuesFor(host));
  const outcome = await call({ urlFrom: { ...ref, key: 'url' }, headersFrom: ref });
  expect(outcome).toEqual({ ok: false, isUnanswered: true, problem: expect.stringContaining(problem) });
  expect(outcome.problem).not.toContain(PLANTED);
  expect(requests).toEqual([]);
});

test('a query takes its headers from a Secret, and does not repeat a gateway that echoes them', async () => {
  const { url, requests } = await serveInTest(answer(401, { errorType: 'auth', error: `bad token ${PLANTED}` }));
  const analysis = { name: 'a', address: url, query: 'up', max: 1, headersFrom: await secret({ 'X-Token': PLANTED }) };
  const reading = await measure(server.kube, analysis, { updated: [], pending: [] });
  expect(reading).toEqual({ kind: 'unknown', problem: 'Prometheus answered 401' });
  expect(requests[0].headers['x-token']).toBe(PLANTED);
});
