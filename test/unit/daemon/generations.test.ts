import { describe, expect, it } from 'vitest';
import { activityIn, digest, NEW, OLD, OTHER, rig } from './rig.js';

const LOCKING_HOSTS = [
  { backend: 'ostree', bootcVersion: '1.1.0', systemdVersion: 252 },
  { backend: 'ostree', bootcVersion: '1.11.0' },
  { backend: 'ostree', bootcVersion: '1.12.0' },
  { backend: 'ostree', bootcVersion: '1.16.9' },
  { backend: 'ostree', bootcVersion: '1.16.9', ostreeCanLock: false },
  { backend: 'ostree', bootcVersion: '1.16.10' },
  { backend: 'composefs', bootcVersion: '1.16.10' },
];
const OTHER_HOSTS = [
  { backend: 'ostree', bootcVersion: '1.1.7', ostreeCanLock: false },
  { backend: 'composefs', bootcVersion: '1.16.8' },
  { backend: 'composefs', bootcVersion: '1.16.9' },
];

describe.each([...LOCKING_HOSTS, ...OTHER_HOSTS])('%j', (options) => {
  it('updates with one reboot and four status writes, then goes back', async () => {
    const { api, host, machine, set, status, expectReport } = rig(options);
    await set({ desiredImage: NEW });
    expectReport('Staged');
    expect(status()).toMatchObject({ staged: { image: NEW }, rebootRequired: false, bootId: host.bootId });
    expect(status()).toMatchObject({ backend: options.backend, bootcVersion: options.bootcVersion });
    expect(host.reboots).toBe(0);

    await set({ desiredImageState: 'Booted' });
    expectReport('Idle');
    expect([host.bootedDigest, host.reboots, status().bootId]).toEqual([digest('b'), 1, host.bootId]);
    expect(api.statusWrites.map(activityIn)).toEqual(['Staging', 'Staged', 'Rebooting', 'Idle']);

    await set({ desiredImage: OLD, desiredImageState: 'Staged' });
    expectReport('Staged');
    expect(status().staged.image).toBe(OLD);
    expect(machine.rollbackQueued).toBe(false);
    await set({ desiredImageState: 'Booted' });
    expectReport('Idle');
    expect([host.bootedDigest, host.reboots]).toEqual([digest('a'), 2]);
  });

  it.each([OTHER, undefined])('removes an image that is withdrawn, with the rollback entry %s', async (earlier) => {
    const { machine, set, status, expectReport } = rig(options);
    machine.rollback = earlier && { reference: earlier, digest: digest('c') };
    await set({ desiredImage: NEW });
    await set({ desiredImage: OLD });
    expectReport('Idle');
    expect([machine.staged, status().staged, machine.nextBoot.reference]).toEqual([undefined, undefined, OLD]);
    expect([machine.rollback?.reference, status().rebootRequired]).toEqual([earlier, false]);
  });
});

it.each(LOCKING_HOSTS)('a stray reboot applies nothing, and the image is staged again: %j', async (options) => {
  const { host, machine, set, wait, status, expectReport } = rig(options);
  await set({ desiredImage: NEW });
  expect(status().staged.downloadOnly).toBe(true);
  host.reboot();
  await wait();
  expectReport('Staged');
  expect(host.bootedDigest).toBe(digest('a'));
  expect(machine.staged).toMatchObject({ reference: NEW, locked: true });
});

it.each(OTHER_HOSTS)('a host that cannot lock says so: %j', async (options) => {
  const { set, status, idleMessage } = rig(options);
  await set({ desiredImage: NEW });
  expect(status().staged.downloadOnly).toBe(false);
  expect(idleMessage()).toMatch(/cannot lock/);
});

it.each(LOCKING_HOSTS)('the wanted image, staged by hand, ends up locked: %j', async (options) => {
  const { machine, byHand, set, expectReport } = rig(options);
  machine.rollback = { reference: OTHER, digest: digest('c') };
  await byHand(`bootc switch ${NEW}`);
  await set({ desiredImage: NEW });
  expectReport('Staged');
  expect(machine.staged).toMatchObject({ reference: NEW, locked: true });
  expect(machine.rollbackQueued).toBe(false);
});
