import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../adapters/kube/client.js';
import { recordPoolEvent } from '../adapters/kube/events.js';
import type { Logger } from '../adapters/log.js';
import type { RegistrySettings } from '../adapters/registry/index.js';
import { messageOf } from '../model/text/text.js';
import { hasCode } from '../starter/errors.js';
import { Gateway } from '../starter/gateway.js';
import type { PoolResource } from '../starter/pool-resources.js';
import type { Rollouts } from '../starter/rollouts.js';
import { act } from './act.js';
import type { ClusterCheck } from './cluster-check.js';
import type { ClusterWatch } from './cluster-watch.js';
import { decide, decideOnForeignCrd, hasConsequences, type PoolDecision } from './decide.js';
import { validatePool } from './dependencies.js';
import { isClusterUnreachable, isLostRace } from './errors.js';
import { lookUp } from './lookup.js';
import { addFinalizer, hasFinalizer, isCurrent, keepsMemory, writeStatus } from './pool-writes.js';
import { RolloutReader } from './rollout-reader.js';
import { nextLookupMs, type Lookup, type Snapshot, type TemporalView } from './snapshot.js';
import { Takeovers } from './takeovers.js';

/** Temporal has no watch, so a pool is looked at this often, and at once when someone edits it. */
const POLL_MS = 1_000;
const ERROR_PAUSE_MS = 5_000;
const OLD_CRD_RETRY_MS = 60_000;
const FAILED_LOOKUP_RETRY_MS = 30_000;

export interface LoopServices {
  kube: KubeClient;
  watch: ClusterWatch;
  rollouts: Rollouts;
  clusterCheck: ClusterCheck;
  registry: RegistrySettings;
  tagIntervalMs: number;
  logger: Logger;
  countError: (pool: string) => void;
}

/** Observes, decides and acts for one pool, so that a slow registry or a bad spec holds up no other. */
export class PoolLoop {
  readonly ended: Promise<void>;
  private readonly reader: RolloutReader;
  private readonly takeovers: Takeovers;
  private readonly logger: Logger;
  private readonly stopping = new AbortController();
  private wakeUp = new AbortController();
  private lookedUp?: { key: string; nextAtMs: number };
  private refusal?: string;
  private publishAgainAtMs = 0;

  constructor(
    private readonly name: string,
    private readonly services: LoopServices,
  ) {
    this.reader = new RolloutReader(new Gateway(services.rollouts.client), name);
    this.logger = services.logger.child({ pool: name });
    this.takeovers = new Takeovers({ ...services, logger: this.logger });
    this.ended = this.run();
  }

  wake(): void {
    this.wakeUp.abort();
  }

  stop(): void {
    this.stopping.abort();
    this.wake();
  }

  private async run(): Promise<void> {
    while (!this.stopping.signal.aborted) {
      const { signal } = (this.wakeUp = new AbortController());
      let pauseMs = POLL_MS;
      try {
        if (await this.services.watch.isSynced()) await this.pass();
      } catch (error) {
        if (!isLostRace(error) && !this.stopping.signal.aborted) {
          this.logger.error(messageOf(error));
          this.services.countError(this.name);
          pauseMs = ERROR_PAUSE_MS;
        }
      }
      await sleep(pauseMs, undefined, { signal }).catch(() => undefined);
    }
  }

  private async pass(): Promise<void> {
    const { kube, watch, tagIntervalMs } = this.services;
    let resource = watch.pools.get(this.name);
    if (!resource || (resource.metadata.deletionTimestamp && !hasFinalizer(resource))) return;
    if (!(await keepsMemory(kube, resource))) return this.commit(resource, decideOnForeignCrd(resource, Date.now()));
    if (!hasFinalizer(resource)) resource = await addFinalizer(kube, resource);

    const [lookup, lookedUp] = await this.lookUpIfDue(resource);
    const temporal = await this.readTemporal(resource).catch((error: unknown) => {
      this.services.countError(this.name);
      return { problem: messageOf(error) };
    });
    if (!('problem' in temporal)) await this.takeovers.takeAbandonedNodes(resource);
    const given = { resource, temporal, lookup, refusal: this.refusal, tagIntervalMs };
    const snapshot = (): Snapshot => ({ ...given, ...watch.view(), nowMs: Date.now() });
    let decision = decide(snapshot());

    if (hasConsequences(decision, resource)) {
      // Sync the caches and decide again, so that no stale read causes them.
      await watch.sync();
      decision = decide(snapshot());
      if (watch.pools.get(this.name)?.metadata.resourceVersion !== resource.metadata.resourceVersion) return;
      if (!('problem' in temporal) && !(await this.reader.isUnchanged())) return;
    }
    await this.commit(resource, decision, () => ([this.lookedUp, this.refusal] = [lookedUp, undefined]));
  }

  private async readTemporal({ metadata, status }: PoolResource): Promise<TemporalView> {
    await this.services.clusterCheck.require();
    return this.reader.read(status?.memory?.seenUntil, { isDeleted: Boolean(metadata.deletionTimestamp) });
  }

  private async commit(resource: PoolResource, decision: PoolDecision, onRecorded?: () => void): Promise<void> {
    const { status } = decision;
    if (Date.now() < this.publishAgainAtMs && !resource.status?.rollout) delete status.rollout;
    if (!isDeepStrictEqual(status, resource.status)) {
      resource = await writeStatus(this.services.kube, resource, status);
      // The CRD of an earlier release drops the field, and every pass would write it again.
      if (status.rollout && !resource.status?.rollout) {
        this.publishAgainAtMs = Date.now() + OLD_CRD_RETRY_MS;
        this.logger.warn(
          'The BootcNodePool CRD drops status.rollout, which the kubectl plugin shows. Apply deploy/crds/.',
        );
      }
    }
    onRecorded?.();
    await this.execute(resource, decision);
  }

  /** Returns the lookup, and when the next is due once this one has been recorded. */
  private async lookUpIfDue(resource: PoolResource): Promise<[Lookup | undefined, PoolLoop['lookedUp']]> {
    const { kube, watch, registry, tagIntervalMs } = this.services;
    const valid = validatePool(resource, watch.view().pools);
    if ('problem' in valid || resource.metadata.deletionTimestamp) return [undefined, undefined];
    const { uid, generation } = resource.metadata;
    const key = [uid, generation, valid.pool.spec.image.ref, valid.digestSource?.metadata.name].join();
    if (key === this.lookedUp?.key && Date.now() < this.lookedUp.nextAtMs) return [undefined, this.lookedUp];

    const options = { settings: registry, signal: this.stopping.signal };
    const lookup = await lookUp(kube, valid, resource.status?.memory?.resolved, options);
    const retryAtMs = lookup.problem === undefined ? Infinity : Date.now() + FAILED_LOOKUP_RETRY_MS;
    return [lookup, { key, nextAtMs: Math.min(retryAtMs, nextLookupMs(Date.now(), tagIntervalMs)) }];
  }

  private async execute(resource: PoolResource, { actions, events }: PoolDecision): Promise<void> {
    const { kube, rollouts, clusterCheck } = this.services;
    for (const event of events) {
      this.logger.warn({ reason: event.reason }, event.message);
      await recordPoolEvent(kube, this.name, event).catch((error) => this.logger.debug(messageOf(error)));
    }
    for (const action of actions) {
      if (this.stopping.signal.aborted) return;
      // A replica that has stalled since it decided must not undo an edit, or restart what was aborted meanwhile.
      if ('pool' in action && !((await this.reader.isUnchanged()) && (await isCurrent(kube, resource)))) return;
      if ('pool' in action) action.options = { ...action.options, ...(await clusterCheck.require()) };
      try {
        await act(kube, rollouts, resource, action);
      } catch (error) {
        if (isLostRace(error) || isClusterUnreachable(error) || !hasCode(error, 'Refused', 'InvalidInput')) throw error;
        this.refusal = error.message;
        continue;
      }
      const node = 'bootc' in action ? action.bootc.metadata.name : undefined;
      this.logger.info({ node, image: 'pool' in action ? action.pool.spec.image.ref : undefined }, action.kind);
    }
  }
}
