import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { registrySettingsFromEnv, resolveImage } from '../../adapters/registry/index.js';
import { startRegistry, type PushedImage, type Registry } from '../../sandbox/registry.js';
import { freePort } from '../../sandbox/server.js';
import { answer, hang, serveInTest, streamForEver, type Handler } from '../support/http-server.js';

const folder = mkdtempSync(join(tmpdir(), 'registry-test-'));
const [keyFile, certFile] = [join(folder, 'key.pem'), join(folder, 'cert.pem')];
const BASIC = `Basic ${btoa('me:pass:word')}`;
const digestOf = (digit) => `sha256:${digit.repeat(64)}`;

let registry: Registry;
let image: PushedImage;
let tls: { key: string; cert: string };

beforeAll(async () => {
  registry = await startRegistry();
  image = await registry.push('acme/os:stable', { architectures: ['amd64', 'arm64'] });
  const request =
    'req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:registry.test';
  execFileSync('openssl', [...request.split(' '), '-keyout', keyFile, '-out', certFile], { stdio: 'ignore' });
  tls = { key: readFileSync(keyFile, 'utf8'), cert: readFileSync(certFile, 'utf8') };
});

afterAll(async () => {
  await registry?.stop();
  rmSync(folder, { recursive: true });
});

const resolve = (ref, options = {}) => resolveImage(ref, { settings: {}, ...options });
const stableAt = (host, options = {}) => resolve(`${host}/acme/os:stable`, options);
const resolvedAt = (host) => ({
  repository: `${host}/acme/os`,
  digest: image.digest,
  architectures: image.architectures,
});
const loginAt = (host, entry: object = { username: 'me', password: 'pass:word' }) => ({
  dockerConfigJson: JSON.stringify({ auths: { [host]: entry } }),
});
const failure = (message, isTransient) => ({
  name: 'RegistryError',
  message: expect.stringContaining(message),
  isTransient,
});

/** Passes the request on to the real registry, and leaves out Docker-Content-Digest. */
const forward: Handler = async ({ url, headers }, response) => {
  const path = url.slice(url.indexOf('/v2/'));
  const reply = await fetch(`http://${registry.address}${path}`, { headers: { accept: headers.accept } });
  response.writeHead(reply.status).end(Buffer.from(await reply.arrayBuffer()));
};

function demanding(authorization, challenge, then = forward): Handler {
  const refuse = answer(401, '', { 'www-authenticate': challenge });
  return (request, response) => (request.headers.authorization === authorization ? then : refuse)(request, response);
}

describe('resolving', () => {
  test('an index gives its own digest and one for each architecture', async () => {
    expect(await resolve(image.ref)).toEqual(resolvedAt(registry.address));
  });

  test('a single manifest takes its architecture from its config, and no tag means latest', async () => {
    const { repository, digest } = await registry.push('acme/single');
    expect(await resolve(repository)).toEqual({ repository, digest, architectures: { amd64: digest } });
    const arm64 = image.architectures.arm64;
    expect((await resolve(`${image.repository}@${arm64}`)).architectures).toEqual({ arm64 });
  });

  test('a digest wins over a tag that has moved', async () => {
    const old = await registry.push('acme/moving:1');
    const moved = await registry.push('acme/moving:1');
    expect((await resolve(old.ref)).digest).toBe(moved.digest);
    expect((await resolve(`${old.ref}@${old.digest}`)).digest).toBe(old.digest);
  });

  test('attestations and other systems are passed over, and variants are listed', async () => {
    const manifests = [
      { digest: digestOf('1'), platform: { os: 'unknown', architecture: 'unknown' } },
      { digest: digestOf('2'), platform: { os: 'windows', architecture: 'amd64' } },
      { digest: digestOf('3'), platform: { os: 'linux', architecture: 'amd64', variant: 'v3' } },
      { digest: digestOf('4'), platform: { os: 'linux', architecture: 'amd64' } },
      { digest: digestOf('5'), platform: { os: 'linux', architecture: 'arm64', variant: 'v8' } },
    ];
    const { host } = await serveInTest(answer(200, { manifests }));
    const resolved = await stableAt(host);
    expect(resolved.architectures).toEqual({ amd64: digestOf('4'), arm64: digestOf('5') });
    expect(resolved.manifests).toEqual([
      { architecture: 'amd64', variant: 'v3', digest: digestOf('3') },
      { architecture: 'amd64', variant: 'default', digest: digestOf('4') },
    ]);
  });

  test.each([':typo', `@${digestOf('0')}`])('%s, which the registry lacks, is an error', async (suffix) => {
    await expect(resolve(image.repository + suffix)).rejects.toMatchObject(failure('has no such image', false));
  });

  test('a digest goes on without a registry that is down or refuses us; a tag does not', async () => {
    const [down, refusing] = [`127.0.0.1:${await freePort()}`, (await serveInTest(answer(403))).host];
    for (const host of [down, refusing]) {
      expect(await resolve(`${host}/os@${image.digest}`)).toEqual({ repository: `${host}/os`, digest: image.digest });
    }
    await expect(stableAt(down)).rejects.toMatchObject(failure('connection was refused', true));
    await expect(stableAt(refusing)).rejects.toMatchObject(failure('give a pullSecretRef', false));
  });
});

describe('a registry that misbehaves', () => {
  test.each([
    ['answered 503', answer(503), true],
    ['too many requests', answer(429, '', { 'retry-after': '0' }), true],
    ['too many requests', answer(429, '', { 'retry-after': 'Fri, 01 Jan 2100 00:00:00 GMT' }), true],
    ['over the limit of 4 MiB', streamForEver, false],
    ['not an image manifest', answer(200, '<html>'), false],
    ['holds no Linux image', answer(200, { manifests: [] }), false],
    ['does not match its digest', answer(200, '{}', { 'docker-content-digest': digestOf('0') }), false],
    ['redirected more than 5 times', answer(307, '', { location: '/again' }), false],
  ])('%s', async (message, handler, isTransient) => {
    const { host } = await serveInTest(handler);
    await expect(stableAt(host)).rejects.toMatchObject(failure(message, isTransient));
  });

  test('other content for a digest is refused', async () => {
    const { host } = await serveInTest(answer(200, '{}'));
    await expect(resolve(`${host}/os@${image.digest}`)).rejects.toMatchObject(failure('does not match', false));
  });

  test('a short throttle is waited out', async () => {
    const replies = [answer(429, '', { 'retry-after': '0' }), forward];
    const { host } = await serveInTest((request, response) => replies.shift()(request, response));
    expect(await stableAt(host)).toEqual(resolvedAt(host));
  });

  test.each([
    ['before the headers', hang],
    ['in the body', (_, response) => response.write('{')],
  ])('a hang %s is cut off', async (_, handler) => {
    const { host } = await serveInTest(handler);
    const resolving = stableAt(host, { settings: { timeoutMs: 200 } });
    await expect(resolving).rejects.toMatchObject(failure('no complete answer in 0.2 s', true));
  });

  test('being cancelled is not taken for an unreachable registry', async () => {
    const cancel = new AbortController();
    const { host } = await serveInTest(() => cancel.abort(new Error('cancelled')));
    await expect(resolve(`${host}/os@${image.digest}`, { signal: cancel.signal })).rejects.toThrow('cancelled');
  });
});

describe('logging in', () => {
  async function withTokenService(handler) {
    const tokens = await serveInTest(handler);
    const challenge = `Bearer realm="${tokens.url}/token?a=b",service="the, registry",scope="ignored"`;
    return { tokens, host: (await serveInTest(demanding('Bearer t0ken', challenge))).host };
  }

  test('with basic auth', async () => {
    const { host } = await serveInTest(demanding(BASIC, 'Basic realm="x"'));
    expect(await stableAt(host, loginAt(host))).toEqual(resolvedAt(host));
    await expect(stableAt(host, loginAt('other.test'))).rejects.toThrow('give a pullSecretRef with a login for');
    await expect(stableAt(host, loginAt(host, { auth: btoa('me:wrong') }))).rejects.toThrow(
      new RegExp(`^Cannot resolve \\S+ ${host} answered 401: the login in the pull secret was not accepted.$`),
    );
  });

  test('with a bearer token, fetched once for the manifest and its config', async () => {
    const { host, tokens } = await withTokenService(demanding(BASIC, 'Basic', answer(200, { token: 't0ken' })));
    const amd64 = image.architectures.amd64;
    expect((await resolve(`${host}/acme/os@${amd64}`, loginAt(host))).architectures).toEqual({ amd64 });
    expect(tokens.requests.map(({ url }) => url)).toEqual([
      '/token?a=b&service=the%2C+registry&scope=repository%3Aacme%2Fos%3Apull',
    ]);
  });

  test('anonymously', async () => {
    const { host, tokens } = await withTokenService(answer(200, { access_token: 't0ken' }));
    expect(await stableAt(host)).toEqual(resolvedAt(host));
    expect(tokens.requests[0].headers.authorization).toBeUndefined();
  });

  test('with an identity token', async () => {
    const { host, tokens } = await withTokenService(answer(200, { access_token: 't0ken' }));
    expect(await stableAt(host, loginAt(host, { identitytoken: 'r&1' }))).toEqual(resolvedAt(host));
    const form = Object.fromEntries(new URLSearchParams(tokens.requests[0].body));
    expect(form).toMatchObject({ grant_type: 'refresh_token', refresh_token: 'r&1', scope: 'repository:acme/os:pull' });
  });

  test('a redirect to another host is followed without credentials', async () => {
    const storage = await serveInTest(forward);
    const redirect: Handler = ({ url }, response) => response.writeHead(307, { location: storage.url + url }).end();
    const { host } = await serveInTest(demanding(BASIC, 'Basic', redirect));
    expect(await stableAt(host, loginAt(host))).toEqual(resolvedAt(host));
    expect(storage.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
  });

  test('a challenge from a host that we were redirected to is not answered', async () => {
    const other = await withTokenService(answer(200, { token: 't0ken' }));
    const { host } = await serveInTest(answer(307, '', { location: `http://${other.host}/v2/` }));
    await expect(stableAt(host, loginAt(host))).rejects.toThrow('answered 401');
    expect(other.tokens.requests).toEqual([]);
  });
});

describe('worker settings', () => {
  const withEnv = (env) => ({ settings: registrySettingsFromEnv(env) });

  /** A proxy for which every name is `front`, so registry.test is never looked up. */
  async function proxyTo(front) {
    const proxy = await serveInTest(forward);
    const tunnels: string[] = [];
    proxy.server.on('connect', ({ url }, client) => {
      tunnels.push(url);
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(client, connect(front.server.address().port, '127.0.0.1'), client, () => undefined);
    });
    return { ...proxy, tunnels };
  }

  test('a private authority must be named, or the registry listed as insecure', async () => {
    const { host } = await serveInTest(forward, tls);
    await expect(stableAt(host)).rejects.toMatchObject(failure('set BOOTC_ROLLOUT_REGISTRY_CA', false));
    expect(await stableAt(host, withEnv({ BOOTC_ROLLOUT_REGISTRY_CA: certFile }))).toEqual(resolvedAt(host));
    expect(await stableAt(host, withEnv({ BOOTC_ROLLOUT_REGISTRY_INSECURE: host }))).toEqual(resolvedAt(host));
  });

  test("the longest mirror is asked, without the registry's login, and the image keeps its name", async () => {
    const [origin, mirror] = [await serveInTest(answer(500)), await serveInTest(forward)];
    const mirrors = [`${origin.host}=${origin.host}`, `${origin.host}/team=${mirror.host}/acme`];
    const options = { ...withEnv({ BOOTC_ROLLOUT_REGISTRY_MIRRORS: mirrors.join(', ') }), ...loginAt(origin.host) };
    const resolved = await resolve(`${origin.host}/team/os:stable`, options);
    expect(resolved).toMatchObject({ repository: `${origin.host}/team/os`, digest: image.digest });
    expect(mirror.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
    await expect(resolve(`${origin.host}/teamwork/os`, options)).rejects.toThrow('answered 500');
  });

  test('HTTPS_PROXY carries everything but loopback', async () => {
    const front = await serveInTest(forward, tls);
    const proxy = await proxyTo(front);
    const options = withEnv({ HTTPS_PROXY: proxy.host, BOOTC_ROLLOUT_REGISTRY_CA: certFile });
    expect(await stableAt('registry.test', options)).toEqual(resolvedAt('registry.test'));
    expect(await stableAt(front.host, options)).toEqual(resolvedAt(front.host));
    expect(proxy.tunnels).toEqual(['registry.test:443']);
  });

  test('plain HTTP beyond loopback needs listing', async () => {
    const proxy = await proxyTo(await serveInTest(forward));
    const env = { https_proxy: proxy.url, http_proxy: proxy.url };
    await expect(stableAt('registry.test', withEnv(env))).rejects.toThrow('Cannot resolve');
    expect(proxy.requests).toEqual([]);
    const listed = withEnv({ ...env, BOOTC_ROLLOUT_REGISTRY_INSECURE: 'registry.test' });
    expect(await stableAt('registry.test', listed)).toEqual(resolvedAt('registry.test'));
  });

  test('a login that came over TLS is not sent on without it', async () => {
    const tokens = await serveInTest(answer(200, { token: 't0ken' }));
    const proxy = await proxyTo(await serveInTest(demanding('Bearer t0ken', `Bearer realm="${tokens.url}"`), tls));
    const options = {
      ...withEnv({ HTTPS_PROXY: proxy.url, BOOTC_ROLLOUT_REGISTRY_CA: certFile }),
      ...loginAt('registry.test'),
    };
    await expect(stableAt('registry.test', options)).rejects.toThrow('without TLS');
    expect(tokens.requests).toEqual([]);
  });

  test.each([
    ['BOOTC_ROLLOUT_REGISTRY_CA', join(folder, 'missing')],
    ['BOOTC_ROLLOUT_REGISTRY_CA', keyFile],
    ['BOOTC_ROLLOUT_REGISTRY_MIRRORS', 'registry.test'],
    ['BOOTC_ROLLOUT_REGISTRY_MIRRORS', 'registry.test=https://mirror.test'],
    ['BOOTC_ROLLOUT_REGISTRY_INSECURE', 'http://registry.test'],
    ['HTTPS_PROXY', 'ftp://proxy.test'],
  ])('a bad %s is named', (name, value) => {
    expect(() => registrySettingsFromEnv({ [name]: value })).toThrow(`${name} must`);
  });
});
