import { daemonIs, type BootcNode } from '../model/api/bootc-node.js';
import { messageOf } from '../model/text/text.js';
import type { HostStatus } from './bootc-status.js';
import type { Bootc } from './bootc.js';
import { describeFailure, type HostApi, type Log } from './host.js';
import { claimRebootRequest } from './reboot-request.js';
import type { RebootAttempt, RebootOutcome, Permission, Records } from './records.js';
import { currentBoot, hasBootedSince, isShuttingDown, journalError } from './systemd.js';
import { routeTo, type TargetImage } from './target.js';

/** A reboot that was announced longer ago than this is not started: the node may have been given up on. */
const START_WITHIN_MS = 2 * 60_000;
/** Inhibitors, such as the kubelet's graceful shutdown, can hold a reboot back while all looks normal. */
const SHUTDOWN_WITHIN_MS = 20 * 60_000;

interface RebooterDeps {
  host: HostApi;
  bootc: Bootc;
  records: Records;
  log: Log;
  latest: () => BootcNode | undefined;
  /** Reports `Rebooting`, unless the spec has changed on the server. True if this very call wrote it. */
  announce: (node: BootcNode) => Promise<boolean>;
}

function permissionIn({ metadata: { uid, generation = 0 }, spec }: BootcNode): Permission {
  return { uid, generation, desiredImage: spec.desiredImage, rebootId: spec.rebootId };
}

function appliesTo(permission: Permission, { metadata, spec }: BootcNode): boolean {
  return (
    permission.uid === metadata.uid &&
    permission.desiredImage === spec.desiredImage &&
    (spec.rebootId === undefined || spec.rebootId === permission.rebootId)
  );
}

/** Turns each permission into at most one reboot. */
export class Rebooter {
  /** The newest generation without a permission. It is taken from the watch, because passes can skip generations. */
  private withdrawal?: { uid: string; generation: number };

  constructor(private readonly deps: RebooterDeps) {}

  observe(node: BootcNode): void {
    if (node.spec.desiredImageState !== 'Booted') this.withdrawal = permissionIn(node);
  }

  isPermitted(node: BootcNode): boolean {
    const { spent } = this.deps.records.current;
    return node.spec.desiredImageState === 'Booted' && !(spent && appliesTo(spent, node));
  }

  /** Uses the permission up, so that it cannot reboot the host after some later change made by hand. */
  async spend(node: BootcNode): Promise<void> {
    if (this.isPermitted(node)) await this.deps.records.update({ spent: permissionIn(node) });
  }

  async start(node: BootcNode, target: TargetImage, status: HostStatus): Promise<void> {
    const permission = permissionIn(node);
    const boot = await currentBoot(this.deps.host);
    const soft =
      node.spec.rebootPolicy === 'AllowSoftReboot' &&
      routeTo(target, status) === 'staged' &&
      status.staged?.softRebootCapable === true &&
      // A new `rebootId` asks for the kernel to be restarted, which a soft reboot does not do.
      (permission.rebootId === undefined || permission.rebootId === this.deps.records.current.rebootId) &&
      // Without the count, a soft reboot into the old image could not be told from none.
      boot.softReboots !== undefined;
    const attempt = { permission, target, soft, boot, startedAtMs: Date.now(), step: { kind: 'announcing' as const } };
    await this.deps.records.update({ spent: permission, attempt });
  }

  /** Takes the attempt, if there is one, as far as it goes. True while the host is still expected to go down. */
  async advance(node: BootcNode | undefined): Promise<boolean> {
    const { host, records } = this.deps;
    if (node) await this.reviewPermission(node);
    const { attempt, rebootId } = records.current;
    if (!attempt) return false;
    const { permission } = attempt;
    if (await hasBootedSince(host, attempt.boot)) {
      await records.update({ attempt: undefined, outcome: { permission }, rebootId: permission.rebootId ?? rebootId });
    } else if (attempt.step.kind === 'announcing') {
      await this.announceAndReboot(attempt, node);
    } else if (attempt.step.kind === 'disarming') {
      await this.giveUp(attempt, attempt.step.cause);
    } else if (Date.now() - attempt.startedAtMs > SHUTDOWN_WITHIN_MS && !(await isShuttingDown(host))) {
      await this.giveUp(attempt, `the host had not begun to shut down after ${SHUTDOWN_WITHIN_MS / 60_000} minutes.`);
    }
    return records.current.attempt !== undefined;
  }

  /** What went wrong with the last reboot for this spec, given that the host still needs one. */
  async lastFailure(node: BootcNode, isReady: boolean): Promise<RebootOutcome | undefined> {
    const { records } = this.deps;
    const { outcome } = records.current;
    if (!outcome || !appliesTo(outcome.permission, node)) {
      await records.update({ outcome: undefined });
      return undefined;
    }
    const failure = outcome.failure ?? (await this.explainOldImage());
    const recovered = outcome.recovered || (isReady && node.spec.desiredImageState === 'Staged');
    await records.update({ outcome: { ...outcome, failure, recovered } });
    return records.current.outcome;
  }

  private async reviewPermission(node: BootcNode): Promise<void> {
    const { records } = this.deps;
    const { spent } = records.current;
    const withdrawnAt = spent && this.withdrawal?.uid === spent.uid ? this.withdrawal.generation : 0;
    // A pass that began before the withdrawal still sees the used permission, and would take it for a new one.
    if (spent && withdrawnAt > spent.generation && permissionIn(node).generation >= withdrawnAt) {
      await records.update({ spent: undefined });
    }
    // With no records to go by, a permission that may have been used counts as used.
    if (records.found === 'damaged' || (records.found === 'missing' && daemonIs('Rebooting', node))) {
      await this.spend(node);
      records.found = 'intact';
    }
  }

  private async announceAndReboot(attempt: RebootAttempt, node: BootcNode | undefined): Promise<void> {
    const { records, latest, announce } = this.deps;
    const { permission } = attempt;
    const isCurrent = node?.metadata.uid === permission.uid && node.metadata.generation === permission.generation;
    const justAnnounced = isCurrent && (await announce(node));
    // What the server holds decides, because a write whose answer was lost may still have landed.
    const now = latest();
    if (!now || !appliesTo(permission, now)) return this.giveUp(attempt, 'the BootcNode changed first.');
    if (!daemonIs('Rebooting', now)) return records.update({ attempt: undefined, spent: undefined });
    if (!justAnnounced && Date.now() - attempt.startedAtMs > START_WITHIN_MS) {
      return this.giveUp(attempt, 'the daemon was interrupted for too long before it could begin.');
    }
    try {
      await this.arm(attempt);
      await records.update({ attempt: { ...attempt, startedAtMs: Date.now(), step: { kind: 'issued' } } });
    } catch (error) {
      return this.giveUp(attempt, messageOf(error));
    }
    await this.reboot(attempt);
  }

  private async arm({ target, soft }: RebootAttempt): Promise<void> {
    const { host, bootc } = this.deps;
    let status = await bootc.status();
    await bootc.dropStraySoftReboot(status);
    const route = routeTo(target, status);
    if (route === 'staged') status = await bootc.unlock(status, soft);
    if (route === 'rollback') {
      await claimRebootRequest(host);
      status = await bootc.queueRollback(status, true);
    }
    const { booted, staged, rollback, rollbackQueued } = route === 'booted' ? await bootc.lock(status) : status;
    const next = staged && !staged.downloadOnly ? staged : rollbackQueued && rollback ? rollback : booted;
    if (routeTo(target, { ...status, booted: next }) !== 'booted') {
      throw new Error(`the next boot would be ${next.image}, not ${target.image}.`);
    }
  }

  /** Not `bootc --apply`, which in several cases exits 0 without a reboot, or reboots without the image. */
  private async reboot(attempt: RebootAttempt): Promise<void> {
    const { host, log } = this.deps;
    log('info', `Rebooting into ${attempt.target.image}.`);
    const argv = ['systemctl', 'reboot'];
    const result = await host.run(argv);
    // The shutdown itself can cut the command off.
    if (result.code === 0 || result.code === null || (await isShuttingDown(host))) return;
    await this.giveUp(attempt, describeFailure(argv, result));
  }

  private async giveUp(attempt: RebootAttempt, cause: string): Promise<void> {
    const { bootc, records, log } = this.deps;
    const failure = `The reboot did not happen: ${cause}`;
    log('warn', failure);
    // The host is disarmed even if the record cannot be written, as on a full disk.
    await records
      .update({ attempt: { ...attempt, step: { kind: 'disarming', cause } } })
      .finally(() => bootc.disarm(attempt.soft));
    await records.update({ attempt: undefined, outcome: { permission: attempt.permission, failure } });
  }

  private async explainOldImage(): Promise<string> {
    const { host, bootc } = this.deps;
    const logged =
      bootc.lastStatus?.backend === 'composefs'
        ? await journalError(host, 'bootc-finalize-staged.service', '--boot=-1')
        : await journalError(host, 'ostree-boot-complete.service', '--boot=0');
    const cause = logged ?? 'Its journal names no cause: it may have lost power, or its boot loader fell back.';
    return `The host rebooted and came back on the old image ${bootc.lastStatus?.booted.image}. ${cause}`;
  }
}
