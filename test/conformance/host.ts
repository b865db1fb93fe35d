/**
 * What the daemon relies on in a bootc host. `npm test` runs this against the model in sandbox/host/, and
 * `npm run test:vm` against a real host. Where the two differ, the real host is right.
 * The tests share one host, and each goes on from where the last left it.
 */
import { beforeAll, expect, test } from 'vitest';
import type { CommandResult } from '../../daemon/host.js';
import { isAtLeast } from '../../daemon/version.js';

export interface HostUnderTest {
  /** `repository@digest`. It has booted `old`, and all have the same kernel. */
  images: Record<'old' | 'new' | 'next' | 'large' | 'missing', string>;
  run(argv: readonly string[]): Promise<CommandResult>;
  readFile(path: string): Promise<string | undefined>;
  /** These two resolve when the host is back. */
  reboot(): Promise<unknown>;
  cutPower(): Promise<unknown>;
  /** Resolves once a pull that `start` began has reached the registry. One of `large` then never ends. */
  beginPull(start: () => Promise<unknown>): Promise<unknown>;
}

const UNIT = 'conformance.service';
const TIMER = 'bootc-fetch-apply-updates.timer';

export function hostConformance(backend: 'ostree' | 'composefs', open: () => HostUnderTest | Promise<HostUnderTest>) {
  const isOstree = backend === 'ostree';
  let host: HostUnderTest, images: HostUnderTest['images'], version: string;

  const run = (command: string, ...more: string[]) => host.run([...command.split(' '), ...more]);
  const outputOf = async (command: string, ...more: string[]) => {
    const result = await run(command, ...more);
    expect(result, `${command}: ${result.stderr}`).toMatchObject({ code: 0 });
    return result.stdout.trim();
  };
  const expectError = async (command: string, words: RegExp) => {
    const { code, stderr } = await run(command);
    expect
      .soft([code, stderr.split('\n').find((line) => line.startsWith('error: '))], stderr)
      .toEqual([1, expect.stringMatching(words)]);
  };
  const fullStatus = async () => JSON.parse(await outputOf('bootc status --format=json --format-version=1'));
  const state = async () => {
    const { booted, staged, rollback, rollbackQueued } = (await fullStatus()).status;
    const name = (entry) => Object.keys(images).find((key) => images[key].endsWith(entry?.image.imageDigest));
    const locked = staged?.downloadOnly;
    return { booted: name(booted), staged: name(staged), locked, rollback: name(rollback), rollbackQueued };
  };
  const boot = async () => ({
    id: await host.readFile('/proc/sys/kernel/random/boot_id'),
    softReboots: await outputOf('systemctl show -P SoftRebootsCount'),
  });
  const inUnit = (command: string, ...options: string[]) =>
    host.run(['systemd-run', '--collect', '--quiet', '--unit', UNIT, ...options, ...command.split(' ')]);

  beforeAll(async () => {
    ({ images } = host = await open());
    [, version] = /^bootc (\d+\.\d+\.\d+)/.exec(await outputOf('bootc --version'));
  });

  test('status describes the booted image', async () => {
    const status = await fullStatus();
    expect.soft(status).toMatchObject({ apiVersion: 'org.containers.bootc/v1', spec: { bootOrder: 'default' } });
    expect.soft(status.status).toMatchObject({
      ...{ staged: null, rollback: null, rollbackQueued: false, readOnly: false, type: isOstree ? 'bootcHost' : null },
      booted: {
        image: { imageDigest: images.old.split('@')[1], architecture: 'amd64', image: { transport: 'registry' } },
        ...{ incompatible: false, downloadOnly: false, softRebootCapable: expect.any(Boolean) },
        composefs: isOstree ? null : { bootloader: 'systemd', bootType: 'Bls' },
      },
    });
    expect.soft(await outputOf('bootc status')).toMatch(/^apiVersion: /);
    await expectError('bootc status --format=json --format-version=2', /Unsupported format version/);
  });

  test('options that it lacks, or that conflict, exit with 2', async () => {
    expect.soft((await run('bootc upgrade --download-only --apply')).code).toBe(2);
    expect.soft((await run('bootc upgrade --download-only --from-downloaded')).code).toBe(2);
    const lockedSwitch = await run(`bootc switch --download-only ${images.missing}`);
    expect.soft(lockedSwitch.code).toBe(isAtLeast(version, '1.16.10') ? 1 : 2);
  });

  test('failures exit with 1 and a line that starts with "error: "', async () => {
    await expectError(`bootc switch ${images.missing}`, /manifest unknown|Unknown manifest/);
    await expectError('bootc rollback', /No rollback available/);
    await expectError('bootc upgrade --from-downloaded', /No staged deployment/);
    if (!isOstree) return expectError('ostree admin lock-finalization', /./);
    await expectError('ostree admin lock-finalization', /No staged deployment/);
    await expectError('ostree admin undeploy 0', /Cannot undeploy currently booted/);
    await expectError(`bootc switch --enforce-container-sigpolicy ${images.new}`, /insecureAcceptAnything/);
  });

  test('systemctl tells of the system, the update timer and units that do not exist', async () => {
    expect.soft(await outputOf('systemctl --version')).toMatch(/^systemd \d+/);
    expect.soft((await run('systemctl is-system-running')).stdout).not.toMatch(/stopping|^$/);
    expect.soft((await run(`systemctl stop ${UNIT}`)).code).toBe(5);
    await outputOf(`systemctl mask --now ${TIMER}`);
    expect.soft(await run(`systemctl is-active ${TIMER}`)).toMatchObject({ code: 3, stdout: 'inactive\n' });
    expect.soft(await run(`systemctl is-enabled ${TIMER}`)).toMatchObject({ code: 1, stdout: 'masked\n' });
  });

  test('a unit passes its exit status on, and its error goes to the journal', async () => {
    await outputOf('systemctl set-property --runtime conformance.slice CPUWeight=10 IOWeight=10');
    const [, cursor] = /cursor: (\S+)/.exec(await outputOf('journalctl --lines=0 --show-cursor'));
    expect.soft((await inUnit(`bootc switch ${images.missing}`, '--wait', '--slice=conformance.slice')).code).toBe(1);
    expect.soft(await outputOf(`journalctl -o cat -u ${UNIT} --after-cursor=${cursor}`)).toMatch(/^error: .*manifest/m);
  });

  test('a pull that is stopped stages nothing, and its unit counts as a success', async () => {
    let pull: Promise<CommandResult>;
    await host.beginPull(async () => void (pull = inUnit(`bootc switch ${images.large}`, '--wait')));
    // composefs has no lock for `status` to wait for.
    if (!isOstree) expect.soft(await state()).toMatchObject({ staged: undefined });
    await outputOf(`systemctl stop ${UNIT}`);
    expect.soft((await pull).code).toBe(0);
    expect.soft(await state()).toMatchObject({ booted: 'old', staged: undefined });
  });

  test('switch stages an image unlocked, under the name that it was given', async () => {
    let pull: Promise<CommandResult>;
    await host.beginPull(async () => void (pull = inUnit(`bootc switch ${images.new}`, '--wait')));
    // On ostree, `status` waits for the pull.
    if (!isOstree) await pull;
    expect.soft(await fullStatus()).toMatchObject({
      spec: { image: { image: images.new } },
      status: { staged: { image: { image: { image: images.new } }, downloadOnly: false, softRebootCapable: true } },
    });
    expect.soft((await pull).code).toBe(0);
    expect.soft((await host.readFile('/run/reboot-required')) !== undefined).toBe(isOstree);
    expect.soft(await outputOf(`bootc switch ${images.new}`)).toMatch(/Image specification is unchanged/);
  });

  test('only ostree can lock an image that is staged, and a plain upgrade unlocks it', async () => {
    const lockedAfter = async (command: string) => (await outputOf(command), (await state()).locked);
    expect.soft(await lockedAfter('bootc upgrade --download-only')).toBe(isOstree);
    if (!isOstree) return;
    expect.soft(await lockedAfter('bootc upgrade')).toBe(false);
    expect.soft(await lockedAfter('ostree admin lock-finalization')).toBe(true);
    expect.soft(await lockedAfter('bootc upgrade --from-downloaded')).toBe(false);
    expect.soft(await lockedAfter('ostree admin lock-finalization')).toBe(true);
    expect.soft(await lockedAfter(`bootc switch ${images.new}`)).toBe(true);
  });

  test(isOstree ? 'a reboot drops a locked image' : 'a power cut drops a staged image', async () => {
    const before = await boot();
    await (isOstree ? host.reboot() : host.cutPower());
    expect.soft(await state()).toMatchObject({ booted: 'old', staged: undefined, rollback: undefined });
    expect.soft((await boot()).id).not.toBe(before.id);
    expect.soft(await host.readFile('/run/reboot-required')).toBeUndefined();
  });

  if (!isOstree) {
    test('delete-deployment removes the staged image, with no rollback entry', async () => {
      await outputOf(`bootc switch ${images.new}`);
      await outputOf('bootc delete-deployment', (await fullStatus()).status.staged.composefs.verity);
      expect.soft(await state()).toMatchObject({ booted: 'old', staged: undefined, rollbackQueued: false });
    });
  }

  test('a soft reboot that is taken back leaves a full one into the staged image', async () => {
    const reset = isOstree ? 'ostree admin prepare-soft-reboot --reset' : 'bootc internals prep-soft-reboot --reset';
    const before = await boot();
    await outputOf(reset);
    await outputOf(`bootc switch --soft-reboot=auto ${images.new}`);
    await outputOf(reset);
    await host.reboot();
    expect
      .soft(await state())
      .toMatchObject({ booted: 'new', staged: undefined, rollback: 'old', rollbackQueued: false });
    expect.soft(await boot()).toEqual({ id: expect.not.stringContaining(before.id), softReboots: '0' });
  });

  test('going back is a switch on ostree, and composefs refuses that', async () => {
    if (!isOstree) return expectError(`bootc switch ${images.old}`, /same fs-verity digest/);
    await outputOf(`bootc switch ${images.old}`);
    expect.soft(await state()).toMatchObject({ staged: 'old', rollback: 'old' });
    await outputOf('ostree admin undeploy 0');
    expect.soft(await state()).toMatchObject({ booted: 'new', staged: undefined, rollback: 'old' });
  });

  test('rollback drops the staged image and toggles the boot order', async () => {
    await outputOf(`bootc switch ${images.next}`);
    await outputOf('bootc rollback');
    expect
      .soft(await state())
      .toMatchObject({ booted: 'new', staged: undefined, rollback: 'old', rollbackQueued: true });
    await outputOf('bootc rollback');
    expect.soft(await state()).toMatchObject({ booted: 'new', rollback: 'old', rollbackQueued: false });
  });

  test('a queued rollback is the next boot', async () => {
    await outputOf('bootc rollback');
    await host.reboot();
    expect.soft(await state()).toMatchObject({ booted: 'old', rollback: 'new', rollbackQueued: false });
  });

  test('once a soft reboot is prepared, a plain reboot is soft and keeps the boot ID', async () => {
    const before = await boot();
    await outputOf(`bootc switch --soft-reboot=auto ${images.next}`);
    await host.reboot();
    expect
      .soft(await state())
      .toMatchObject({ booted: 'next', staged: undefined, rollback: 'old', rollbackQueued: false });
    expect.soft(await boot()).toEqual({ id: before.id, softReboots: '1' });
  });
}
