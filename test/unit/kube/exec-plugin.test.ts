import { spawnSync } from 'node:child_process';
import { expect, onTestFinished, test, vi } from 'vitest';
import { answer } from '../../support/http-server.js';
import { clientFor, execOf, kubeconfigFolder, printCredential } from '../../support/kubeconfigs.js';
import { eventually } from '../../support/wait.js';

const SERVICE = { isService: true };
const HANG_ONCE = '[ -e pid ] || { sleep 600 & echo $! > pid; wait; }';

/** A process that nobody has reaped counts as ended. */
const hasEnded = (pid: string) => /^(Z.*)?$/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid]).stdout.toString().trim());

async function withPlugin(body: string, handle?) {
  const site = await kubeconfigFolder(handle);
  const kube = clientFor(site.kubeconfig(execOf(site.script('login', `echo >> runs\n${body}`))), SERVICE);
  const hungPid = () => eventually(() => site.read('pid').trim() || undefined);
  return { ...site, kube, hungPid, runs: () => site.read('runs').length };
}

test('a plugin that hangs is ended with what it started, and is asked again', async () => {
  const { kube, requests, hungPid } = await withPlugin(`${HANG_ONCE}\n${printCredential({ token: 'abc' })}`);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
  const failure = kube.get('/api').catch((error) => error);
  const pid = await hungPid();

  vi.advanceTimersByTime(30_000);

  expect(await failure).toMatchObject({ isTransient: true, message: expect.stringContaining('no answer in 30 s') });
  await eventually(() => hasEnded(pid));
  await kube.get('/api');
  expect(requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer abc']);
});

test('closing the client ends it', async () => {
  const { kube, hungPid } = await withPlugin(HANG_ONCE);
  const failure = kube.get('/api').catch((error) => error);
  const pid = await hungPid();
  kube.close();
  expect((await failure).message).toContain('login was stopped');
  await eventually(() => hasEnded(pid));
});

test.each([
  ['failed with exit status 3', 'echo hunter2; echo hunter2 >&2; exit 3'],
  ['printed no ExecCredential', 'echo hunter2'],
  ['printed no ExecCredential', printCredential({ clientKeyData: 'hunter2' })],
  ['printed too much', 'yes hunter2'],
])('the error for one that %s quotes none of its output', async (problem, body) => {
  const error = await (await withPlugin(body)).kube.get('/api').catch((error) => error);
  expect(error.message).toContain(`the credential plugin login ${problem}`);
  expect([error.message.includes('hunter2'), error.cause]).toEqual([false, undefined]);
});

test('one that is missing is named, with its hint', async () => {
  const site = await kubeconfigFolder();
  const kube = clientFor(site.kubeconfig(execOf(`${site.folder}/login`, { installHint: 'Ask\nthe admin.\n' })));
  await expect(kube.get('/api')).rejects.toThrow('login was not found. Ask the admin.');
});

test('its credential is shared, and kept until the server refuses it', async () => {
  const refuseOne = (request, response) => answer(request.url === '/refused' ? 401 : 200, {})(request, response);
  const { kube, runs } = await withPlugin(printCredential({ token: 'abc' }), refuseOne);
  await Promise.all([kube.get('/api'), kube.get('/api')]);
  await expect(kube.get('/refused')).rejects.toMatchObject({ status: 401 });
  expect(runs()).toBe(1);
  await kube.get('/api');
  expect(runs()).toBe(2);
});

test('a credential that has expired is not used again', async () => {
  const { kube, runs } = await withPlugin(
    printCredential({ token: 'abc', expirationTimestamp: '2020-01-01T00:00:00Z' }),
  );
  await kube.get('/api');
  await kube.get('/api');
  expect(runs()).toBe(2);
});

test.each([
  ["a command's user", {}, 'shown'],
  ["a service's log", SERVICE, 'dropped'],
])('its standard error and %s', async (_, options, expected) => {
  const site = await kubeconfigFolder();
  const tell = 'if [ /dev/stderr -ef /dev/null ]; then echo dropped; else echo shown; fi > stderr';
  const login = site.script('login', `${tell}\n${printCredential({ token: 'abc' })}`);
  await clientFor(site.kubeconfig(execOf(login)), options).get('/api');
  expect(site.read('stderr').trim()).toBe(expected);
});
