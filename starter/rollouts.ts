import type { Client } from '@temporalio/client';
import type { ClusterChoice } from '../adapters/kube/connection.js';
import { connectToTemporal, temporalSettings, TemporalUnavailable } from '../adapters/temporal.js';
import type { ManifestInput } from '../model/api/manifest.js';
import { nodeWorkflowId } from '../model/api/names.js';
import type { Request, Requests, RolloutBrief, RolloutOptions } from '../model/api/requests.js';
import type { InventoryNode } from '../model/status/inventory.js';
import type {
  Attribution,
  NodeStatus,
  NodeStory,
  Notice,
  RolloutStatus,
  RolloutSummary,
} from '../model/status/status.js';
import { memberQuery, nodeStatusQuery } from '../workflows/messages.js';
import { ClusterAccess, type OnNotice } from './cluster-access.js';
import { hasCode, RolloutError } from './errors.js';
import { Fleets } from './fleets.js';
import { Gateway } from './gateway.js';
import { launch, refuseIfOwned, validated, type Started } from './launch.js';
import { listNodes } from './nodes.js';
import { observeStatus } from './observed.js';
import { overviewOf, type PoolOverview } from './overview.js';
import { lastBrief } from './past-rollouts.js';
import { pauseOf, skippedNodesOf } from './pool-resources.js';
import { readEvents } from './report-events.js';
import { withResources } from './report-resources.js';
import { buildReport, type RolloutReport } from './report.js';
import { alreadyRunning, notRunning, sendAndConfirm, sendRequest, sendUpdate, validateRequest } from './requests.js';
import { retire } from './retire.js';
import { startRollback, type RollbackOptions, type StartedRollback } from './rollback.js';
import {
  executionOf,
  findRollout,
  latestRollouts,
  requireRollout,
  rolloutsOf,
  withFirstStart,
  workflowIdOf,
  type RolloutRecord,
} from './runs.js';
import { readStatus, watchRollout, type WatchOptions } from './watch.js';

export interface ConnectOptions extends ClusterChoice {
  /** Where to read the `TEMPORAL_*` settings. The default is `process.env`. */
  env?: NodeJS.ProcessEnv;
  /** Is told which cluster each change acts on, and warned if that may not be the kubeconfig's. */
  onNotice?: OnNotice;
}

type RebootOptions = Attribution & { onlyRequested?: boolean; id?: string };
type Spec = Pick<RolloutBrief, 'pool' | 'owner'>;

/** Starts, steers and reads rollouts. Expected failures are `RolloutError`s. */
export class Rollouts {
  readonly fleets: Fleets;
  private readonly gateway: Gateway;
  private readonly access: ClusterAccess;
  private ownsConnection = false;

  /**
   * With a `cluster`, BootcNodePools and nodes are looked up there whenever it can be reached. If it names a kubeconfig
   * or a context, changes are refused unless Temporal's workers serve that cluster.
   */
  constructor(
    readonly client: Client,
    private readonly cluster?: ClusterChoice,
    onNotice?: OnNotice,
  ) {
    this.gateway = new Gateway(client);
    this.access = new ClusterAccess(this.gateway, cluster, onNotice);
    this.fleets = new Fleets(this.gateway, this.access);
  }

  static async connect({ env, kubeconfig, context, onNotice }: ConnectOptions = {}): Promise<Rollouts> {
    try {
      const rollouts = new Rollouts(await connectToTemporal(temporalSettings(env)), { kubeconfig, context }, onNotice);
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
  async start(manifest: ManifestInput, { by, reason, ...options }: RolloutOptions = {}): Promise<Started> {
    const pool = validated(manifest, { by, reason, ...options });
    const checked = await this.access.checkForSpec({ by, reason });
    if (!options.owner) await refuseIfOwned(this.gateway, this.access, pool.metadata.name);
    return launch(this.gateway, pool, { ...checked, ...options });
  }

  /** Gives the running rollout a whole new spec. */
  async update(manifest: ManifestInput, { by, reason, ...options }: RolloutOptions = {}): Promise<{ digest?: string }> {
    const pool = validated(manifest, { by, reason, ...options });
    const { name } = pool.metadata;
    const checked = await this.access.checkForSpec({ by, reason });
    if (!options.owner) await refuseIfOwned(this.gateway, this.access, name);
    return sendUpdate(this.gateway, workflowIdOf(name), [pool, { ...checked, ...options }], () =>
      notRunning(this.gateway, name),
    );
  }

  /** Retargets the running rollout, or starts one from the pool's last spec, and then returns it. */
  async setImage(pool: string, ref: string, attribution?: Attribution): Promise<Started | undefined> {
    const checked = await this.access.checkForSpec(attribution);
    await refuseIfOwned(this.gateway, this.access, pool);
    const { pool: last } = await this.lastSpec(pool);
    const isRunning = await this.isRunning(pool);
    // A finished reboot is not asked for again, and `keepImage` would make the new image count for nothing.
    const reboot = isRunning && !last.spec.reboot?.keepImage ? last.spec.reboot : undefined;
    const manifest = { ...last, spec: { ...last.spec, image: { ...last.spec.image, ref }, reboot } };
    if (!isRunning) return launch(this.gateway, validated(manifest), checked);
    await this.update(manifest, { by: checked.by, reason: checked.reason });
    return undefined;
  }

  /** Takes the pool through the usual slots and drains, with each node keeping its image. */
  async reboot(
    pool: string,
    { onlyRequested = false, id = new Date().toISOString(), ...attribution }: RebootOptions = {},
  ): Promise<Started> {
    const checked = await this.access.checkForSpec(attribution);
    if (await this.isRunning(pool)) throw alreadyRunning(pool);
    const resource = await this.access.resource(pool);
    const { pool: last, owner }: Spec = resource
      ? { pool: validated(resource), owner: 'resource' }
      : await this.lastSpec(pool);
    const reboot = { id, onlyRequested, keepImage: true };
    return launch(this.gateway, validated({ ...last, spec: { ...last.spec, reboot } }), {
      ...checked,
      owner,
      skip: skippedNodesOf(resource),
      paused: pauseOf(resource),
    });
  }

  /** Turns the running rollout around. With none running, starts one that undoes the last image, and returns it. */
  async rollback(pool: string, { manifest, ...request }: RollbackOptions = {}): Promise<StartedRollback | undefined> {
    try {
      await this.send(pool, { name: 'rollback', ...request });
      return undefined;
    } catch (error) {
      if (!hasCode(error, 'NotRunning', 'NotFound')) throw error;
    }
    return startRollback(this.gateway, this.access, pool, { manifest, ...request });
  }

  /** Ends a file pool, and returns the names of its nodes. They keep their images, and any pool may take them. */
  retire(pool: string): Promise<string[]> {
    return retire(this.gateway, this.access, this.cluster, pool);
  }

  /** Cancels the workflow, which then restores what it can. `result` waits for that. */
  async abort(pool: string, { by, reason }: Attribution = {}): Promise<void> {
    await this.access.checkForRequest();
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
    return this.checked(pool, request, () => sendAndConfirm(this.gateway, pool, request));
  }

  async status(pool: string): Promise<RolloutStatus> {
    return (await readStatus(this.gateway, pool)).status;
  }

  /** Like `status`, but once the rollout has ended, `counts` and `summary.differences` say what its nodes run now. */
  async observedStatus(pool: string): Promise<RolloutStatus> {
    return observeStatus(this.gateway, this.access, await readStatus(this.gateway, pool));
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
    return info && this.gateway.query({ workflowId, taskQueue: info.taskQueue }, nodeStatusQuery);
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
    const read = await readEvents(this.gateway, record);
    const report = buildReport(record, read, Date.now());
    return read.isOwned || !read.isComplete ? withResources(this.gateway, this.access, report) : report;
  }

  /** Every pool of the cluster, from the latest rollouts and the BootcNodePools. */
  async overview(): Promise<PoolOverview[]> {
    return overviewOf(this.gateway, ...(await Promise.all([this.access.resources(), this.access.machines()])));
  }

  /** Every node of the cluster, with what it runs and whether that is its pool's image. It needs the cluster. */
  nodes(): Promise<InventoryNode[]> {
    return listNodes(this.gateway, this.access);
  }

  async isRunning(pool: string): Promise<boolean> {
    return (await findRollout(this.gateway, pool))?.state === 'Running';
  }

  private send(pool: string, request: Request): Promise<void> {
    return this.checked(pool, request, () => sendRequest(this.gateway, pool, request));
  }

  private async checked<T>(pool: string, request: Request, send: () => Promise<T>): Promise<T> {
    validateRequest(pool, request);
    // Nothing may hold up a pause, and in the wrong cluster it does no harm.
    if (request.name === 'pause') return send().finally(() => this.access.announce().catch(() => undefined));
    await this.access.checkForRequest();
    return send();
  }

  private async lastSpec(pool: string): Promise<Spec> {
    const brief = await lastBrief(this.gateway, pool);
    if (brief) return brief;
    throw new RolloutError('NotFound', `Temporal has no spec of pool ${pool}. Use: bootc-rollout start FILE`);
  }
}
