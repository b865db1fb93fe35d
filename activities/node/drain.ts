import { CancelledFailure } from '@temporalio/activity';
import { cordon, markSlot } from '../../adapters/kube/node-writes.js';
import { readRecentPodsOn, readVolumeNames } from '../../adapters/kube/pod-reads.js';
import { findStranding } from '../../adapters/kube/stranding.js';
import { workloadOf, type NodeView, type PodView } from '../../model/kube/cluster.js';
import {
  blockerAmong,
  CORDON_LIFTED,
  DEAD_KUBELET_PATIENCE_MS,
  isDaemonSetPod,
  isLive,
  mustLeave,
  refusalAmong,
} from '../../model/kube/drain.js';
import { bootedImage, hasStaged } from '../../model/node/predicates.js';
import type { Baseline, NodeSettings, Target } from '../../model/node/orders.js';
import type { Cause } from '../../model/status/status.js';
import { listSome } from '../../model/text/text.js';
import type { Services } from '../services.js';
import { Evictor } from './evictor.js';
import {
  announce,
  done,
  watchNode,
  pending,
  setback,
  type Job,
  type Outcome,
  type StepState,
  type NodeContext,
} from './watch.js';

/** Only these come back as the same workload with the same number of pods. */
const STEADY_WORKLOADS = ['ReplicaSet', 'StatefulSet'];

export interface DrainMemory extends DrainTally {
  isCordoned: boolean;
  earlyTolerators?: string[];
  workloads: Record<string, number>;
  emptyAtMs?: number;
}

export interface DrainJob extends Job<DrainMemory> {
  target: Target;
}

export interface Drained {
  baseline: Baseline;
  previousImage: string;
  /** The DaemonSets that have a Ready pod here, with that pod's incarnation. */
  daemonSets: Record<string, string>;
  earlyTolerators: string[];
  workloads: Record<string, number>;
}

/** `drained` is missing if the image is no longer staged, or the BootcNode has gone. */
export interface DrainResult {
  drained?: Drained;
}

/** What one call did. It comes with every outcome, and in the details of a cancellation. */
export interface DrainTally {
  evictions: number;
}

/** The pods that a drain must remove, and that a reboot must not find. */
export async function podsToLeave(
  { daemonSets }: Services,
  pods: readonly PodView[],
  { node, settings, target }: { node: NodeView; settings: NodeSettings; target: Target },
  earlyTolerators?: readonly string[],
): Promise<PodView[]> {
  const abandonBeforeMs = target.isRollback && !node.ready ? Date.now() - DEAD_KUBELET_PATIENCE_MS : undefined;
  const rules = {
    drain: settings.drain,
    daemonSetExists: await daemonSets.lookUp(pods),
    earlyTolerators,
    abandonBeforeMs,
  };
  return pods.filter((pod) => mustLeave(pod, rules));
}

/** Cordons the node and evicts its pods. */
export async function drainNode(
  services: Services,
  job: DrainJob,
): Promise<Outcome<DrainResult, DrainMemory> & DrainTally> {
  let memory: DrainMemory = { isCordoned: false, workloads: {}, ...job.memory, evictions: 0 };
  try {
    const outcome = await watchNode(services, { ...job, memory }, memory, (context) => {
      ({ memory } = context.attempt);
      const drain = new Drain(context, job);
      return () => drain.look();
    });
    return { ...outcome, evictions: memory.evictions };
  } catch (error) {
    const tally: DrainTally = { evictions: memory.evictions };
    throw error instanceof CancelledFailure ? new CancelledFailure(error.message, [tally]) : error;
  }
}

class Drain {
  private readonly evictor: Evictor;
  private readonly memory: DrainMemory;

  constructor(
    private readonly context: NodeContext<DrainMemory>,
    private readonly job: DrainJob,
  ) {
    this.evictor = new Evictor(context, job.node.rollout.pool);
    this.memory = context.attempt.memory;
    const { cache } = context.services;
    // The cordon is a conditional write, so the first call may go by the cache.
    if (job.memory || context.attempt.isRetry || !hasStaged(cache.bootcNodes.get(job.node.name), job.target))
      context.observed.distrust();
  }

  async look(): Promise<StepState<DrainResult>> {
    const { services, observed } = this.context;
    const { memory, job } = this;
    const obstacle = memory.isCordoned ? undefined : await this.takeOut();
    if (obstacle) return obstacle;
    if (!observed.node.ours.cordon) return setback(CORDON_LIFTED);

    // A watch can be behind, so the first look and the last ask the API server.
    const isFirst = memory.earlyTolerators === undefined;
    let pods = isFirst ? await this.takeStock() : services.cache.podsOn(job.node.name);
    let leaving = await this.leavingAmong(pods);
    if (leaving.length === 0 && !isFirst) {
      pods = await readRecentPodsOn(services.kube, job.node.name);
      leaving = await this.leavingAmong(pods);
    }
    if (leaving.length === 0) {
      // Two nodes that were cordoned at the same moment may each have counted on the other.
      const stranding = await this.findStranding(pods, leaving);
      return stranding ? setback(stranding) : ((await this.awaitVolumes(pods)) ?? this.finish(pods));
    }

    const refusal = refusalAmong(leaving, job.settings.drain) ?? blockerAmong(pods, job.settings.blockingPods);
    return refusal ? setback(refusal) : this.evictor.push(leaving);
  }

  private leavingAmong(pods: readonly PodView[]): Promise<PodView[]> {
    const { services, observed } = this.context;
    return podsToLeave(services, pods, { ...this.job, node: observed.node }, this.memory.earlyTolerators);
  }

  private findStranding(pods: readonly PodView[], leaving: readonly PodView[]): Promise<Cause | undefined> {
    const { kube, cache } = this.context.services;
    return findStranding(kube, cache, { name: this.job.node.name, pods, leaving, drain: this.job.settings.drain });
  }

  /** Cordons the node, unless the drain could only end badly. */
  private async takeOut(): Promise<StepState<DrainResult> | undefined> {
    const { services, observed, attempt } = this.context;
    const { node, settings, target } = this.job;
    if (!hasStaged(observed.bootc, target)) return done({});
    const pods = services.cache.podsOn(node.name);
    const leaving = await this.leavingAmong(pods);
    const refusal =
      refusalAmong(leaving, settings.drain) ??
      blockerAmong(pods, settings.blockingPods) ??
      (await this.findStranding(pods, leaving));
    if (refusal) return setback(refusal);

    const [isWanted] = await Promise.all([services.rollouts.isOpen(node.rollout, 0), attempt.fence()]);
    if (!isWanted) return { kind: 'orphaned' };
    observed.node = await markSlot(services.kube, observed.node);
    observed.node = await cordon(services.kube, observed.node);
    this.memory.isCordoned = true;
    announce(services, node, { type: 'Normal', reason: 'Draining', message: `Cordoned, to boot ${target.image}.` });
    return undefined;
  }

  /** Notes what was on the node when it was cordoned. */
  private async takeStock(): Promise<PodView[]> {
    const { services, attempt } = this.context;
    const pods = await readRecentPodsOn(services.kube, this.job.node.name);
    const leaving = await this.leavingAmong(pods);
    this.memory.earlyTolerators = leaving.filter((pod) => pod.ignoresCordon).map((pod) => pod.uid);
    const steady = leaving.filter(({ controller }) => STEADY_WORKLOADS.includes(controller?.kind ?? ''));
    if (this.job.settings.tracksWorkloads && steady.length > 0) {
      const { workloads } = this.memory;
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
    const { workloads, earlyTolerators = [] } = this.memory;
    const previousImage = bootedImage(bootc);
    if (!bootc || !previousImage || !hasStaged(bootc, this.job.target)) return done({});
    const ready = pods.filter((pod) => isDaemonSetPod(pod) && pod.ready && isLive(pod));
    const daemonSets = Object.fromEntries(ready.map((pod) => [workloadOf(pod) ?? '', pod.incarnation]));
    const baseline = {
      bootId: node.bootId,
      bootcNodeUid: bootc.metadata.uid,
      generation: bootc.metadata.generation ?? 0,
    };
    return done({ drained: { baseline, previousImage, daemonSets, earlyTolerators, workloads } });
  }
}
