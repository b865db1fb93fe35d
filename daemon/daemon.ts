import { KubeError } from '../adapters/kube/errors.js';
import { daemonIs, digestIn, hasDigest, type BootcNode } from '../model/api/bootc-node.js';
import { messageOf } from '../model/text/text.js';
import { backOffMs } from './back-off.js';
import type { HostStatus } from './bootc-status.js';
import { Bootc } from './bootc.js';
import type { HostApi, Log } from './host.js';
import { OwnNode, specIdOf, type NodeApi } from './own-node.js';
import { PullSecret } from './pull-secret.js';
import { hostAsksForReboot } from './reboot-request.js';
import { Rebooter } from './rebooter.js';
import { Records } from './records.js';
import { statusFor, type PassResult } from './report.js';
import { Stager, TIMER_WARNING, type StagingState, type DesiredState } from './stager.js';
import { readBootId } from './systemd.js';
import { targetOf, type TargetImage } from './target.js';

const LONGEST_RETRY_MS = 60_000;
const REBOOTING: PassResult = { activity: 'Rebooting', message: 'The host is rebooting.', recheckInMs: 60_000 };
const PERMISSION_USED = 'The permission to reboot has been used. Set desiredImageState to Staged, then to Booted.';

export interface DaemonOptions {
  host: HostApi;
  kube: NodeApi;
  log: Log;
  maskUpdateTimer: boolean;
}

/** Brings one host in line with its BootcNode. Every event only asks for another pass, and passes never overlap. */
export class Daemon {
  private readonly own: OwnNode;
  private readonly bootc: Bootc;
  private readonly records: Records;
  private readonly stager: Stager;
  private readonly rebooter: Rebooter;
  private readonly pullSecret: PullSecret;
  private stopWatching?: () => void;
  private target?: TargetImage;
  private mayAskForReboot = false;
  private passes?: Promise<void>;
  private passWanted = false;
  private timer?: NodeJS.Timeout;
  private failures = 0;
  private stopped = false;

  constructor(private readonly options: DaemonOptions) {
    const { host, kube } = options;
    this.own = new OwnNode(kube, (node) => {
      if (node) this.rebooter.observe(node);
      this.wake();
    });
    this.bootc = new Bootc(host);
    this.records = new Records(host);
    this.pullSecret = new PullSecret(host, kube);
    const deps = { ...options, bootc: this.bootc, records: this.records };
    this.stager = new Stager({ ...deps, onChange: () => this.wake() });
    this.rebooter = new Rebooter({
      ...deps,
      latest: () => this.own.latest,
      announce: (node) => this.report(node, REBOOTING),
    });
  }

  /** Takes the BootcNode from the watch, or `undefined` if there is none. The daemon is idle until the first call. */
  deliver(node: BootcNode | undefined): void {
    if (this.stopped) return;
    const isFirst = !this.stopWatching;
    this.stopWatching ??= this.options.host.watch(() => this.wake());
    this.own.deliver(node);
    // The change may be the running pass's own status write, so that pass compares the status when it ends.
    if (!this.passes && (isFirst || this.own.statusIsForeign)) this.wake();
  }

  /** Ends the pull too, which would otherwise finish with nobody there to check it. */
  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.timer);
    this.stopWatching?.();
    await this.passes;
    await this.stager.cancelPull();
  }

  private wake(): void {
    this.passWanted = true;
    this.passes ??= this.runPasses();
  }

  private async runPasses(): Promise<void> {
    // Lets `wake` store this promise before the loop can end.
    await Promise.resolve();
    while (this.passWanted && !this.stopped) {
      this.passWanted = false;
      clearTimeout(this.timer);
      const recheckInMs = await this.pass(this.own.latest);
      if (recheckInMs !== undefined && !this.stopped) this.timer = setTimeout(() => this.wake(), recheckInMs);
    }
    this.passes = undefined;
  }

  /** Never throws. Returns when to run again. */
  private async pass(node: BootcNode | undefined): Promise<number | undefined> {
    const { log } = this.options;
    try {
      const result = await this.reconcile(node);
      if (node && result) await this.report(node, result);
      this.failures = 0;
      if (this.own.latest && this.own.statusIsForeign) return backOffMs(1, LONGEST_RETRY_MS);
      return result?.recheckInMs;
    } catch (error) {
      const problem = messageOf(error);
      log('warn', problem);
      // A status write that failed says nothing about the host. It is only tried again.
      if (node && !(error instanceof KubeError)) {
        await this.report(node, this.blocked(node, problem)).catch((cause) => log('warn', messageOf(cause)));
      }
      return backOffMs(++this.failures, LONGEST_RETRY_MS);
    }
  }

  private async reconcile(node: BootcNode | undefined): Promise<PassResult | undefined> {
    await this.records.load();
    if (await this.rebooter.advance(node)) return REBOOTING;
    if (!node) {
      await this.pullSecret.remove();
      await this.stager.withdraw();
      return undefined;
    }
    const { pullSecretRef, pullSecretHash, rebootId } = node.spec;
    const target = await this.adoptTarget(node);
    const rebootWanted = rebootId !== undefined && rebootId !== this.lastRebootId(node);
    const desired = { target, specId: specIdOf(node), rebootWanted };
    // A manual rollback also writes /run/reboot-required, and our reboot would undo that rollback. The file is read
    // before the status, so that the status shows any rollback that wrote it.
    const hasAsked = await hostAsksForReboot(this.options.host);
    const observed = await this.stager.inspect(desired);
    this.mayAskForReboot = hasAsked && (observed.route === 'pulling' || !observed.status.rollbackQueued);
    const isDone = observed.route === 'booted' && !rebootWanted;
    if (isDone) {
      await this.rebooter.spend(node);
      await this.records.update({ outcome: undefined });
    }
    await (pullSecretRef ? this.pullSecret.install(pullSecretRef, pullSecretHash, target) : this.pullSecret.remove());

    if (observed.route === 'pulling') return this.staging(node, desired, observed);
    if (isDone) return { activity: 'Idle', message: describeIdle(observed.status, observed.timerIsOn) };
    if (observed.timerIsOn && observed.route !== 'booted') throw new Error(TIMER_WARNING);
    if (observed.route === 'pull') return this.staging(node, desired, observed);
    if (!this.rebooter.isPermitted(node)) return this.staged(node, observed.route, observed.status);
    await this.rebooter.start(node, target, observed.status);
    // The next pass starts from the record, exactly as a restarted daemon would.
    this.wake();
    return undefined;
  }

  private async adoptTarget(node: BootcNode): Promise<TargetImage> {
    try {
      return (this.target = targetOf(node.spec));
    } catch (error) {
      this.target = undefined;
      await this.stager.withdraw();
      throw error;
    }
  }

  private async staging(node: BootcNode, desired: DesiredState, observed: StagingState): Promise<PassResult> {
    const backOff = this.stager.backOffFor(desired);
    const problem = backOff?.cause ?? (await this.rebootFailure(node, false)).problem;
    const result: PassResult = { activity: 'Staging', message: `Staging ${desired.target.image}.`, problem };
    if (observed.route === 'pulling') return { ...result, download: observed.download };
    if (backOff && backOff.retryAtMs > Date.now()) return { ...result, recheckInMs: backOff.retryAtMs - Date.now() };
    await this.stager.startPull(desired, observed.status);
    return result;
  }

  private async staged(node: BootcNode, route: StagingState['route'], status: HostStatus): Promise<PassResult> {
    const { problem, history } = await this.rebootFailure(node, true);
    return {
      activity: 'Staged',
      message: [describeReadiness(route, status), history].filter(Boolean).join(' Last time: '),
      problem: problem ?? (node.spec.desiredImageState === 'Booted' ? PERMISSION_USED : undefined),
    };
  }

  private async rebootFailure(node: BootcNode, isReady: boolean): Promise<{ problem?: string; history?: string }> {
    const outcome = await this.rebooter.lastFailure(node, isReady);
    return outcome?.recovered ? { history: outcome.failure } : { problem: outcome?.failure };
  }

  /** The result of a pass that failed. It must not withdraw `Rebooting` while a reboot may still come. */
  private blocked(node: BootcNode, problem: string): PassResult {
    const { attempt } = this.records.current;
    const announced = daemonIs('Rebooting', this.own.latest ?? node);
    const mayReboot = attempt ? attempt.step.kind !== 'announcing' || announced : !this.records.found && announced;
    if (mayReboot) return { ...REBOOTING, problem };
    const isBooted = hasDigest(this.bootc.lastStatus?.booted, [digestIn(node.spec.desiredImage) ?? 'none']);
    return { activity: isBooted ? 'Idle' : 'Staging', message: 'Held up: see the Degraded condition.', problem };
  }

  private lastRebootId(node: BootcNode): string | undefined {
    return this.records.current.rebootId ?? node.status?.rebootId;
  }

  private async report(node: BootcNode, result: PassResult): Promise<boolean> {
    const { host } = this.options;
    const status = statusFor({ ...node, status: this.own.latest?.status }, result, {
      host: this.bootc.lastStatus,
      target: this.target,
      bootcVersion: this.bootc.version,
      rebootId: this.lastRebootId(node),
      // If the host root cannot be read, the status that reports this error must still be written.
      bootId: await readBootId(host).catch(() => undefined),
      rebootRequired: this.mayAskForReboot && (await hostAsksForReboot(host).catch(() => undefined)),
      nowMs: Date.now(),
    });
    return !this.stopped && this.own.publish(node, status);
  }
}

function describeIdle({ staged, rollbackQueued }: HostStatus, timerIsOn: boolean): string {
  return [
    'The host runs the desired image.',
    staged && !staged.downloadOnly && `It cannot lock the staged ${staged.image}, so any reboot will apply that.`,
    rollbackQueued && 'A rollback is queued on the host, so any reboot will apply that.',
    timerIsOn && TIMER_WARNING,
  ]
    .filter(Boolean)
    .join(' ');
}

function describeReadiness(route: StagingState['route'], { staged }: HostStatus): string {
  if (route === 'booted') return 'The host is ready for the requested reboot.';
  if (route === 'rollback')
    return 'The image is the rollback entry. The boot order changes once a reboot is permitted.';
  if (staged?.downloadOnly) return 'The image is staged and locked.';
  return 'The image is staged, but this host cannot lock it, so any reboot will apply it.';
}
