import { expect, it } from 'vitest';
import { digest, NEW, OTHER, rig } from './rig.js';

const AUTH_FILE = '/run/ostree/auth.json';
const WITH_SECRET = { desiredImage: NEW, pullSecretRef: { name: 'pull', namespace: 'ops' }, pullSecretHash: '1' };
const images = { [digest('b')]: { credentials: 'robot:s3cret' } };

const base64 = (text) => Buffer.from(text).toString('base64');
const secretOf = (text) => ({ data: { '.dockerconfigjson': base64(text) } });
const secretFor = (key, password = 's3cret') =>
  secretOf(JSON.stringify({ auths: { [key]: { username: 'robot', password } } }));

it.each(['registry.example', 'registry.example/acme', 'https://registry.example/v2/', '*.example'])(
  'pulls with a user name and password under %s, although the host has a login of its own',
  async (key) => {
    const { api, files, set, expectReport } = rig({ images });
    const auths = { 'registry.example/acme/os': { auth: base64('host:old') }, 'mirror.example': { auth: 'bTpt' } };
    files.write('/etc/ostree/auth.json', JSON.stringify({ auths, credHelpers: { 'registry.example': 'ecr' } }));
    api.secrets.pull = secretFor(key);
    await set(WITH_SECRET);
    expectReport('Staged');
    const written = JSON.parse(files.read(AUTH_FILE));
    expect([written.auths['mirror.example'], written.credHelpers]).toEqual([{ auth: 'bTpt' }, {}]);
  },
);

it('reads the Secret again only when the hash changes, and then retries at once', async () => {
  const { api, set, wait, expectReport } = rig({ images });
  api.secrets.pull = secretFor('registry.example', 'expired');
  await set(WITH_SECRET);
  await wait(3_600_000);
  expectReport('Staging', /unauthorized/);
  api.secrets.pull = secretFor('registry.example');
  await set({ pullSecretHash: '2' });
  expectReport('Staged');
  await set({ desiredImage: OTHER });
  expect(api.secretReads).toBe(2);
});

it.each([undefined, '{"auths":{"mirror.example":{"auth":"bTpt"}}}'])('puts back what was there: %s', async (before) => {
  const { api, files, set, restartDaemon } = rig({ images });
  if (before) files.write(AUTH_FILE, before);
  api.secrets.pull = secretFor('registry.example');
  await set(WITH_SECRET);
  await restartDaemon();
  expect(files.read(AUTH_FILE)).toContain(base64('robot:s3cret'));
  await set({ pullSecretRef: undefined });
  expect(files.read(AUTH_FILE)).toBe(before);
});

it.each([
  [undefined, /ops\/pull: .*404/],
  [{ data: { token: base64('s3cret') } }, /no .dockerconfigjson key/],
  [secretOf('s3cret{'), /not valid JSON/],
  [secretOf('{"auths":{"registry.example":{"email":"s3cret"}}}'), /no credentials/],
])('a bad Secret gives Degraded without quoting it: %#', async (secret, problem) => {
  const { api, host, logs, set, wait, expectReport } = rig();
  api.secrets.pull = secret;
  await set({ ...WITH_SECRET, desiredImageState: 'Booted' });
  await wait(600_000);
  expectReport('Staging', problem);
  expect(JSON.stringify([logs, api.statusWrites])).not.toContain('s3cret');
  expect(host.reboots).toBe(0);
});
