import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { lookUp } from '../../controller/lookup.js';
import { answer, serveInTest, type Handler } from '../support/http-server.js';
import { image, poolWith } from '../support/model.js';

/** A registry with one tag, and a function that looks it up as the controller does. */
async function polling(onHead?: Handler) {
  const tag = { amd64: image('1').digest };
  const { host, requests } = await serveInTest((request, response) => {
    if (onHead && request.method === 'HEAD') return onHead(request, response);
    const body = JSON.stringify({
      manifests: [{ digest: tag.amd64, platform: { os: 'linux', architecture: 'amd64' } }],
    });
    const digest = `sha256:${createHash('sha256').update(body).digest('hex')}`;
    return answer(200, body, { 'docker-content-digest': digest })(request, response);
  });
  const ref = `${host}/acme/os:stable`;
  let known;
  async function poll() {
    const lookup = await lookUp(undefined, { pool: poolWith({}, { image: { ref } }) }, known, { settings: {} });
    if (lookup.image) known = { ref, image: lookup.image };
    const methods = requests.splice(0).map(({ method }) => method);
    return [methods.join(' '), lookup.problem ?? lookup.image.architectures.amd64];
  }
  return { tag, poll };
}

test('a manifest is fetched only when the tag has moved', async () => {
  const { tag, poll } = await polling();
  expect(await poll()).toEqual(['GET', tag.amd64]);
  expect(await poll()).toEqual(['HEAD', tag.amd64]);
  tag.amd64 = image('2').digest;
  expect(await poll()).toEqual(['HEAD GET', tag.amd64]);
  expect(await poll()).toEqual(['HEAD', tag.amd64]);
});

test.each([200, 404, 405, 501])('a HEAD that gets %i and no digest is followed by a GET', async (status) => {
  const { tag, poll } = await polling(answer(status));
  await poll();
  tag.amd64 = image('2').digest;
  expect(await poll()).toEqual(['HEAD GET', tag.amd64]);
});

test('a registry that throttles the HEAD is sent no GET', async () => {
  const { poll } = await polling(answer(429, '', { 'retry-after': '3600' }));
  await poll();
  expect(await poll()).toEqual(['HEAD', expect.stringContaining('too many requests')]);
});
