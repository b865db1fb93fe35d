import { CORDON_LIFTED } from '../kube/drain.js';
import { ORDINARY_WAITS } from '../status/ordinary-waits.js';
import type { Drained, Leftovers } from './activities.js';
import { answers, attemptAt, type Ending, type NodeSettings, type Takeover } from './orders.js';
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
  timeout: { reason: 'RebootTimeout', seconds: (settings) => settings.rebootTimeoutSeconds, what: 'well' },
  stoppedBy: 'skipOrNewGoal',
};

/** Each step of the lifecycle: its activity, its timeout, and what its result means for the node. It is replayed. */
export class NodeSteps extends NodeRun {
  private restarts = 0;
  /** The cordon and the drain share one timeout, and so do the reboot and its verification. */
  private timeoutSinceMs?: number;

  private get name(): string {
    return this.status.name;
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
    const drained = await this.step(`drain ${this.name}`, (activities, job) => activities.drain(job), {
      ...DRAINING,
      sinceMs: this.timeoutSinceMs,
    });
    if (drained === 'notStaged') throw this.restart();
    this.status.previousImage = drained.previousImage;
    return drained;
  }

  async awaitPermit({ baseline, previousImage, workloads }: Drained): Promise<void> {
    await this.enter('Drained', { baseline, previousImage, workloads });
    const request = { ticket: this.orders.ticket, sequence: this.reports };
    await this.awaitOrders('permit', () => answers(this.orders.permit, request));
  }

  async reboot({ baseline, daemonSets, earlyTolerators }: Drained): Promise<void> {
    const earlier = this.lastReboot;
    const permit = { baseline, earlyTolerators, notAfterMs: this.orders.permit?.notAfterMs };
    const before = { bootIdBefore: baseline.bootId, daemonSets: { ...earlier?.daemonSets, ...daemonSets } };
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
      if (result === 'changed') throw this.restart();
      throw new Interruption({ kind: 'failed', cause: result === 'cordonLifted' ? CORDON_LIFTED : result.refused });
    }
    this.lastReboot.state = 'over';
    this.enterLazily('Verifying');
  }

  async verify(options: { followsReboot?: boolean; anyImage?: boolean; keepsPermit?: boolean } = {}): Promise<void> {
    const { followsReboot, anyImage, keepsPermit = false } = options;
    const { bootIdBefore, daemonSets } = this.lastReboot ?? {};
    const expected = { target: anyImage ? undefined : this.target, bootIdBefore, daemonSets };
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

  async release(ending: Ending): Promise<void> {
    const hasRebooted = this.lastReboot !== undefined;
    this.enterLazily('Releasing');
    await this.step(`release ${this.name}`, (activities, job) => activities.release({ ...job, ending, hasRebooted }), {
      ...QUICK,
      stoppedBy: 'nothing',
    });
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
    const occasion = `${this.name}/${this.orders.ticket}/${this.goal}`;
    for (const { name } of this.orders.settings.hooks.filter((hook) => hook.type === type)) {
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

  /** Starts again from staging, because the node is no longer as it was drained. After too many, the node is put off. */
  private restart(): Interruption {
    if (++this.restarts <= MAX_RESTARTS) return new Interruption({ kind: 'restart' });
    const message = 'Its pods or its BootcNode kept changing between the drain and the reboot.';
    return new Interruption({ kind: 'failed', cause: { reason: 'DrainRefused', message } });
  }
}
