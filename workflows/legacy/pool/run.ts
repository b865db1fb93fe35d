import { allHandlersFinished, condition, patched, upsertMemo } from '@temporalio/workflow';
import type { Ledger } from '../ledger/ledger.js';
import { applyStep } from '../ledger/steps.js';
import { statusOf, summaryOf } from '../ledger/view.js';
import {
  waitFor,
  type FinalPhase,
  type RolloutOutcome,
  type RolloutStatus,
  type RolloutSummary,
} from '../../../model/status/status.js';
import { messageOf } from '../../../model/text/text.js';
import { acting, checking, interestOf, locally, watching, type Plan } from '../activities.js';
import { Alarm, Background } from './background.js';
import { Courier } from './courier.js';
import { HAND_OVER } from './handlers.js';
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
  readonly turn = { next: 0, current: 0 };
  isClosing = false;
  willPlanAgain = false;
  private summary?: RolloutSummary;
  private readonly courier: Courier;
  private readonly tasks: Tasks;
  private readonly herald: Herald;
  private readonly watcher = new Background(this.inbox);
  private readonly chores = new Background(this.inbox);
  private readonly alarm = new Alarm(this.inbox);

  constructor(readonly ledger: Ledger) {
    this.courier = new Courier(ledger, this.inbox);
    this.tasks = new Tasks(ledger, this.inbox);
    this.herald = new Herald(ledger);
  }

  status(): RolloutStatus {
    return { ...statusOf(this.ledger), summary: this.summary };
  }

  /** Touches no node, so whatever it refuses has done no harm. */
  async verify(): Promise<void> {
    const { ledger } = this;
    this.herald.publish(this.status());
    const cluster = checking('verify the cluster').verifyCluster();
    const resolved = checking('verify the pool and its image').verifyPool(ledger.pool, ledger.image);
    // If both fail, the cluster's fault is the one to name.
    resolved.catch(() => undefined);
    const { clusterUid, searchable } = await cluster;
    ledger.rollout.clusterUid = clusterUid;
    ledger.searchable = searchable;
    ledger.image = await resolved;
    const { image, reboot } = ledger.pool.spec;
    const errand =
      ledger.direction === 'back'
        ? `Rolling back from ${image.ref}`
        : reboot?.keepImage
          ? 'Rebooting'
          : `Rolling out ${image.ref}`;
    this.herald.announce('Started', `${errand}.`);
  }

  /** Until the rollout is over, or `isFull` says that this run's history is long enough. */
  async roll(isFull: () => boolean): Promise<FinalPhase | 'continue' | 'handOver'> {
    const { inbox, ledger } = this;
    for (this.willPlanAgain = true; ;) {
      const plan = await this.replan();
      if (plan === 'handOver') return plan;
      this.herald.publish(this.status());
      const gatherMs = Object.keys(ledger.members).length * GATHER_MS_A_MEMBER;
      const leftMs = (rounds: number): number => gatherMs - rounds * DELIVERY_ROUND_MS;
      const isPlanDue = (rounds: number): boolean => inbox.hasRequest || (!inbox.isEmpty && leftMs(rounds) <= 0);
      // The next run could not tell a child that is yet to be started from one that is lost.
      const isLastPlan = isFull() && !ledger.aborting && !plan?.finish;
      const { rounds, isWhole } = await this.courier.deliver((rounds) => !isLastPlan && isPlanDue(rounds));
      if (!isWhole) continue;
      if (plan?.finish && !inbox.hasRequest && allHandlersFinished()) return plan.finish;
      if (isLastPlan && patched(HAND_OVER)) return 'handOver';
      this.willPlanAgain = !isLastPlan;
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
    const { inbox, ledger } = this;
    const moving = Object.values(ledger.children).filter(({ phase }) => phase !== 'Staged');
    if (moving.length < BUSY_CHILDREN) return;
    for (let tries = 0; tries < LULL_TRIES && !inbox.hasRequest; tries++) {
      inbox.applyTo(ledger);
      await condition(() => inbox.hasRequest, SHORTEST_TIMER_MS, { summary: 'wait for a lull' });
      if (inbox.isEmpty) return;
    }
  }

  /** Lets what is under way in this run end, and takes in whatever arrives meanwhile. */
  async windDown(): Promise<void> {
    await Promise.all([this.tasks.stop(), this.chores.stop(), this.herald.flush()]);
    for (;;) {
      this.inbox.applyTo(this.ledger);
      if (allHandlersFinished()) return;
      await condition(() => allHandlersFinished() || !this.inbox.isEmpty);
    }
  }

  /** Stops all that this code has started, apart from the children. */
  async handOver(): Promise<void> {
    const { inbox, ledger, turn } = this;
    const started = [this.tasks, this.chores, this.watcher, this.alarm.timer, this.courier.lookout];
    await Promise.all([...started.map((each) => each.stop()), this.herald.flush()]);
    // An update that began here waits for the first plan, which will not be made here.
    if (ledger.outlook.phase === 'Verifying') ledger.outlook = { ...ledger.outlook, phase: 'Rolling', waits: [] };
    for (inbox.applyTo(ledger); turn.current < turn.next; inbox.applyTo(ledger)) await inbox.arrival();
  }

  async close(phase: FinalPhase): Promise<RolloutSummary> {
    const { ledger } = this;
    this.isClosing = true;
    await this.tasks.stop();
    if (phase !== 'Succeeded') await finalize(ledger, phase === 'Aborted' ? 'rolloutAbandoning' : 'rolloutFailing');
    const summary = (this.summary = summaryOf(ledger, phase, Date.now()));
    ledger.outlook = { ...ledger.outlook, phase, waits: [], estimatedFinish: undefined, nextWindow: undefined };
    const { counts, message, startedAt } = summary;
    const outcome: RolloutOutcome = {
      phase,
      counts,
      message,
      startedAt,
      ref: ledger.pool.spec.image.ref,
      digest: ledger.image?.digest,
    };
    upsertMemo({ outcome });
    this.herald.publish(this.status());
    this.herald.announce(phase === 'Succeeded' ? 'Done' : phase, message);
    await this.windDown();
    return summary;
  }

  async giveUp(error: unknown): Promise<void> {
    this.isClosing = true;
    await finalize(this.ledger, 'rolloutFailing');
    this.herald.announce('Failed', messageOf(error));
    await this.windDown();
  }

  private async replan(): Promise<Plan | 'handOver' | undefined> {
    const { ledger, inbox } = this;
    for (;;) {
      inbox.applyTo(ledger);
      if (patched(HAND_OVER)) return 'handOver';
      const nowMs = Date.now();
      const planning = await locally('plan').planRollout();
      if (!planning || inbox.hasRequest) continue;
      if ('outage' in planning) return this.sitOut(planning.outage);
      const { plan, fingerprint } = planning;
      for (const step of plan.steps) {
        applyStep(ledger, step, nowMs);
        if (step.kind === 'rollBack') this.herald.announce('Halted', `Halted, and rolling back. ${step.why}`);
      }
      ledger.outlook = plan.outlook;
      if (!plan.again && !plan.finish) this.keepUp(plan, fingerprint);
      return plan;
    }
  }

  /** Keeps the right things going in the background until the next plan. */
  private keepUp({ task, chores, wakeAtMs, watchClosely }: Plan, fingerprint: string): void {
    const { rollout, pool, outlook } = this.ledger;
    const interest = interestOf(pool, watchClosely);
    this.watcher.keep(JSON.stringify([fingerprint, interest]), () =>
      watching('watch the pool').watchPool(rollout, interest, fingerprint),
    );
    this.tasks.keep(task);
    if (chores.length > 0) this.chores.keep('chores', () => acting('tidy up nodes').tidyNodes(rollout, chores));
    this.alarm.ringBy(wakeAtMs, outlook.waits[0] ? `wait: ${outlook.waits[0].reason}` : 'plan again');
    this.alarm.ringBy(this.herald.stallsAtMs, 'check for a stall');
  }

  /** Unknown means wait. */
  private sitOut(message: string): undefined {
    const { outlook } = this.ledger;
    const wait = waitFor({ reason: 'ClusterUnreachable', message }, Date.now(), outlook.waits[0]);
    this.ledger.outlook = { ...outlook, phase: 'Waiting', waits: [wait], estimatedFinish: undefined };
    this.watcher.keep('outage', () => watching('wait for the cluster').awaitCluster(this.ledger.rollout));
    return undefined;
  }
}
