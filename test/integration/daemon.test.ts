import { execFile, spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, describe, expect, inject, it, onTestFinished } from 'vitest';
import { KubeClient } from '../../adapters/kube/client.js';
import { findConnection } from '../../adapters/kube/connection.js';
import { paths } from '../../adapters/kube/paths.js';
import { daemonIs, degradation, reportIsCurrent, type BootcNode } from '../../model/api/bootc-node.js';
import { API_VERSION } from '../../model/api/names.js';
import { runOn } from '../../sandbox/host/programs.js';
import { StandInHost } from '../../sandbox/host/stand-in-host.js';
import { inPackage } from '../../sandbox/package.js';
import { eventually } from '../support/wait.js';

const { kubeconfig } = inject('sandbox');
const kube = new KubeClient(await findConnection({ kubeconfig }));
afterAll(() => kube.close());

const digest = (character) => `sha256:${character.repeat(64)}`;
const [OLD, NEW, OTHER] = ['a', 'b', 'c'].map((character) => `registry.example/acme/os@${digest(character)}`);

/** A BootcNode, and the built daemon on a host of stand-ins, not yet started. */
async function nodeWith(spec, options = {}) {
  const name = `daemon-${randomUUID().slice(0, 8)}`;
  const path = paths.bootcNodes(name);
  const host = await StandInHost.create({ name, kubeconfig, image: OLD, nodeFlags: ['--jitless'], ...options });
  onTestFinished(async () => {
    await host.stop();
    await kube.delete(path);
  });
  await kube.create(paths.bootcNodes(), {
    apiVersion: API_VERSION,
    kind: 'BootcNode',
    metadata: { name },
    spec: { desiredImageState: 'Staged', ...spec },
  });
  const until = (check) =>
    eventually(
      async () => {
        const node = await kube.get<BootcNode>(path);
        if (reportIsCurrent(node) && check(node)) return node;
        throw new Error(`${JSON.stringify(node.status)}\n${host.output}`);
      },
      { what: check.toString() },
    );
  return { name, host, until, set: (changes) => kube.patch(path, { spec: changes }) };
}

it('stages locked with a pull Secret, reboots once and tidies up, all through nsenter', async () => {
  const images = { [digest('b')]: { credentials: 'robot:s3cret' } };
  const { name, host, until, set } = await nodeWith({ desiredImage: OLD }, { bootcVersion: '1.16.9', images });
  const config = { auths: { 'registry.example': { username: 'robot', password: 's3cret' } } };
  await kube.create(paths.secrets('default'), {
    metadata: { name },
    stringData: { '.dockerconfigjson': JSON.stringify(config) },
  });
  onTestFinished(() => kube.delete(paths.secrets('default', name)));
  // The host's own credentials, behind an absolute link that means nothing outside the host.
  host.files.write('/usr/lib/host-auth.json', '{"auths":{"mirror.example":{"auth":"aG9zdDpwdw=="}}}');
  host.files.write('/etc/ostree/.keep', '');
  symlinkSync('/usr/lib/host-auth.json', host.files.at('/etc/ostree/auth.json'));
  await set({ desiredImage: NEW, pullSecretRef: { name, namespace: 'default' }, pullSecretHash: '1' });
  host.startDaemon();

  const { status } = await until((node) => daemonIs('Staged', node));
  expect(status).toMatchObject({ staged: { image: NEW, downloadOnly: true }, bootcVersion: '1.16.9' });
  expect(statSync(host.files.at('/run/ostree/auth.json')).mode & 0o777).toBe(0o600);
  expect(Object.keys(JSON.parse(host.files.read('/run/ostree/auth.json')).auths)).toContain('mirror.example');

  await set({ desiredImageState: 'Booted' });
  const rebooted = await until((node) => daemonIs('Idle', node));
  expect(rebooted.status).toMatchObject({ booted: { image: NEW }, bootId: host.machine.bootId });
  expect(host.machine.reboots).toBe(1);

  await set({ pullSecretRef: null, pullSecretHash: null });
  await until((node) => daemonIs('Idle', node));
  expect(host.files.read('/run/ostree/auth.json')).toBeUndefined();
  expect(host.commands.filter(([program]) => program !== 'nsenter')).toEqual([]);
  expect([...host.variables]).toEqual(['PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin']);
  expect(host.output).not.toMatch(/s3cret|cm9ib3Q6/);
  expect(await host.stopDaemon()).toBe(0);
});

it('reports progress during a pull, and ends the pull when it is told to stop', async () => {
  const { host, until } = await nodeWith({ desiredImage: NEW }, { pullMs: 600_000, daemonFlags: ['--direct'] });
  host.startDaemon();
  const { status } = await until((node) => node.status.download);
  expect(status.download.bytes).toBeGreaterThan(0);
  expect(host.commands.flat()).not.toContain('nsenter');

  expect(await host.stopDaemon()).toBe(0);
  expect([host.machine.units.size, host.machine.staged]).toEqual([0, undefined]);
});

it('says that bootc is missing, recovers, and follows changes made by hand', async () => {
  const { host, until } = await nodeWith(
    { desiredImage: OLD },
    { program: 'full', daemonFlags: ['--direct', '--mask-update-timer'] },
  );
  host.machine.faults.missingPrograms = ['bootc'];
  host.machine.updateTimer.active = true;
  host.startDaemon();
  await until((node) => degradation(node)?.includes('bootc: No such file'));
  host.machine.faults.missingPrograms = [];
  await until((node) => daemonIs('Idle', node) && !degradation(node));
  expect(host.machine.updateTimer).toEqual({ active: false, unitFileState: 'masked' });

  await runOn(host.machine, ['bootc', 'switch', OTHER]);
  await until((node) => node.status.staged?.image === OTHER && node.status.rebootRequired);
  rmSync(host.files.at('/run/reboot-required'));
  await until((node) => !node.status.rebootRequired);
});

it("has a stand-in nsenter that refuses an option which Debian 12's lacks", async () => {
  const { host } = await nodeWith({ desiredImage: OLD });
  const nsenter = (...options) =>
    promisify(execFile)(join(host.bin, 'nsenter'), [
      ...options,
      '--target',
      '1',
      '-m',
      '-p',
      '--',
      'bootc',
      '--version',
    ]);
  expect((await nsenter()).stdout).toContain('bootc');
  await expect(nsenter('--env')).rejects.toMatchObject({ code: 1, stderr: expect.stringContaining('--env') });
});

describe.for(['dist/cli/main.js', 'dist/daemon-bundle/main.cjs'])('%s', (program) => {
  const daemon = (args, env = {}) =>
    spawnSync(process.execPath, [inPackage(program), 'daemon', '--host-root', '/nonexistent', ...args], {
      env: { PATH: '/nonexistent', ...env },
      encoding: 'utf8',
    });

  it.for([
    [[], {}, 1, 'error: Set NODE_NAME'],
    [['--mask-timer'], {}, 2, "unknown option '--mask-timer'"],
    // Only the client library says this, so its part of the bundle has been loaded.
    [['--kubeconfig', kubeconfig, '--context', 'absent'], { NODE_NAME: 'n1' }, 1, 'has no context "absent"'],
  ])('refuses to start with %j and %j', ([args, env, status, words]) => {
    expect(daemon(args, env)).toMatchObject({ status, stderr: expect.stringContaining(words) });
  });
});
