import type * as k8s from '@kubernetes/client-node/dist/gen/models/all.js';
import { clip } from '../text/text.js';

const MAX_MESSAGE_LENGTH = 2_000;

/** A type of the client library as the API server sends it: times are text, and free-form fields are unknown. */
export type Json<T> = unknown extends T
  ? Record<string, unknown>
  : T extends Date
    ? string
    : { [Key in keyof T]: Json<T[Key]> };

export type Labels = Record<string, string>;
export type Taint = Json<k8s.V1Taint>;
export type Toleration = k8s.V1Toleration;
/** Covers the conditions of nodes, pods and custom resources. */
export type Condition = Json<k8s.V1NodeCondition> & Pick<k8s.V1Condition, 'observedGeneration'>;
export type ObjectMeta = Json<k8s.V1ObjectMeta> & { name: string; uid: string; resourceVersion: string };

export interface KubeObject {
  metadata: ObjectMeta;
}

/** An object read from the API server, which always fills in its metadata and its spec. */
export type Stored<T extends { spec?: object }> = Omit<Json<T>, 'metadata'> & KubeObject & { spec: object };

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
