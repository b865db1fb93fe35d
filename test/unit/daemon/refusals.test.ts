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
  [composefs('1.16.9', 'systemd', 'Uki'), /UKI.*boot order.*1\.17\.0 or later/],
  [composefs('1.15.2', 'systemd', 'Bls'), /cannot remove a staged image.*1\.16\.0 or later/],
  [composefs('1.17.0', 'grub', 'Uki'), /boot loader grub.*systemd-boot/],
  [composefs('1.17.0', 'grub', 'Bls'), /boot loader grub.*systemd-boot/],
  [composefs('1.17.0', 'grub-cc', 'Bls'), /boot loader grub-cc.*systemd-boot/],
  [{ ostreeRemote: 'fedora' }, /ostree remote fedora.*--enforce-container-sigpolicy/],
])('a host that cannot be driven safely: %j', ({ ostreeRemote, ...options }, why) => {
  function refusedHost() {
    const node = rig({ ...options, maskUpdateTimer: true });
    node.machine.booted.ostreeRemote = ostreeRemote;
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
