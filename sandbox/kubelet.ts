import { setTimeout as sleep } from 'node:timers/promises';
import { NODE_LEASE_NAMESPACE } from '../adapters/kube/access.js';
import type { KubeClient } from '../adapters/kube/client.js';
import { ignoreStatus } from '../adapters/kube/errors.js';
import { paths } from '../adapters/kube/paths.js';
import { HOSTNAME_LABEL } from '../model/api/names.js';
import type { Condition, KubeObject, Labels, Taint } from '../model/kube/objects.js';
import { ignoreAfterAbort, inBackground, retryWrite } from './retry.js';
import { PodRuntime, type PodTimings } from './pod-runtime.js';

const CAPACITY = { cpu: '16', memory: '64Gi', pods: '110' };
const UNREACHABLE: Taint = { key: 'node.kubernetes.io/unreachable', effect: 'NoSchedule' };
const READY_REASONS = { True: 'KubeletReady', False: 'KubeletNotReady', Unknown: 'NodeStatusUnknown' };

export interface KubeletTimings extends PodTimings {
  /** How often the Lease is renewed. 0 is no Lease at all, for very large fleets. */
  leasePeriodMs: number;
  /** How often an unchanged status is posted. 0 is never, which leaves alone a status that a test has written. */
  statusPeriodMs: number;
  /** How long a host may be down before its node turns from Ready to Unknown. */
  unknownAfterMs: number;
}

export interface Registration {
  name: string;
  architecture: string;
  labels?: Labels;
  taints?: Taint[];
  /** Keep new pods off the node while it is Unknown, in place of the node lifecycle controller. Default: false. */
  taintWhenUnreachable?: boolean;
}

/** A kubelet that runs no containers, and that by default says nothing when its host goes down, like a real one. */
export class Kubelet {
  readonly pods: PodRuntime;
  /** The Node's UID, once it is registered. */
  uid = '';
  private isHealthy = true;
  private isShuttingDown = false;
  /** Unset while the host is down. */
  private bootId?: string;
  private condition?: Condition;
  /** Aborts the background work when the host next boots or goes down. */
  private background = new AbortController();

  constructor(
    private readonly kube: KubeClient,
    private readonly registration: Registration,
    private readonly timings: KubeletTimings,
    bootedDigest?: () => string,
  ) {
    this.pods = new PodRuntime(kube, timings, bootedDigest);
  }

  async register(bootId: string): Promise<void> {
    const { name, architecture, labels, taints } = this.registration;
    const wellKnown = { [HOSTNAME_LABEL]: name, 'kubernetes.io/arch': architecture, 'kubernetes.io/os': 'linux' };
    const { signal: interrupted } = this.background;
    interrupted.throwIfAborted();
    this.bootId = bootId;
    const node = await this.kube.create<KubeObject>(paths.nodes(), {
      metadata: { name, labels: { ...wellKnown, ...labels } },
      spec: { taints },
      status: {
        capacity: CAPACITY,
        allocatable: CAPACITY,
        conditions: [this.nextCondition('True')],
        nodeInfo: { architecture, operatingSystem: 'linux', osImage: 'Simulated bootc host', bootID: bootId },
      },
    });
    this.uid = node.metadata.uid;
    if (this.timings.leasePeriodMs > 0) await this.renewLease();
    if (interrupted.aborted) return;
    // A random first wait spreads a fleet's writes over each period.
    this.background = inBackground((signal) => this.serve(Math.random(), signal));
  }

  /** What a kubelet does when it starts and finds its Node deleted. */
  registerAgain(bootId: string): Promise<void> {
    this.stop();
    this.background = new AbortController();
    return this.register(bootId);
  }

  /** Graceful node shutdown. Resolves when the pods have ended or the time is up, and the host may go down. */
  async shutDown(gracePeriodMs: number): Promise<void> {
    this.isShuttingDown = true;
    const signal = AbortSignal.any([this.background.signal, AbortSignal.timeout(gracePeriodMs)]);
    await Promise.all([this.postStatus(signal), this.pods.shutDown(signal)]).catch(ignoreAfterAbort(signal));
  }

  hostWentDown(): void {
    this.stop();
    this.background = inBackground(async (signal) => {
      await sleep(this.timings.unknownAfterMs, undefined, { signal });
      await retryWrite(signal, () => this.patchStatus({ conditions: [this.nextCondition('Unknown')] }));
      await this.setUnreachable(true, signal);
      await this.pods.markUnready(signal);
    });
  }

  /** As on a real node, the Node turns Ready on the new boot while its pods' status still dates from the old one. */
  hostBooted(bootId: string): void {
    this.stop();
    this.bootId = bootId;
    this.background = inBackground(async (signal) => {
      await this.postStatus(signal);
      await this.setUnreachable(false, signal);
      await this.serve(0, signal);
    });
  }

  /** Reported at once, or at the next boot if the host is down. */
  async setReady(ready: boolean): Promise<void> {
    this.isHealthy = ready;
    if (this.bootId === undefined) return;
    const { signal } = this.background;
    await this.postStatus(signal).catch(ignoreAfterAbort(signal));
  }

  stop(): void {
    this.bootId = undefined;
    this.isShuttingDown = false;
    this.background.abort();
    this.pods.halt();
  }

  /** The first wait for each periodic write is `firstShare` of its period. */
  private async serve(firstShare: number, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.pods.run();
    const repeat = async (periodMs: number, write: () => Promise<void>): Promise<void> => {
      for (let waitMs = firstShare * periodMs; periodMs > 0; waitMs = periodMs) {
        await sleep(waitMs, undefined, { signal });
        await write();
      }
    };
    await Promise.all([
      repeat(this.timings.leasePeriodMs, () => retryWrite(signal, () => this.renewLease())),
      repeat(this.timings.statusPeriodMs, () => this.postStatus(signal)),
    ]);
  }

  private async renewLease(): Promise<void> {
    const { name } = this.registration;
    // Leases take microseconds.
    const spec = {
      holderIdentity: name,
      leaseDurationSeconds: 40,
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    };
    const metadata = { name, ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name, uid: this.uid }] };
    const lease = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata, spec };
    await this.kube.apply(paths.leases(NODE_LEASE_NAMESPACE, name), lease, 'kubelet', { force: 'true' });
  }

  private async setUnreachable(isUnreachable: boolean, signal: AbortSignal): Promise<void> {
    if (!this.registration.taintWhenUnreachable) return;
    const path = paths.nodes(this.registration.name);
    await retryWrite(signal, async () => {
      const node = await this.kube.find<KubeObject & { spec: { taints?: Taint[] } }>(path);
      const before = node?.spec.taints ?? [];
      if (node?.metadata.uid !== this.uid || before.some(({ key }) => key === UNREACHABLE.key) === isUnreachable)
        return;
      const taints = isUnreachable ? [...before, UNREACHABLE] : before.filter(({ key }) => key !== UNREACHABLE.key);
      await this.kube.patch(path, { metadata: { resourceVersion: node.metadata.resourceVersion }, spec: { taints } });
    });
  }

  private postStatus(signal: AbortSignal): Promise<void> {
    return retryWrite(signal, () => {
      const conditions = [this.nextCondition(this.isHealthy && !this.isShuttingDown ? 'True' : 'False')];
      return this.patchStatus({ conditions, nodeInfo: { bootID: this.bootId } });
    });
  }

  private async patchStatus(status: object): Promise<void> {
    const path = `${paths.nodes(this.registration.name)}/status`;
    // These statuses mean that the name now belongs to another Node.
    await this.kube.patch(path, { metadata: { uid: this.uid }, status }).catch(ignoreStatus(409, 422));
  }

  private nextCondition(status: keyof typeof READY_REASONS): Condition {
    const now = new Date().toISOString();
    const before = this.condition;
    return (this.condition = {
      type: 'Ready',
      status,
      reason: READY_REASONS[status],
      message: this.isShuttingDown ? 'node is shutting down' : undefined,
      lastHeartbeatTime: status === 'Unknown' ? before?.lastHeartbeatTime : now,
      lastTransitionTime: status === before?.status ? before.lastTransitionTime : now,
    });
  }
}
