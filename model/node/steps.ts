import type { HookSpec, HookType } from '../api/pool.js';
import { CORDON_LIFTED } from '../kube/drain.js';
import { ORDINARY_WAITS } from '../status/ordinary-waits.js';
import type { Cause } from '../status/status.js';
import type { Drained, Leftovers } from './activities.js';
import { answers, attemptAt, type Ending, type NodeSettings, type SlotOutcome, type Takeover } from './orders.js';
import { Interruption, NodeRun, type StepOptions } from './run.js';

/** A wait is reported once it has lasted longer than it ordinarily does. */
const QUICK: StepOptions = { progressAfterMs: 3_000 };
const SLOW: StepOptions = { progressAfterMs: 10_000 };
/** A host that has failed once is not given another whole reboot timeout to answer. */
const FAILED_HOST_SECONDS = 120;
const MAX_RESTARTS = 5;

const DRAINING: StepOptions = {
  ...QUICK,
  timeout: { reason: 'DrainTimeout', seconds: (settings) => settings.drainTimeoutSeconds, what: 'drained' },
};
const REBOOTING: StepOptions = {
  ...SLOW,
  timeout: { reason: 'RebootTimeout', seconds: (settings) => settings.rebootTimeoutSeconds, what: 'healthy' },
  stoppedBy: 'skipOrNewGoal',
};

const RELEASING: StepOptions = { ...QUICK, stoppedBy: 'nothing' };

const OUTCOMES: Record<Ending['kind'], SlotOutcome> = {
  updated: 'Updated',
  unchanged: 'Restored',
  returned: 'Restored',
  putOff: 'Restored',
  leftCordoned: 'Failed',
  gone: 'Deleted',
};

/** For a step on the way out, after which the node goes on whatever came of it. */
async function failureOf(step: Promise<unknown>): Promise<Cause | undefined> {
  const interruption = await step.then(() => undefined, Interruption.only);
  return interruption?.by.kind === 'failed' ? interruption.by.cause : undefined;
}

/** Each step of the lifecycle: its activity, its timeout, and what its result means for the node. It is replayed. */
export class NodeSteps extends NodeRun {
  private restarts = 0;
  /** The cordon and the drain share one timeout, and so do the reboot and its verification. */
  private timeoutSinceMs?: number;
  /** Which `pre-reboot` hooks last said yes, and for how long that holds. */
  private yes?: { hooks: string; validUntilMs: number };

  private get name(): string {
    return this.status.name;
  }

  /** A successor has the same, so that it finds the Jobs that the lost workflow began. */
  private get occasion(): string {
    return `${this.name}/${this.orders.firstTicket ?? this.orders.ticket}/${this.goal}`;
  }

  /** Takes up the newest goal. */
  async begin(): Promise<void> {
    const isAsStarted = this.reports === 0 && !this.orders.slot && this.goal === this.orders.goal;
    if (this.goal !== this.orders.goal) this.restarts = 0;
    ({ goal: this.goal, target: this.target } = this.orders);
    this.status.image = this.target.image;
    if (isAsStarted) this.show('Staging', ORDINARY_WAITS.Staging);
    else await this.enter('Staging');
  }

  stage(): Promise<'staged' | 'booted'> {
    return this.step(`stage ${this.name}`, (activities, job) => activities.stage(job), {
      ...SLOW,
      timeout: { reason: 'StageTimeout', seconds: (settings) => settings.stageTimeoutSeconds, what: 'staged' },
    });
  }

  async acquireSlot(): Promise<void> {
    if (!this.orders.slot) {
      await this.enter('Staged');
      await this.awaitOrders('slot', () => this.orders.slot);
    }
    this.enterLazily('Draining');
  }

  async cordon(): Promise<void> {
    this.timeoutSinceMs = this.runtime.now();
    const result = await this.step(`cordon ${this.name}`, (activities, job) => activities.cordon(job), DRAINING);
    if (result === 'notStaged') throw this.restart();
  }

  async drain(): Promise<Drained> {
    const { evictsAtOnce } = this.orders;
    const drained = await this.step(
      `drain ${this.name}`,
      (activities, job) => activities.drain({ ...job, evictsAtOnce }),
      {
        ...DRAINING,
        sinceMs: this.timeoutSinceMs,
      },
    );
    if (drained === 'notStaged') throw this.restart();
    this.status.previousImage = drained.previousImage;
    return drained;
  }

  async askToReboot(): Promise<void> {
    // This also takes back a permit that came too late.
    if (this.status.phase !== 'Draining') await this.enter('Draining');
    if (this.hooksOf('pre-reboot').length === 0) return;
    const { validUntilMs } = await this.step(
      `pre-reboot hooks for ${this.name}`,
      (activities, job) => activities.askToReboot(job),
      QUICK,
    );
    this.yes = { hooks: JSON.stringify(this.hooksOf('pre-reboot')), validUntilMs };
  }

  async awaitPermit({ baseline, previousImage, workloads }: Drained): Promise<void> {
    await this.enter('Drained', { baseline, previousImage, workloads });
    const request = { ticket: this.orders.ticket, sequence: this.reports };
    await this.awaitOrders('permit', () => answers(this.orders.permit, request));
  }

  /** False if it has written no permission, because the `pre-reboot` hooks have to be asked again. */
  async reboot({ baseline, daemonSets, staticPods, earlyTolerators }: Drained): Promise<boolean> {
    const earlier = this.lastReboot;
    const hooks = this.hooksOf('pre-reboot');
    if (hooks.length > 0 && this.yes?.hooks !== JSON.stringify(hooks)) return false;
    const hooksValidUntilMs = hooks.length > 0 ? this.yes?.validUntilMs : undefined;
    const permit = { baseline, earlyTolerators, notAfterMs: this.orders.permit?.notAfterMs, hooksValidUntilMs };
    const before = { bootIdBefore: baseline.bootId, daemonSets: { ...earlier?.daemonSets, ...daemonSets }, staticPods };
    // Set before the activity starts, because it may write the permission and then be cancelled.
    this.lastReboot = { ...before, state: 'permitted', earlier };
    this.attempted = attemptAt(this.target);
    this.enterLazily('Rebooting');
    this.timeoutSinceMs = this.runtime.now();
    const result = await this.step(
      `reboot ${this.name}`,
      (activities, job) => activities.reboot({ ...job, ...permit }),
      REBOOTING,
    );
    if (result !== 'booted') {
      this.lastReboot = earlier;
      if (result === 'expired') return false;
      if (result === 'changed') throw this.restart();
      throw new Interruption({ kind: 'failed', cause: result === 'cordonLifted' ? CORDON_LIFTED : result.refused });
    }
    this.lastReboot.state = 'over';
    this.enterLazily('Verifying');
    return true;
  }

  async verify(options: { followsReboot?: boolean; anyImage?: boolean; keepsPermit?: boolean } = {}): Promise<void> {
    const { followsReboot, anyImage, keepsPermit = false } = options;
    const { bootIdBefore, daemonSets, staticPods } = this.lastReboot ?? {};
    const expected = { target: anyImage ? undefined : this.target, bootIdBefore, daemonSets, staticPods };
    await this.step(`verify ${this.name}`, (activities, job) => activities.verify({ ...job, expected, keepsPermit }), {
      ...REBOOTING,
      sinceMs: followsReboot ? this.timeoutSinceMs : undefined,
    });
    if (this.lastReboot?.state === 'permitted') this.lastReboot.state = 'over';
  }

  /** For a node that an earlier reboot took to the target. */
  async verifyFoundOnTarget(): Promise<void> {
    this.attempted = attemptAt(this.target);
    await this.enter('Verifying');
    await this.verify();
  }

  /** Returns why it was given up, if it was. */
  async release(ending: Ending): Promise<Cause | undefined> {
    const how = { ending, hasRebooted: this.lastReboot !== undefined, givesUpCleanups: true as const };
    this.enterLazily('Releasing');
    if (ending.kind === 'gone') return undefined;
    return failureOf(
      this.step(`release ${this.name}`, (activities, job) => activities.release({ ...job, ...how }), RELEASING),
    );
  }

  /** Returns the last words of those that were given up. */
  async callReleaseHooks(ending: Ending): Promise<string[]> {
    const outcome = ending.kind === 'returned' && this.dismissal === 'skip' ? 'Skipped' : OUTCOMES[ending.kind];
    const call = { outcome, occasion: `${this.occasion}/${outcome}` };
    const failures: string[] = [];
    for (const { name } of this.hooksOf('release')) {
      const summary = `release hook ${name} for ${this.name}`;
      const failure = await failureOf(
        this.step(summary, (activities, job) => activities.callReleaseHook({ ...job, ...call, name }), RELEASING),
      );
      if (failure) failures.push(failure.message);
    }
    return failures;
  }

  async runChecks(when: 'before' | 'after'): Promise<void> {
    if (this.orders.settings[`${when}RebootChecks`].length === 0) return;
    await this.step(`${when}-reboot checks on ${this.name}`, (activities, job) => activities.check({ ...job, when }), {
      ...QUICK,
      timeout: { reason: 'CheckTimeout', seconds: (settings) => settings.checkTimeoutSeconds, what: 'cleared' },
      stoppedBy: when === 'after' ? 'skipOrNewGoal' : undefined,
    });
  }

  async callHooks(type: 'pre-drain' | 'post-reboot', image = this.target.image): Promise<void> {
    const { occasion } = this;
    for (const { name } of this.hooksOf(type)) {
      await this.step(
        `${type} hook ${name} for ${this.name}`,
        (activities, job) => activities.callHook({ ...job, type, name, occasion, image }),
        QUICK,
      );
    }
  }

  /** A permission is never left standing for an image, or a rollout, that is no longer wanted. */
  async revokePermit(): Promise<void> {
    const { lastReboot, failure, status } = this;
    if (lastReboot?.state !== 'permitted') return;
    const before = { bootIdBefore: lastReboot.bootIdBefore, previousImage: status.previousImage };
    const seconds = ({ rebootTimeoutSeconds }: NodeSettings): number =>
      Math.min(rebootTimeoutSeconds, failure ? FAILED_HOST_SECONDS : Infinity);
    const { mayHaveRebooted } = await this.step(
      `revoke the permission of ${this.name}`,
      (activities, job) => activities.revoke({ ...job, ...before }),
      { ...QUICK, timeout: { reason: 'Revoking', seconds, what: 'heard from' }, stoppedBy: 'skipOrNewGoal' },
    );
    lastReboot.state = 'over';
    if (!mayHaveRebooted && !failure) this.lastReboot = lastReboot.earlier;
  }

  /** `wasPermitted` if an earlier child of this rollout wrote its permission. */
  async takeOver({ permitted, failure }: Takeover): Promise<Leftovers & { wasPermitted: boolean }> {
    const found = await this.step(`take over ${this.name}`, (activities, job) => activities.takeOver(job), {
      ...QUICK,
      stoppedBy: 'nothing',
    }).catch((error: unknown) => {
      // Nothing is known of the node, so it may have rebooted.
      if (Interruption.only(error).by.kind === 'failed') this.lastReboot = { state: 'over', bootIdBefore: '' };
      throw error;
    });
    const { now } = found;
    const wasPermitted =
      !!permitted && (permitted.bootcNodeUid !== now.bootcNodeUid || permitted.generation !== now.generation);
    if (wasPermitted) this.attempted = attemptAt(this.target);
    if (wasPermitted || found.isUnverified || failure) {
      const state = wasPermitted || found.mayReboot ? 'permitted' : 'over';
      this.lastReboot = { state, bootIdBefore: wasPermitted ? permitted.bootId : now.bootId };
    }
    return { ...found, wasPermitted };
  }

  private hooksOf(type: HookType): HookSpec[] {
    return this.orders.settings.hooks.filter((hook) => hook.type === type);
  }

  /** Starts again from staging, because the node is no longer as it was drained. After too many, the node is put off. */
  private restart(): Interruption {
    if (++this.restarts <= MAX_RESTARTS) return new Interruption({ kind: 'restart' });
    const message = 'Its pods or its BootcNode kept changing between the drain and the reboot.';
    return new Interruption({ kind: 'failed', cause: { reason: 'DrainRefused', message } });
  }
}
