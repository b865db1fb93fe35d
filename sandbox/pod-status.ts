import { findCondition, type Condition, type KubeObject } from '../model/kube/objects.js';

/** The status that a real kubelet writes at each point in a pod's life. */

export interface Pod extends KubeObject {
  spec: { nodeName: string; priority?: number; containers: { name: string; image: string }[] };
  status: {
    phase?: string;
    startTime?: string;
    conditions?: Condition[];
    containerStatuses?: { restartCount: number }[];
  };
}

/** One run of a pod's containers. */
export interface Container {
  id: string;
  restartCount: number;
  startedAt: string;
  /** How the run before it ended. */
  lastExit?: { reason: string; exitCode: number; startedAt?: string; finishedAt: string };
}

export function creatingStatus(pod: Pod, { startedAt }: Container): object {
  const waiting = { restartCount: 0, started: false, state: { waiting: { reason: 'ContainerCreating' } } };
  return statusOf(pod, 'Pending', startedAt, { ...waiting, ready: false });
}

export function runningStatus(pod: Pod, container: Container, ready: boolean): object {
  const state = { running: { startedAt: container.startedAt } };
  return statusOf(pod, 'Running', container.startedAt, { ...historyOf(container), ready, started: true, state });
}

export function backOffStatus(pod: Pod, container: Container): object {
  const state = { waiting: { reason: 'CrashLoopBackOff', message: 'back-off restarting failed container' } };
  return statusOf(pod, 'Running', container.startedAt, {
    ...historyOf(container),
    ready: false,
    started: false,
    state,
  });
}

/** A change is dated now, except that a new condition which does not hold has been so since `falseSince`. */
export function conditionsOf(pod: Pod, wanted: Record<string, boolean>, falseSince?: string): Condition[] {
  const existing = pod.status.conditions ?? [];
  const ours = Object.entries(wanted).map(([type, holds]) => {
    const status = holds ? 'True' : 'False';
    const before = findCondition(existing, type);
    const lastTransitionTime = (holds || before ? undefined : falseSince) ?? new Date().toISOString();
    return before?.status === status ? before : { type, status, lastTransitionTime };
  });
  return [...existing.filter(({ type }) => !(type in wanted)), ...ours];
}

function historyOf({ id, restartCount, lastExit }: Container): object {
  return { containerID: id, restartCount, lastState: lastExit && { terminated: lastExit } };
}

function statusOf(pod: Pod, phase: string, startedAt: string, container: Record<string, unknown>): object {
  const { startTime = startedAt } = pod.status;
  const ready = container.ready === true;
  const others = conditionsOf(pod, { ContainersReady: ready, Ready: ready }, startTime);
  return {
    phase,
    startTime,
    conditions: [
      { type: 'Initialized', status: 'True', lastTransitionTime: startTime },
      ...others.filter(({ type }) => type !== 'Initialized'),
    ],
    containerStatuses: pod.spec.containers.map(({ name, image }) => ({ name, image, imageID: image, ...container })),
  };
}
