import { NODE_LEASE_NAMESPACE } from '../../adapters/kube/access.js';
import { Informer } from '../../adapters/kube/informer.js';
import { paths } from '../../adapters/kube/paths.js';
import { readDaemonSet, readRecentPodsOn } from '../../adapters/kube/pod-reads.js';
import { daemonIs, degradation, hasDigest, reportIsCurrent, type BootcNode } from '../../model/api/bootc-node.js';
import { nameOf, workloadOf, type PodView } from '../../model/kube/cluster.js';
import { isDaemonSetPod, isLive } from '../../model/kube/drain.js';
import type { KubeObject } from '../../model/kube/objects.js';
import { bootedImage, isControlPlane, runsTarget, staticPodsAmong } from '../../model/node/predicates.js';
import { ORDINARY_WAITS } from '../../model/status/ordinary-waits.js';
import type { Expectation, Outcome, VerifyJob } from '../../model/node/activities.js';
import type { NodeSettings } from '../../model/node/orders.js';
import { satisfies } from '../../model/kube/placement.js';
import type { Services } from '../services.js';
import { revokeNow, revokeOnceUsed } from './revoke.js';
import { done, pending, watchNode, type Pending, type NodeContext } from './watch.js';

const DEGRADED_GRACE_MS = 10_000;
/** bootc-operator's daemon does not say which boot it reports on, so a report of the old image must last this long. */
const UNDATED_REPORT_GRACE_MS = 30_000;
/** By now a kubelet that is back has corrected the status of its pods. */
const POD_STATUS_LAG_MS = 10_000;
/** A watched node is looked at every few seconds, so a longer gap means that nobody could see it. */
const LONGEST_GAP_MS = 8_000;
const DAEMON_SET_POLL_MS = 1_000;
/** A DaemonSet deletes a pod that has ended and then makes the next. Its counts do not show the gap at once. */
const REPLACEMENT_LAG_MS = 3_000;

/** A worker of 0.1.0 may share this with us during an upgrade, so the names are its names. */
export interface HealthMemory {
  kubeletSeenAtMs?: number;
  wellSinceMs?: number;
  lookedAtMs?: number;
}

type Lease = KubeObject & { spec?: { renewTime?: string } };

/** Waits until the node is healthy, and permits nothing. */
export function verify(services: Services, job: VerifyJob): Promise<Outcome<'healthy'>> {
  return watchNode<'healthy', HealthMemory>(services, job, (context) => {
    const health = new NodeHealth(context, job.expected, job.settings);
    const { observed } = context;
    const problemWith = async (pods: PodView[]): Promise<Pending | undefined> => {
      const bootc = job.keepsPermit
        ? await revokeOnceUsed(context, job, health.hasBooted)
        : await revokeNow(context, job);
      return health.problem(bootc, pods);
    };
    observed.distrust();
    return async () => {
      const problem = await problemWith(services.cache.podsOn(job.node.name));
      if (problem) return problem;
      // A watch that has gone silent still shows things as they were, so the last look asks the API server.
      observed.distrust();
      const [exists, pods] = await Promise.all([observed.refresh(), readRecentPodsOn(services.kube, job.node.name)]);
      return exists ? ((await problemWith(pods)) ?? done('healthy')) : { kind: 'gone' };
    };
  });
}

/** Decides whether a node is healthy after its reboot. */
export class NodeHealth {
  private lease?: Informer<Lease, string>;
  private firstSignOfLife?: string;
  /** When each DaemonSet was last seen with a pod for this node, or first missed. */
  private readonly daemonSetSeenAtMs = new Map<string, number>();

  constructor(
    private readonly context: NodeContext<HealthMemory>,
    private readonly expected: Expectation,
    private readonly settings: NodeSettings,
  ) {}

  get hasBooted(): boolean {
    const { bootIdBefore } = this.expected;
    return bootIdBefore !== undefined && this.context.observed.node.bootId !== bootIdBefore;
  }

  /** Undefined once it is healthy. */
  async problem(bootc: BootcNode, pods: PodView[]): Promise<Pending | undefined> {
    const { memory } = this.context.attempt;
    // Time in which nobody could see it, in an outage or with no worker, does not count.
    if (Date.now() - (memory.lookedAtMs ?? 0) > LONGEST_GAP_MS) delete memory.wellSinceMs;
    memory.lookedAtMs = Date.now();
    const problem =
      this.ofHost(bootc) ?? (await this.ofKubelet(bootc)) ?? this.ofStaticPods(pods) ?? (await this.ofDaemonSets(pods));
    if (problem) {
      delete memory.wellSinceMs;
      return problem;
    }
    const { minReadySeconds } = this.settings;
    const recheckMs = (memory.wellSinceMs ??= Date.now()) + minReadySeconds * 1000 - Date.now();
    if (recheckMs <= 0) return undefined;
    return pending(
      { reason: 'MinReady', message: `It has to stay healthy for ${minReadySeconds} s.` },
      { recheckMs, isUntimed: true },
    );
  }

  /** Undefined once the host runs what is expected. */
  ofHost(bootc: BootcNode): Pending | undefined {
    const { target } = this.expected;
    const { status } = bootc;
    const complaint = degradation(bootc);
    const isRebooting = daemonIs('Rebooting', bootc);
    const isOnTarget = target ? runsTarget(bootc, target) : status?.booted !== undefined && reportIsCurrent(bootc);
    const isAboutThisBoot = (status?.bootId ?? this.context.observed.node.bootId) === this.context.observed.node.bootId;
    // Our daemon says Rebooting for as long as a reboot may come, so this also catches a soft one that changed nothing.
    const isSpent = status?.bootId !== undefined && bootc.spec.desiredImageState === 'Staged' && reportIsCurrent(bootc);
    if (target && !isOnTarget && status?.booted && (this.hasBooted || isSpent) && isAboutThisBoot && !isRebooting) {
      const isCertain = status.bootId !== undefined || !hasDigest(status.staged, target.digests);
      const image = bootedImage(bootc) ?? '';
      const stillRuns = complaint?.includes(image) ? '' : `After its permission it still runs ${image}.`;
      const message = `${stillRuns} ${complaint ?? ''}`.trim();
      return pending({ reason: 'OldImage', message }, { giveUpAfterMs: isCertain ? 0 : UNDATED_REPORT_GRACE_MS });
    }
    if (complaint) return pending({ reason: 'Degraded', message: complaint }, { giveUpAfterMs: DEGRADED_GRACE_MS });
    if (isOnTarget && !isRebooting) return undefined;
    return pending(ORDINARY_WAITS.Rebooting, { timeoutMessage: this.describeSilence() });
  }

  /** The daemon runs in a pod, so without a kubelet nothing can tell us whether the host is up. */
  private describeSilence(): string | undefined {
    if (this.hasBooted)
      return "It has booted and its kubelet has reported, but its daemon has not: see the daemon's pod.";
    if (this.context.observed.node.ready) return undefined;
    return 'Its kubelet has not reported since the reboot: the kubelet does not start, or the host does not boot.';
  }

  /** Ready stays True for most of a minute after a kubelet dies, so it counts only with a sign of life. */
  private async ofKubelet(bootc: BootcNode): Promise<Pending | undefined> {
    const { observed, attempt } = this.context;
    const waiting = pending(ORDINARY_WAITS.Verifying);
    if (!observed.node.ready || (bootc.status?.bootId ?? observed.node.bootId) !== observed.node.bootId) {
      delete attempt.memory.kubeletSeenAtMs;
      return waiting;
    }
    if (this.expected.bootIdBefore !== undefined && !this.hasBooted && attempt.memory.kubeletSeenAtMs === undefined) {
      const signOfLife = `${observed.node.heartbeat} ${await this.leaseRenewal()}`;
      if (signOfLife === (this.firstSignOfLife ??= signOfLife)) return waiting;
    }
    attempt.memory.kubeletSeenAtMs ??= Date.now();
    return undefined;
  }

  /** Watched only from when the new image is reported, and only after a reboot that kept the boot ID. */
  private async leaseRenewal(): Promise<string | undefined> {
    const { services, observed, attempt } = this.context;
    if (!this.lease) {
      const lease = new Informer<Lease, string>(services.kube, {
        path: paths.leases(NODE_LEASE_NAMESPACE),
        query: { fieldSelector: `metadata.name=${observed.node.name}` },
        keep: ({ spec }) => spec?.renewTime ?? '',
        onChange: attempt.wake,
      });
      attempt.defer(() => lease.stop());
      this.lease = lease;
    }
    await this.lease.ready();
    return this.lease.values()[0];
  }

  /** A control-plane node is Ready long before its etcd is. */
  private ofStaticPods(podsOnNode: PodView[]): Pending | undefined {
    if (!isControlPlane(this.context.observed.node)) return undefined;
    const pods = new Map(staticPodsAmong(podsOnNode).map((pod) => [nameOf(pod), pod]));
    const before = this.expected.staticPods;
    const recheckMs = this.podStatusLagMs;
    for (const name of new Set([...pods.keys(), ...Object.keys(before ?? {})])) {
      const pod = pods.get(name);
      const mayBeStale = recheckMs > 0 && (!before || before[name] === pod?.incarnation);
      if (pod?.ready && !mayBeStale) continue;
      const message = `Waiting for static pod ${name} to be Ready again.`;
      return pending({ reason: 'StaticPods', message }, mayBeStale ? { recheckMs } : {});
    }
    return undefined;
  }

  /** For how much longer a pod's Ready may date from before the reboot. */
  private get podStatusLagMs(): number {
    return (this.context.attempt.memory.kubeletSeenAtMs ?? 0) + POD_STATUS_LAG_MS - Date.now();
  }

  /** After a graceful node shutdown their pods have ended, and it is the replacements that have to be Ready. */
  private async ofDaemonSets(podsOnNode: PodView[]): Promise<Pending | undefined> {
    const seenAtMs = this.daemonSetSeenAtMs;
    const pods = podsOnNode.filter(isDaemonSetPod);
    for (const pod of pods) seenAtMs.set(workloadOf(pod) ?? '', Date.now());
    const before = this.expected.daemonSets ?? Object.fromEntries(Array.from(seenAtMs.keys(), (key) => [key, '']));
    const lagMs = this.podStatusLagMs;
    const waitingFor = (what: string, recheckMs?: number): Pending =>
      pending({ reason: 'DaemonSets', message: `Waiting for ${what} to be Ready again.` }, { recheckMs });
    for (const [workload, incarnation] of Object.entries(before)) {
      const pod = pods.find((each) => isLive(each) && workloadOf(each) === workload);
      if (pod && !pod.ready) return waitingFor(`pod ${nameOf(pod)}`);
      if (pod?.incarnation === incarnation && lagMs > 0) return waitingFor(`pod ${nameOf(pod)}`, lagMs);
      if (!pod && (await this.awaitsPodOf(workload))) return waitingFor(workload, DAEMON_SET_POLL_MS);
    }
    return undefined;
  }

  /** For a DaemonSet with no live pod here. It may also be gone, or no longer want this node. */
  private async awaitsPodOf(workload: string): Promise<boolean> {
    const { services, observed } = this.context;
    const counts = (await readDaemonSet(services.kube, workload))?.status;
    if (!counts) return false;
    // The counts include a pod that the scheduler has yet to bind, which names its node only by affinity.
    const isForThisNode = (pod: PodView): boolean =>
      pod.node ? pod.node === observed.node.name : satisfies(observed.node, pod.nodeAffinity);
    const hasPod = services.cache.pods.values().some((pod) => workloadOf(pod) === workload && isForThisNode(pod));
    if (hasPod || !this.daemonSetSeenAtMs.has(workload)) this.daemonSetSeenAtMs.set(workload, Date.now());
    const isShort = (counts.currentNumberScheduled ?? 0) < (counts.desiredNumberScheduled ?? 0);
    return isShort || Date.now() - (this.daemonSetSeenAtMs.get(workload) ?? 0) < REPLACEMENT_LAG_MS;
  }
}
