import type { BootcNodeStatus } from '../model/api/bootc-node.js';
import { backOffMs } from './back-off.js';
import type { HostStatus } from './bootc-status.js';
import { LOCK_COMMAND, type Bootc } from './bootc.js';
import { describeFailure, type HostApi, type Log } from './host.js';
import { Pull, stopPullUnit } from './pull.js';
import { claimRebootRequest, dropOwnRebootRequest } from './reboot-request.js';
import type { Records } from './records.js';
import { stagingRefusalOf } from './refusals.js';
import { isShuttingDown, MASK_UPDATE_TIMER, UPDATE_TIMER, updateTimerIsOn } from './systemd.js';
import { isTarget, routeTo, type Route, type TargetImage } from './target.js';

const LONGEST_PULL_RETRY_MS = 5 * 60_000;

export const TIMER_WARNING =
  `${UPDATE_TIMER} is on, and would reboot this node undrained once an image is staged. ` +
  `Run \`${MASK_UPDATE_TIMER.join(' ')}\` on the host, or start the daemon with --mask-update-timer.`;

export interface DesiredState {
  target: TargetImage;
  /** Names one generation of one BootcNode. A failure counts only against the generation that met it. */
  specId: string;
  rebootWanted: boolean;
}

export type StagingState =
  | { route: 'pulling'; download: BootcNodeStatus['download'] }
  | { route: Route; status: HostStatus; timerIsOn: boolean };

export interface PullBackOff {
  specId: string;
  cause: string;
  failures: number;
  retryAtMs: number;
}

interface StagerDeps {
  host: HostApi;
  bootc: Bootc;
  records: Records;
  log: Log;
  maskUpdateTimer: boolean;
  onChange: () => void;
}

/** Gets the wanted image onto the host, and keeps everything else from being applied by a stray reboot. */
export class Stager {
  private running?: { pull: Pull; desired: DesiredState };
  private backOff?: PullBackOff;
  private strayPullStopped = false;

  constructor(private readonly deps: StagerDeps) {}

  /** Makes the host safe against a stray reboot, and says what it still needs. It never waits for our own pull. */
  async inspect(desired: DesiredState): Promise<StagingState> {
    const { pull, desired: pulling } = this.running ?? {};
    if (pull?.state.kind === 'running' && JSON.stringify(pulling?.target) === JSON.stringify(desired.target)) {
      return { route: 'pulling', download: pull.download };
    }
    await this.endPull();
    const found = await this.deps.bootc.status();
    const timerIsOn = await this.checkTimer();
    const status = await this.disarm(found, desired, timerIsOn);
    const route = routeTo(desired.target, status);
    if (route !== 'pull') this.backOff = undefined;
    return { route, status, timerIsOn };
  }

  /** Ends the pull and removes the image that we staged, once there is no desired image. */
  async withdraw(): Promise<void> {
    await this.endPull();
    if (this.deps.records.current.pulled) await this.disarm(await this.deps.bootc.status(), undefined, false);
  }

  backOffFor(desired: DesiredState): PullBackOff | undefined {
    return this.backOff?.specId === desired.specId ? this.backOff : undefined;
  }

  async startPull(desired: DesiredState, status: HostStatus): Promise<void> {
    const { host, bootc, records, log, onChange } = this.deps;
    const { image, requireSignature } = desired.target;
    const refusal = stagingRefusalOf(status, desired.target);
    if (refusal) throw new Error(refusal);
    await records.update({ pulled: { image, complete: false } });
    await claimRebootRequest(host);
    const oneStep = bootc.has('lockedSwitch', status);
    // bootc forgets the flag at each switch, so a host that was installed with it would silently lose it.
    const enforceSignature = requireSignature ?? status.booted.enforcesSignature;
    const plan = {
      image,
      switchOptions: [
        ...(oneStep ? ['--download-only'] : []),
        ...(enforceSignature ? ['--enforce-container-sigpolicy'] : []),
      ],
      afterwards: !oneStep && status.backend === 'ostree' ? LOCK_COMMAND : undefined,
      // Retries go without, in case the experimental progress pipe was the cause.
      withProgress: bootc.has('progress', status) && !this.backOffFor(desired),
    };
    log('info', `Pulling ${image}.`);
    this.running = { pull: new Pull(host, plan, onChange), desired };
  }

  async cancelPull(): Promise<void> {
    await this.running?.pull.cancel();
  }

  private async endPull(): Promise<void> {
    const { host, bootc, records } = this.deps;
    if (!this.strayPullStopped && records.current.pulled?.complete === false) await stopPullUnit(host);
    this.strayPullStopped = true;
    if (!this.running) return;
    const { pull, desired } = this.running;
    const { state } = pull;
    if (state.kind === 'running') await pull.cancel();
    else if (state.kind === 'failed') this.noteFailure(desired, state.cause);
    // systemd also reports success for a unit that somebody stopped.
    else if (routeTo(desired.target, await bootc.status()) === 'pull') {
      this.noteFailure(desired, `\`bootc switch\` ended without staging ${desired.target.image}.`);
    } else await records.update({ pulled: { image: desired.target.image, complete: true } });
    this.running = undefined;
  }

  private async disarm(status: HostStatus, desired: DesiredState | undefined, timerIsOn: boolean): Promise<HostStatus> {
    const { host, bootc, records } = this.deps;
    const { pulled } = records.current;
    const atRest = !desired || (routeTo(desired.target, status) === 'booted' && !desired.rebootWanted);
    // Between rollouts, a rollback that an admin queued by hand stays queued.
    const unqueue = status.rollbackQueued && (!atRest || pulled !== undefined);
    const mayBeArmed = unqueue || (status.staged !== undefined && !status.staged.downloadOnly);
    // An admin's `bootc switch --apply` or rollback may be rebooting the host, and must not be undone.
    if (mayBeArmed && (await isShuttingDown(host))) throw new Error('The host is shutting down.');
    if (unqueue) {
      await claimRebootRequest(host);
      status = await bootc.queueRollback(status, false);
    }
    status = await bootc.lock(status);
    if (this.shouldDiscard(status, timerIsOn, atRest ? undefined : desired))
      status = await this.discard(status, desired);
    await dropOwnRebootRequest(host);
    if (!status.staged) await records.update({ pulled: undefined });
    return status;
  }

  private shouldDiscard(status: HostStatus, timerIsOn: boolean, desired: DesiredState | undefined): boolean {
    const { staged } = status;
    if (!staged) return false;
    const { pulled } = this.deps.records.current;
    const ours = pulled?.image === staged.image;
    if (!desired) return ours;
    // The update timer would unlock the image. An incomplete pull goes too, as `switch` skips an image that is staged.
    if (timerIsOn || (ours && !pulled.complete)) return true;
    if (routeTo(desired.target, status) === 'staged') return !staged.downloadOnly && this.deps.bootc.mustLock(status);
    return ours || !staged.downloadOnly || isTarget(staged, desired.target);
  }

  private async discard(status: HostStatus, desired: DesiredState | undefined): Promise<HostStatus> {
    const { host, bootc, records, log } = this.deps;
    const { pulled } = records.current;
    const lockFailed = bootc.mustLock(status) && !status.staged?.downloadOnly;
    if (desired && lockFailed && pulled?.complete && pulled.image === desired.target.image) {
      const cause = `${pulled.image} could not be locked, so it was removed before a reboot could apply it.`;
      this.noteFailure(desired, cause);
    }
    log('info', `Removing the staged image ${status.staged?.image}.`);
    await claimRebootRequest(host);
    return bootc.discard();
  }

  private async checkTimer(): Promise<boolean> {
    const { host, log, maskUpdateTimer } = this.deps;
    const isOn = await updateTimerIsOn(host);
    if (!isOn || !maskUpdateTimer) return isOn;
    log('info', `Masking ${UPDATE_TIMER}.`);
    const result = await host.run(MASK_UPDATE_TIMER);
    // The pass must go on, to remove what the timer would apply.
    if (result.code !== 0) log('warn', describeFailure(MASK_UPDATE_TIMER, result));
    return updateTimerIsOn(host);
  }

  private noteFailure(desired: DesiredState, cause: string): void {
    const failures = (this.backOffFor(desired)?.failures ?? 0) + 1;
    const retryAtMs = Date.now() + backOffMs(failures, LONGEST_PULL_RETRY_MS);
    this.backOff = { specId: desired.specId, cause, failures, retryAtMs };
    this.deps.log('warn', cause);
  }
}
