import type { V1Node, V1Pod, V1PodDisruptionBudget, V1VolumeAttachment } from '@kubernetes/client-node';
import type { BootcNode } from '../../model/api/bootc-node.js';
import type { BudgetView, NodeView, PodView, Resources } from '../../model/kube/cluster.js';
import { findCondition, isTrue, type Stored } from '../../model/kube/objects.js';
import { FIELD_MANAGERS } from '../../model/api/names.js';
import { quantity, tolerates } from '../../model/kube/placement.js';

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

const CORDON_TAINT = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
const SCALE_DOWN_TAINTS = ['ToBeDeletedByClusterAutoscaler', 'karpenter.sh/disrupted'];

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
    retiring: metadata.deletionTimestamp !== undefined || taints.some(({ key }) => SCALE_DOWN_TAINTS.includes(key)),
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
    pending: status.phase === 'Pending',
    finished: status.phase === 'Succeeded' || status.phase === 'Failed',
    deletionMs: metadata.deletionTimestamp === undefined ? undefined : Date.parse(metadata.deletionTimestamp),
    mirror: metadata.annotations?.['kubernetes.io/config.mirror'] !== undefined,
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
  };
}

export function viewAttachment({ metadata, spec }: RawAttachment): AttachmentView {
  return { node: spec.nodeName, volume: spec.source.persistentVolumeName ?? metadata.name };
}

function resourcesOf(parts: (Quantities | undefined)[]): Resources {
  const sum = (name: keyof Resources): number => parts.reduce((total, part) => total + quantity(part?.[name]), 0);
  return { cpu: sum('cpu'), memory: sum('memory') };
}
