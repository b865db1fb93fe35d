import { EventEmitter, on } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../../adapters/kube/client.js';
import { Informer } from '../../adapters/kube/informer.js';
import { paths } from '../../adapters/kube/paths.js';
import { findCondition, type Condition } from '../../model/kube/objects.js';
import type { NodeStatus, RolloutStatus } from '../../model/status/status.js';
import { messageOf } from '../../model/text/text.js';
import { RolloutError } from '../../starter/errors.js';
import { overviewOfStatus, withResource, type PoolOverview } from '../../starter/overview.js';
import { describeReadiness, hasOpenRollout, notStartedError, stalledSpecError } from '../../starter/pool-conditions.js';
import type { PoolResource } from '../../starter/pool-resources.js';
import { workflowIdOf } from '../../starter/runs.js';
import type { WatchOptions } from '../../starter/watch.js';
import type { StatusSource } from '../commands/views.js';

const PUBLISH_TIMEOUT_MS = 30_000;
const OTHER_POOLS = 'A pool that was started from a file is shown and steered through Temporal.';

/** Rollouts as the controller publishes them in their pools' status. */
export class PublishedRollouts implements StatusSource {
  readonly noPools = `There are no BootcNodePools. ${OTHER_POOLS}`;

  constructor(private readonly kube: KubeClient) {}

  async pool(name: string): Promise<PoolResource> {
    // It refuses what is no pool's name.
    workflowIdOf(name);
    return existing(name, await this.kube.find<PoolResource>(paths.pools(name)));
  }

  async status(name: string): Promise<RolloutStatus> {
    const pool = await this.pool(name);
    const outage = outageOf(pool);
    if (outage) throw outage;
    return rolloutOf(pool);
  }

  /** The controller has already compared a closed rollout with the cluster. */
  observedStatus(name: string): Promise<RolloutStatus> {
    return this.status(name);
  }

  /** Also true for a new spec with no rollout yet, so that a watch after `kubectl apply` is of that spec. */
  async isRunning(name: string): Promise<boolean> {
    const pool = await this.pool(name);
    return !outageOf(pool) && (hasOpenRollout(pool) || (notStartedError(pool) ?? stalledSpecError(pool)) !== undefined);
  }

  async member(pool: string, node: string): Promise<NodeStatus> {
    const found = (await this.status(pool)).nodes.find(({ name }) => name === node);
    if (found) return found;
    const problem = `${node} is not among the active and failed nodes that the status of ${pool} lists.`;
    throw new RolloutError('NotFound', `${problem} See it with: kubectl describe bootcnode ${node}`);
  }

  /** Only a node's own workflow knows its past phases. */
  story(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  async overview(): Promise<PoolOverview[]> {
    return (await this.kube.list<PoolResource>(paths.pools())).items.map((resource) => {
      const rollout = resource.status?.rollout;
      const idle: PoolOverview = { pool: resource.metadata.name, state: 'Idle', hasResource: true, notes: [] };
      const overview = withResource(rollout ? overviewOfStatus(rollout) : idle, { resource });
      const outage = outageOf(resource);
      if (!outage) return overview;
      return { ...overview, state: hasOpenRollout(resource) ? 'Running' : overview.state, notes: [outage.message] };
    });
  }

  /** A request's answer can come before the status shows the rollout that gave it. */
  async awaitPublished(name: string, rolloutId: string | undefined): Promise<void> {
    for await (const { status } of this.versionsOf(name, () => undefined, AbortSignal.timeout(PUBLISH_TIMEOUT_MS))) {
      if (status?.rollout?.rolloutId === rolloutId) return;
    }
    throw new RolloutError(
      'NotFound',
      `The request was accepted, but the status of ${name} does not show that rollout.`,
    );
  }

  /** Follows one rollout to its end: the one that `runId` names, or else the one that is open or about to start. */
  async *watch(name: string, { runId, signal, onOutage }: WatchOptions = {}): AsyncGenerator<RolloutStatus, void> {
    let shown: RolloutStatus | undefined;
    let followed = runId;
    const warn = (error: RolloutError): void => {
      shown = undefined;
      onOutage?.(error);
    };
    for await (const pool of this.versionsOf(name, warn, signal)) {
      const delay = outageOf(pool) ?? (followed === undefined && notStartedError(pool));
      if (delay) {
        warn(delay);
        continue;
      }
      const stalled = runId === undefined && stalledSpecError(pool);
      if (stalled) throw stalled;
      const status = rolloutOf(pool);
      if (status.rolloutId !== (followed ??= status.rolloutId)) {
        throw new RolloutError('NotRunning', `The rollout of ${name} has ended, and another has begun.`);
      }
      if (!isDeepStrictEqual(status, shown)) yield (shown = status);
      if (status.summary) return;
    }
  }

  /** By a watch, because the next rollout can replace the end of this one within a second. */
  private async *versionsOf(
    name: string,
    warn: (error: RolloutError) => void,
    signal?: AbortSignal,
  ): AsyncGenerator<PoolResource, void> {
    await this.pool(name);
    const emitter = new EventEmitter();
    const informer = new Informer<PoolResource>(this.kube, {
      path: paths.pools(),
      query: { fieldSelector: `metadata.name=${name}` },
      keep: (pool) => pool,
      onChange: (pool) => emitter.emit('version', pool),
      onError: (error) => warn(new RolloutError('ClusterUnavailable', messageOf(error))),
    });
    try {
      const versions = on(emitter, 'version', { signal }) as AsyncIterable<[PoolResource | undefined]>;
      await informer.ready();
      for await (const [version] of versions) yield existing(name, version);
    } catch (error) {
      if (!signal?.aborted) throw error;
    } finally {
      informer.stop();
    }
  }
}

function existing(name: string, pool: PoolResource | undefined): PoolResource {
  if (pool) return pool;
  throw new RolloutError('NotFound', `There is no BootcNodePool ${name}. ${OTHER_POOLS}`);
}

function rolloutOf(pool: PoolResource): RolloutStatus {
  if (pool.status?.rollout) return pool.status.rollout;
  throw new RolloutError(
    'NotFound',
    `The status of ${pool.metadata.name} shows no rollout. ${describeReadiness(pool)}`,
  );
}

/** The copy is stale while the controller cannot read Temporal. */
export function outageOf({ status }: { status?: { conditions?: Condition[] } }): RolloutError | undefined {
  const { reason, message } = findCondition(status?.conditions, 'Ready') ?? {};
  return reason === 'TemporalUnavailable' ? new RolloutError(reason, `The controller says: ${message}`) : undefined;
}
