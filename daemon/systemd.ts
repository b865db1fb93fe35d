import { errorIn, outputOf, type HostApi } from './host.js';

export const UPDATE_TIMER = 'bootc-fetch-apply-updates.timer';
export const MASK_UPDATE_TIMER = ['systemctl', 'mask', '--now', UPDATE_TIMER];

/** One run of the host's user space. A soft reboot keeps the kernel's ID and raises the count. */
export interface Boot {
  id: string;
  /** Unset where systemd does not count them. */
  softReboots?: string;
}

async function systemctl(host: HostApi, ...args: string[]): Promise<string> {
  return (await host.run(['systemctl', ...args])).stdout.trim();
}

export async function readBootId(host: HostApi): Promise<string | undefined> {
  return (await host.readFile('/proc/sys/kernel/random/boot_id'))?.trim() || undefined;
}

export async function currentBoot(host: HostApi): Promise<Boot> {
  const id = await readBootId(host);
  if (!id) throw new Error("The host's boot ID cannot be read. Is --host-root right?");
  return { id, softReboots: (await systemctl(host, 'show', '-P', 'SoftRebootsCount')) || undefined };
}

export async function hasBootedSince(host: HostApi, before: Boot): Promise<boolean> {
  const now = await currentBoot(host);
  // systemctl may not answer during a shutdown, so a missing count is not taken for a boot.
  return now.id !== before.id || Number(now.softReboots) > Number(before.softReboots);
}

export async function isShuttingDown(host: HostApi): Promise<boolean> {
  return (await systemctl(host, 'is-system-running')) === 'stopping';
}

/** A timer that an image links in under /usr is active without counting as enabled, so both are asked. */
export async function updateTimerIsOn(host: HostApi): Promise<boolean> {
  if ((await systemctl(host, 'is-active', UPDATE_TIMER)) === 'active') return true;
  return (await systemctl(host, 'is-enabled', UPDATE_TIMER)).startsWith('enabled');
}

export async function systemdVersion(host: HostApi): Promise<number> {
  return Number(/\d+/.exec(await outputOf(host, ['systemctl', '--version']))?.[0]);
}

export async function journalCursor(host: HostApi): Promise<string | undefined> {
  return /cursor: (\S+)/.exec((await host.run(['journalctl', '--lines=0', '--show-cursor'])).stdout)?.[1];
}

/** The first error that a unit logged. `since` is a journalctl option that says where to look. */
export async function journalError(host: HostApi, unit: string, since: string): Promise<string | undefined> {
  return errorIn((await host.run(['journalctl', '-o', 'cat', '-u', unit, since])).stdout);
}
