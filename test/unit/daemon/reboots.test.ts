import { describe, expect, it } from 'vitest';
import { KubeError } from '../../../adapters/kube/errors.js';
import { activityIn, digest, NEW, OLD, OTHER, rig } from './rig.js';

const MINUTE = 60_000;
const PERMIT = { desiredImageState: 'Booted' };
const REVOKE = { desiredImageState: 'Staged' };

async function staged(options = {}, spec = {}) {
  const node = rig(options);
  await node.set({ desiredImage: NEW, ...spec });
  node.expectReport('Staged');
  return node;
}

describe('one permission, one reboot', () => {
  it('does not try again after coming back on the old image, whatever else happens', async () => {
    const { host, set, wait, restartDaemon, expectReport, idleMessage } = await staged();
    host.faults.bootOldImage = true;
    await set(PERMIT);
    expectReport('Staged', /came back on the old image.*No space left on device/);
    await restartDaemon();
    await set({ pullSecretHash: 'rotated' });
    await wait(60 * MINUTE);
    expectReport('Staged', /came back on the old image/);
    expect(host.reboots).toBe(1);

    host.faults.bootOldImage = false;
    await set(REVOKE);
    expectReport('Staged');
    expect(idleMessage()).toMatch(/Last time: The host rebooted and came back/);
    await set(PERMIT);
    expectReport('Idle');
    expect([host.reboots, host.bootedDigest]).toEqual([2, digest('b')]);
  });

  it('names the cause on composefs, and does not hold it against another image', async () => {
    const { api, host, set, expectReport } = await staged({ backend: 'composefs' });
    host.faults.bootOldImage = true;
    await set(PERMIT);
    expectReport('Staged', /No space left on device/);
    api.statusWrites.length = 0;
    await set({ desiredImage: OLD, ...REVOKE });
    expect(JSON.stringify(api.statusWrites)).not.toMatch(/came back/);
  });

  it.each([
    ['has done its work', NEW],
    ['was never needed', OLD],
  ])('a permission that %s does not cover a change made by hand', async (_case, desiredImage) => {
    const { host, set, wait, byHand, expectReport } = rig();
    await set({ desiredImage, ...PERMIT });
    const before = host.reboots;
    await byHand(`bootc switch --apply ${OTHER}`);
    await wait(10 * MINUTE);
    expectReport('Staged', /permission to reboot has been used/);
    expect([host.reboots, host.bootedDigest]).toEqual([before + 1, digest('c')]);
  });

  it('does not take a revocation that arrives during a pass for a new permission', async () => {
    const { api, host, machine, set, wait, expectReport } = rig({ backend: 'composefs' });
    machine.rollback = { reference: NEW, digest: digest('b') };
    Object.assign(host.faults, { bootOldImage: true, neverReturn: true });
    await set({ desiredImage: NEW, ...PERMIT });
    host.powerOn();
    api.setSpec(REVOKE);
    await wait(10 * MINUTE);
    expect(host.reboots).toBe(1);
    expectReport('Staged');
  });

  it.each([undefined, '{"spe', '{"attempt":{}}'])('counts the permission as used with the records %s', async (text) => {
    const { host, files, set, wait, expectReport } = await staged();
    Object.assign(host.faults, { bootOldImage: true, neverReturn: true });
    await set(PERMIT);
    if (text === undefined) files.remove('/var');
    else files.write('/var/lib/bootc-rollout/daemon.json', text);
    host.powerOn();
    await wait(10 * MINUTE);
    expectReport('Staged', /permission to reboot has been used/);
    expect([host.reboots, host.machine.power]).toEqual([1, 'running']);
  });

  describe.each([
    { bootcVersion: '1.11.0' },
    { bootcVersion: '1.16.10' },
    { backend: 'composefs', rollback: { reference: NEW, digest: digest('b') } },
  ])('killed before any one command: %j', ({ rollback, ...options }) => {
    it.each(Array.from({ length: 36 }, (_, index) => index))('command %i', async (fatal) => {
      const { api, host, machine, hooks, wait, expectReport } = rig(options);
      machine.rollback = rollback;
      // The workflow's half of the handshake, which permits once.
      let permitted = false;
      api.afterWrite = (status) => {
        if (activityIn(status) === 'Rebooting' && api.node.spec.desiredImageState === 'Booted') api.setSpec(REVOKE);
        if (activityIn(status) === 'Staged' && !permitted) api.setSpec(PERMIT);
        permitted ||= activityIn(status) === 'Staged';
      };
      let count = 0;
      let killedAt;
      hooks.onCommand = (command) => {
        if (count++ !== fatal) return;
        killedAt = command;
        host.stopDaemon();
        setTimeout(() => host.startDaemon(), 1000);
      };
      api.setSpec({ desiredImage: NEW });
      await wait(30 * MINUTE);
      // Killed between the record and the command, it cannot know whether it ran, and errs on the side of none.
      const expected = killedAt === 'systemctl reboot' ? ['Staged', 0, OLD] : ['Idle', 1, NEW];
      expectReport(expected[0]);
      expect([host.reboots, machine.nextBoot.reference]).toEqual(expected.slice(1));
    });
  });
});

describe('revoking', () => {
  it('wins if it reaches the server before Rebooting does', async () => {
    const { api, host, machine, set, wait, expectReport } = await staged();
    api.beforeWrite = () => {
      [api.beforeWrite, api.watchIsSilent] = [undefined, true];
      api.setSpec(REVOKE);
    };
    await set(PERMIT);
    await wait(MINUTE);
    expectReport('Staged');
    expect(api.statusWrites.map(activityIn)).not.toContain('Rebooting');
    expect([host.reboots, machine.staged.locked]).toEqual([0, true]);
  });

  it('is answered with Rebooting until the boot, even by a new daemon', async () => {
    const { host, set, wait, ran, status, restartDaemon, expectReport } = await staged({ shutdownMs: 30 * MINUTE });
    await set(PERMIT);
    await set(REVOKE);
    await restartDaemon();
    await wait(25 * MINUTE);
    expectReport('Rebooting');
    expect(status().staged.image).toBe(NEW);
    await wait(10 * MINUTE);
    expectReport('Idle');
    expect([host.reboots, ran('systemctl reboot')]).toEqual([1, 1]);
  });

  it('touches nothing while Rebooting cannot be written', async () => {
    const { api, host, machine, set, wait } = await staged();
    api.beforeWrite = () => {
      throw new KubeError('Cannot reach the Kubernetes API', 0);
    };
    await set(PERMIT);
    await wait(MINUTE);
    expect([host.reboots, machine.staged.locked]).toEqual([0, true]);
  });

  it('still honours a permission that has stood through a long outage', async () => {
    const { api, host, set, wait, expectReport } = await staged();
    api.beforeWrite = () => {
      throw new KubeError('Cannot reach the Kubernetes API', 0);
    };
    await set(PERMIT);
    await wait(30 * MINUTE);
    api.beforeWrite = undefined;
    await wait(2 * MINUTE);
    expectReport('Idle');
    expect(host.reboots).toBe(1);
  });

  it('goes ahead when Rebooting landed but the answer was lost', async () => {
    const { api, host, set, expectReport } = await staged();
    api.afterWrite = () => {
      api.afterWrite = undefined;
      api.setSpec(REVOKE);
      throw new KubeError('no answer in 15 s', 0);
    };
    await set(PERMIT);
    expectReport('Idle');
    expect(host.reboots).toBe(1);
  });

  it('does not start a reboot that it announced long ago', async () => {
    const { api, host, machine, set, wait, expectReport } = await staged();
    api.afterWrite = () => host.stopDaemon();
    await set(PERMIT);
    api.afterWrite = undefined;
    await wait(10 * MINUTE);
    host.startDaemon();
    await wait();
    expectReport('Staged', /interrupted for too long/);
    expect([host.reboots, machine.staged.locked]).toEqual([0, true]);
  });
});

it('reboots although an early bootc had to wait for its lock, and said so before the status', async () => {
  const { host, machine, hooks, set, expectReport } = await staged({ bootcVersion: '1.6.0' });
  hooks.onCommand = (command) => {
    if (command.includes('bootc status')) void machine.withSysrootLock(() => new Promise((go) => setTimeout(go, 50)));
  };
  await set(PERMIT);
  expectReport('Idle');
  expect([host.reboots, host.bootedDigest]).toEqual([1, digest('b')]);
});

describe('a reboot that fails', () => {
  it.each([{ bootcVersion: '1.11.0' }, { backend: 'composefs' }, {}])('is disarmed first: %j', async (options) => {
    const images = { [digest('b')]: { softRebootCapable: true } };
    const node = await staged({ ...options, images }, { rebootPolicy: 'AllowSoftReboot' });
    const { api, host, machine, set, wait, ran, expectReport } = node;
    machine.rollback = { reference: OTHER, digest: digest('c') };
    host.faults.failReboot = true;
    const armed = [];
    api.beforeWrite = (status) => {
      if (activityIn(status) !== 'Rebooting')
        armed.push(machine.nextBoot.reference !== OLD || machine.softRebootPrepared);
    };
    await set(PERMIT);
    await wait(10 * MINUTE);
    expectReport('Staged', /reboot did not happen.*Operation inhibited/);
    expect(new Set(armed)).toEqual(new Set([false]));
    expect(ran('systemctl reboot')).toBe(1);
  });

  it('does not reboot into an image that was swapped in at the last moment', async () => {
    const { host, machine, hooks, set, byHand, expectReport } = await staged();
    hooks.onCommand = async (command) => {
      if (command.includes('--from-downloaded')) await byHand(`bootc switch --download-only ${OTHER}`);
    };
    await set(PERMIT);
    expectReport('Staged', /next boot would be .*c{64}/);
    expect([host.reboots, machine.nextBoot.reference]).toEqual([0, OLD]);
  });
});

describe('soft reboots', () => {
  it.each([
    [true, { bootcVersion: '1.16.10' }, 'AllowSoftReboot', true],
    [true, { bootcVersion: '1.11.0' }, 'AllowSoftReboot', true],
    [true, { backend: 'composefs' }, 'AllowSoftReboot', true],
    [false, {}, 'RebootOnly', true],
    [false, {}, 'AllowSoftReboot', false],
    [false, { backend: 'composefs' }, 'AllowSoftReboot', false],
    [false, { systemdVersion: 255 }, 'AllowSoftReboot', true],
  ])('soft is %s on %j with %s, capable: %s', async (soft, options, rebootPolicy, softRebootCapable) => {
    const images = { [digest('b')]: { softRebootCapable } };
    const { host, set, status, expectReport } = await staged({ ...options, images }, { rebootPolicy });
    const { bootId } = host;
    await set(PERMIT);
    expectReport('Idle');
    expect([host.reboots, host.bootedDigest, status().bootId === bootId]).toEqual([1, digest('b'), soft]);
    expect(status().rebootRequired).toBe(false);
  });

  describe('that are prepared on composefs, where they outlive the staged entry', () => {
    const images = { [digest('b')]: { softRebootCapable: true }, [digest('c')]: { softRebootCapable: true } };

    it('one is undone with the image that is withdrawn', async () => {
      const { host, machine, set, wait, byHand } = await staged({ backend: 'composefs', images });
      machine.rollback = { reference: OTHER, digest: digest('c') };
      await byHand('bootc upgrade --from-downloaded --soft-reboot=auto');
      expect(machine.softRebootPrepared).toBe(true);
      await set({ desiredImage: OLD });
      host.reboot();
      await wait();
      expect(host.bootedDigest).toBe(digest('a'));
    });

    it('one into another image does not divert the permitted reboot', async () => {
      const { host, set, byHand } = rig({ backend: 'composefs', images });
      await byHand(`bootc switch --soft-reboot=auto ${OTHER}`);
      await set({ desiredImage: NEW, ...PERMIT });
      expect([host.reboots, host.bootedDigest]).toEqual([1, digest('b')]);
    });
  });

  it('notices one that comes back on the old image', async () => {
    const images = { [digest('b')]: { softRebootCapable: true } };
    const { host, set, expectReport } = await staged({ images }, { rebootPolicy: 'AllowSoftReboot' });
    host.faults.bootOldImage = true;
    await set(PERMIT);
    expectReport('Staged', /came back on the old image/);
    expect(host.reboots).toBe(1);
  });
});

describe('with no image change', () => {
  it('reboots once for each rebootId, and echoes it after the boot', async () => {
    const { host, machine, set, wait, status, restartDaemon, expectReport } = rig();
    host.requestReboot();
    await set({ desiredImage: OLD, rebootId: 'r1' });
    expectReport('Staged');
    expect([status().rebootId, status().rebootRequired, machine.staged]).toEqual([undefined, true, undefined]);
    host.reboot();
    await wait();
    expectReport('Staged');

    await set(PERMIT);
    await restartDaemon();
    expectReport('Idle');
    expect([host.reboots, status().rebootId, status().rebootRequired]).toEqual([2, 'r1', false]);
  });

  it('applies nothing that was armed by hand', async () => {
    const { host, machine, set, byHand } = rig();
    machine.rollback = { reference: OTHER, digest: digest('c') };
    await byHand('bootc rollback');
    await byHand(`bootc switch ${NEW}`);
    await set({ desiredImage: OLD, rebootId: 'r1', ...PERMIT });
    expect([host.reboots, host.bootedDigest]).toEqual([1, digest('a')]);
  });

  it('is also served by a reboot into a new image', async () => {
    const { host, set, status, expectReport } = await staged({}, { rebootId: 'r1' });
    await set(PERMIT);
    expectReport('Idle');
    expect([host.reboots, status().rebootId]).toEqual([1, 'r1']);
  });
});
