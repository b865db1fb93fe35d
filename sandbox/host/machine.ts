import { randomUUID } from 'node:crypto';
import { isAtLeast } from '../../daemon/version.js';
import type { HostFiles } from './files.js';
import { traitsOf, type ImageCatalog } from './images.js';
import { Slices } from './slices.js';

const BOOT_ID_FILE = '/proc/sys/kernel/random/boot_id';
const JOURNAL_LINES = 50;

export interface BootEntry {
  /** The string given to `bootc switch`, unchanged. */
  reference: string;
  /** Of the manifest for the host's architecture. */
  digest: string;
  enforcesSignature?: boolean;
  /** The ostree remote whose keys verified it. */
  ostreeRemote?: string;
  locked?: boolean;
  /** It has local rpm-ostree changes. */
  incompatible?: boolean;
}

const DEFAULT_SETTINGS = {
  architecture: 'amd64',
  bootcVersion: '1.16.10',
  backend: 'ostree' as 'ostree' | 'composefs',
  /** These two matter only on composefs. */
  bootloader: 'systemd' as 'systemd' | 'grub' | 'grub-cc',
  bootType: 'Bls' as 'Bls' | 'Uki',
  systemdVersion: 257,
  /** False for an ostree older than 2023.8. */
  ostreeCanLock: true,
  /** From `systemctl reboot` until processes die. */
  shutdownMs: 0,
  /** From then until the host is up again. */
  rebootMs: 200,
  pullMs: 0,
};

export interface MachineOptions extends Partial<typeof DEFAULT_SETTINGS> {
  /** The `repository@digest` that it has booted. */
  image: string;
  images?: ImageCatalog;
  /** A delay inhibitor: the shutdown begins once this resolves, and until then systemd says that all is normal. */
  beforeShutdown?: () => Promise<void>;
  onShutdown?: () => void;
  onBoot?: (boot: { bootId: string; soft: boolean }) => void;
}

export interface Faults {
  /** The host stays down after its next shutdown, until `powerOn`. */
  neverReturn?: boolean;
  /** A reboot fails to apply the staged image. */
  bootOldImage?: boolean;
  failPull?: boolean;
  /** `bootc switch` fails after it has staged the image. */
  failBoundImages?: boolean;
  /** `systemctl reboot` is refused. */
  failReboot?: boolean;
  /** `bootc status` prints this instead. */
  statusOutput?: string;
  missingPrograms?: string[];
}

/** The state of one bootc host, and what a shutdown and a boot do to it. Its programs are in `programs.ts`. */
export class SimulatedMachine {
  readonly settings: Required<Omit<MachineOptions, 'beforeShutdown' | 'onShutdown' | 'onBoot'>>;
  readonly faults: Faults = {};
  readonly updateTimer = { active: false, unitFileState: 'disabled' };
  readonly units = new Map<string, { slice: string; stop: AbortController; ended: Promise<unknown> }>();
  readonly slices = new Slices();
  readonly journal: { cursor: number; boot: number; unit: string; text: string }[] = [];
  booted: BootEntry;
  staged?: BootEntry;
  rollback?: BootEntry;
  rollbackQueued = false;
  /** What is mounted at /run/nextroot, for a soft reboot. */
  nextRoot?: BootEntry;
  power: 'running' | 'stopping' | 'off' = 'running';
  bootId: string = randomUUID();
  /** Soft or full, counted as the host goes down. */
  reboots = 0;
  /** Since the kernel started. */
  softReboots = 0;
  private sysrootLock: Promise<unknown> = Promise.resolve();
  private sysrootLockUsers = 0;
  private nextBootIsSoft = false;
  private finalizationFailed = false;
  private inhibitor?: Promise<void>;
  private transition?: NodeJS.Timeout;

  constructor(
    private readonly options: MachineOptions,
    readonly files: HostFiles,
  ) {
    this.settings = { ...withDefaults(DEFAULT_SETTINGS, options), image: options.image, images: options.images ?? {} };
    this.booted = { reference: options.image, digest: this.manifestOf(options.image) ?? '' };
    files.write(BOOT_ID_FILE, `${this.bootId}\n`);
  }

  get isComposefs(): boolean {
    return this.settings.backend === 'composefs';
  }

  get softRebootPrepared(): boolean {
    return this.nextRoot !== undefined;
  }

  /** The deployment that a clean reboot would start now. */
  get nextBoot(): BootEntry {
    if (this.isComposefs && this.nextRoot) return this.nextRoot;
    if (this.staged && !this.staged.locked) return this.staged;
    return this.rollbackQueued && this.rollback ? this.rollback : this.booted;
  }

  /** Whether bootc is at least the given release, which may differ by backend. */
  since(ostree: string, composefs = ostree): boolean {
    return isAtLeast(this.settings.bootcVersion, this.isComposefs ? composefs : ostree);
  }

  /** `undefined` for an index that lacks this architecture, and for a tag. */
  manifestOf(reference: string): string | undefined {
    const digest = reference.split('@')[1];
    const architectures = this.settings.images[digest ?? '']?.architectures;
    return architectures ? architectures[this.settings.architecture] : digest;
  }

  canSoftRebootInto({ digest }: BootEntry): boolean {
    return this.settings.systemdVersion >= 254 && traitsOf(this.settings.images, digest).softRebootCapable === true;
  }

  /** On ostree every bootc command waits its turn here, `status` included. composefs has no such lock. */
  withSysrootLock<T>(work: (hasWaited: boolean) => T | Promise<T>): Promise<T> {
    if (this.isComposefs) return Promise.resolve(false).then(work);
    const hasWaited = this.sysrootLockUsers++ > 0;
    const result = this.sysrootLock.then(() => work(hasWaited)).finally(() => this.sysrootLockUsers--);
    this.sysrootLock = result.catch(() => undefined);
    return result;
  }

  log(unit: string, text: string): void {
    this.journal.push({ cursor: (this.journal.at(-1)?.cursor ?? 0) + 1, boot: this.reboots, unit, text });
    if (this.journal.length > JOURNAL_LINES) this.journal.shift();
  }

  /** A clean reboot, as `systemctl reboot` starts. */
  reboot(): void {
    if (this.power !== 'running' || this.inhibitor) return;
    const begin = (): void => {
      this.power = 'stopping';
      this.transition = setTimeout(() => this.shutDown(), this.settings.shutdownMs);
    };
    const inhibitor = (this.inhibitor = this.options.beforeShutdown?.());
    if (inhibitor) void inhibitor.then(() => this.inhibitor === inhibitor && begin());
    else begin();
  }

  /** Ends a shutdown now. Only this finalizes a staged image. */
  shutDown(): void {
    const { booted, nextBoot } = this;
    this.finalizationFailed = this.faults.bootOldImage === true && nextBoot !== booted;
    if (this.finalizationFailed && this.isComposefs) this.logFinalizationFailure('bootc-finalize-staged.service');
    if (!this.finalizationFailed && nextBoot !== booted) {
      [this.booted, this.rollback] = [nextBoot, booted];
    }
    this.nextBootIsSoft = this.softRebootPrepared;
    [this.staged, this.rollbackQueued, this.nextRoot] = [undefined, false, undefined];
    this.reboots++;
    this.powerOff();
    this.options.onShutdown?.();
    this.transition = setTimeout(() => this.faults.neverReturn || this.powerOn(), this.settings.rebootMs);
  }

  powerOn(): void {
    if (this.power !== 'off') return;
    clearTimeout(this.transition);
    const soft = this.nextBootIsSoft;
    this.softReboots = soft ? this.softReboots + 1 : 0;
    if (!soft) {
      this.bootId = randomUUID();
      this.files.remove('/run');
      this.slices.reset();
      this.files.write(BOOT_ID_FILE, `${this.bootId}\n`);
    }
    if (this.finalizationFailed && !this.isComposefs) this.logFinalizationFailure('ostree-boot-complete.service');
    this.power = 'running';
    this.options.onBoot?.({ bootId: this.bootId, soft });
  }

  /** What is staged is recorded under /run, so it is lost, locked or not. */
  cutPower(): void {
    [this.staged, this.nextRoot] = [undefined, undefined];
    this.shutDown();
  }

  /** Leaves nothing running, and no boot to come. */
  powerOff(): void {
    clearTimeout(this.transition);
    this.power = 'off';
    this.inhibitor = undefined;
    for (const unit of this.units.values()) unit.stop.abort();
  }

  private logFinalizationFailure(unit: string): void {
    this.log(unit, 'error: Finalizing the staged deployment: Installing kernel: No space left on device');
  }
}

/** Takes only the keys of `defaults`. Unlike a spread, it reads an undefined value as absent. */
export function withDefaults<T extends object>(defaults: T, given: Partial<NoInfer<T>>): T {
  const chosen = { ...defaults };
  for (const key in defaults) chosen[key] = given[key] ?? defaults[key];
  return chosen;
}
