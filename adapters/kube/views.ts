import type {
  V1ContainerStatus,
  V1Node,
  V1Pod,
  V1PodDisruptionBudget,
  V1VolumeAttachment,
} from '@kubernetes/client-node';
import type { BootcNode } from '../../model/api/bootc-node.js';
import type { BudgetView, NodeView, PodView, Resources } from '../../model/kube/cluster.js';
import { findCondition, isTrue, type Json, type Stored } from '../../model/kube/objects.js';
import { FIELD_MANAGERS } from '../../model/api/names.js';
import { CORDON_TAINT, tolerates } from '../../model/kube/placement.js';
import { quantity } from '../../model/kube/quantity.js';

/** Reduces the API server's objects to the fields that we keep. */

type Quantities = Partial<Record<keyof Resources, string>>;

export type RawNode = Stored<V1Node>;
export type RawPod = Stored<V1Pod>;
export type RawBudget = Stored<V1PodDisruptionBudget>;
export type RawAttachment = Stored<V1VolumeAttachment>;

export interface AttachmentView {
  node: string;
  volume: string;
}

/** Autoscalers and cloud providers set these on a node that they are taking away. */
const REMOVAL_TAINTS = [
  'ToBeDeletedByClusterAutoscaler',
  'karpenter.sh/disrupted',
  'karpenter.sh/disruption',
  'node.cloudprovider.kubernetes.io/shutdown',
  'cloud.google.com/impending-node-termination',
  'aws-node-termination-handler/spot-itn',
  'aws-node-termination-handler/asg-lifecycle-termination',
];
/** The kubelet gives these reasons for a container that ended with its host. */
const LOST_WITH_HOST = ['Unknown', 'ContainerStatusUnknown'];
const SYSTEM_CRITICAL_PRIORITY = 2_000_000_000;
/** Longhorn, Rook and Zalando's Postgres operator name their budgets so, and may set no owner. */
const OPERATOR_BUDGET = /^(instance-manager-|rook-ceph-|postgres-.*-pdb$)/;
const CANNOT_RUN = ['CrashLoopBackOff', 'RunContainerError', 'CreateContainerError'];

export function viewNode({ metadata, spec = {}, status = {} }: RawNode): NodeView {
  const owns = (manager: string): boolean =>
    metadata.managedFields?.some((entry) => entry.manager === manager) ?? false;
  const { labels = {} } = metadata;
  const { taints = [], unschedulable = false } = spec;
  return {
    name: metadata.name,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    labels,
    annotations: metadata.annotations ?? {},
    taints,
    ready: isTrue(status.conditions, 'Ready'),
    heartbeat: findCondition(status.conditions, 'Ready')?.lastHeartbeatTime,
    bootId: status.nodeInfo?.bootID ?? '',
    architecture: status.nodeInfo?.architecture || labels['kubernetes.io/arch'],
    allocatable: resourcesOf([status.allocatable]),
    cordoned: unschedulable,
    ours: {
      cordon: unschedulable && owns(FIELD_MANAGERS.cordon),
      slot: owns(FIELD_MANAGERS.slot),
      checks: owns(FIELD_MANAGERS.checks),
      canary: owns(FIELD_MANAGERS.canary),
      managed: owns(FIELD_MANAGERS.managed),
    },
    retiring: metadata.deletionTimestamp !== undefined || taints.some(({ key }) => REMOVAL_TAINTS.includes(key)),
  };
}

export function viewBootcNode({ metadata, spec, status }: BootcNode): BootcNode {
  return { metadata: { ...metadata, managedFields: undefined }, spec, status };
}

export function viewPod({ metadata, spec, status = {} }: RawPod): PodView {
  const { volumes = [], tolerations = [] } = spec;
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  // The scheduler binds without taking ownership, so an owned nodeName was set by whoever made the pod.
  const namesItsNode = metadata.managedFields?.some(({ fieldsV1 }) =>
    Object.hasOwn(fieldsV1?.['f:spec'] ?? {}, 'f:nodeName'),
  );
  return {
    namespace: metadata.namespace ?? '',
    name: metadata.name,
    uid: metadata.uid,
    node: spec.nodeName,
    labels: metadata.labels ?? {},
    controller: owner && { apiVersion: owner.apiVersion, kind: owner.kind, name: owner.name },
    ready: isTrue(status.conditions, 'Ready'),
    readySinceMs: timeOf(findCondition(status.conditions, 'Ready')?.lastTransitionTime ?? metadata.creationTimestamp),
    startedAtMs: timeOf(status.startTime),
    ...viewContainers([...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])]),
    pending: status.phase === 'Pending',
    unschedulable: findCondition(status.conditions, 'PodScheduled')?.reason === 'Unschedulable',
    critical: (spec.priority ?? 0) >= SYSTEM_CRITICAL_PRIORITY,
    avoidsPeers: avoidsPeers(spec),
    finished: status.phase === 'Succeeded' || status.phase === 'Failed',
    deletionMs: timeOf(metadata.deletionTimestamp),
    mirror: metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined,
    runsOnce: spec.restartPolicy === 'Never' || spec.restartPolicy === 'OnFailure',
    hasEmptyDir: volumes.some(({ emptyDir }) => emptyDir),
    claims: volumes.flatMap(({ name, ephemeral, persistentVolumeClaim }) =>
      ephemeral ? `${metadata.name}-${name}` : (persistentVolumeClaim?.claimName ?? []),
    ),
    ignoresCordon: namesItsNode === true || tolerates(tolerations, CORDON_TAINT),
    incarnation: status.containerStatuses?.[0]?.containerID?.slice(-16) ?? metadata.uid,
    requests: resourcesOf(spec.containers.map(({ resources }) => resources?.requests)),
    nodeSelector: spec.nodeSelector,
    nodeAffinity: spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
    tolerations,
  };
}

function avoidsPeers({ affinity, containers }: RawPod['spec']): boolean {
  const terms = affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  return terms.length > 0 || containers.some(({ ports }) => ports?.some(({ hostPort }) => hostPort));
}

function viewContainers(statuses: Json<V1ContainerStatus>[]): Pick<PodView, 'containers' | 'crashedAtMs'> {
  const crashOf = ({ state, lastState }: Json<V1ContainerStatus>): number | undefined => {
    const { exitCode, reason = '', finishedAt } = state?.terminated ?? lastState?.terminated ?? {};
    return exitCode && !LOST_WITH_HOST.includes(reason) ? (timeOf(finishedAt) ?? 0) : undefined;
  };
  const isCrashing = (each: Json<V1ContainerStatus>): boolean =>
    !each.ready && (crashOf(each) !== undefined || CANNOT_RUN.includes(each.state?.waiting?.reason ?? ''));
  const isCreating = statuses.length === 0 || statuses.some(({ state }) => state?.waiting);
  const crashes = statuses.flatMap((each) => crashOf(each) ?? []);
  return {
    containers: statuses.some(isCrashing) ? 'crashing' : isCreating ? 'creating' : undefined,
    crashedAtMs: crashes.length > 0 ? Math.max(...crashes) : undefined,
  };
}

function timeOf(text: string | null | undefined): number | undefined {
  return text ? Date.parse(text) : undefined;
}

export function viewBudget({ metadata, spec, status }: RawBudget): BudgetView {
  const isCurrent = status !== undefined && status.observedGeneration === metadata.generation;
  const disruptionsAllowed = isCurrent ? status.disruptionsAllowed : 0;
  return {
    namespace: metadata.namespace ?? '',
    name: metadata.name,
    resourceVersion: metadata.resourceVersion,
    selector: spec.selector,
    disruptionsAllowed,
    immovable: isCurrent && disruptionsAllowed === 0 && status.currentHealthy >= status.expectedPods,
    hasOperator: OPERATOR_BUDGET.test(metadata.name) || metadata.ownerReferences?.some(({ controller }) => controller),
  };
}

export function viewAttachment({ metadata, spec }: RawAttachment): AttachmentView {
  return { node: spec.nodeName, volume: spec.source.persistentVolumeName ?? metadata.name };
}

function resourcesOf(parts: (Quantities | undefined)[]): Resources {
  const sum = (name: keyof Resources): number => parts.reduce((total, part) => total + quantity(part?.[name]), 0);
  return { cpu: sum('cpu'), memory: sum('memory') };
}
