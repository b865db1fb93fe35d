import { findCondition, isTrue, type Condition, type KubeObject } from '../kube/objects.js';
import { POOL_LABEL } from './names.js';

/** bootc-operator's BootcNode. Fields that it lacks are optional and marked "ours". */
export interface BootcNode extends KubeObject {
  spec: BootcNodeSpec;
  status?: BootcNodeStatus;
}

export interface SecretRef {
  name: string;
  namespace: string;
}

export interface BootcNodeSpec {
  /** `repository@digest`. */
  desiredImage: string;
  /** `Booted` is the permission for one reboot. */
  desiredImageState: 'Staged' | 'Booted';
  pullSecretRef?: SecretRef;
  pullSecretHash?: string;
  /** Ours. */
  rebootPolicy?: 'RebootOnly' | 'AllowSoftReboot';
  /** Ours. */
  requireSignature?: boolean;
  /** Ours. While it differs from `status.rebootId`, `Booted` reboots even a host that runs the desired image. */
  rebootId?: string;
}

export interface ImageStatus {
  image: string;
  imageDigest: string;
  version?: string;
  timestamp?: string;
  architecture?: string;
  softRebootCapable?: boolean;
  incompatible?: boolean;
  /** Ours. On the staged entry: a reboot that we did not ask for will not apply it. */
  downloadOnly?: boolean;
}

export interface BootcNodeStatus {
  observedGeneration?: number;
  booted?: ImageStatus;
  staged?: ImageStatus;
  rollback?: ImageStatus;
  conditions?: Condition[];
  /** Ours. The kernel's boot ID when the report was made. */
  bootId?: string;
  /** Ours. The last `spec.rebootId` for which the host has rebooted. */
  rebootId?: string;
  /** Ours. The host asks for a reboot, for a reason other than an image that we staged. */
  rebootRequired?: boolean;
  /** Ours. */
  bootcVersion?: string;
  /** Ours. */
  backend?: 'ostree' | 'composefs';
  /** Ours. Present during a pull. */
  download?: { bytes: number; bytesTotal: number };
}

export type DaemonActivity = 'Idle' | 'Staging' | 'Staged' | 'Rebooting';

/** bootc-operator marks its BootcNodes with an owner reference instead of the label. */
export function poolOf(bootcNode: BootcNode): string | undefined {
  const { labels, ownerReferences } = bootcNode.metadata;
  return labels?.[POOL_LABEL] ?? ownerReferences?.find((owner) => owner.kind === 'BootcNodePool')?.name;
}

export function digestIn(reference: string): string | undefined {
  const at = reference.indexOf('@');
  return at < 0 ? undefined : reference.slice(at + 1);
}

/** A host reports the per-architecture digest, and an index digest only inside the reference that it was given. */
export function hasDigest(entry: ImageStatus | undefined, digests: readonly string[]): boolean {
  return (
    entry !== undefined && digests.some((digest) => digest === entry.imageDigest || digest === digestIn(entry.image))
  );
}

export function reportIsCurrent(bootcNode: BootcNode): boolean {
  return bootcNode.status?.observedGeneration === bootcNode.metadata.generation;
}

export function daemonIs(activity: DaemonActivity, bootcNode: BootcNode): boolean {
  return findCondition(bootcNode.status?.conditions, 'Idle')?.reason === activity;
}

/** The message of the daemon's Degraded condition, if that is true. */
export function degradation(bootcNode: BootcNode): string | undefined {
  const conditions = bootcNode.status?.conditions;
  if (!isTrue(conditions, 'Degraded')) return undefined;
  return findCondition(conditions, 'Degraded')?.message || 'no cause given';
}
