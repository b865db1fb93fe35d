import { describe, expect, it } from 'vitest';
import { KubeError } from '../../../adapters/kube/errors.js';
import { digest, image, NEW, OLD, OTHER, rig } from './rig.js';

const MINUTE = 60_000;
const PULL = 'bootc switch';
const STRICT_POLICY = ['/etc/containers/policy.json', '{"default":[{"type":"reject"}]}'];

describe('pulls', () => {
  it('reports during a pull without asking bootc, and at a limited rate', async () => {
    const { api, commands, set, wait, status, expectReport } = rig({ pullMs: MINUTE });
    await set({ desiredImage: NEW });
    commands.length = 0;
    await wait(20_000);
    await set({ pullSecretHash: 'rotated' });
    expectReport('Staging');
    expect(status().download.bytes).toBeGreaterThan(0);
    expect(commands).toEqual([]);
    await wait(MINUTE);
    expectReport('Staged');
    expect(status().download).toBeUndefined();
    expect(api.statusWrites.length).toBeLessThanOrEqual(15);
  });

  it('cancels a pull when the target changes', async () => {
    const { machine, set, expectReport } = rig({ pullMs: 60 * MINUTE });
    await set({ desiredImage: NEW });
    machine.settings.pullMs = 0;
    await set({ desiredImage: OTHER });
    expectReport('Staged');
    expect(machine.staged.reference).toBe(OTHER);
  });

  it("retries with back-off and bootc's own words, and recovers", async () => {
    const { api, host, set, wait, ran, expectReport } = rig({ bootcVersion: '1.16.9' });
    host.faults.failPull = true;
    await set({ desiredImage: NEW });
    await wait(30 * MINUTE);
    expectReport('Staging', /error: Pulling: .*connection refused/);
    expect(ran(PULL)).toBeGreaterThan(5);
    expect(ran(PULL)).toBeLessThan(20);
    expect(api.statusWrites).toHaveLength(2);
    host.faults.failPull = false;
    await wait(5 * MINUTE);
    expectReport('Staged');
  });

  it('finds the cause in the coloured log line of an early bootc', async () => {
    const { host, set, expectReport } = rig({ bootcVersion: '1.3.0' });
    host.faults.failPull = true;
    await set({ desiredImage: NEW });
    expectReport('Staging', /failed: ERROR Pulling: .*connection refused/);
  });

  it('yields to the pods without being starved, also after a reboot', async () => {
    const { host, machine, set, wait } = rig({ pullMs: MINUTE });
    const weights = () => machine.slices.againstPods(machine.units.get('bootc-rollout-pull.service').slice);
    await set({ desiredImage: NEW });
    // kubepods.slice has an IOWeight of 100, and a CPUWeight of at least 39 for each core.
    expect(weights()).toEqual({ CPUWeight: 10, IOWeight: 10 });
    host.reboot();
    await wait();
    expect(weights()).toEqual({ CPUWeight: 10, IOWeight: 10 });
  });

  it("never reports one image's failure against the next", async () => {
    const { api, set, expectReport } = rig({ images: { [digest('b')]: { unpullable: true } }, pullMs: 500 });
    await set({ desiredImage: NEW });
    expectReport('Staging', /manifest unknown/);
    await set({ desiredImage: OTHER });
    const aboutOther = api.statusWrites.filter((status) => status.observedGeneration === 2);
    expect(aboutOther.map(({ conditions }) => conditions[1].status)).toEqual(['False', 'False']);
  });

  it('does not take an image for staged when bootc failed after staging it', async () => {
    const { host, machine, set, wait, restartDaemon, expectReport } = rig();
    host.faults.failBoundImages = true;
    await set({ desiredImage: NEW });
    await restartDaemon();
    expectReport('Staging', /bound images/);
    expect(machine.staged).toBeUndefined();
    host.faults.failBoundImages = false;
    await wait(MINUTE);
    expectReport('Staged');
  });

  it('locks a two-step pull that ends after the daemon was killed', async () => {
    const { host, machine, set, wait } = rig({ bootcVersion: '1.16.9', pullMs: MINUTE });
    await set({ desiredImage: NEW });
    host.stopDaemon();
    await wait(2 * MINUTE);
    expect(machine.staged).toMatchObject({ reference: NEW, locked: true });
  });

  it('does not wait behind the pull of an earlier daemon', async () => {
    const { machine, set, restartDaemon, expectReport } = rig({ pullMs: 60 * MINUTE });
    await set({ desiredImage: NEW });
    machine.settings.pullMs = 0;
    await restartDaemon();
    expectReport('Staged');
  });

  it('removes an image that will not lock on a host that should', async () => {
    const { host, machine, hooks, set, expectReport } = rig({ bootcVersion: '1.16.9', ostreeCanLock: false });
    hooks.onCommand = (command) => void (host.faults.failPull = command.includes('upgrade'));
    machine.settings.images = { [digest('d')]: { architectures: { amd64: digest('b') } } };
    await set({ desiredImage: image('d') });
    expectReport('Staging', /could not be locked/);
    expect(machine.staged).toBeUndefined();
  });

  it('pulls an index once, and a tag with a digest by the digest alone', async () => {
    const images = { [digest('d')]: { architectures: { amd64: digest('b'), arm64: digest('c') } } };
    const { host, set, wait, ran, status, expectReport } = rig({ backend: 'composefs', architecture: 'arm64', images });
    await set({ desiredImage: image('d').replace('@', ':stable@'), desiredImageState: 'Booted' });
    await wait(10 * MINUTE);
    expectReport('Idle');
    expect(status().booted).toMatchObject({ image: image('d'), imageDigest: digest('c'), architecture: 'arm64' });
    expect([ran(PULL), host.reboots]).toEqual([1, 1]);
  });
});

describe('signatures', () => {
  it('refuses while the policy accepts anything', async () => {
    const { machine, files, set, wait, expectReport } = rig();
    await set({ desiredImage: NEW, requireSignature: true });
    expectReport('Staging', /insecureAcceptAnything/);
    files.write(...STRICT_POLICY);
    await wait(MINUTE);
    expectReport('Staged');
    expect(machine.staged.enforcesSignature).toBe(true);
  });

  it('refuses on composefs, which never shows that an image was verified', async () => {
    const { machine, files, set, wait, ran, expectReport } = rig({ backend: 'composefs' });
    files.write(...STRICT_POLICY);
    await set({ desiredImage: NEW, requireSignature: true });
    await wait(10 * MINUTE);
    expect([ran(PULL), machine.staged]).toEqual([0, undefined]);
    expectReport('Staging', /requireSignature.*composefs.*policy.json/);
  });

  it('stages again an image that was staged without the check', async () => {
    const { machine, files, set } = rig();
    files.write(...STRICT_POLICY);
    await set({ desiredImage: NEW });
    await set({ requireSignature: true });
    expect(machine.staged).toMatchObject({ enforcesSignature: true, locked: true });
  });

  it('keeps the check on a host that has it', async () => {
    const { machine, files, set } = rig();
    files.write(...STRICT_POLICY);
    machine.booted.enforcesSignature = true;
    await set({ desiredImage: NEW });
    expect(machine.staged.enforcesSignature).toBe(true);
  });
});

describe('the update timer', () => {
  it.each([{ active: true }, { unitFileState: 'enabled' }])('blocks staging: %j', async (timer) => {
    const { machine, set, ran, idleMessage, expectReport } = rig();
    Object.assign(machine.updateTimer, timer);
    await set({ desiredImage: OLD });
    expectReport('Idle');
    expect(idleMessage()).toMatch(/timer is on/);
    await set({ desiredImage: NEW });
    expectReport('Staging', /systemctl mask --now bootc-fetch-apply-updates.timer/);
    expect(ran(PULL)).toBe(0);
  });

  it('finds nothing to apply if it is turned on later', async () => {
    const { machine, set, restartDaemon } = rig();
    await set({ desiredImage: NEW });
    machine.updateTimer.active = true;
    await restartDaemon();
    expect(machine.staged).toBeUndefined();
  });

  it('finds nothing to apply if it cannot be masked', async () => {
    const { host, machine, hooks, logs, set, expectReport } = rig({ maskUpdateTimer: true });
    await set({ desiredImage: NEW });
    hooks.onCommand = (command) => void (host.faults.missingPrograms = command.includes('mask') ? ['systemctl'] : []);
    machine.updateTimer.active = true;
    await set({});
    expect(machine.staged).toBeUndefined();
    expectReport('Staging', /timer is on/);
    expect(logs).toContainEqual(expect.stringMatching(/systemctl mask.* failed/));
  });

  it('is masked on request', async () => {
    const { machine, set, expectReport } = rig({ maskUpdateTimer: true });
    machine.updateTimer.active = true;
    await set({ desiredImage: NEW });
    expectReport('Staged');
    expect(machine.updateTimer).toEqual({ active: false, unitFileState: 'masked' });
  });
});

describe('bad input gives Degraded and no reboot', () => {
  const statusOf = (status) => JSON.stringify({ apiVersion: 'org.containers.bootc/v1', status });
  const entry = { image: { image: { image: OLD }, imageDigest: digest('a') } };

  it.each([
    [{ statusOutput: '' }, /printed nothing/],
    [{ statusOutput: '{"apiVersion":' }, /did not print a JSON object/],
    [{ statusOutput: '{"apiVersion":"org.containers.bootc/v2"}' }, /apiVersion org.containers.bootc\/v2/],
    [{ statusOutput: statusOf(null) }, /a status that/],
    [{ statusOutput: statusOf({ booted: { image: { image: 7 } } }) }, /status.booted.image/],
    [{ statusOutput: statusOf({ booted: null, type: null }) }, /not a bootc host/],
    [{ statusOutput: statusOf({ booted: entry, readOnly: true }) }, /read-only/],
    [{ missingPrograms: ['bootc'] }, /bootc: No such file/],
    [{ missingPrograms: ['systemd-run'] }, /systemd-run: No such file/],
  ])('%j', async (faults, problem) => {
    const { api, host, set, wait, expectReport } = rig();
    Object.assign(host.faults, faults);
    await set({ desiredImage: NEW, desiredImageState: 'Booted' });
    await wait(10 * MINUTE);
    expectReport('Staging', problem);
    expect(host.reboots).toBe(0);
    expect(api.statusWrites.length).toBeLessThanOrEqual(2);
  });

  it.each(['registry.example/os:stable', '--apply', `registry.example/$HOME@${digest('b')}`])('%s', async (bad) => {
    const { machine, set, expectReport } = rig();
    await set({ desiredImage: NEW });
    await set({ desiredImage: bad, desiredImageState: 'Booted' });
    expectReport('Staging', /not a valid repository@digest/);
    expect([machine.reboots, machine.staged]).toEqual([0, undefined]);
  });

  it('an incompatible host, even where the CRD refuses an entry with no image', async () => {
    const { api, machine, set, status, expectReport } = rig();
    machine.booted.incompatible = true;
    await set({ desiredImage: NEW });
    expectReport('Staging', /local rpm-ostree changes/);
    expect([status().booted.incompatible, machine.staged]).toEqual([true, undefined]);
    api.beforeWrite = ({ booted }) => {
      if (booted?.image === '') throw new KubeError('invalid', 422);
    };
    await set({ desiredImage: OTHER });
    expectReport('Staging', /local rpm-ostree changes/);
  });
});

describe('at rest', () => {
  it("works with bootc-operator's CRD, which drops our fields, and does not write in a loop", async () => {
    const { api, files, set, wait, expectReport } = rig();
    api.prune = ({ observedGeneration, conditions, booted, staged }) => {
      if (staged) delete staged.downloadOnly;
      return { observedGeneration, conditions, booted, staged };
    };
    await set({ desiredImage: NEW });
    await set({ desiredImageState: 'Booted' });
    api.statusWrites.length = 0;
    files.touch('/ostree/bootc');
    await wait(60 * MINUTE);
    expectReport('Idle');
    expect(api.statusWrites).toEqual([]);
  });

  it('writes nothing after a restart, but repairs a status that was wiped', async () => {
    const { api, set, wait, restartDaemon, expectReport } = rig();
    await set({ desiredImage: NEW });
    await restartDaemon();
    expect(api.statusWrites).toHaveLength(2);
    api.store({ ...api.node, status: undefined });
    await wait();
    expectReport('Staged');
  });

  it('locks an image staged by hand, and leaves a rollback queued by hand', async () => {
    const { machine, set, wait, byHand, status, idleMessage } = rig();
    machine.rollback = { reference: NEW, digest: digest('b') };
    await set({ desiredImage: OLD });
    await byHand(`bootc switch ${OTHER}`);
    await wait();
    expect(status().staged).toMatchObject({ image: OTHER, downloadOnly: true });
    await byHand('bootc rollback');
    await wait();
    expect([machine.rollbackQueued, idleMessage()]).toEqual([true, expect.stringMatching(/rollback is queued/)]);
    expect(status().rebootRequired).toBe(false);
  });

  it("keeps the host's own request for a reboot, and takes away the one that staging causes", async () => {
    const { host, files, set, status } = rig();
    await set({ desiredImage: NEW });
    expect(files.read('/run/reboot-required')).toBeUndefined();
    host.requestReboot();
    await set({ desiredImage: OTHER });
    expect(status().rebootRequired).toBe(true);
  });

  it('removes its image when the BootcNode is deleted', async () => {
    const { api, machine, set, wait } = rig();
    await set({ desiredImage: NEW });
    api.store(undefined);
    await wait();
    expect(machine.staged).toBeUndefined();
  });
});
