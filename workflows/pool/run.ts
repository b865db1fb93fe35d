import { allHandlersFinished, condition, upsertMemo, workflowInfo } from '@temporalio/workflow';
import { interestOf } from '../../model/pool/interest.js';
import type { PoolState } from '../../model/pool/state.js';
import { applyStep } from '../../model/pool/steps.js';
import { statusOf, summaryOf } from '../../model/status/views.js';
import type { Plan } from '../../model/pool/planner/plan.js';
import {
  waitFor,
  type FinalPhase,
  type RolloutOutcome,
  type RolloutStatus,
  type RolloutSummary,
} from '../../model/status/status.js';
import { messageOf } from '../../model/text/text.js';
import { acting, checking, locally, watching } from '../activities.js';
import { Alarm, Background } from './background.js';
import { Courier } from './courier.js';
import { Herald } from './herald.js';
import { Inbox } from './inbox.js';
import { finalize, Tasks } from './tasks.js';

/** A plan's cost grows with the pool, so a large pool lets reports gather between plans. */
const GATHER_MS_A_MEMBER = 0.4;
/** An estimate, not the clock: that can be stale in a run that was loaded for a query, and a replay would differ. */
const DELIVERY_ROUND_MS = 200;
/** Temporal fires no timer sooner. */
const SHORTEST_TIMER_MS = 1_000;
const BUSY_CHILDREN = 10;
const LULL_TRIES = 5;

/** One run of a pool's workflow: observe, plan, act, wait. */
export class PoolRun {
  readonly inbox = new Inbox();
  isClosing = false;
  private summary?: RolloutSummary;
  private readonly courier: Courier;
  private readonly tasks: Tasks;
  private readonly herald: Herald;
  private readonly watcher = new Background(this.inbox);
  private readonly cleanups = new Background(this.inbox);
  private readonly alarm = new Alarm(this.inbox);

  constructor(readonly state: PoolState) {
    this.courier = new Courier(state, this.inbox);
    this.tasks = new Tasks(state, this.inbox);
    this.herald = new Herald(state);
  }

  status(): RolloutStatus {
    return { ...statusOf(this.state), summary: this.summary };
  }

  /** Touches no node, so whatever it refuses has done no harm. */
  async verify(): Promise<void> {
    const { state } = this;
    this.herald.publish(this.status());
    const cluster = checking('verify the cluster').verifyCluster();
    const resolved = checking('verify the pool and its image').verifyPool(state.pool, state.image);
    // If both fail, the cluster's fault is the one to name.
    resolved.catch(() => undefined);
    const { clusterUid, searchable } = await cluster;
    state.rollout.clusterUid = clusterUid;
    state.searchable = searchable;
    state.image = await resolved;
    const { image, reboot } = state.pool.spec;
    const errand =
      state.direction === 'back'
        ? `Rolling back from ${image.ref}`
        : reboot?.keepImage
          ? 'Rebooting'
          : `Rolling out ${image.ref}`;
    this.herald.announce('Started', `${errand}.`);
  }

  /** Until the rollout is over, or `isFull` says that this run's history is long enough. */
  async roll(isFull: () => boolean): Promise<FinalPhase | 'continue'> {
    const { inbox, state } = this;
    for (;;) {
      const plan = await this.replan();
      this.herald.publish(this.status());
      const gatherMs = Object.keys(state.members).length * GATHER_MS_A_MEMBER;
      const leftMs = (rounds: number): number => gatherMs - rounds * DELIVERY_ROUND_MS;
      const isPlanDue = (rounds: number): boolean => inbox.hasRequest || (!inbox.isEmpty && leftMs(rounds) <= 0);
      // The next run could not tell a child that is yet to be started from one that is lost.
      const isLastPlan = isFull() && !state.aborting && !plan?.finish;
      const { rounds, isWhole } = await this.courier.deliver((rounds) => !isLastPlan && isPlanDue(rounds));
      if (!isWhole) continue;
      if (plan?.finish && !inbox.hasRequest && allHandlersFinished()) return plan.finish;
      if (isLastPlan) return 'continue';
      if (!plan?.again) await this.awaitNews(leftMs(rounds));
    }
  }

  /** People never wait. */
  private async awaitNews(gatherMs: number): Promise<void> {
    const { inbox } = this;
    if (gatherMs >= SHORTEST_TIMER_MS && !inbox.hasRequest)
      await condition(() => inbox.hasRequest, gatherMs, { summary: 'let reports gather' });
    await inbox.arrival();
  }

  /**
   * A report that arrives as a run continues as new fails that workflow task, and the whole history is replayed while
   * queries wait. With no new orders going out, a busy pool soon falls quiet.
   */
  async awaitLull(): Promise<void> {
    const { inbox, state } = this;
    const moving = Object.values(state.children).filter(({ phase }) => phase !== 'Staged');
    if (moving.length < BUSY_CHILDREN) return;
    for (let tries = 0; tries < LULL_TRIES && !inbox.hasRequest; tries++) {
      inbox.applyTo(state);
      await condition(() => inbox.hasRequest, SHORTEST_TIMER_MS, { summary: 'wait for a lull' });
      if (inbox.isEmpty) return;
    }
  }

  /** Lets what is under way in this run end, and takes in whatever arrives meanwhile. */
  async windDown(): Promise<void> {
    await Promise.all([this.tasks.stop(), this.cleanups.stop(), this.herald.flush()]);
    for (;;) {
      this.inbox.applyTo(this.state);
      if (allHandlersFinished()) return;
      await condition(() => allHandlersFinished() || !this.inbox.isEmpty);
    }
  }

  async close(phase: FinalPhase): Promise<RolloutSummary> {
    const { state } = this;
    this.isClosing = true;
    await this.tasks.stop();
    if (phase !== 'Succeeded') await finalize(state, phase === 'Aborted' ? 'rolloutAbandoning' : 'rolloutFailing');
    const summary = (this.summary = summaryOf(state, phase, Date.now()));
    state.status = { ...state.status, phase, waits: [], estimatedFinish: undefined, nextWindow: undefined };
    const { counts, message, startedAt } = summary;
    const outcome: RolloutOutcome = {
      phase,
      counts,
      message,
      startedAt,
      ref: state.pool.spec.image.ref,
      digest: state.image?.digest,
    };
    upsertMemo({ outcome });
    this.herald.publish(this.status());
    this.herald.announce(phase === 'Succeeded' ? 'Done' : phase, message);
    await this.windDown();
    return summary;
  }

  async giveUp(error: unknown): Promise<void> {
    this.isClosing = true;
    await finalize(this.state, 'rolloutFailing');
    this.herald.announce('Failed', messageOf(error));
    await this.windDown();
  }

  private async replan(): Promise<Plan | undefined> {
    const { state, inbox } = this;
    for (;;) {
      inbox.applyTo(state);
      const nowMs = Date.now();
      // A replay finds the plan in the history, and encoding the state for each would be most of its work.
      const planning = await locally('plan').planRollout(workflowInfo().unsafe.isReplaying ? undefined : state, nowMs);
      if (!planning || inbox.hasRequest) continue;
      if ('outage' in planning) return this.sitOut(planning.outage);
      const { plan, fingerprint } = planning;
      for (const step of plan.steps) {
        applyStep(state, step, nowMs);
        if (step.kind === 'rollBack') this.herald.announce('Halted', `Halted, and rolling back. ${step.why}`);
      }
      state.status = plan.status;
      if (!plan.again && !plan.finish) this.keepUp(plan, fingerprint);
      return plan;
    }
  }

  /** Keeps the right things going in the background until the next plan. */
  private keepUp({ task, cleanups, wakeAtMs, watchClosely }: Plan, fingerprint: string): void {
    const { rollout, pool, status } = this.state;
    const interest = interestOf(pool, watchClosely);
    this.watcher.keep(JSON.stringify([fingerprint, interest]), () =>
      watching('watch the pool').watchPool(rollout, interest, fingerprint),
    );
    this.tasks.keep(task);
    if (cleanups.length > 0) this.cleanups.keep('cleanups', () => acting('tidy up nodes').tidyNodes(rollout, cleanups));
    this.alarm.ringBy(wakeAtMs, status.waits[0] ? `wait: ${status.waits[0].reason}` : 'plan again');
    this.alarm.ringBy(this.herald.stallsAtMs, 'check for a stall');
  }

  /** Unknown means wait. */
  private sitOut(message: string): undefined {
    const { status } = this.state;
    const wait = waitFor({ reason: 'ClusterUnreachable', message }, Date.now(), status.waits[0]);
    this.state.status = { ...status, phase: 'Waiting', waits: [wait], estimatedFinish: undefined };
    this.watcher.keep('outage', () => watching('wait for the cluster').awaitCluster(this.state.rollout));
    return undefined;
  }
}
