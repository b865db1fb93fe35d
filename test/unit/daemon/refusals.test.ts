import { describe, expect, it } from 'vitest';
import { digest, NEW, OLD, OTHER, rig } from './rig.js';

const MINUTE = 60_000;
const READS = /^(bootc (status|--version)|systemctl (is-|show))/;
const composefs = (bootcVersion, bootloader, bootType) => ({
  backend: 'composefs',
  bootcVersion,
  bootloader,
  bootType,
});

describe.each([
  [composefs('1.16.9', 'systemd', 'Uki'), /UKI.*boot order.*BLS entries/],
  [composefs('1.17.0', 'systemd', 'Uki'), /UKI.*boot order.*BLS entries/],
  [composefs('1.15.2', 'systemd', 'Bls'), /1\.15\.2 cannot be trusted.*1\.16\.8 or later/],
  [composefs('1.16.7', 'systemd', 'Bls'), /1\.16\.7 cannot be trusted.*1\.16\.8 or later/],
  [composefs('1.17.0', 'grub', 'Uki'), /boot loader grub.*systemd-boot/],
  [composefs('1.17.0', 'grub', 'Bls'), /boot loader grub.*systemd-boot/],
  [composefs('1.17.0', 'grub-cc', 'Bls'), /boot loader grub-cc.*systemd-boot/],
])('a host that cannot be driven safely: %j', (options, why) => {
  function refusedHost() {
    const node = rig({ ...options, maskUpdateTimer: true });
    node.machine.rollback = { reference: OTHER, digest: digest('c') };
    node.machine.updateTimer.active = true;
    return { ...node, changes: () => node.commands.filter((command) => !READS.test(command)) };
  }

  it('is not changed by a rollout, and says why', async () => {
    const { machine, set, wait, status, changes, expectReport } = refusedHost();
    await set({ desiredImage: NEW, desiredImageState: 'Booted' });
    await wait(10 * MINUTE);
    expect([changes(), machine.nextBoot.reference]).toEqual([[], OLD]);
    expectReport('Staging', why);
    expect(status().booted.image).toBe(OLD);
  });

  it('is not disarmed of what an earlier daemon staged, even when its BootcNode goes', async () => {
    const { api, machine, files, set, wait, changes, expectReport } = refusedHost();
    machine.staged = { reference: NEW, digest: digest('b') };
    files.write('/var/lib/bootc-rollout/daemon.json', JSON.stringify({ pulled: { image: NEW, complete: true } }));
    await set({ desiredImage: OLD });
    expect(changes()).toEqual([]);
    expectReport('Idle', why);
    api.store(undefined);
    await wait(MINUTE);
    expect(changes()).toEqual([]);
  });
});

describe('a host whose image is verified by an ostree remote', () => {
  function verifiedHost() {
    const node = rig();
    node.machine.booted.ostreeRemote = 'fedora';
    return node;
  }

  it('stages nothing, and says why', async () => {
    const { machine, host, set, wait, expectReport } = verifiedHost();
    await set({ desiredImage: NEW, desiredImageState: 'Booted' });
    await wait(10 * MINUTE);
    expect([machine.staged, host.reboots]).toEqual([undefined, 0]);
    expectReport('Staging', /ostree remote fedora.*--enforce-container-sigpolicy/);
  });

  it('is healthy on the image that it runs, and loses one that an earlier daemon staged unverified', async () => {
    const { machine, files, set, expectReport } = verifiedHost();
    machine.staged = { reference: NEW, digest: digest('b') };
    files.write('/var/lib/bootc-rollout/daemon.json', JSON.stringify({ pulled: { image: NEW, complete: true } }));
    await set({ desiredImage: OLD });
    expect(machine.staged).toBeUndefined();
    expectReport('Idle');
  });
});
