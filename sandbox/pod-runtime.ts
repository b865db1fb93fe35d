import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../adapters/kube/client.js';
import { ignoreStatus } from '../adapters/kube/errors.js';
import { paths } from '../adapters/kube/paths.js';
import { backOffStatus, conditionsOf, creatingStatus, runningStatus, type Container, type Pod } from './pod-status.js';
import { inBackground, retryWrite } from './retry.js';

/** What a pod can ask of its simulated kubelet. */
export const POD_ANNOTATIONS = {
  startMs: 'sandbox.bootc.dev/start-ms',
  stopMs: 'sandbox.bootc.dev/stop-ms',
  /** While this is "true" the pod runs but is not Ready. It can be set and removed on a running pod. */
  neverReady: 'sandbox.bootc.dev/never-ready',
  /** OS digests, separated by commas, or "*". On a host that has booted one, the pod is in a crash loop. */
  crashesOn: 'sandbox.bootc.dev/crashes-on',
  /** Like `crashesOn`, but there the pod runs and is not Ready. */
  unreadyOn: 'sandbox.bootc.dev/unready-on',
} as const;

const CRITICAL_PRIORITY = 2_000_000_000;
const TERMINATED = { reason: 'Terminated', message: 'Pod was terminated in response to imminent node shutdown.' };
const REJECTED = { reason: 'NodeShutdown', message: 'Pod was rejected as the node is shutting down.' };
const CRASHED = { reason: 'Error', exitCode: 1 };
const LOST_IN_REBOOT = { reason: 'Unknown', exitCode: 255 };
const CRASH_BACK_OFFS_MS = [100, 500, 1_000, 2_000];
/** A pod that starts sooner is reported only once, which spares large fleets a write for each pod. */
const VISIBLE_START_MS = 2_000;

export interface PodTimings {
  /** From binding, or from boot, to Ready. */
  podStartMs: number;
  /** From eviction to gone. */
  podStopMs: number;
}

type ActivePodState = 'ready' | 'unready' | 'crashing';
type DesiredPodState = ActivePodState | 'deleted' | 'finished' | 'rejected';

interface Entry {
  pod: Pod;
  /** Unset until the pod has been started on this boot. */
  container?: Container;
  task?: { desired: DesiredPodState; controller: AbortController };
}

/** Only what a kubelet reads, so that large fleets stay small. */
export function slimPod({ metadata, spec, status }: Pod): Pod {
  const { name, namespace, uid, resourceVersion, annotations, deletionTimestamp } = metadata;
  return {
    metadata: { name, namespace, uid, resourceVersion, annotations, deletionTimestamp },
    spec: {
      nodeName: spec.nodeName,
      priority: spec.priority,
      containers: spec.containers.map(({ name, image }) => ({ name, image })),
    },
    status: {
      phase: status.phase,
      startTime: status.startTime,
      conditions: status.conditions,
      containerStatuses: status.containerStatuses?.map(({ restartCount }) => ({ restartCount })),
    },
  };
}

/** Starts and stops the pods of one node. While it is halted their status goes stale, as on a real node. */
export class PodRuntime {
  private readonly entries = new Map<string, Entry>();
  private isRunning = false;
  /** The pods that were there when a graceful shutdown began. Unset at other times. */
  private terminating?: ReadonlySet<Entry>;

  constructor(
    private readonly kube: KubeClient,
    private readonly timings: PodTimings,
    private readonly bootedDigest?: () => string,
  ) {}

  observe(pod: Pod): void {
    const entry = this.entries.get(pod.metadata.uid) ?? { pod };
    entry.pod = pod;
    this.entries.set(pod.metadata.uid, entry);
    if (this.isRunning) this.reconcile(entry);
  }

  forget(pod: Pod): void {
    this.entries.get(pod.metadata.uid)?.task?.controller.abort();
    this.entries.delete(pod.metadata.uid);
  }

  run(): void {
    this.isRunning = true;
    for (const entry of this.entries.values()) this.reconcile(entry);
  }

  halt(): void {
    this.isRunning = false;
    this.terminating = undefined;
    for (const entry of this.entries.values()) {
      entry.task?.controller.abort();
      entry.task = entry.container = undefined;
    }
  }

  /** Ends every pod for good, DaemonSet pods too and critical ones last, and admits no new pod. */
  async shutDown(signal: AbortSignal): Promise<void> {
    const active = [...this.entries.values()].filter(({ pod }) => isActive(desiredStateOf(pod)));
    this.terminating = new Set(active);
    for (const { task } of active) task?.controller.abort();
    for (const critical of [false, true]) {
      const group = active.filter(({ pod }) => (pod.spec.priority ?? 0) >= CRITICAL_PRIORITY === critical);
      await Promise.all(group.map((entry) => this.fail(entry, TERMINATED, signal)));
    }
  }

  /** What the control plane does to the pods of a node that has stopped reporting. */
  async markUnready(signal: AbortSignal): Promise<void> {
    for (const entry of this.entries.values()) {
      await this.patchStatus(entry, signal, (pod) => ({ conditions: conditionsOf(pod, { Ready: false }) }));
    }
  }

  private reconcile(entry: Entry): void {
    let desired = desiredStateOf(entry.pod, this.bootedDigest?.());
    if (this.terminating && isActive(desired)) {
      if (this.terminating.has(entry)) return;
      desired = 'rejected';
    }
    if (entry.task?.desired === desired) return;
    entry.task?.controller.abort();
    const controller = inBackground(async (signal) => {
      if (desired === 'deleted') await this.terminate(entry.pod, signal);
      else if (desired === 'rejected') await this.fail(entry, REJECTED, signal);
      else if (desired !== 'finished') await this.start(entry, desired, signal);
    });
    entry.task = { desired, controller };
  }

  private async start(entry: Entry, desired: ActivePodState, signal: AbortSignal): Promise<void> {
    const { phase, containerStatuses } = entry.pod.status;
    const earlierRun = phase === 'Running' ? containerStatuses?.[0] : undefined;
    const isFresh = entry.container === undefined;
    const container = (entry.container ??= earlierRun ? newContainer(earlierRun, LOST_IN_REBOOT) : newContainer());
    const report = (statusOf: (pod: Pod) => object) => this.patchStatus(entry, signal, statusOf);
    if (isFresh) {
      const startMs = delayMs(entry.pod, POD_ANNOTATIONS.startMs, this.timings.podStartMs);
      if (earlierRun) await report((pod) => runningStatus(pod, container, false));
      else if (startMs >= VISIBLE_START_MS) await report((pod) => creatingStatus(pod, container));
      if (desired !== 'crashing') await sleep(startMs, undefined, { signal });
    }
    if (desired === 'crashing') await this.crashLoop(entry, container, signal);
    else await report((pod) => runningStatus(pod, container, desired === 'ready'));
  }

  /** The back-offs are far shorter than a real kubelet's, and the last one never ends. */
  private async crashLoop(entry: Entry, first: Container, signal: AbortSignal): Promise<void> {
    await this.patchStatus(entry, signal, (pod) => runningStatus(pod, first, false));
    for (const backOffMs of CRASH_BACK_OFFS_MS) {
      await sleep(backOffMs, undefined, { signal });
      const container = (entry.container = newContainer(entry.container, CRASHED));
      await this.patchStatus(entry, signal, (pod) => backOffStatus(pod, container));
    }
  }

  private async fail(entry: Entry, cause: typeof TERMINATED, signal: AbortSignal): Promise<void> {
    await sleep(delayMs(entry.pod, POD_ANNOTATIONS.stopMs, this.timings.podStopMs), undefined, { signal });
    await this.patchStatus(entry, signal, (pod) => ({
      phase: 'Failed',
      ...cause,
      conditions: conditionsOf(pod, { ContainersReady: false, Ready: false }),
      containerStatuses: null,
    }));
  }

  private async terminate(pod: Pod, signal: AbortSignal): Promise<void> {
    const { namespace, name, uid } = pod.metadata;
    await sleep(delayMs(pod, POD_ANNOTATIONS.stopMs, this.timings.podStopMs), undefined, { signal });
    const options = { gracePeriodSeconds: 0, preconditions: { uid } };
    // A conflict here means that the name already belongs to the pod's successor.
    await retryWrite(signal, () => this.kube.delete(paths.pods(namespace, name), options).catch(ignoreStatus(409)));
  }

  /** A merge patch replaces the whole list of conditions, so it is made against the version that we have seen. */
  private patchStatus(entry: Entry, signal: AbortSignal, statusOf: (pod: Pod) => object): Promise<void> {
    return retryWrite(signal, async () => {
      const { namespace, name, uid, resourceVersion } = entry.pod.metadata;
      if (!this.entries.has(uid)) return;
      const patch = { metadata: { resourceVersion }, status: statusOf(entry.pod) };
      await this.kube.patch(`${paths.pods(namespace, name)}/status`, patch);
    });
  }
}

function desiredStateOf({ metadata, status }: Pod, bootedDigest?: string): DesiredPodState {
  if (metadata.deletionTimestamp) return 'deleted';
  if (status.phase === 'Succeeded' || status.phase === 'Failed') return 'finished';
  const { annotations = {} } = metadata;
  const namesThisHost = (key: string): boolean =>
    annotations[key]?.split(/[\s,]+/).some((digest) => digest === '*' || digest === bootedDigest) ?? false;
  if (namesThisHost(POD_ANNOTATIONS.crashesOn)) return 'crashing';
  const isUnready = annotations[POD_ANNOTATIONS.neverReady] === 'true' || namesThisHost(POD_ANNOTATIONS.unreadyOn);
  return isUnready ? 'unready' : 'ready';
}

function isActive(state: DesiredPodState): state is ActivePodState {
  return state === 'ready' || state === 'unready' || state === 'crashing';
}

function newContainer(earlier?: { restartCount: number; startedAt?: string }, exit?: typeof CRASHED): Container {
  const now = new Date().toISOString();
  return {
    id: `containerd://${randomBytes(32).toString('hex')}`,
    restartCount: earlier ? earlier.restartCount + 1 : 0,
    startedAt: now,
    lastExit: exit && { ...exit, startedAt: earlier?.startedAt, finishedAt: now },
  };
}

function delayMs(pod: Pod, annotation: string, defaultMs: number): number {
  const askedMs = Number(pod.metadata.annotations?.[annotation]);
  return askedMs >= 0 ? askedMs : defaultMs;
}
