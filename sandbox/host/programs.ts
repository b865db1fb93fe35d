import type { CommandResult } from '../../daemon/host.js';
import { messageOf } from '../../model/text/text.js';
import { bootc } from './bootc-program.js';
import { Exit, parse, type Invocation, type HostProgram } from './command.js';
import type { SimulatedMachine } from './machine.js';

const UPDATE_TIMER = 'bootc-fetch-apply-updates.timer';

const PROGRAMS: Record<string, HostProgram> = { bootc, ostree, systemctl, 'systemd-run': systemdRun, journalctl };

export const PROGRAM_NAMES = Object.keys(PROGRAMS);

/** Runs one command on a simulated host. */
export async function runOn(
  machine: SimulatedMachine,
  [name = '', ...args]: readonly string[],
  process: Pick<Invocation, 'signal' | 'descriptor3'> = {},
): Promise<CommandResult> {
  const program = machine.faults.missingPrograms?.includes(name) ? undefined : PROGRAMS[name];
  if (!program) return { code: 127, stdout: '', stderr: `failed to execute ${name}: No such file or directory\n` };
  try {
    if (machine.power === 'off') throw new Exit(null);
    return { code: 0, stdout: await program({ machine, args, ...process }), stderr: '' };
  } catch (error) {
    if (error instanceof Exit) return { code: error.code, stdout: error.stdout, stderr: error.stderr };
    if (process.signal?.aborted) return { code: null, stdout: '', stderr: '' };
    const label = name === 'bootc' && !machine.since('1.4.0') ? '\u001b[31mERROR\u001b[0m' : 'error:';
    return { code: 1, stdout: '', stderr: `${label} ${messageOf(error)}\n` };
  }
}

function ostree({ machine, args }: Invocation): Promise<string> {
  const { flags, words } = parse(args, ['unlock', 'reset']);
  return machine.withSysrootLock(() => {
    const { staged } = machine;
    const command = words.join(' ');
    if (machine.isComposefs) throw new Error('This is not an ostree system');
    if (command === 'admin lock-finalization' && machine.settings.ostreeCanLock) {
      if (!staged) throw new Error('No staged deployment');
      staged.locked = !flags.unlock;
    } else if (command === 'admin undeploy 0') {
      if (staged) [machine.staged, machine.nextRoot] = [undefined, undefined];
      else if (machine.rollbackQueued) [machine.rollback, machine.rollbackQueued] = [undefined, false];
      else throw new Error('Cannot undeploy currently booted deployment 0');
    } else if (command === 'admin prepare-soft-reboot' && flags.reset) {
      machine.nextRoot = undefined;
    } else if (command === 'admin prepare-soft-reboot 0') {
      if (!machine.canSoftRebootInto(staged ?? machine.nextBoot)) throw new Error('Cannot soft-reboot to deployment');
      machine.nextRoot = staged ?? machine.nextBoot;
    } else throw new Error(`Unknown command '${command}'`);
    return '';
  });
}

async function systemctl({ machine, args }: Invocation): Promise<string> {
  const { flags, words } = parse(args, ['version', 'now', 'runtime', 'P,property-value=']);
  const { updateTimer, settings } = machine;
  const answer = (state: string, good: string, otherwise = 1): string => {
    if (state !== good) throw new Exit(otherwise, '', `${state}\n`);
    return `${state}\n`;
  };
  if (flags.version) return `systemd ${settings.systemdVersion}\n`;
  if (words[0] === 'stop') return stopUnit(machine, words[1] ?? '');
  if (words[0] === 'set-property' && flags.runtime) {
    for (const assignment of words.slice(2)) machine.slices.set(words[1] ?? '', assignment);
    return '';
  }
  switch (words.join(' ')) {
    case 'reboot':
      if (machine.faults.failReboot) throw new Exit(1, 'Call to Reboot failed: Operation inhibited by "backup".\n');
      machine.reboot();
      return '';
    case 'show':
      return flags['property-value'] === 'SoftRebootsCount' && settings.systemdVersion >= 256
        ? `${machine.softReboots}\n`
        : '';
    case 'is-system-running':
      return answer(machine.power, 'running');
    case `is-active ${UPDATE_TIMER}`:
      return answer(updateTimer.active ? 'active' : 'inactive', 'active', 3);
    case `is-enabled ${UPDATE_TIMER}`:
      return answer(updateTimer.unitFileState, 'enabled');
    case `mask ${UPDATE_TIMER}`:
      Object.assign(updateTimer, { unitFileState: 'masked', active: updateTimer.active && !flags.now });
      return '';
    default:
      throw new Exit(1, `Unknown command verb '${words.join(' ')}'.\n`);
  }
}

async function stopUnit(machine: SimulatedMachine, name: string): Promise<string> {
  const unit = machine.units.get(name);
  if (!unit) throw new Exit(5, `Failed to stop ${name}: Unit ${name} not loaded.\n`);
  unit.stop.abort();
  await unit.ended;
  return '';
}

/** The unit outlives its caller, and its output goes to the journal. */
async function systemdRun({ machine, args }: Invocation): Promise<string> {
  const start = args.findIndex((arg, index) => !arg.startsWith('-') && args[index - 1] !== '--unit');
  const { flags } = parse(args.slice(0, start), ['wait', 'collect', 'quiet', 'unit=', 'slice=', 'property=']);
  const name = String(flags.unit);
  const property = (key: string): string | undefined =>
    args.find((arg) => arg.startsWith(`--property=${key}=`))?.split('=')[2];
  if (property('OpenFile') && machine.settings.systemdVersion < 253)
    throw new Exit(1, 'Unknown assignment: OpenFile\n');
  if (machine.units.has(name)) throw new Exit(1, `Failed to start transient service unit: ${name} already exists.\n`);

  const stop = new AbortController();
  const service = async (): Promise<number | null> => {
    const result = await runOn(machine, args.slice(start), { signal: stop.signal, descriptor3: property('OpenFile') });
    const afterwards = property('ExecStopPost')?.replace(/^-/, '').split(' ');
    // Errors of the second command land in the same journal, after those of the first.
    const outputs = [result, ...(afterwards ? [await runOn(machine, afterwards)] : [])];
    for (const { stdout, stderr } of outputs) if (stdout || stderr) machine.log(name, (stdout + stderr).trim());
    machine.units.delete(name);
    return result.code;
  };
  const ended = service();
  machine.units.set(name, { slice: String(flags.slice ?? 'system.slice'), stop, ended });
  // To systemd, a service that dies of being stopped has succeeded.
  const code = flags.wait ? await ended : 0;
  if (code) throw new Exit(code);
  return '';
}

function journalctl({ machine, args }: Invocation): string {
  const { flags } = parse(args, ['o,output=', 'u,unit=', 'lines=', 'boot=', 'after-cursor=', 'show-cursor']);
  if (flags['show-cursor']) return `-- cursor: ${machine.journal.at(-1)?.cursor ?? 0}\n`;
  return machine.journal
    .filter(({ unit, cursor }) => unit === flags.unit && cursor > Number(flags['after-cursor'] ?? 0))
    .filter(({ boot }) => flags.boot === undefined || boot === machine.reboots + Number(flags.boot))
    .map(({ text }) => `${text}\n`)
    .join('');
}
