import { CancelledFailure } from '@temporalio/activity';
import { readLatestPodsOn, readRecentPodsOn, readVolumeNames } from '../../adapters/kube/pod-reads.js';
import { findStranding } from '../../adapters/kube/stranding.js';
import { nameOf, workloadOf, type NodeView, type PodView } from '../../model/kube/cluster.js';
import { findDeadlock } from '../../model/kube/deadlock.js';
import {
  blockerAmong,
  CORDON_LIFTED,
  DEAD_KUBELET_GRACE_MS,
  endsByItself,
  isDaemonSetPod,
  isLive,
  mustLeave,
  nextToEvict,
  refusalAmong,
} from '../../model/kube/drain.js';
import { couldRunOnNewNode } from '../../model/kube/placement.js';
import { bootedImage, hasStaged, isControlPlane, staticPodsAmong } from '../../model/node/predicates.js';
import type { NodeSettings, Target } from '../../model/node/orders.js';
import type { Cause } from '../../model/status/status.js';
import { listSome } from '../../model/text/text.js';
import type { Drained, DrainJob, Outcome } from '../../model/node/activities.js';
import type { Services } from '../services.js';
import { Evictor, type EvictorMemory } from './evictor.js';
import { done, watchNode, pending, failed, type StepState, type NodeContext } from './watch.js';

/** Only these come back as the same workload with the same number of pods. */
const STEADY_WORKLOADS = ['ReplicaSet', 'StatefulSet'];
/** The scheduler and the budgets' status lag behind an uncordon. */
const DEADLOCK_GRACE_MS = 4_000;
/** A drain that waits only on its own node would end if another came back, or an autoscaler added one. */
const OTHER_NODE_GRACE_MS = 600_000;

export interface DrainMemory extends EvictorMemory {
  earlyTolerators?: string[];
  workloads?: Record<string, number>;
  startedAtMs?: number;
  deadlock?: { sinceMs: number; graceMs: number };
  emptyAtMs?: number;
}

type DrainResult = Drained | 'notStaged';

/** The pods that a drain must remove, and that a reboot must not find. */
export async function podsToLeave(
  { daemonSets }: Services,
  pods: readonly PodView[],
  { node, settings, target }: { node: NodeView; settings: NodeSettings; target: Target },
  earlyTolerators?: readonly string[],
): Promise<PodView[]> {
  const abandonBeforeMs = target.isRollback && !node.ready ? Date.now() - DEAD_KUBELET_GRACE_MS : undefined;
  const rules = {
    drain: settings.drain,
    daemonSetExists: await daemonSets.lookUp(pods),
    earlyTolerators,
    abandonBeforeMs,
  };
  return pods.filter((pod) => mustLeave(pod, rules));
}

/** Evicts the pods of a node that we have cordoned. */
export async function drain(services: Services, job: DrainJob): Promise<Outcome<DrainResult>> {
  let memory: DrainMemory = { ...job.memory, evictions: 0 };
  try {
    const outcome = await watchNode<DrainResult, DrainMemory>(services, { ...job, memory }, (context) => {
      ({ memory } = context.attempt);
      const drain = new Drain(context, job);
      return () => drain.look();
    });
    return { ...outcome, evictions: memory.evictions };
  } catch (error) {
    const { evictions } = memory;
    throw error instanceof CancelledFailure ? new CancelledFailure(error.message, [{ evictions }]) : error;
  }
}

class Drain {
  private readonly evictor: Evictor;
  private readonly memory: DrainMemory;

  constructor(
    private readonly context: NodeContext<DrainMemory>,
    private readonly job: DrainJob,
  ) {
    this.memory = context.attempt.memory;
    const isFirstCall = this.memory.startedAtMs === undefined && !context.attempt.isRetry;
    this.evictor = new Evictor(context, job.node.rollout.pool, isFirstCall);
    // The cache may not show the cordon yet.
    if (!context.services.cache.nodes.get(job.node.name)?.ours.cordon) context.observed.distrust();
  }

  async look(): Promise<StepState<DrainResult>> {
    const { services, observed } = this.context;
    const { memory, job } = this;
    if (!observed.node.ours.cordon) return failed(CORDON_LIFTED);

    const delay = this.awaitDelay();
    if (delay) return delay;

    // A watch can be behind, so the first look and the last ask the API server.
    const isFirst = memory.earlyTolerators === undefined;
    let pods = isFirst ? await this.noteFirstPods() : services.cache.podsOn(job.node.name);
    let leaving = await this.leavingAmong(pods);
    if (leaving.length === 0 && !isFirst) {
      pods = await readRecentPodsOn(services.kube, job.node.name);
      leaving = await this.leavingAmong(pods);
    }
    if (leaving.length === 0) {
      // Two nodes that were cordoned at the same moment may each have counted on the other.
      await services.cache.nodes.syncIfQuiet();
      const drained = { ...job.settings, name: job.node.name, pods, leaving };
      const stranding = await findStranding(services.kube, services.cache, drained);
      return stranding ? failed(stranding) : ((await this.awaitVolumes(pods)) ?? this.finish(pods));
    }

    const refusal = refusalAmong(leaving, job.settings.drain) ?? blockerAmong(pods, job.settings.blockingPods);
    return refusal ? failed(refusal) : (this.awaitOwnEnds(leaving) ?? this.evict(leaving));
  }

  /** Load balancers need a moment to drop the node. */
  private awaitDelay(): StepState<never> | undefined {
    const { delaySeconds = 0 } = this.job.settings.drain;
    const recheckMs = (this.memory.startedAtMs ??= Date.now()) + delaySeconds * 1000 - Date.now();
    const cause: Cause = { reason: 'DrainDelay', message: `Waiting ${delaySeconds} s before the first eviction.` };
    return recheckMs > 0 ? pending(cause, { recheckMs, isUntimed: true }) : undefined;
  }

  private awaitOwnEnds(leaving: readonly PodView[]): StepState<never> | undefined {
    const names = leaving.filter((pod) => endsByItself(pod, this.job.settings.drain)).map(nameOf);
    const message = `Waiting for pod ${listSome(names.sort())} to end, as drain.waitForPods says.`;
    return names.length > 0 ? pending({ reason: 'WaitForPods', message }) : undefined;
  }

  private evict(leaving: readonly PodView[]): StepState<never> {
    const state = this.evictor.push(this.job.evictsAtOnce ? leaving : nextToEvict(leaving));
    const { services, observed } = this.context;
    const isHeld = state.kind === 'pending' && ['DisruptionBudget', 'EvictionRefused'].includes(state.cause.reason);
    const deadlock = isHeld ? findDeadlock(services.cache.view(), observed.node.name) : undefined;
    if (!deadlock) {
      delete this.memory.deadlock;
      return state;
    }
    const others = deadlock.nodes.filter((name) => name !== observed.node.name);
    const mayScaleUp =
      others.length === 0 &&
      services.cache.nodes.size > 1 &&
      deadlock.unschedulable.every((pod) => couldRunOnNewNode(pod, observed.node));
    const graceMs = mayScaleUp || deadlock.mayPass ? OTHER_NODE_GRACE_MS : DEADLOCK_GRACE_MS;
    // When the other node has just given way, the scheduler needs its time anew.
    if (this.memory.deadlock?.graceMs !== graceMs) this.memory.deadlock = { graceMs, sinceMs: Date.now() };
    if (Date.now() - this.memory.deadlock.sinceMs < graceMs) return state;
    const missing = `A disruption budget waits for pod ${listSome(deadlock.unschedulable.map(nameOf))}`;
    const message =
      others.length > 0
        ? `${missing}, and this drain and that of ${listSome(others)} waited on each other.`
        : `${missing}, which has no other node to run on.`;
    return failed({ reason: 'DrainDeadlock', message });
  }

  private leavingAmong(pods: readonly PodView[]): Promise<PodView[]> {
    const { services, observed } = this.context;
    return podsToLeave(services, pods, { ...this.job, node: observed.node }, this.memory.earlyTolerators);
  }

  /** Notes what was on the node when it was cordoned. */
  private async noteFirstPods(): Promise<PodView[]> {
    const { services, attempt } = this.context;
    const pods = await readLatestPodsOn(services.kube, this.job.node.name, services.cache.pods.size);
    const leaving = await this.leavingAmong(pods);
    this.memory.earlyTolerators = leaving.filter((pod) => pod.ignoresCordon).map((pod) => pod.uid);
    const steady = leaving.filter(({ controller }) => STEADY_WORKLOADS.includes(controller?.kind ?? ''));
    if (this.job.settings.tracksWorkloads && steady.length > 0) {
      const workloads = (this.memory.workloads ??= {});
      for (const pod of steady) workloads[workloadOf(pod) ?? ''] = 0;
      for (const pod of services.cache.pods.values()) {
        const workload = pod.ready && isLive(pod) ? workloadOf(pod) : undefined;
        if (workload !== undefined && workload in workloads) workloads[workload] = (workloads[workload] ?? 0) + 1;
      }
    }
    attempt.remember();
    return pods;
  }

  /** A volume that is still attached at the reboot cannot follow its pod for minutes. Those of staying pods never detach. */
  private async awaitVolumes(staying: readonly PodView[]): Promise<StepState<never> | undefined> {
    const { cache, kube } = this.context.services;
    this.memory.emptyAtMs ??= Date.now();
    const recheckMs = this.memory.emptyAtMs + this.job.settings.drain.waitForVolumeDetachSeconds * 1000 - Date.now();
    const attached = cache.attachments.values().filter(({ node }) => node === this.job.node.name);
    if (attached.length === 0 || recheckMs <= 0) return undefined;
    const kept = await readVolumeNames(kube, staying);
    const volumes = attached.map(({ volume }) => volume).filter((volume) => !kept.includes(volume));
    if (volumes.length === 0) return undefined;
    const cause: Cause = { reason: 'VolumeDetach', message: `Waiting for volume ${listSome(volumes)} to detach.` };
    return pending(cause, { recheckMs, isUntimed: true });
  }

  private finish(pods: readonly PodView[]): StepState<DrainResult> {
    const { node, bootc } = this.context.observed;
    const { workloads = {}, earlyTolerators = [] } = this.memory;
    const previousImage = bootedImage(bootc);
    if (!bootc || !previousImage || !hasStaged(bootc, this.job.target)) return done('notStaged');
    const ready = pods.filter((pod) => isDaemonSetPod(pod) && pod.ready && isLive(pod));
    const daemonSets = Object.fromEntries(ready.map((pod) => [workloadOf(pod) ?? '', pod.incarnation]));
    const statics = isControlPlane(node) ? staticPodsAmong(pods) : [];
    const staticPods = Object.fromEntries(statics.map((pod) => [nameOf(pod), pod.incarnation]));
    const baseline = {
      bootId: node.bootId,
      bootcNodeUid: bootc.metadata.uid,
      generation: bootc.metadata.generation ?? 0,
    };
    return done({ baseline, previousImage, daemonSets, staticPods, earlyTolerators, workloads });
  }
}
