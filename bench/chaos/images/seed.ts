import { paths } from '../../../adapters/kube/paths.js';
import type { PoolResourceStatus } from '../../../model/api/pool-status.js';
import { findCondition, isTrue, type KubeObject } from '../../../model/kube/objects.js';
import type { RolloutStatus, RolloutSummary } from '../../../model/status/status.js';
import { messageOf } from '../../../model/text/text.js';
import { claimOfResource } from '../../../sandbox/referee/referee.js';
import { SeedRun, type SeedResult } from '../seed.js';
import { imitationsOn } from './imitations.js';
import type { ImagePool } from './pool.js';
import { BackgroundFaults } from './background-faults.js';
import { blameIn, checkVerdict, MISJUDGEMENTS } from './verdict.js';

/** The operator gives a pool this long to roll back by itself, or to show that a halt does not hold. */
const ROLLBACK_DELAY_MS = 5_000;

/** One rollout of an image that is good or bad, with an operator who rolls back only what the status blames. */
export class ImageSeedRun extends SeedRun {
  private readonly done = new AbortController();
  private backgroundFaults?: Promise<unknown>;
  private blamedSinceMs?: number;
  private hasAskedForRollback = false;
  private resumedHalt?: string;

  constructor(protected override readonly pool: ImagePool) {
    super(pool, pool.scenario.schedule, imitationsOn(pool));
  }

  override async run(): Promise<SeedResult> {
    const { scenario, ingredients } = this.pool;
    const result = await super.run();
    const { settings, ...drawn } = scenario;
    const log = [`scenario: ${JSON.stringify({ ...drawn, ...settings })}`, ...result.log];
    return { ...result, log, image: scenario.flaw ?? 'good image', ingredients: [...ingredients] };
  }

  protected override async runToEnd(): Promise<RolloutSummary> {
    const { pool, operator, problems } = this;
    this.backgroundFaults = new BackgroundFaults(pool)
      .run(this.done.signal)
      .catch((error) => problems.add(messageOf(error)));
    await (pool.scenario.isResource ? operator.applyResource() : operator.start());
    const { summary, isRejected } = await this.pollUntil(() => this.checkOn()).finally(() => this.stopFaults());
    for (const problem of checkVerdict(pool, isRejected)) problems.add(problem);
    this.countIngredients(isRejected);
    return summary;
  }

  private async stopFaults(): Promise<void> {
    this.done.abort();
    await Promise.all([this.backgroundFaults, this.injector.finish()]);
  }

  private async checkOn(): Promise<{ summary: RolloutSummary; isRejected: boolean } | undefined> {
    const { operator, pool } = this;
    const atRest = pool.scenario.isResource ? await this.resourceAtRest() : undefined;
    const state = await operator.state();
    if (state === 'FAILED') {
      this.recordFailure(`The rollout failed: ${await operator.failure()}`);
      if (!pool.scenario.isResource) await operator.start();
      return undefined;
    }
    const status = state === undefined ? undefined : await operator.status();
    if (status && !status.summary) await this.act(status);
    const { summary } = status ?? {};
    if (state !== 'COMPLETED' || !summary || (pool.scenario.isResource && !atRest)) return undefined;
    return { summary, isRejected: atRest ? !isTrue(atRest.conditions, 'Ready') : summary.phase === 'RolledBack' };
  }

  /** The resource's status, once it says Ready or RolledBack. The referee is told each time that it does. */
  private async resourceAtRest(): Promise<PoolResourceStatus | undefined> {
    const { env, name, referee } = this.pool;
    const { status } = (await env.find<KubeObject & { status?: PoolResourceStatus }>(paths.pools(name))) ?? {};
    const isRolledBack = findCondition(status?.conditions, 'Stalled')?.reason === 'RolledBack';
    if (!status || !(isRolledBack || isTrue(status.conditions, 'Ready'))) return undefined;
    await referee.note(claimOfResource(status));
    return status;
  }

  private async act(status: RolloutStatus): Promise<void> {
    const { operator, pool } = this;
    const blame = blameIn(status, pool);
    this.blamedSinceMs = blame === undefined ? undefined : (this.blamedSinceMs ?? Date.now());
    if (blame !== undefined) {
      if (!pool.scenario.flaw) throw new Error(`${MISJUDGEMENTS.rejected}: ${blame}`);
      if (Date.now() - (this.blamedSinceMs ?? 0) < ROLLBACK_DELAY_MS) return;
      operator.write(`rollback: ${blame}`);
      this.hasAskedForRollback = true;
      return void (await operator.rollBack());
    }
    if (status.waits.some(({ reason }) => reason === 'RollbackBlocked')) pool.markCovered('rollback blocked');
    await operator.unblockRollback(status);
    await operator.skipSilentNodes(status);
    await operator.deletePodsOfDeadNodes(status);
    // A node that is due to register again is not skipped, and one that the image broke is not repaired.
    const nodes = status.nodes.filter(({ name, phase }) => phase === 'PutOff' || !pool.members.has(name));
    await operator.retryOrSkipNodes({ ...status, nodes });

    const halt = status.waits.find(({ reason }) => reason === 'HookFailed' || reason === 'NodesLost');
    if (!halt || halt.since === this.resumedHalt) return;
    this.resumedHalt = halt.since;
    operator.write(`resume: ${halt.message}`);
    await operator.signal('resume');
  }

  private countIngredients(isRejected: boolean): void {
    const { pool } = this;
    const { flaw, settings, isResource, closure } = pool.scenario;
    if (!flaw) pool.markCovered('good image');
    if (settings.checked.batches?.length) pool.markCovered('batches with soaks');
    pool.markCovered(`onFailure: ${settings.checked.onFailure ?? 'Halt'}`);
    if (isResource) pool.markCovered('owned by a resource');
    if (closure) pool.markCovered(closure);
    if (isRejected)
      pool.markCovered(this.hasAskedForRollback ? 'halted, then rolled back on request' : 'rolled back by itself');
  }
}
