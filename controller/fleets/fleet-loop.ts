import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { CachedQuery } from '../../adapters/cached-query.js';
import { resolveFleetImage } from '../../adapters/fleet-image.js';
import { paths } from '../../adapters/kube/paths.js';
import type { FleetResource } from '../../model/api/fleet-status.js';
import { POOL_FINALIZER } from '../../model/api/names.js';
import { describeProblems } from '../../model/api/problems.js';
import { parseFleet, type Fleet } from '../../model/api/schema/fleet.js';
import { pinnedRef } from '../../model/fleet/promotions.js';
import type { FleetStatus } from '../../model/fleet/status.js';
import type { ResolvedImage } from '../../model/image/image.js';
import { isSame } from '../../model/pool/patch.js';
import { messageOf } from '../../model/text/text.js';
import { hasCode, isOutage } from '../../starter/errors.js';
import { findFleetRun, fleetIdOf, type FleetRun } from '../../starter/fleet-runs.js';
import { Gateway } from '../../starter/gateway.js';
import { isLookupFailure, isLostRace } from '../errors.js';
import type { LoopServices } from '../pool-loop.js';
import { nextLookupMs } from '../snapshot.js';
import { statusPatch } from '../stored-status.js';
import { fleetStatusOf, type FleetFacts, type Readiness } from './status.js';

const POLL_MS = 1_000;
const RETRY_MS = 30_000;

export type FleetServices = Omit<LoopServices, 'watch' | 'countError'>;

const invalid = (message: string): Readiness => ({ kind: 'stalled', reason: 'InvalidSpec', message });

/** Keeps one BootcFleet's workflow open with its spec and its tag's digest, and copies the workflow's status to it. */
export class FleetLoop {
  private readonly gateway: Gateway;
  private readonly stopping = new AbortController();
  private lookup?: { ref: string; image?: ResolvedImage; problem?: string; nextAtMs: number };
  /** The last spec that was offered to the workflow, and when to offer it again if it was refused. */
  private offered?: { key: string; refusal?: string; retryAtMs?: number };
  private readonly status = new CachedQuery<FleetStatus>();

  constructor(
    private readonly name: string,
    private readonly resource: () => FleetResource | undefined,
    private readonly services: FleetServices,
  ) {
    this.gateway = new Gateway(services.rollouts.client);
    void this.run();
  }

  stop(): void {
    this.stopping.abort();
  }

  private async run(): Promise<void> {
    for (const { signal } = this.stopping; !signal.aborted; await sleep(POLL_MS, undefined, { ref: false })) {
      await this.pass().catch((error: unknown) => {
        if (!isLostRace(error) && !signal.aborted) this.services.logger.error({ fleet: this.name }, messageOf(error));
      });
    }
  }

  private async pass(): Promise<void> {
    const resource = this.resource();
    if (!resource) return;
    const { finalizers = [], deletionTimestamp } = resource.metadata;
    if (deletionTimestamp) return this.finalize(resource);
    if (!finalizers.includes(POOL_FINALIZER)) return this.setFinalizers(resource, [...finalizers, POOL_FINALIZER]);
    const facts = await this.reconcile(resource).catch((error: unknown): FleetFacts => {
      if (!isOutage(error) && !hasCode(error, 'WrongCluster')) throw error;
      return { obstacle: { kind: 'moving', reason: 'TemporalUnavailable', message: error.message } };
    });
    const status = fleetStatusOf(resource, facts, Date.now());
    if (isDeepStrictEqual(status, resource.status)) return;
    await this.services.kube.patch(`${paths.fleets(this.name)}/status`, statusPatch(resource, status));
  }

  private async reconcile(resource: FleetResource): Promise<FleetFacts> {
    await this.services.clusterCheck.require();
    const parsed = parseFleet(resource);
    const before = await findFleetRun(this.gateway, this.name);
    const { digest, obstacle }: FleetFacts = parsed.ok
      ? await this.submit(resource, parsed.fleet, before)
      : { obstacle: invalid(describeProblems(parsed.problems)) };
    const run = await findFleetRun(this.gateway, this.name);
    if (!run?.isOpen)
      return {
        digest,
        obstacle: obstacle ?? { kind: 'moving', reason: 'Verifying', message: 'The promotion is starting.' },
      };
    const rollout = await this.status.at(run.position, () => this.services.rollouts.fleets.status(this.name));
    return { digest, obstacle, rollout, memory: run.memory };
  }

  private async submit(resource: FleetResource, fleet: Fleet, run: FleetRun | undefined): Promise<FleetFacts> {
    const { image, problem } = await this.lookUp(fleet, run);
    const digest = image?.digest ?? lastDigestOf(resource, fleet);
    const unresolved: Readiness | undefined = problem
      ? { kind: 'stalled', reason: 'TagResolutionError', message: problem }
      : undefined;
    if (!digest) return { obstacle: unresolved };
    const pinned = { ...fleet, spec: { ...fleet.spec, image: { ref: pinnedRef({ ...fleet.spec.image, digest }) } } };
    const key = [resource.metadata.generation, digest].join();
    if (run?.refusal && this.offered?.key === key && !this.offered.refusal)
      this.offered = { key, refusal: run.refusal, retryAtMs: (run.closedAtMs ?? 0) + RETRY_MS };
    const { refusal, retryAtMs = Infinity } =
      this.offered?.key === key ? this.offered : { refusal: undefined, retryAtMs: 0 };
    if (Date.now() >= retryAtMs || (!run?.isOpen && !refusal))
      this.offered = { key, ...(await this.offer(resource, pinned, run)) };
    const refused = this.offered?.refusal;
    return { digest, obstacle: refused === undefined ? unresolved : invalid(refused) };
  }

  private async offer(
    resource: FleetResource,
    fleet: Fleet,
    run: FleetRun | undefined,
  ): Promise<{ refusal?: string; retryAtMs?: number }> {
    const { kube, rollouts, logger } = this.services;
    const brief = run?.isOpen ? await rollouts.fleets.brief(this.name) : undefined;
    if (brief?.owner && isSame(brief.fleet, fleet)) return {};
    // A replica whose watch is behind must not undo an edit, or start what was deleted.
    const { metadata } = await kube.get<FleetResource>(paths.fleets(this.name));
    if (metadata.generation !== resource.metadata.generation || metadata.deletionTimestamp) return { retryAtMs: 0 };
    try {
      if (brief) await rollouts.fleets.update(fleet, { owner: 'resource' });
      else await rollouts.fleets.start(fleet, { owner: 'resource', memory: resource.status?.memory });
    } catch (error) {
      if (!hasCode(error, 'Refused')) throw error;
      return { refusal: error.message, retryAtMs: Date.now() + RETRY_MS };
    }
    logger.info({ fleet: this.name, image: fleet.spec.image.ref }, brief ? 'update' : 'start');
    return {};
  }

  /** A workflow that starts gets a new lookup, because an old digest would be promoted as if it were new. */
  private async lookUp({ spec }: Fleet, run: FleetRun | undefined): Promise<NonNullable<FleetLoop['lookup']>> {
    const { kube, registry, tagIntervalMs } = this.services;
    const { ref } = spec.image;
    const last = this.lookup?.ref === ref ? this.lookup : undefined;
    const isStarting = !run?.isOpen && !last?.problem && !this.offered?.refusal;
    if (last && Date.now() < last.nextAtMs && !isStarting) return last;
    const nextAtMs = nextLookupMs(Date.now(), tagIntervalMs);
    try {
      const image = await resolveFleetImage(kube, spec, {
        settings: registry,
        signal: this.stopping.signal,
        known: last?.image,
      });
      return (this.lookup = { ref, image, nextAtMs });
    } catch (error) {
      if (!isLookupFailure(error)) throw error;
      return (this.lookup = { ref, problem: error.message, nextAtMs: Math.min(nextAtMs, Date.now() + RETRY_MS) });
    }
  }

  /** The cancellation stops the clusters that are under way. Their pools keep the images that they have. */
  private async finalize(resource: FleetResource): Promise<void> {
    const { finalizers = [] } = resource.metadata;
    if (!finalizers.includes(POOL_FINALIZER)) return;
    await this.services.clusterCheck.require();
    const { fleets, client } = this.services.rollouts;
    if ((await findFleetRun(this.gateway, this.name))?.isOpen && (await fleets.brief(this.name)).owner)
      return void (await this.gateway.find(() => client.workflow.getHandle(fleetIdOf(this.name)).cancel()));
    return this.setFinalizers(
      resource,
      finalizers.filter((name) => name !== POOL_FINALIZER),
    );
  }

  private async setFinalizers({ metadata: { resourceVersion } }: FleetResource, finalizers: string[]): Promise<void> {
    await this.services.kube.patch(paths.fleets(this.name), { metadata: { finalizers, resourceVersion } });
  }
}

/** While the registry is away, edits still go through with the digest that the workflow has for this tag. */
function lastDigestOf({ status }: FleetResource, { spec }: Fleet): string | undefined {
  const { ref, digest } = status?.rollout?.nextImage ?? status?.rollout?.image ?? {};
  return digest && ref === pinnedRef({ ...spec.image, digest }) ? digest : undefined;
}
