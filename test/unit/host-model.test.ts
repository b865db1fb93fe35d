/** The daemon's tests mean something only if the simulated host has bootc's traps. */
import { expect, it, onTestFinished } from 'vitest';
import { MemoryFiles } from '../../sandbox/host/files.js';
import { SimulatedMachine } from '../../sandbox/host/machine.js';
import { runOn } from '../../sandbox/host/programs.js';

const [OLD, NEW] = ['a', 'b'].map((character) => `registry.example/os@sha256:${character.repeat(64)}`);

function host(options = {}) {
  const machine = new SimulatedMachine({ image: OLD, shutdownMs: 60_000, ...options }, new MemoryFiles());
  onTestFinished(() => machine.powerOff());
  const run = (command, signal = undefined) => runOn(machine, command.split(' '), { signal });
  const reboot = () => {
    machine.shutDown();
    machine.powerOn();
  };
  return { machine, run, reboot };
}

it.each([
  ['a plain switch arms', {}, [`switch ${NEW}`], NEW],
  ['a locked image is dropped', {}, [`switch --download-only ${NEW}`], OLD],
  ['a second switch does not lock', {}, [`switch ${NEW}`, `switch --download-only ${NEW}`], NEW],
  ['a plain upgrade unlocks', {}, [`switch --download-only ${NEW}`, 'upgrade'], NEW],
  ['ostree locks in two steps', { bootcVersion: '1.12.0' }, [`switch ${NEW}`, 'upgrade --download-only'], OLD],
  ['composefs does not', { backend: 'composefs' }, [`switch ${NEW}`, 'upgrade --download-only'], NEW],
])('%s', async (_name, options, commands, booted) => {
  const { machine, run, reboot } = host(options);
  for (const command of commands) expect((await run(`bootc ${command}`)).code).toBe(0);
  reboot();
  expect([machine.booted.reference, machine.staged]).toEqual([booted, undefined]);
});

it('refuses options that its release lacks', async () => {
  expect((await host({ bootcVersion: '1.16.9' }).run(`bootc switch --download-only ${NEW}`)).code).toBe(2);
  expect((await host({ bootcVersion: '1.11.0' }).run('bootc upgrade --from-downloaded')).code).toBe(2);
});

it('goes back on composefs only by a rollback, which toggles', async () => {
  const { machine, run, reboot } = host({ backend: 'composefs' });
  await run(`bootc switch ${NEW}`);
  reboot();
  expect((await run(`bootc switch ${OLD}`)).stderr).toMatch(/^error: .*same fs-verity digest/);
  await run('bootc rollback');
  expect(machine.nextBoot.reference).toBe(OLD);
  await run('bootc rollback');
  expect(machine.nextBoot.reference).toBe(NEW);
});

it('answers status only after a running pull', async () => {
  const { run } = host({ pullMs: 50 });
  const pull = run(`bootc switch ${NEW}`);
  expect(JSON.parse((await run('bootc status --format=json')).stdout).status.staged.image.image.image).toBe(NEW);
  await pull;
});

it.each([
  ['systemd', 'Bls', false],
  ['systemd', 'Uki', true],
  ['grub', 'Bls', true],
  ['grub', 'Uki', false],
])(
  'after an update on composefs with %s and %s, 1.16.9 says rollbackQueued: %s',
  async (bootloader, bootType, says) => {
    const { machine, run, reboot } = host({ backend: 'composefs', bootcVersion: '1.16.9', bootloader, bootType });
    await run(`bootc switch ${NEW}`);
    reboot();
    const { status } = JSON.parse((await run('bootc status --format=json')).stdout);
    expect([status.rollbackQueued, machine.nextBoot.reference]).toEqual([says, NEW]);
  },
);

it.each([
  [{ bootcVersion: '1.16.0' }, undefined],
  [{ bootcVersion: '1.15.2' }, NEW],
  [{ bootloader: 'grub', bootType: 'Uki' }, NEW],
])('a rollback on composefs with %j leaves staged: %s', async (options, staged) => {
  const { machine, run } = host({ backend: 'composefs', ...options });
  machine.rollback = { reference: 'earlier', digest: 'earlier' };
  await run(`bootc switch ${NEW}`);
  await run('bootc rollback');
  expect(machine.staged?.reference).toBe(staged);
});

it('weighs a slice with a dash in its name by its parent', async () => {
  const { machine, run } = host();
  await run('systemctl set-property --runtime a-b.slice CPUWeight=10');
  expect(machine.slices.againstPods('a-b.slice').CPUWeight).toBe(100);
  await run('systemctl set-property --runtime a.slice CPUWeight=20');
  expect(machine.slices.againstPods('a-b.slice').CPUWeight).toBe(20);
});
