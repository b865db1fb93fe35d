import { execFile } from 'node:child_process';
import { connect } from 'node:net';
import { delimiter, relative } from 'node:path';
import { pipeline } from 'node:stream';
import { promisify } from 'node:util';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { proxyFor, readProxySettings } from '../../../adapters/proxy.js';
import { findPrograms } from '../../../sandbox/programs/index.js';
import { answer, serveInTest } from '../../support/http-server.js';
import { clientFor, execOf, kubeconfigFolder, printCredential } from '../../support/kubeconfigs.js';

const { kubectl } = await findPrograms(['kubectl']);
afterEach(() => void vi.unstubAllEnvs());

/** Answers with who the request says it is. */
function whoAmI(_, response) {
  const { headersDistinct, socket } = response.req;
  const headers = Object.entries(headersDistinct).filter(([name]) => /^(authorization|impersonate-)/.test(name));
  const certificate = socket.getPeerCertificate?.().subject?.CN;
  answer(200, { ...Object.fromEntries(headers), certificate })(_, response);
}

async function askKubectl(kubeconfig?: string) {
  const args = [...(kubeconfig ? ['--kubeconfig', kubeconfig] : []), 'get', '--raw', '/who'];
  return JSON.parse((await promisify(execFile)(kubectl, args)).stdout);
}

async function expectBoth(kubeconfig: string | undefined, expected: object) {
  expect(await askKubectl(kubeconfig)).toEqual(expected);
  expect(await clientFor(kubeconfig).get('/who')).toEqual(expected);
}

const bearer = (token: string) => ({ authorization: [`Bearer ${token}`] });
const CERTIFICATE = { 'client-certificate': 'client.crt', 'client-key': 'client.key' };

describe('we say who we are as kubectl does', () => {
  test.each([
    ['a token', { token: 'inline' }, bearer('inline')],
    ['a relative tokenFile', { tokenFile: 'token' }, bearer('from-file')],
    ['both', { token: 'inline', tokenFile: 'token' }, bearer('from-file')],
    ['a password', { username: 'me', password: 'a:b' }, { authorization: [`Basic ${btoa('me:a:b')}`] }],
    ['a certificate', CERTIFICATE, { certificate: 'client' }],
    ['a plugin with a relative path', execOf('./bin/login'), bearer('issued')],
    ['a plugin that issues a certificate', execOf('bin/certify'), { certificate: 'client' }],
    ['a token and a plugin', { token: 'inline', ...execOf('./bin/login') }, bearer('inline')],
    ['a certificate and a plugin', { ...CERTIFICATE, ...execOf('./bin/login') }, { certificate: 'client' }],
    [
      'impersonation',
      { token: 't', as: 'zoë', 'as-uid': '7', 'as-groups': ['a', 'b'], 'as-user-extra': { 'acme.io/team': ['x'] } },
      {
        ...bearer('t'),
        'impersonate-user': [Buffer.from('zoë').toString('latin1')],
        'impersonate-uid': ['7'],
        'impersonate-group': ['a', 'b'],
        'impersonate-extra-acme.io%2fteam': ['x'],
      },
    ],
  ])('with %s', async (_, user, expected) => {
    const site = await kubeconfigFolder(whoAmI);
    site.write('token', 'from-file\n');
    site.script('bin/login', printCredential({ token: 'issued' }));
    const certificate = { clientCertificateData: site.read('client.crt'), clientKeyData: site.read('client.key') };
    site.script('bin/certify', printCredential(certificate));
    const kubeconfig = relative('.', site.kubeconfig(user));
    await expectBoth(kubeconfig, expected);
    expect(await clientFor(kubeconfig).create('/who', {})).toEqual(expected);
  });

  test.each(['http://', ''])('over plain HTTP, which gets no token, with the scheme %j', async (scheme) => {
    const [site, { host }] = [await kubeconfigFolder(), await serveInTest(whoAmI)];
    await expectBoth(site.kubeconfig({ token: 't' }, { server: scheme + host }), {});
  });

  test('with several files, of which the first to name a thing decides it', async () => {
    const site = await kubeconfigFolder(whoAmI);
    site.write('other/token', 'other');
    const first = site.write('other/config', 'users: [{ name: test, user: { tokenFile: token } }]');
    const files = [site.write('empty', ''), `${site.folder}/missing`, first, site.kubeconfig({ token: 'later' })];
    vi.stubEnv('KUBECONFIG', files.join(delimiter));
    await expectBoth(undefined, bearer('other'));
  });
});

test('a plugin is told what kubectl tells it', async () => {
  const site = await kubeconfigFolder(whoAmI);
  site.script('login', `echo "[$KUBERNETES_EXEC_INFO, \\"$1 $REALM\\"]," >> told\n${printCredential({ token: 't' })}`);
  const exec = execOf('./login', { provideClusterInfo: true, args: ['one'], env: [{ name: 'REALM', value: 'two' }] });
  const extensions = [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'lab' } }];
  await expectBoth(site.kubeconfig(exec, { extensions }), bearer('t'));

  const [byKubectl, byUs] = JSON.parse(`[${site.read('told')} null]`);
  expect(byUs).toEqual(byKubectl);
  expect(byUs).toMatchObject([{ spec: { cluster: { server: site.url, config: { audience: 'lab' } } } }, 'one two']);
});

test.each([
  ['HTTPS_PROXY', (url) => void vi.stubEnv('HTTPS_PROXY', url)],
  ['proxy-url', (url) => ({ 'proxy-url': url })],
])('%s is used, as by kubectl', async (_, choose) => {
  const [site, proxy] = [await kubeconfigFolder(whoAmI), await serveInTest(answer(500))];
  const tunnels: string[] = [];
  proxy.server.on('connect', ({ url }, client) => {
    tunnels.push(url);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(client, connect(site.server.address().port, '127.0.0.1'), client, () => undefined);
  });
  for (const name of ['NO_PROXY', 'no_proxy']) vi.stubEnv(name, '');
  await expectBoth(site.kubeconfig({ token: 't' }, { server: 'https://api.test', ...choose(proxy.url) }), bearer('t'));
  expect(tunnels).toEqual(['api.test:443', 'api.test:443']);
});

test.each([
  ['https://api.corp.test', 'corp.test', false],
  ['https://corp.test', '.corp.test', true],
  ['https://notcorp.test', 'corp.test', true],
  ['https://api.test:6443', 'a.test, api.test:6443', false],
  ['https://api.test', 'api.test:6443', true],
  ['https://192.0.2.7:6443', '192.0.2.0/24', false],
  ['https://198.51.100.7', '192.0.2.0/24', true],
  ['https://[2001:db8::1]', '2001:db8::/32', false],
  ['https://api.test', '*', false],
  ['https://127.0.0.1', '', false],
])('%s with NO_PROXY=%s is proxied: %s', (url, NO_PROXY, isProxied) => {
  const settings = readProxySettings({ https_proxy: 'proxy.test:3128', NO_PROXY });
  expect(proxyFor(new URL(url), settings)).toBe(isProxied ? 'http://proxy.test:3128' : undefined);
});

test('a token file is read again once its token is refused', async () => {
  const site = await kubeconfigFolder((request, response) =>
    answer(request.headers.authorization === 'Bearer new' ? 200 : 401, {})(request, response),
  );
  const kube = clientFor(site.kubeconfig({ tokenFile: site.write('token', 'old') }));
  await expect(kube.get('/api')).rejects.toMatchObject({ status: 401 });
  site.write('token', 'new');
  expect(await kube.get('/api')).toEqual({});
});

test("an auth-provider's token is sent", async () => {
  const site = await kubeconfigFolder(whoAmI);
  const token = `e30.${Buffer.from('{"exp":4102444800}').toString('base64url')}.x`;
  const config = { 'id-token': token, 'client-id': 'a', 'idp-issuer-url': site.url };
  await expectBoth(site.kubeconfig({ 'auth-provider': { name: 'oidc', config } }), bearer(token));
});

test('mistakes are named, and the file is not quoted', async () => {
  const site = await kubeconfigFolder();
  expect(() => clientFor(site.write('broken', 'a: 1\ntoken: "hunter2'))).toThrow(
    /broken: it is not valid YAML at line 2\.$/,
  );
  expect(() => clientFor(site.kubeconfig({ 'as-groups': ['a'] }))).toThrow('need `as` too');
  expect(() => clientFor(site.kubeconfig({}, { server: '' }))).toThrow('has no server');
  const prompting = clientFor(site.kubeconfig(execOf('./login', { interactiveMode: 'Always' })));
  await expect(prompting.get('/api')).rejects.toThrow('needs a terminal');
});
