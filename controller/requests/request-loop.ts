import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { Informer } from '../../adapters/kube/informer.js';
import { paths } from '../../adapters/kube/paths.js';
import type { RequestResource } from '../../model/api/requests.js';
import { messageOf } from '../../model/text/text.js';
import { ClusterAccess } from '../../starter/cluster-access.js';
import { Gateway } from '../../starter/gateway.js';
import { isLostRace, warnUnlessCrdIsMissing } from '../errors.js';
import type { LoopServices } from '../pool-loop.js';
import { deliver } from './deliver.js';
import { readFleetAnswer } from './fleet.js';
import { PendingRequest, type Answer } from './pending-request.js';
import { isExpired, pendingByPool } from './queue.js';
import { readAnswer } from './read-answer.js';
import type { RequestServices } from './services.js';

const POLL_MS = 500;
const ERROR_PAUSE_MS = 2_000;

/** Answers BootcRolloutRequests. It is apart from the pools' loops, so that no registry or bad spec holds up a pause. */
export class RequestLoop {
  private readonly requests: Informer<RequestResource>;
  private readonly services: RequestServices;
  private readonly timer = setInterval(() => this.startDueWork(), POLL_MS);
  private readonly running = new Set<string>();

  constructor(
    private readonly base: Pick<LoopServices, 'kube' | 'rollouts' | 'clusterCheck' | 'logger' | 'countError'>,
    cluster: ClusterChoice,
  ) {
    const gateway = new Gateway(base.rollouts.client);
    this.services = { ...base, gateway, access: new ClusterAccess(gateway, cluster) };
    this.requests = new Informer<RequestResource>(base.kube, {
      path: paths.requests(),
      keep: (request) => request,
      onChange: (now, before) => now && !before && !now.status?.result && this.startDueWork(),
      onError: warnUnlessCrdIsMissing(base.logger, 'Requests'),
    });
  }

  stop(): void {
    clearInterval(this.timer);
    this.requests.stop();
  }

  private startDueWork(): void {
    if (this.requests.error !== undefined) return;
    const all = this.requests.values();
    for (const [pool, queue] of pendingByPool(all)) this.runAlone(`pool/${pool}`, () => this.pass(queue), pool);
    const expired = all.filter((request) => isExpired(request, Date.now()));
    if (expired.length > 0) this.runAlone('expired', () => this.deleteAll(expired));
  }

  /** All are sent before any answer is read, so that a pause reaches Temporal while no worker runs. */
  private async pass(queue: readonly RequestResource[]): Promise<void> {
    const sent: PendingRequest[] = [];
    for (const request of queue.map((resource) => new PendingRequest(this.base.kube, resource))) {
      const answer = await deliver(this.services, request);
      if (answer) await this.record(request, answer);
      else sent.push(request);
    }
    for (const request of sent) {
      const { fleet } = request.spec;
      const answer = await (fleet
        ? readFleetAnswer(this.services, request, fleet)
        : readAnswer(this.services.gateway, request));
      if (answer) await this.record(request, answer);
    }
  }

  private async record(request: PendingRequest, answer: Answer): Promise<void> {
    await request.answer(answer);
    const { pool, fleet, action, by } = request.spec;
    this.base.logger.info(
      { pool, fleet, request: request.metadata.name, action, by, result: answer.result },
      answer.message,
    );
  }

  private async deleteAll(expired: readonly RequestResource[]): Promise<void> {
    for (const { name, uid } of expired.map(({ metadata }) => metadata)) {
      await this.base.kube.delete(paths.requests(name), { preconditions: { uid } });
    }
  }

  private runAlone(key: string, work: () => Promise<void>, pool?: string): void {
    if (this.running.has(key)) return;
    this.running.add(key);
    const onError = async (error: unknown): Promise<void> => {
      if (isLostRace(error)) return;
      this.base.logger.error({ pool }, `Requests wait. ${messageOf(error)}`);
      if (pool) this.base.countError(pool);
      await sleep(ERROR_PAUSE_MS, undefined, { ref: false });
    };
    void work()
      .catch(onError)
      .finally(() => this.running.delete(key));
  }
}
