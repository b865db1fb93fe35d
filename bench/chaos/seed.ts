import { setTimeout as sleep } from 'node:timers/promises';
import type { RolloutSummary } from '../../model/status/status.js';
import type { EndState } from '../../sandbox/referee/referee.js';
import { innermostMessage } from '../../starter/errors.js';
import { audit } from './audit.js';
import { Operator } from './operator.js';
import type { ChaosPool } from './pool.js';
import { Script, type Cue } from './script.js';

const LOOK_MS = 3_000;
/** A rollout is stuck if it has not ended this long after its own last fault. Later waves' faults go on meanwhile. */
const PATIENCE_MS = 240_000;

export interface SeedResult {
  seed: number;
  /** Empty if it passed. */
  problems: string[];
  phase?: string;
  nodes: number;
  permissions: number;
  durationMs: number;
  /** Its own faults, the shared ones, and what the operator did. */
  log: string[];
}

/** One pool's rollout under faults, with an operator who sees it to its end. */
export class SeedRun {
  private readonly operator: Operator;
  private readonly script: Script;
  private readonly problems = new Set<string>();
  private readonly startedAtMs = Date.now();
  /** The rollout was still at work after this, so it must know of any change before. */
  private busyAtMs = 0;

  constructor(
    private readonly pool: ChaosPool,
    cues: readonly Cue[],
  ) {
    this.operator = new Operator(pool);
    this.script = new Script(pool, this.operator, cues);
  }

  async play(): Promise<SeedResult> {
    const { pool, operator, script, problems } = this;
    let summary: RolloutSummary | undefined;
    try {
      summary = await this.seeThrough();
      await this.judge({ ended: true });
      for (const problem of await audit(pool, operator, summary)) problems.add(problem);
    } catch (error) {
      problems.add(`${innermostMessage(error as Error)} The last status: ${JSON.stringify(operator.lastStatus)}`);
      problems.add(`Its history ends:\n    ${await operator.lastEvents()}`);
      await script.finish();
      await this.judge({});
      await operator.end('terminate');
    }
    const durationMs = Date.now() - this.startedAtMs;
    const permissions = pool.names.reduce((sum, name) => sum + pool.referee.permissions(name), 0);
    const log = this.log();
    await pool.tearDown();
    const { seed, names } = pool;
    const all = [...problems, ...script.mishaps];
    return { seed, problems: all, phase: summary?.phase, nodes: names.length, permissions, durationMs, log };
  }

  private async seeThrough(): Promise<RolloutSummary> {
    const { pool, operator } = this;
    await operator.start();
    for (;;) {
      await sleep(LOOK_MS);
      const lastFaultMs = this.happenings().findLast((each) => each.pool)?.atMs ?? this.startedAtMs;
      if (Date.now() - lastFaultMs > PATIENCE_MS) throw new Error('The rollout did not end after the faults stopped.');
      const summary = await operator.inTurn(() => this.look());
      if (!summary) continue;
      await this.script.finish();
      if (summary.leftCordoned.length === 0 && pool.changedAtMs < this.busyAtMs) return summary;
      this.busyAtMs = Date.now();
      await operator.start();
    }
  }

  /** The summary, once the rollout has run to its end. One that was cut short is started again. */
  private async look(): Promise<RolloutSummary | undefined> {
    const { operator } = this;
    const askedAtMs = Date.now();
    const state = await operator.state();
    const status = state === 'TERMINATED' ? undefined : await operator.status();
    if (state === 'COMPLETED') return status?.summary;
    if (state === 'RUNNING' || state === 'CONTINUED_AS_NEW') {
      if (!status || status.summary) return undefined;
      if (status.counts.active + status.counts.failed > 0) this.busyAtMs = askedAtMs;
      await operator.attendTo(status);
      return undefined;
    }
    if (state === 'FAILED') this.weigh(`The rollout failed: ${await operator.failure()}`);
    // A later rollout can be cancelled before it has looked at what an earlier one left.
    if (status?.summary && operator.starts === 1) await this.judge({ ended: true, ...status.summary });
    await operator.start();
    return undefined;
  }

  /** A start may be refused while the cluster cannot be reached. It has then touched nothing. */
  private weigh(failure: string): void {
    if (!failure.includes('Kubernetes API')) this.problems.add(failure);
  }

  private async judge(ending: EndState): Promise<void> {
    for (const { rule, node, message } of await this.pool.referee.violations(ending)) {
      this.problems.add(`Rule ${rule}, ${node}: ${message}`);
    }
  }

  private happenings(): ChaosPool['arena']['happenings'] {
    const { arena, name } = this.pool;
    return arena.happenings.filter(({ pool = name, atMs }) => pool === name && atMs >= this.startedAtMs);
  }

  private log(): string[] {
    const faults = this.happenings().map(({ atMs, fault, moment, pool, detail }) => ({
      atMs,
      text: [pool ? 'fault:' : 'shared fault:', fault, moment && `at ${moment}`, detail && `(${detail})`].join(' '),
    }));
    const deeds = this.operator.diary.map(({ atMs, text }) => ({ atMs, text: `operator: ${text}` }));
    return [...faults, ...deeds, ...this.pool.timeline()]
      .sort((a, b) => a.atMs - b.atMs)
      .map(({ atMs, text }) => `${((atMs - this.startedAtMs) / 1000).toFixed(2).padStart(7)} s  ${text}`);
  }
}
