import type { RawNode, RawPod } from '../../adapters/kube/views.js';
import type { BootcNode } from '../../model/api/bootc-node.js';
import type { Condition, KubeObject, Labels } from '../../model/kube/objects.js';

/**
 * What the referee keeps of each object. It shares types with the product but no logic and no constants, so that a
 * mistake there is not repeated here.
 */

export interface NodeFacts {
  name: string;
  uid: string;
  labels: Labels;
  annotations: string[];
  taints: string[];
  ready: boolean;
  bootId?: string;
  cordoned: boolean;
  /** By an autoscaler, a preemption or a deletion. */
  isBeingRemoved: boolean;
  /** The concerns, such as `cordon` and `slot`, whose field managers own something. */
  ours: string[];
  ourAnnotations: string[];
}

export interface HostFacts {
  name: string;
  uid: string;
  nodeUid?: string;
  annotations: string[];
  /** The image and the reboot ID that the spec asks for. */
  desired: string;
  desiredDigest: string;
  /** Its manifest's, and its index's if it was given that. */
  bootedDigests: string[];
  permitted: boolean;
  allowsSoftReboot: boolean;
  reportIsCurrent: boolean;
  hasStagedDesired: boolean;
  runsDesired: boolean;
  hasReported: boolean;
  rebooting: boolean;
  degraded: boolean;
  bootId?: string;
}

export interface PodFacts {
  name: string;
  uid: string;
  node?: string;
  labels: Labels;
  /** Its controller. */
  workload?: string;
  daemonSet?: string;
  mirror: boolean;
  ready: boolean;
  crashing: boolean;
  finished: boolean;
  terminating: boolean;
  evicted: boolean;
  toleratesCordon: boolean;
}

/** A point in the cluster's history. The resource `version` gives the order, and `atMs` only measures durations. */
export interface Revision {
  version: number;
  atMs: number;
  /** Set if a broken watch may have held it up: it was written between this time and `atMs`. */
  earliestMs?: number;
}

export type ObjectChange<Facts> = Revision & { facts: Facts; gone?: boolean };

export type RecordedChange =
  | ({ kind: 'node' } & ObjectChange<NodeFacts>)
  | ({ kind: 'host' } & ObjectChange<HostFacts>)
  | ({ kind: 'pod' } & ObjectChange<PodFacts>);

const OUR_MANAGER = 'bootc-rollout/';
export const REMOVAL_TAINTS = [
  'ToBeDeletedByClusterAutoscaler',
  'karpenter.sh/disrupted',
  'cloud.google.com/impending-node-termination',
  'aws-node-termination-handler/spot-itn',
  'node.cloudprovider.kubernetes.io/shutdown',
];

function condition(conditions: Condition[] | undefined, type: string): Condition | undefined {
  return conditions?.find((each) => each.type === type);
}

function annotationsOf({ metadata }: KubeObject): string[] {
  return Object.keys(metadata.annotations ?? {});
}

export function nodeFacts(node: RawNode): NodeFacts {
  const { metadata, spec, status } = node;
  const ours = metadata.managedFields?.filter(({ manager }) => manager?.startsWith(OUR_MANAGER)) ?? [];
  const owned = ours.flatMap(({ fieldsV1 }) =>
    Object.keys((fieldsV1?.['f:metadata'] as Record<string, object> | undefined)?.['f:annotations'] ?? {}),
  );
  const taints = spec?.taints?.map(({ key }) => key) ?? [];
  return {
    name: metadata.name,
    uid: metadata.uid,
    labels: metadata.labels ?? {},
    annotations: annotationsOf(node),
    taints,
    ready: condition(status?.conditions, 'Ready')?.status === 'True',
    bootId: status?.nodeInfo?.bootID,
    cordoned: spec?.unschedulable === true,
    isBeingRemoved: metadata.deletionTimestamp !== undefined || taints.some((key) => REMOVAL_TAINTS.includes(key)),
    ours: ours.map(({ manager = '' }) => manager.slice(OUR_MANAGER.length)),
    ourAnnotations: owned.filter((key) => key.startsWith('f:')).map((key) => key.slice(2)),
  };
}

export function hostFacts(bootcNode: BootcNode): HostFacts {
  const { metadata, spec, status = {} } = bootcNode;
  const digest = spec.desiredImage.slice(spec.desiredImage.indexOf('@') + 1);
  const [isBooted = false, isStaged = false] = [status.booted, status.staged].map(
    (entry) => entry !== undefined && (entry.imageDigest === digest || entry.image.endsWith(`@${digest}`)),
  );
  const bootedDigests = [status.booted?.imageDigest, status.booted?.image.split('@')[1]].flatMap((each) => each ?? []);
  const owesReboot = spec.rebootId !== undefined && spec.rebootId !== status.rebootId;
  return {
    name: metadata.name,
    uid: metadata.uid,
    nodeUid: metadata.ownerReferences?.find(({ kind }) => kind === 'Node')?.uid,
    annotations: annotationsOf(bootcNode),
    desired: spec.rebootId === undefined ? spec.desiredImage : `${spec.desiredImage} (reboot ${spec.rebootId})`,
    desiredDigest: digest,
    bootedDigests: [...new Set(bootedDigests)],
    permitted: spec.desiredImageState === 'Booted',
    allowsSoftReboot: spec.rebootPolicy === 'AllowSoftReboot',
    reportIsCurrent: status.observedGeneration === metadata.generation,
    hasStagedDesired: isStaged || (isBooted && owesReboot),
    runsDesired: isBooted && !owesReboot,
    hasReported: status.booted !== undefined,
    rebooting: condition(status.conditions, 'Idle')?.reason === 'Rebooting',
    degraded: condition(status.conditions, 'Degraded')?.status === 'True',
    bootId: status.bootId,
  };
}

export function podFacts(pod: RawPod): PodFacts {
  const { metadata, spec, status } = pod;
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  const tolerations = spec.tolerations?.filter(({ effect }) => !effect || effect === 'NoSchedule') ?? [];
  return {
    name: `${metadata.namespace}/${metadata.name}`,
    uid: metadata.uid,
    node: spec.nodeName,
    labels: metadata.labels ?? {},
    workload: owner && `${metadata.namespace}/${owner.kind}/${owner.name}`,
    daemonSet: owner?.kind === 'DaemonSet' ? `${metadata.namespace}/${owner.name}` : undefined,
    mirror: annotationsOf(pod).includes('kubernetes.io/config.mirror'),
    ready: condition(status?.conditions, 'Ready')?.status === 'True',
    crashing: status?.containerStatuses?.some(({ state }) => state?.waiting?.reason === 'CrashLoopBackOff') ?? false,
    finished: status?.phase === 'Succeeded' || status?.phase === 'Failed',
    terminating: metadata.deletionTimestamp !== undefined,
    evicted: condition(status?.conditions, 'DisruptionTarget')?.reason === 'EvictionByEvictionAPI',
    toleratesCordon: tolerations.some(({ key }) => !key || key === 'node.kubernetes.io/unschedulable'),
  };
}
