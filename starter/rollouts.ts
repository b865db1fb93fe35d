import {
  WorkflowExecutionAlreadyStartedError,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
  type Client,
} from '@temporalio/client';
import type { ClusterChoice } from '../adapters/kube/connection.js';
import { connectToTemporal, temporalSettings, TemporalUnavailable } from '../adapters/temporal.js';
import { POOL_WORKFLOW, nodeWorkflowId, TASK_QUEUE } from '../model/api/names.js';
import { describeProblems, parsePool } from '../model/api/schema/pool.js';
import type { Pool } from '../model/api/pool.js';
import { parseOptions } from '../model/api/schema/request.js';
import type { Request, Requests, RolloutBrief, RolloutOptions } from '../model/api/requests.js';
import type {
  Attribution,
  NodeStatus,
  NodeStory,
  Notice,
  RolloutStatus,
  RolloutSummary,
} from '../model/status/status.js';
import { clip } from '../model/text/text.js';
import { memberQuery, specQuery, nodeStatusQuery, updateSpecUpdate, type PoolRollout } from '../workflows/messages.js';
import { hasCode, innermostMessage, isOutage, RolloutError } from './errors.js';
import { Gateway } from './gateway.js';
import { overviewOf, type PoolOverview } from './overview.js';
import { pauseOf, readPoolResources, skippedNodesOf, type PoolResource } from './pool-resources.js';
import { readEvents } from './report-events.js';
import { buildReport, type RolloutReport } from './report.js';
import { notRunning, sendAndConfirm, sendRequest } from './requests.js';
import { executionOf, findRollout, hasSummary, latestRollouts, requireRollout } from './runs.js';
import { rolloutsOf, withFirstStart, workflowIdOf, type RolloutRecord } from './runs.js';
import { refuseWhileImageWaits, undoOf } from './undo.js';
import { readStatus, watchRollout, type WatchOptions } from './watch.js';

/** An update resolves its image before it answers. */
const UPDATE_TIMEOUT_MS = 90_000;
const MAX_SUMMARY_LENGTH = 190;

export interface ConnectOptions extends ClusterChoice {
  /** Where to read the `TEMPORAL_*` settings. The default is `process.env`. */
  env?: NodeJS.ProcessEnv;
}

export interface Started {
  pool: string;
  /** The run ID of the rollout's first run. */
  rolloutId: string;
}

type Spec = Pick<RolloutBrief, 'pool' | 'owner' | 'next'>;

/** Starts, steers and reads rollouts. Expected failures are `RolloutError`s. */
export class Rollouts {
  private readonly gateway: Gateway;
  private ownsConnection = false;

  /** With a `cluster`, BootcNodePool resources are looked up there whenever it can be reached. */
  constructor(
    readonly client: Client,
    private readonly cluster?: ClusterChoice,
  ) {
    this.gateway = new Gateway(client);
  }

  static async connect({ env, kubeconfig, context }: ConnectOptions = {}): Promise<Rollouts> {
    try {
      const rollouts = new Rollouts(await connectToTemporal(temporalSettings(env)), { kubeconfig, context });
      rollouts.ownsConnection = true;
      return rollouts;
    } catch (error) {
      throw error instanceof TemporalUnavailable ? new RolloutError('TemporalUnavailable', error.message) : error;
    }
  }

  /** Closes the connection that `connect` opened. A client that was handed in stays open. */
  async close(): Promise<void> {
    if (this.ownsConnection) await this.client.connection.close();
  }

  /** Returns once Temporal has the rollout. The workflow may still refuse it: `watch` and `result` tell. */
  async start(manifest: unknown, options: RolloutOptions = {}): Promise<Started> {
    const pool = validated(manifest, options);
    if (!options.owner) await this.refuseIfOwned(pool.metadata.name);
    return this.launch(pool, options);
  }

  /** Gives the running rollout a whole new spec. */
  async update(manifest: unknown, options: RolloutOptions = {}): Promise<{ digest?: string }> {
    const pool = validated(manifest, options);
    const { name } = pool.metadata;
    if (!options.owner) await this.refuseIfOwned(name);
    const handle = this.client.workflow.getHandle(workflowIdOf(name));
    const updateId = crypto.randomUUID();
    try {
      const send = (): Promise<{ digest?: string }> =>
        handle.executeUpdate(updateSpecUpdate, { args: [pool, options], updateId });
      return await this.gateway.ask(send, UPDATE_TIMEOUT_MS);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) throw await notRunning(this.gateway, name);
      if (isOutage(error)) throw new RolloutError(error.code, `The update may yet take effect. ${error.message}`);
      if (!(error instanceof WorkflowUpdateFailedError)) throw error;
      throw new RolloutError('Refused', `The update was refused: ${innermostMessage(error)}`, { cause: error });
    }
  }

  /** Retargets the running rollout, or starts one from the pool's last spec, and then returns it. */
  async setImage(pool: string, ref: string): Promise<Started | undefined> {
    await this.refuseIfOwned(pool);
    const { pool: last } = await this.lastSpec(pool);
    const isRunning = await this.isRunning(pool);
    // A finished reboot is not asked for again, and `keepImage` would make the new image count for nothing.
    const reboot = isRunning && !last.spec.reboot?.keepImage ? last.spec.reboot : undefined;
    const manifest = { ...last, spec: { ...last.spec, image: { ...last.spec.image, ref }, reboot } };
    if (!isRunning) return this.launch(validated(manifest), {});
    await this.update(manifest);
    return undefined;
  }

  /** Takes the pool through the usual slots and drains, with each node keeping its image. */
  async reboot(pool: string, { onlyRequested = false, id = new Date().toISOString() } = {}): Promise<Started> {
    if (await this.isRunning(pool)) throw alreadyRunning(pool);
    const resource = (await this.resources())?.find(({ metadata }) => metadata.name === pool);
    const { pool: last, owner }: Spec = resource
      ? { pool: validated(resource), owner: 'resource' }
      : await this.lastSpec(pool);
    const reboot = { id, onlyRequested, keepImage: true };
    return this.launch(validated({ ...last, spec: { ...last.spec, reboot } }), {
      owner,
      skip: skippedNodesOf(resource),
      paused: pauseOf(resource),
    });
  }

  /** Turns the running rollout around. With none running, starts one that undoes the last image, and returns it. */
  async rollback(pool: string, attribution: Attribution = {}): Promise<Started | undefined> {
    try {
      await this.send(pool, { name: 'rollback', ...attribution });
      return undefined;
    } catch (error) {
      if (!hasCode(error, 'NotRunning')) throw error;
    }
    const undo = await undoOf(pool, this.summaries(pool));
    const { pool: last, owner, next } = await this.lastSpec(pool);
    const resources = owner && (await this.resources());
    if (next) refuseWhileImageWaits(pool, next, resources);
    const paused = pauseOf(resources?.find(({ metadata }) => metadata.name === pool));
    const manifest = { ...last, spec: { ...last.spec, reboot: undefined } };
    return this.launch(manifest, { owner, paused, rollback: { ...attribution, ...undo } });
  }

  /** Cancels the workflow, which then restores what it can. `result` waits for that. */
  async abort(pool: string, { by, reason }: Attribution = {}): Promise<void> {
    if (!(await this.isRunning(pool))) throw await notRunning(this.gateway, pool);
    const { namespace, identity } = this.client.options;
    const workflowExecution = { workflowId: workflowIdOf(pool) };
    const request = { namespace, workflowExecution, identity: by ?? identity, reason, requestId: crypto.randomUUID() };
    await this.gateway.call(() => this.client.workflowService.requestCancelWorkflowExecution(request));
  }

  // These return once Temporal has recorded the signal, with or without a worker.
  pause = (pool: string, request: Requests['pause'] = {}): Promise<void> =>
    this.send(pool, { ...request, name: 'pause' });
  resume = (pool: string, request: Requests['resume'] = {}): Promise<void> =>
    this.send(pool, { ...request, name: 'resume' });
  approve = (pool: string, request: Requests['approve'] = {}): Promise<void> =>
    this.send(pool, { ...request, name: 'approve' });
  retryNode = (pool: string, node: string, attribution?: Attribution): Promise<void> =>
    this.send(pool, { ...attribution, name: 'retryNode', node });
  skipNode = (pool: string, node: string, attribution?: Attribution): Promise<void> =>
    this.send(pool, { ...attribution, name: 'skipNode', node });
  clearGate = (pool: string, gate: string, attribution?: Attribution): Promise<void> =>
    this.send(pool, { ...attribution, name: 'clearGate', gate });
  expedite = (pool: string, until: Date | string, attribution?: Attribution): Promise<void> =>
    this.send(pool, { ...attribution, name: 'expedite', until: until instanceof Date ? until.toISOString() : until });

  /** Sends any of those signals and waits for the rollout's answer. The level `warning` means that it was refused. */
  request(pool: string, request: Request): Promise<Notice> {
    return sendAndConfirm(this.gateway, pool, request);
  }

  async status(pool: string): Promise<RolloutStatus> {
    return (await readStatus(this.gateway, pool)).status;
  }

  /** Follows one rollout, across continue-as-new, to its end. */
  watch(pool: string, options: WatchOptions = {}): AsyncGenerator<RolloutStatus, void> {
    return watchRollout(this.gateway, pool, options);
  }

  /** Waits for the end, whether success, rollback or abort. */
  async result(pool: string, options: Omit<WatchOptions, 'signal'> = {}): Promise<RolloutSummary> {
    for await (const { summary } of this.watch(pool, options)) if (summary) return summary;
    throw new RolloutError('Terminated', `The rollout of ${pool} ended before it began, and changed nothing.`);
  }

  /** Where one node stands in the pool's latest rollout. */
  async member(pool: string, node: string): Promise<NodeStatus | undefined> {
    const { record } = await readStatus(this.gateway, pool);
    return (await this.gateway.query(executionOf(record), memberQuery, node)) ?? undefined;
  }

  /** The account of the node's latest workflow, whichever rollout started it. */
  async story(node: string): Promise<NodeStory | undefined> {
    const workflowId = nodeWorkflowId(node);
    const info = await this.gateway.find(() => this.client.workflow.getHandle(workflowId).describe());
    return info && this.gateway.query({ workflowId }, nodeStatusQuery);
  }

  /** The latest rollout of each pool. It needs no worker. */
  async list(): Promise<RolloutRecord[]> {
    return Promise.all((await latestRollouts(this.gateway)).map((record) => withFirstStart(this.gateway, record)));
  }

  /** The pool's rollouts that Temporal still keeps, newest first. It needs no worker. */
  async history(pool: string): Promise<RolloutRecord[]> {
    return Promise.all((await rolloutsOf(this.gateway, pool)).map((record) => withFirstStart(this.gateway, record)));
  }

  /** The record of the latest rollout, or of the one that has the given run. It needs no worker. */
  async report(pool: string, runId?: string): Promise<RolloutReport> {
    const record = await requireRollout(this.gateway, pool, runId);
    return buildReport(record, await readEvents(this.gateway, record), Date.now());
  }

  /** Every pool of the cluster, from the latest rollouts and the BootcNodePools. */
  async overview(): Promise<PoolOverview[]> {
    return overviewOf(this.gateway, await this.resources());
  }

  async isRunning(pool: string): Promise<boolean> {
    return (await findRollout(this.gateway, pool))?.state === 'Running';
  }

  private async resources(): Promise<PoolResource[] | undefined> {
    return this.cluster && readPoolResources(this.cluster);
  }

  private send(pool: string, request: Request): Promise<void> {
    return sendRequest(this.gateway, pool, request);
  }

  private async launch(pool: Pool, options: RolloutOptions): Promise<Started> {
    const { name } = pool.metadata;
    try {
      const handle = await this.gateway.call(() =>
        this.client.workflow.start<PoolRollout>(POOL_WORKFLOW, {
          taskQueue: TASK_QUEUE,
          workflowId: workflowIdOf(name),
          args: [pool, options],
          staticSummary: clip(summaryLine(pool, options), MAX_SUMMARY_LENGTH),
        }),
      );
      return { pool: name, rolloutId: handle.firstExecutionRunId };
    } catch (error) {
      throw error instanceof WorkflowExecutionAlreadyStartedError ? alreadyRunning(name) : error;
    }
  }

  private async lastSpec(pool: string): Promise<Spec> {
    const record = (await rolloutsOf(this.gateway, pool)).find(({ state }) => state !== 'Refused');
    if (record) return this.gateway.query(executionOf(record), specQuery);
    throw new RolloutError('NotFound', `Temporal has no spec of pool ${pool}. Use: bootc-rollout start FILE`);
  }

  private async *summaries(pool: string): AsyncGenerator<RolloutSummary> {
    for (const { runId } of (await rolloutsOf(this.gateway, pool)).filter(hasSummary)) {
      const { summary } = (await readStatus(this.gateway, pool, runId)).status;
      if (summary) yield summary;
    }
  }

  /** Refuses a pool that a BootcNodePool owns, because the controller would undo the change. */
  private async refuseIfOwned(pool: string): Promise<void> {
    const [resources, latest] = await Promise.all([this.resources(), findRollout(this.gateway, pool)]);
    let isOwned = resources?.some(({ metadata }) => metadata.name === pool);
    // A closed rollout's owner counts only if the cluster cannot be asked, as the resource may have been deleted.
    if (!isOwned && latest && latest.state !== 'Refused' && (latest.state === 'Running' || !resources)) {
      isOwned = (await this.gateway.query(executionOf(latest), specQuery)).owner === 'resource';
    }
    if (!isOwned) return;
    const advice = `Change it in your Git repository, or with: kubectl edit bootcnodepool ${pool}`;
    throw new RolloutError('OwnedByResource', `A BootcNodePool resource owns the spec of ${pool}. ${advice}`);
  }
}

function validated(manifest: unknown, options?: RolloutOptions): Pool {
  const parsedOptions = parseOptions(options);
  if (!parsedOptions.ok) throw new RolloutError('InvalidInput', parsedOptions.problem);
  const parsed = parsePool(manifest);
  if (!parsed.ok) throw new RolloutError('InvalidInput', describeProblems(parsed.problems));
  return parsed.pool;
}

function summaryLine({ metadata, spec }: Pool, options: RolloutOptions): string {
  if (options.rollback) return `Roll back ${metadata.name}`;
  return spec.reboot?.keepImage ? `Reboot ${metadata.name}` : `Roll ${metadata.name} to \`${spec.image.ref}\``;
}

function alreadyRunning(pool: string): RolloutError {
  const advice = `See it with: bootc-rollout status ${pool}; change it with update or set-image.`;
  return new RolloutError('AlreadyRunning', `A rollout of ${pool} is already running. ${advice}`);
}
