import { Exit, parse, type Invocation, type ParsedArgs } from './command.js';
import { pullImage } from './image-pull.js';
import type { BootEntry, SimulatedMachine } from './machine.js';
import { statusJson, verityOf } from './status-json.js';

const CONFLICTS = [
  ['download-only', 'apply'],
  ['download-only', 'from-downloaded'],
] as const;

/** `bootc`, with the quirks of each release and backend. */
export function bootc(invocation: Invocation): string | Promise<string> {
  const { machine, signal } = invocation;
  const [verb = '', ...args] = invocation.args;
  if (verb === '--version') return `bootc ${machine.settings.bootcVersion}\n`;
  const parsed = parse(args, optionsOf(verb, machine));
  const conflict = CONFLICTS.find((pair) => pair.every((flag) => parsed.flags[flag]));
  if (conflict) throw new Exit(2, `error: --${conflict[0]} cannot be used with --${conflict[1]}\n`);
  return machine.withSysrootLock((hasWaited) => {
    signal?.throwIfAborted();
    const notice = hasWaited && !machine.since('1.7.0') ? 'Waiting for sysroot lock...\n' : '';
    if (verb === 'status') return notice + (machine.faults.statusOutput ?? status(machine, parsed));
    if (verb === 'internals') return resetSoftReboot(machine, parsed);
    if (verb === 'delete-deployment') return deleteDeployment(machine, parsed);
    if (verb === 'rollback') return rollback(machine, parsed);
    if (parsed.flags['from-downloaded']) return unlock(machine, parsed);
    return verb === 'switch' ? switchImage(invocation, parsed) : upgrade(invocation, parsed);
  });
}

function optionsOf(verb: string, machine: SimulatedMachine): (string | false)[] {
  const soft = machine.since('1.7.0') && 'soft-reboot=';
  const staging = ['quiet', 'apply', soft, machine.since('1.1.4') && 'progress-fd='];
  const locking = (available: boolean): string[] => (available ? ['download-only', 'from-downloaded'] : []);
  switch (verb) {
    case 'status':
      return ['format=', 'json', 'format-version='];
    case 'switch':
      return [...staging, 'enforce-container-sigpolicy', ...locking(machine.since('1.16.10'))];
    case 'upgrade':
      return [...staging, ...locking(machine.since('1.12.0'))];
    case 'rollback':
      return [machine.since('1.1.7') && 'apply', soft];
    case 'delete-deployment':
      return [];
    case 'internals':
      return [machine.since('1.13.0') && 'reset'];
    default:
      throw new Exit(2, `error: unrecognized subcommand '${verb}'\n`);
  }
}

function status(machine: SimulatedMachine, { flags }: ParsedArgs): string {
  if (!['0', '1'].includes(String(flags['format-version'] ?? '1'))) throw new Error('Unsupported format version');
  return flags.json || flags.format === 'json' ? statusJson(machine) : 'apiVersion: org.containers.bootc/v1\n';
}

async function switchImage(invocation: Invocation, parsed: ParsedArgs): Promise<string> {
  const { machine, descriptor3 } = invocation;
  const { flags, words } = parsed;
  const [reference] = words;
  if (!reference) throw new Exit(2, 'error: the following required arguments were not provided: <TARGET>\n');
  if (flags['progress-fd'] && !(flags['progress-fd'] === '3' && descriptor3 && machine.files.isPipe(descriptor3))) {
    throw new Error('Opening the progress descriptor: not a pipe');
  }
  const wanted = { reference, enforcesSignature: flags['enforce-container-sigpolicy'] === true };
  const followed = machine.staged ?? machine.booted;
  if (followed.reference === reference && Boolean(followed.enforcesSignature) === wanted.enforcesSignature) {
    // Neither locks nor unlocks, so `--apply` loses a locked image.
    if (flags.apply && machine.staged && machine.since('1.16.3')) rebootAndDie(machine);
    return 'Image specification is unchanged.\n';
  }
  const progressPipe = flags['progress-fd'] && machine.since('1.1.4', '1.16.5') ? descriptor3 : undefined;
  const digest = await pullImage(invocation, wanted, progressPipe);
  if (machine.isComposefs && [machine.booted, machine.rollback].some((other) => other?.digest === digest)) {
    throw new Error('Target image has the same fs-verity digest as an existing deployment');
  }
  const staged = (machine.staged = {
    reference,
    digest,
    // composefs records every image as unverified.
    enforcesSignature: wanted.enforcesSignature && !machine.isComposefs,
    locked: flags['download-only'] === true,
  });
  if (!machine.isComposefs) machine.nextRoot = undefined;
  announceChange(machine);
  if (machine.faults.failBoundImages) throw new Error('Pulling bound images: manifest unknown');
  return finish(machine, parsed, staged, `Queued for next boot: ${reference}\n`);
}

async function upgrade(invocation: Invocation, parsed: ParsedArgs): Promise<string> {
  const { machine } = invocation;
  const { staged, booted } = machine;
  if ((staged ?? booted).incompatible) throw new Error('Deployment contains local rpm-ostree modifications');
  if (!staged) return `No changes in: ${booted.reference}\n`;
  // Only the registry can say which manifest an index stands for.
  if (!staged.reference.endsWith(staged.digest)) await pullImage(invocation, staged);
  if (!parsed.flags['download-only']) staged.locked = false;
  else if (!machine.isComposefs) staged.locked = true;
  return finish(machine, parsed, staged, 'Staged update present, not changed.\n');
}

function unlock(machine: SimulatedMachine, parsed: ParsedArgs): string {
  const { staged } = machine;
  if (parsed.words.length > 0) throw new Exit(2, 'error: --from-downloaded cannot be used with <TARGET>\n');
  if (!staged) throw new Error('No staged deployment found');
  if (machine.isComposefs && !staged.locked) return 'The staged deployment is not download-only.\n';
  staged.locked = false;
  return finish(machine, parsed, staged, 'Staged deployment will now be applied on reboot.\n');
}

function rollback(machine: SimulatedMachine, parsed: ParsedArgs): string {
  if (!machine.rollback) throw new Error('No rollback available');
  const { bootloader, bootType } = machine.settings;
  const keepsStaged =
    machine.isComposefs && (!machine.since('1.16.0') || (bootloader === 'grub' && bootType === 'Uki'));
  if (!keepsStaged) machine.staged = undefined;
  if (!machine.isComposefs) machine.nextRoot = undefined;
  machine.rollbackQueued = !machine.rollbackQueued;
  announceChange(machine);
  return finish(machine, parsed, machine.nextBoot, `Next boot: ${machine.nextBoot.reference}\n`);
}

/** Only the staged deployment is modelled. */
function deleteDeployment(machine: SimulatedMachine, { words: [id] }: ParsedArgs): string {
  if (!machine.isComposefs) throw new Error('DeleteDeployment is only supported for composefs backend');
  if (!machine.staged || verityOf(machine.staged) !== id) throw new Error(`Deployment ${id} not found`);
  machine.staged = undefined;
  return '';
}

function resetSoftReboot(machine: SimulatedMachine, { flags, words }: ParsedArgs): string {
  if (words.join(' ') !== 'prep-soft-reboot' || !flags.reset) throw new Exit(2, 'error: unrecognized subcommand\n');
  if (!machine.isComposefs) throw new Error('soft-reboot only implemented for composefs');
  machine.nextRoot = undefined;
  return '';
}

/** `--soft-reboot` and `--apply`, which act only once the change is made. */
function finish(machine: SimulatedMachine, { flags }: ParsedArgs, next: BootEntry, output: string): string {
  const mode = flags['soft-reboot'];
  if (mode && machine.canSoftRebootInto(next)) machine.nextRoot = next;
  else if (mode === 'required' || (mode && machine.isComposefs && machine.settings.systemdVersion < 254)) {
    throw new Error('Soft reboot was required but the deployment is not capable of it');
  } else if (mode && machine.isComposefs) return output;
  if (flags.apply) rebootAndDie(machine);
  return output;
}

function rebootAndDie(machine: SimulatedMachine): never {
  machine.reboot();
  throw new Exit(null);
}

function announceChange(machine: SimulatedMachine): void {
  if (machine.isComposefs) return;
  if (machine.since('1.9.0')) machine.files.write('/run/reboot-required', '');
  machine.files.touch('/ostree/bootc');
}
