import type { z } from 'zod';
import { findCondition, isTrue, type Condition, type KubeObject } from '../kube/objects.js';
import { POOL_LABEL } from './names.js';
import type { bootcNodeSpecSchema, bootcNodeStatusSchema } from './schema/bootc-node.js';

/** bootc-operator's BootcNode. `schema/bootc-node.ts` defines and describes each field. */
export interface BootcNode extends KubeObject {
  spec: BootcNodeSpec;
  status?: BootcNodeStatus;
}

export interface SecretRef {
  name: string;
  namespace: string;
}

export type BootcNodeSpec = z.output<typeof bootcNodeSpecSchema>;
export type BootcNodeStatus = Omit<z.output<typeof bootcNodeStatusSchema>, 'conditions'> & { conditions?: Condition[] };
export type ImageStatus = NonNullable<BootcNodeStatus['booted']>;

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
