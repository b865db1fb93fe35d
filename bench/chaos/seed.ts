import { setTimeout as sleep } from 'node:timers/promises';
import type { RolloutStatus, RolloutSummary } from '../../model/status/status.js';
import { LivenessCheck } from '../../sandbox/referee/liveness.js';
import { claimOfSummary, type EndState } from '../../sandbox/referee/referee.js';
import { innermostMessage } from '../../starter/errors.js';
import { audit } from './audit.js';
import type { FaultEvent } from './environment.js';
import { Operator } from './operator.js';
import type { Ingredient } from './images/ingredients.js';
import type { PoolFault } from './pool-faults.js';
import type { ChaosPool } from './pool.js';
import { FaultInjector, type ScheduledFault } from './fault-injector.js';

const POLL_MS = 3_000;
/** A rollout is stuck if it has not ended this long after its own last fault. Later waves' faults go on meanwhile. */
const DEADLINE_MS = 240_000;

export interface SeedResult {
  seed: number;
  /** Empty if it passed. */
  problems: string[];
  phase?: string;
  /** In a seed that judges an image: its flaw, or that it is good. */
  image?: string;
  ingredients?: Ingredient[];
  nodes: number;
  permissions: number;
  /** How often its histories were seen at rest. */
  rests: number;
  durationMs: number;
  /** Its own faults, the shared ones, and what the operator did. */
  log: string[];
}

/** One pool's rollout under faults, with an operator who sees it to its end. */
export class SeedRun {
  protected readonly operator: Operator;
  protected readonly injector: FaultInjector;
  protected readonly problems = new Set<string>();
  private readonly liveness = new LivenessCheck();
  private readonly startedAtMs = Date.now();
  /** The rollout was still active after this time, so it must have seen every earlier change to the pool. */
  private busyAtMs = 0;
  /** While it waits for a shared budget, any pool's fault holds it up. A deadlock still runs out of time. */
  private heldUpAtMs = 0;

  constructor(
    protected readonly pool: ChaosPool,
    schedule: readonly ScheduledFault[],
    faults?: Record<string, PoolFault>,
  ) {
    this.operator = new Operator(pool);
    this.injector = new FaultInjector(pool, this.operator, schedule, faults);
  }

  async run(): Promise<SeedResult> {
    const { pool, operator, injector, problems } = this;
    let summary: RolloutSummary | undefined;
    try {
      summary = await this.runToEnd();
      await pool.referee.note(claimOfSummary(summary));
      await this.checkRules({ ended: true, leftCordoned: summary.leftCordoned });
      for (const problem of await audit(pool, operator, summary)) problems.add(problem);
    } catch (error) {
      problems.add(`${innermostMessage(error as Error)} The last status: ${JSON.stringify(operator.lastStatus)}`);
      problems.add(`Its history ends:\n    ${await operator.lastEvents()}`);
      await injector.finish();
      await this.checkRules({});
      await operator.end('terminate');
    }
    const durationMs = Date.now() - this.startedAtMs;
    const permissions = pool.names.reduce((sum, name) => sum + pool.referee.permissions(name), 0);
    const log = this.log();
    await pool.tearDown();
    const { seed, names } = pool;
    const { rests } = this.liveness;
    const all = [...problems, ...[...this.liveness.problems].map((each) => `Rule 14: ${each}`), ...injector.errors];
    return { seed, problems: all, phase: summary?.phase, nodes: names.length, permissions, rests, durationMs, log };
  }

  protected async runToEnd(): Promise<RolloutSummary> {
    const { pool, operator } = this;
    await operator.start();
    for (;;) {
      const summary = await this.pollUntil(() => this.poll());
      await this.injector.finish();
      if (summary.leftCordoned.length === 0 && !summary.refused && pool.changedAtMs < this.busyAtMs) return summary;
      await pool.referee.note(claimOfSummary(summary));
      this.busyAtMs = Date.now();
      await operator.start();
    }
  }

  protected async pollUntil<T>(poll: () => Promise<T | undefined>): Promise<T> {
    for (;;) {
      await sleep(POLL_MS);
      const lastFaultMs = this.faultEvents().findLast((each) => each.pool)?.atMs ?? this.startedAtMs;
      if (this.operator.lastStatus?.waits.some(({ reason }) => reason === 'ClusterBudget'))
        this.heldUpAtMs = this.pool.env.faultEvents.findLast((each) => each.pool)?.atMs ?? 0;
      if (Date.now() - Math.max(lastFaultMs, this.heldUpAtMs) > DEADLINE_MS)
        throw new Error('The rollout did not end after the faults stopped.');
      const result = await this.operator.serially(poll);
      if (result) return result;
    }
  }

  /** The summary, once the rollout has run to its end. One that was cut short is started again. */
  private async poll(): Promise<RolloutSummary | undefined> {
    const { operator } = this;
    const askedAtMs = Date.now();
    const state = await operator.state();
    const status = state === 'TERMINATED' ? undefined : await operator.status();
    if (state === 'COMPLETED') return status?.summary;
    if (state === 'RUNNING' || state === 'CONTINUED_AS_NEW') {
      if (!status || status.summary) return undefined;
      if (status.counts.active + status.counts.failed > 0) this.busyAtMs = askedAtMs;
      await this.checkLiveness(status);
      await operator.retryOrSkipNodes(status);
      await operator.unblockRollback(status);
      await operator.retryRefusedCleanups(status);
      await operator.dismissWorkloads(status);
      return undefined;
    }
    if (state === 'FAILED') this.recordFailure(`The rollout failed: ${await operator.failure()}`);
    // A later rollout can be cancelled before it has looked at what an earlier one left.
    if (status?.summary && operator.starts === 1 && !operator.hasOrphanedChildren)
      await this.checkRules({ ended: !status.summary.refused, ...status.summary });
    await operator.start();
    return undefined;
  }

  /** A start may be refused while the cluster cannot be reached. It has then touched nothing. */
  protected recordFailure(failure: string): void {
    if (!failure.includes('Kubernetes API')) this.problems.add(failure);
  }

  private checkLiveness(status: RolloutStatus): Promise<void> {
    const { pool, operator } = this;
    // A node that is retried passes phases that change nothing in the cluster. An outage is reported, and so
    // adds history. A broken watch or a lost worker must not keep adding any.
    const faults = this.faultEvents().filter((each) => each.pool ?? /Temporal|API server|storm|slots/.test(each.fault));
    const phases = status.nodes.map(({ phase }) => phase);
    // Who holds the slots of a shared budget is part of a pool's status.
    const holders = JSON.stringify([status.budgets, status.waits.filter(({ nodes }) => nodes)]);
    const world = [holders, pool.countChanges(), operator.actionLog.length, faults.length, ...phases].join();
    return this.liveness.add({ atMs: Date.now(), status, world, countEvents: () => operator.countEvents() });
  }

  private async checkRules(endState: EndState): Promise<void> {
    for (const { rule, node, message } of await this.pool.referee.violations(endState)) {
      this.problems.add(`Rule ${rule}, ${node}: ${message}`);
    }
  }

  private faultEvents(): FaultEvent[] {
    const { env, name } = this.pool;
    return env.faultEvents.filter(({ pool = name, atMs }) => pool === name && atMs >= this.startedAtMs);
  }

  private log(): string[] {
    const faults = this.faultEvents().map(({ atMs, fault, point, pool, detail }) => ({
      atMs,
      text: [pool ? 'fault:' : 'shared fault:', fault, point && `at ${point}`, detail && `(${detail})`].join(' '),
    }));
    const actions = this.operator.actionLog.map(({ atMs, text }) => ({ atMs, text: `operator: ${text}` }));
    return [...faults, ...actions, ...this.pool.timeline()]
      .sort((a, b) => a.atMs - b.atMs)
      .map(({ atMs, text }) => `${((atMs - this.startedAtMs) / 1000).toFixed(2).padStart(7)} s  ${text}`);
  }
}
