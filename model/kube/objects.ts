import { clip } from '../text/text.js';

/** The parts of Kubernetes objects that we read. */

const MAX_MESSAGE_LENGTH = 2_000;

export type Labels = Record<string, string>;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ManagedFields {
  manager?: string;
  operation?: string;
  fieldsV1?: Record<string, unknown>;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Labels;
  annotations?: Labels;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFields[];
}

export interface KubeObject {
  metadata: ObjectMeta;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
  lastHeartbeatTime?: string;
}

export interface Taint {
  key: string;
  value?: string;
  effect: string;
}

export interface Toleration {
  key?: string;
  operator?: string;
  value?: string;
  effect?: string;
}

export function findCondition(conditions: readonly Condition[] | undefined, type: string): Condition | undefined {
  return conditions?.find((condition) => condition.type === type);
}

export function isTrue(conditions: readonly Condition[] | undefined, type: string): boolean {
  return findCondition(conditions, type)?.status === 'True';
}

/** RFC 3339 in whole seconds, as the API server writes it. */
export function kubeTime(epochMs: number): string | undefined {
  return Number.isNaN(epochMs) ? undefined : new Date(epochMs).toISOString().replace(/\.\d+Z$/, 'Z');
}

type MakeCondition = (
  type: string,
  holds: boolean,
  why: { reason: string; message: string },
) => Condition & { status: 'True' | 'False' };

/** Makes an object's next conditions. Each keeps its transition time for as long as its status stays the same. */
export function conditionMaker(
  object: { metadata: { generation?: number }; status?: { conditions?: readonly Condition[] } },
  nowMs: number,
): MakeCondition {
  return (type, holds, { reason, message }) => {
    const status = holds ? 'True' : 'False';
    const before = findCondition(object.status?.conditions, type);
    return {
      type,
      status,
      reason,
      message: clip(message, MAX_MESSAGE_LENGTH),
      observedGeneration: object.metadata.generation,
      lastTransitionTime: (before?.status === status && before.lastTransitionTime) || kubeTime(nowMs),
    };
  };
}
