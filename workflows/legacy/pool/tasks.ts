import { sleep } from '@temporalio/workflow';
import type { HookCall, TaskResult as TaskOutcome } from '../../../model/pool/tasks.js';
import { referenceTo } from '../../../model/image/image.js';
import { notify, type Ledger } from '../ledger/ledger.js';
import { hooksDue, STAGE_HOOKS, type Task } from '../ledger/tasks.js';
import { membersWhere } from '../ledger/view.js';
import type { Cause } from '../../../model/status/status.js';
import { acting, watching } from '../activities.js';
import { Background } from './background.js';
import type { Inbox } from './inbox.js';

const MAX_NODES_IN_HOOK = 1_000;
const LAST_HOOK_TRIES = 3;

/** Runs the task that the planner asks for: a stage's hooks, its workload check or its analysis. */
export class Tasks {
  private readonly background: Background;

  constructor(
    private readonly ledger: Ledger,
    private readonly inbox: Inbox,
  ) {
    this.background = new Background(inbox);
  }

  keep(task: Task | undefined): void {
    const { flow, pool } = this.ledger;
    // An edit to what the task does starts it again.
    const key =
      task && JSON.stringify([task, occasionOf(this.ledger), hooksDue(this.ledger), pool.spec.rollout.analysis]);
    this.background.keep(key, async () => {
      const failure = await (task === 'hooks' ? this.callHooks() : this.measure(task));
      return (ledger) => {
        if (ledger.flow !== flow) return;
        delete flow.news;
        if (failure) ledger.halt = failure;
        else flow.passed = true;
      };
    });
  }

  stop(): Promise<void> {
    return this.background.stop();
  }

  private async callHooks(): Promise<Cause | undefined> {
    const call = hookCall(this.ledger, STAGE_HOOKS[this.ledger.flow.stage]?.phase ?? '');
    for (const hook of hooksDue(this.ledger)) {
      const { callPoolHook } = acting(`${hook.type} hook ${hook.name}`);
      const failure = await this.persevere((known) => callPoolHook({ ...call, hook }, known));
      if (failure) return failure;
    }
    return undefined;
  }

  private measure(task: Task | undefined): Promise<Cause | undefined> {
    const { ledger } = this;
    const { batch, workloads } = ledger.flow;
    if (task === 'workloads') {
      return this.persevere((known) =>
        watching(`wait for the workloads of batch ${batch}`).awaitWorkloads(workloads, known),
      );
    }
    const nodes = {
      updated: membersWhere(ledger, ({ state }) => state === 'done'),
      pending: membersWhere(ledger, ({ state }) => state === 'pending'),
    };
    const job = { analysis: ledger.pool.spec.rollout.analysis, nodes, isMonitor: task === 'monitor' };
    // It hands in its readings as it is cancelled, so that is waited for.
    return this.persevere((known) => acting(`analyse batch ${batch}`).runAnalysis(job, known));
  }

  /** Calls until it has passed or failed, and passes the news in between on to the status. */
  private async persevere(call: (known?: Cause) => Promise<TaskOutcome>): Promise<Cause | undefined> {
    const { flow } = this.ledger;
    for (let known: Cause | undefined; ;) {
      const outcome = await call(known);
      if (outcome.kind !== 'news') return outcome.kind === 'failed' ? outcome.cause : undefined;
      known = outcome.cause;
      this.inbox.post(() => (flow.news = outcome.cause));
    }
  }
}

function occasionOf({ round, flow }: Ledger): string {
  return `${round}/${flow.batch}/${flow.stage}`;
}

function hookCall(ledger: Ledger, phase: string): Omit<HookCall, 'hook'> {
  const { stage, batch, size } = ledger.flow;
  const isBatch = stage === 'preHooks' || stage === 'postHooks';
  const nodes = membersWhere(ledger, (member) => {
    if (!isBatch) return true;
    if (size !== undefined) return member.batch === batch;
    return stage === 'preHooks' ? member.state === 'pending' : member.updated && (member.batch ?? batch) === batch;
  });
  const image = ledger.image && referenceTo(ledger.image);
  const details = {
    image,
    batch: isBatch ? batch : undefined,
    nodes: nodes.slice(0, MAX_NODES_IN_HOOK),
    nodeCount: nodes.length,
  };
  return { rollout: ledger.rollout, occasion: occasionOf(ledger), phase, details };
}

/** The finalize hooks of a rollout that did not succeed. They get a few tries, so that an abort always ends. */
export async function finalize(ledger: Ledger, phase: 'rolloutFailing' | 'rolloutAbandoning'): Promise<void> {
  const call = { ...hookCall({ ...ledger, flow: { ...ledger.flow, stage: 'rest' } }, phase), occasion: phase };
  for (const hook of ledger.pool.spec.rollout.hooks.filter(({ type }) => type === 'finalize-rollout')) {
    for (let tries = 1; ; tries++) {
      const outcome = await acting(`${hook.type} hook ${hook.name}`).callPoolHook({ ...call, hook });
      if (outcome.kind === 'passed') break;
      if (tries === LAST_HOOK_TRIES) {
        notify(ledger, 'warning', outcome.cause?.message ?? `Hook ${hook.name} failed.`, Date.now());
        break;
      }
      await sleep('1s', { summary: `try hook ${hook.name} again` });
    }
  }
}
