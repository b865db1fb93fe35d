import { setTimeout as sleep } from 'node:timers/promises';
import {
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
  type WorkflowHandle,
} from '@temporalio/client';
import pLimit from 'p-limit';
import { paths } from '../../adapters/kube/paths.js';
import { nodeWorkflowId, POOL_WORKFLOW, poolWorkflowId, TASK_QUEUE } from '../../model/api/names.js';
import { timestamp, type NodeStatus, type RolloutStatus } from '../../model/status/status.js';
import { resetWorkflow } from '../../sandbox/reset.js';
import { innermostMessage } from '../../starter/errors.js';
import { statusQuery, updateSpecUpdate } from '../../workflows/messages.js';
import { SeededRandom } from './random.js';
import type { ChaosPool } from './pool.js';

const CALL_TIMEOUT_MS = 15_000;
const EVENTS_SHOWN = 15;
const PAUSE_TIMEOUT_MS = 8_000;
const PAUSE_POLL_MS = 400;
const SILENCE_MS = 20_000;

function outline(status?: RolloutStatus): string {
  return [status?.phase, ...(status?.waits.map(({ reason }) => reason) ?? [])].join(' ');
}

/** A simulated human operator, who does one thing at a time and tells the referee about it. */
export class Operator {
  readonly serially = pLimit(1);
  readonly actionLog: { atMs: number; text: string }[] = [];
  starts = 0;
  /** It has terminated or reset the pool's workflow, whose children then have nobody to dismiss them. */
  hasOrphanedChildren = false;
  lastStatus?: RolloutStatus;
  private image: string;
  private blocking: readonly string[] = [];
  private readonly handle: WorkflowHandle;
  private readonly random: SeededRandom;
  private readonly handled = new Set<string>();

  constructor(private readonly pool: ChaosPool) {
    const { temporal, images } = pool.env.services;
    this.image = images.new.ref;
    this.handle = temporal.workflow.getHandle(poolWorkflowId(pool.name));
    this.random = new SeededRandom(`operator ${pool.seed}`);
  }

  /** Tries until Temporal answers. Undefined if the workflow is not open. */
  call<T>(work: () => Promise<T>): Promise<{ result: T } | undefined> {
    const { env } = this.pool;
    return env.retry(async () => {
      try {
        return { result: await env.services.temporal.withDeadline(Date.now() + CALL_TIMEOUT_MS, work) };
      } catch (error) {
        const refusals = [WorkflowNotFoundError, WorkflowExecutionAlreadyStartedError, WorkflowUpdateFailedError];
        if (refusals.some((refusal) => error instanceof refusal)) return undefined;
        throw error;
      }
    });
  }

  async start(): Promise<void> {
    const { pool, handle } = this;
    this.write(`start ${++this.starts}`);
    await pool.referee.note({ kind: 'retarget', newRollout: true });
    const args = [pool.manifest(this.image), { continueAsNewAfterEvents: pool.settings.continueAsNewAfterEvents }];
    const options = { workflowId: handle.workflowId, taskQueue: TASK_QUEUE, args };
    await this.call(() => pool.env.services.temporal.workflow.start(POOL_WORKFLOW, options));
  }

  /** Leaves the start to the controller. */
  async applyResource(): Promise<void> {
    const { pool } = this;
    this.write(`apply ${++this.starts}`);
    await pool.env.retry(() => pool.env.kube.apply(paths.pools(pool.name), pool.manifest(this.image), 'git'));
  }

  async state(workflowId = this.handle.workflowId): Promise<string | undefined> {
    const handle = this.pool.env.services.temporal.workflow.getHandle(workflowId);
    return (await this.call(() => handle.describe()))?.result.status.name;
  }

  async status(): Promise<RolloutStatus | undefined> {
    const status = (await this.call(() => this.handle.query(statusQuery)))?.result;
    if (status && outline(status) !== outline(this.lastStatus)) this.write(`sees ${outline(status)}`);
    return (this.lastStatus = status);
  }

  /** The length of each open history, by its run. */
  async countEvents(): Promise<Record<string, number>> {
    const { temporal } = this.pool.env.services;
    const ids = [this.handle.workflowId, ...this.pool.names.map(nodeWorkflowId)];
    const found = await Promise.all(ids.map((id) => this.call(() => temporal.workflow.getHandle(id).describe())));
    const open = found.flatMap((each) => (each?.result.status.name === 'RUNNING' ? each.result : []));
    return Object.fromEntries(open.map(({ runId, historyLength }) => [runId, historyLength]));
  }

  /** How the pool's history ends, for a rollout that is stuck. */
  async lastEvents(): Promise<string> {
    const events = (await this.call(() => this.handle.fetchHistory()))?.result.events ?? [];
    const lines = events.slice(-EVENTS_SHOWN).map((event) => {
      const kind = Object.keys(event).find((key) => key.endsWith('Attributes'));
      const failure = event.workflowTaskFailedEventAttributes?.failure?.message ?? '';
      return `${timestamp(Number(event.eventTime?.seconds) * 1000)} ${kind} ${failure}`;
    });
    return lines.join('\n    ');
  }

  failure(): Promise<string> {
    return this.handle.result().then(String, innermostMessage);
  }

  async signal(name: string, payload?: unknown): Promise<boolean> {
    return (await this.call(() => this.handle.signal(name, payload))) !== undefined;
  }

  /** From when the status says Paused until the resume, the referee allows no permission. */
  async pauseFor(ms: number, times = 1): Promise<boolean> {
    const { referee } = this.pool;
    const by = `operator ${this.actionLog.length} at ${Date.now()}`;
    for (let sent = 0; sent < times; sent++) if (!(await this.signal('pause', { by }))) return sent > 0;
    for (const untilMs = Date.now() + PAUSE_TIMEOUT_MS; ms > 0 && Date.now() < untilMs; await sleep(PAUSE_POLL_MS)) {
      const status = await this.status();
      if (status?.summary) break;
      if (status?.phase !== 'Paused' || status.pause?.by !== by) continue;
      await referee.note({ kind: 'closed' });
      await sleep(ms);
      await referee.note({ kind: 'open' });
      break;
    }
    for (let sent = 0; sent < times; sent++) await this.signal('resume');
    return true;
  }

  async changeImage(): Promise<boolean> {
    const { pool } = this;
    const { images } = pool.env.services;
    const ref = this.image === images.new.ref ? images.next.ref : images.new.ref;
    const options = { args: [pool.manifest(ref)] as [unknown], updateId: crypto.randomUUID() };
    await pool.referee.note({ kind: 'retarget', newImage: true });
    if (!(await this.call(() => this.handle.executeUpdate(updateSpecUpdate, options)))) return false;
    await pool.referee.note({ kind: 'retarget' });
    this.image = ref;
    return true;
  }

  async rollBack(times = 1): Promise<boolean> {
    await this.pool.referee.note({ kind: 'retarget', rollback: true });
    for (let sent = 0; sent < times; sent++) if (!(await this.signal('rollback'))) return sent > 0;
    return true;
  }

  /** False if it was not running. */
  async end(how: 'cancel' | 'terminate', workflowId = this.handle.workflowId): Promise<boolean> {
    const handle = this.pool.env.services.temporal.workflow.getHandle(workflowId);
    if ((await this.state(workflowId)) !== 'RUNNING') return false;
    if (how === 'terminate' && workflowId === this.handle.workflowId) this.hasOrphanedChildren = true;
    return (await this.call<unknown>(() => handle[how]())) !== undefined;
  }

  /** To a random workflow task. False if it was not running, or Temporal would not reset it there. */
  async reset(workflowId = this.handle.workflowId): Promise<boolean> {
    const { referee, env } = this.pool;
    const { temporal } = env.services;
    if ((await this.state(workflowId)) !== 'RUNNING') return false;
    if (workflowId === this.handle.workflowId) {
      this.hasOrphanedChildren = true;
      await referee.note({ kind: 'reset' });
    }
    const reset = (): Promise<void> =>
      resetWorkflow(temporal, workflowId, (tasks) => this.random.between(0, tasks - 1));
    return temporal.withDeadline(Date.now() + CALL_TIMEOUT_MS, reset).then(
      () => true,
      (error: Error) => (this.write(`could not reset ${workflowId}: ${innermostMessage(error)}`), false),
    );
  }

  /** Acts on what the status names, and on nothing else. A node that only waits is left alone. */
  async retryOrSkipNodes(status: RolloutStatus): Promise<void> {
    for (const node of status.nodes) {
      const key = `${status.rolloutId} ${node.name} ${node.wait?.reason} ${node.wait?.since} ${this.pool.members.has(node.name)}`;
      const remedy = this.handled.has(key) ? undefined : this.remedyFor(node, status);
      if (!remedy) continue;
      this.handled.add(key);
      await this.retryOrSkip(remedy, node.name, `${node.wait?.reason}. ${node.wait?.message}`);
      this.pool.machine(node.name)?.comeBackOnOldImage(false);
      this.pool.machine(node.name)?.bringBack();
    }
  }

  /** Skips the nodes that keep a rollback from ending, if they still do at the next look. */
  async unblockRollback({ waits }: RolloutStatus): Promise<void> {
    const { nodes = [], message } = waits.find(({ reason }) => reason === 'RollbackBlocked') ?? {};
    const lasting = nodes.filter((node) => this.blocking.includes(node));
    this.blocking = nodes;
    for (const node of lasting) await this.retryOrSkip('skip', node, message);
  }

  /** A node whose cleanup was refused is still out, and may be what keeps a shared budget full. */
  async retryRefusedCleanups({ waits, notices }: RolloutStatus): Promise<void> {
    for (const node of waits.find(({ reason }) => reason === 'ClusterBudget')?.nodes ?? []) {
      const notice = notices.findLast(({ message }) => message.startsWith(`${node} could not be cleaned up.`));
      if (!notice || this.handled.has(`${node} ${notice.at}`)) continue;
      this.handled.add(`${node} ${notice.at}`);
      await this.retryOrSkip('retry', node, notice.message);
    }
  }

  /** A rollback gives a silent daemon minutes, which is longer than a seed has. */
  async skipSilentNodes({ isRollback, nodes }: RolloutStatus): Promise<void> {
    for (const { name, wait } of isRollback ? nodes : []) {
      if (wait?.reason !== 'DaemonSilent' || Date.now() - Date.parse(wait.since) < SILENCE_MS) continue;
      await this.retryOrSkip('skip', name, wait.message);
    }
  }

  /** A dead node's pods spend their budgets until Kubernetes evicts them, which takes longer than a seed has. */
  async deletePodsOfDeadNodes({ nodes }: RolloutStatus): Promise<void> {
    if (!nodes.some(({ wait }) => wait?.reason === 'DisruptionBudget')) return;
    for (const { name, wait } of nodes) {
      if (wait?.reason !== 'Relapsed' || Date.now() - Date.parse(wait.since) < SILENCE_MS) continue;
      this.write(`delete the pods of ${name}: ${wait.message}`);
      await this.pool.collectPods(name);
    }
  }

  /** For a pool whose image is known to be good, and whose hosts stay away for longer than its grace. */
  async dismissWorkloads({ waits }: RolloutStatus): Promise<void> {
    const halt = waits.find(({ reason }) => reason === 'WorkloadFailed');
    if (!halt) return;
    this.write(`resume: ${halt.message}`);
    await this.pool.referee.note({ kind: 'dismiss' });
    await this.signal('resume');
  }

  write(text: string): void {
    this.actionLog.push({ atMs: Date.now(), text });
  }

  private async retryOrSkip(remedy: 'retry' | 'skip', node: string, why: string | undefined): Promise<void> {
    this.write(`${remedy} ${node}: ${why}`);
    await this.pool.referee.note({ kind: remedy, node });
    await this.signal(`${remedy}Node`, { node });
  }

  private remedyFor({ name, phase, wait, holdsSlot }: NodeStatus, status: RolloutStatus): 'retry' | 'skip' | undefined {
    const reason = wait?.reason;
    // It has been deleted or has left the pool, and its failure still counts.
    if (phase === 'Failed' && !holdsSlot && reason !== 'Relapsed')
      return status.phase === 'Halted' ? 'skip' : undefined;
    if (phase === 'Failed' && holdsSlot) return this.random.oneIn(4) || !this.pool.members.has(name) ? 'skip' : 'retry';
    if (phase !== 'PutOff' || reason === 'NotReady' || status.slots.used > 0) return undefined;
    const { members, reserved } = this.pool;
    const hasNowhereToDrainTo = [...members].filter((member) => member !== reserved).length < 2;
    return hasNowhereToDrainTo ? 'skip' : 'retry';
  }
}
