import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it, onTestFinished, vi } from 'vitest';
import { findConnection } from '../../../adapters/kube/connection.js';
import { run } from '../../../cli/commands/daemon.js';
import { RealHost } from '../../../daemon/real-host.js';

function folder() {
  const path = mkdtempSync(join(tmpdir(), 'real-host-'));
  onTestFinished(() => rmSync(path, { recursive: true }));
  return path;
}

it('passes arguments as they are, and reports a missing or hanging program', async () => {
  const root = folder();
  const host = new RealHost(root, true);
  const echoed = await host.run([process.execPath, '-p', 'process.argv[1]', '$(id); *']);
  expect(echoed).toEqual({ code: 0, stdout: '$(id); *\n', stderr: '' });
  expect((await host.run([join(root, 'bootc')])).code).toBe(127);
  await expect(host.run([process.execPath, '-e', 'setInterval(() => {}, 1000)'], 100)).rejects.toThrow(/within 0.1 s/);
});

it.for([false, true])('finds its program on its own PATH, and passes on no variable (direct: %s)', async (direct) => {
  const root = folder();
  const tell = `#!${process.execPath}\nconsole.log(JSON.stringify([process.env, process.cwd()]));`;
  writeFileSync(join(root, direct ? 'bootc' : 'nsenter'), tell, { mode: 0o755 });
  for (const [name, value] of Object.entries({ PATH: root, container: 'oci' })) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { stdout } = await new RealHost(root, direct).run(['bootc', '--version']);
  expect(JSON.parse(stdout)).toEqual([{ PATH: '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' }, '/']);
});

it('replaces a file that others could read with one that they cannot', async () => {
  const root = folder();
  const host = new RealHost(root, true);
  writeFileSync(join(root, 'auth.json'), 'old', { mode: 0o644 });
  await host.writeFile('/auth.json', 'new');
  expect([await host.readFile('/auth.json'), await host.readFile('/missing')]).toEqual(['new', undefined]);
  expect([statSync(join(root, 'auth.json')).mode & 0o777, readdirSync(root)]).toEqual([0o600, ['auth.json']]);
});

it('reads a kubeconfig with a token and a certificate beside it', async () => {
  const root = folder();
  const file = join(root, 'config');
  writeFileSync(join(root, 'ca.crt'), 'PEM');
  writeFileSync(
    file,
    `current-context: plain
contexts: [{ name: plain, context: { cluster: c, user: robot } }, { name: sso, context: { cluster: c, user: sso } }]
clusters: [{ name: c, cluster: { server: "https://127.0.0.1:1", certificate-authority: ca.crt } }]
users: [{ name: robot, user: { token: abc } }, { name: sso, user: { exec: { command: login } } }]`,
  );
  const credentials = await (await findConnection({ kubeconfig: file })).credentials();
  expect(credentials).toMatchObject({ ca: Buffer.from('PEM'), headers: { Authorization: 'Bearer abc' } });
  await expect(findConnection({ kubeconfig: file, context: 'none' })).rejects.toThrow('has no context "none"');
});

it('takes --kubeconfig over KUBECONFIG', async () => {
  const root = folder();
  const env = { NODE_NAME: 'n1', PATH: root, KUBECONFIG: join(root, 'from-variable') };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const options = { hostRoot: root, direct: true, maskUpdateTimer: false, kubeconfig: join(root, 'from-option') };
  await expect(run(options)).rejects.toThrow('from-option');
});
