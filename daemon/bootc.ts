import { clip } from '../model/text/text.js';
import { parseHostStatus, type HostStatus } from './bootc-status.js';
import { outputOf, type HostApi } from './host.js';
import { refusalOf } from './refusals.js';
import { isAtLeast } from './version.js';

/** `status` waits for bootc's lock without a limit, and somebody else's pull may hold that for an hour. */
const STATUS_TIMEOUT_MS = 30_000;

export const LOCK_COMMAND = ['ostree', 'admin', 'lock-finalization'];

/** The first release with each feature, by backend. */
const SINCE = {
  progress: { ostree: '1.1.4', composefs: '1.16.5' },
  downloadOnly: { ostree: '1.12.0', composefs: '1.13.0' },
  lockedSwitch: { ostree: '1.16.10', composefs: '1.16.10' },
};

/** bootc's commands, across its releases and backends. Exit codes prove little, so each change is read back. */
export class Bootc {
  /** A new bootc takes a reboot, and that ends this process. */
  version?: string;
  /** What the host last said, for reports made while it cannot be asked. */
  lastStatus?: HostStatus;

  constructor(private readonly host: HostApi) {}

  /** Throws for a host that is refused. Every change to the host starts from a status, so none is made there. */
  async status(): Promise<HostStatus> {
    this.version ??= await this.readVersion();
    const argv = ['bootc', 'status', '--format=json', '--format-version=1'];
    this.lastStatus = parseHostStatus(await outputOf(this.host, argv, STATUS_TIMEOUT_MS));
    const refusal = refusalOf(this.lastStatus, this.version);
    if (refusal) throw new Error(refusal);
    return this.lastStatus;
  }

  has(feature: keyof typeof SINCE, { backend }: HostStatus): boolean {
    return isAtLeast(this.version ?? '0', SINCE[feature][backend]);
  }

  /** Whether a staged image that stays unlocked is a fault, and not a limit of this host. */
  mustLock(status: HostStatus): boolean {
    return this.has(status.backend === 'ostree' ? 'downloadOnly' : 'lockedSwitch', status);
  }

  /** Locks the staged entry if the host can. `staged.downloadOnly` in the result says whether it did. */
  async lock(status: HostStatus): Promise<HostStatus> {
    if (!status.staged || status.staged.downloadOnly) return status;
    // ostree goes first because it never needs the registry.
    if (status.backend === 'ostree' && (await this.host.run(LOCK_COMMAND)).code === 0) {
      if (!this.has('downloadOnly', status)) {
        // This bootc's status cannot show the lock, so ostree's success is taken as proof of it.
        return (this.lastStatus = { ...status, staged: { ...status.staged, downloadOnly: true } });
      }
      status = await this.status();
    }
    // With a tag, `upgrade` would pull whatever that names now.
    if (this.mustLock(status) && status.staged?.image.includes('@') && !status.staged.downloadOnly) {
      await this.host.run(['bootc', 'upgrade', '--download-only']);
      status = await this.status();
    }
    return status;
  }

  /** Unlocks whatever is staged: bootc checks no digest, so the caller must, before and after. */
  async unlock(status: HostStatus, prepareSoftReboot: boolean): Promise<HostStatus> {
    if (this.has('downloadOnly', status)) {
      const argv = ['bootc', 'upgrade', '--from-downloaded'];
      // A soft reboot that cannot be prepared becomes a full one.
      const prepared = prepareSoftReboot && (await this.host.run([...argv, '--soft-reboot=auto'])).code === 0;
      if (!prepared) await outputOf(this.host, argv);
    } else if (status.backend === 'ostree') {
      // An ostree that cannot lock cannot unlock either, and has no need to.
      if ((await this.lock(status)).staged?.downloadOnly) await outputOf(this.host, [...LOCK_COMMAND, '--unlock']);
      if (prepareSoftReboot) await this.host.run(['ostree', 'admin', 'prepare-soft-reboot', '0']);
    }
    return this.status();
  }

  /** Removes the staged entry. */
  async discard(): Promise<HostStatus> {
    // Look again: with nothing staged, index 0 may be the rollback entry.
    const before = await this.status();
    if (!before.staged) return before;
    await this.dropStraySoftReboot(before);
    const { verity } = before.staged;
    // `bootc rollback` would drop it too, but a host has nothing to roll back to before its first update.
    await outputOf(this.host, verity ? ['bootc', 'delete-deployment', verity] : ['ostree', 'admin', 'undeploy', '0']);
    const after = await this.queueRollback(await this.status(), false);
    if (after.staged) throw new Error(`The staged image ${after.staged.image} could not be removed.`);
    return after;
  }

  /** `bootc rollback` toggles, so it runs only when the boot order is the wrong one. It drops any staged entry. */
  async queueRollback(status: HostStatus, queued: boolean): Promise<HostStatus> {
    if (status.rollbackQueued === queued) return status;
    await outputOf(this.host, ['bootc', 'rollback']);
    const after = await this.status();
    if (after.rollbackQueued !== queued) throw new Error('`bootc rollback` did not change the boot order.');
    return after;
  }

  /** On composefs a prepared soft reboot outlives its staged entry, and decides the next boot. No status shows it. */
  async dropStraySoftReboot({ backend }: HostStatus): Promise<void> {
    if (backend === 'composefs') await outputOf(this.host, ['bootc', 'internals', 'prep-soft-reboot', '--reset']);
  }

  /** Undoes `unlock` and `queueRollback`, as far as the host can. */
  async disarm(softRebootPrepared: boolean): Promise<void> {
    let status = await this.queueRollback(await this.status(), false);
    if (softRebootPrepared && status.backend === 'ostree') {
      await outputOf(this.host, ['ostree', 'admin', 'prepare-soft-reboot', '--reset']);
    }
    if (softRebootPrepared) await this.dropStraySoftReboot(status);
    status = await this.lock(status);
    if (!status.staged?.downloadOnly) await this.discard();
  }

  private async readVersion(): Promise<string> {
    const output = await outputOf(this.host, ['bootc', '--version']);
    const version = /\d+\.\d+\.\d+/.exec(output)?.[0];
    if (!version) throw new Error(`\`bootc --version\` printed no version: ${clip(output.trim(), 200)}`);
    return version;
  }
}
