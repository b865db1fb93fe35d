import type { SecretRef } from './bootc-node.js';
import type { LabelSelector } from '../kube/selector.js';

/** A pool after validation, with every default filled in. `schema/pool.ts` produces it. */
export interface Pool {
  apiVersion: 'node.bootc.dev/v1alpha1';
  kind: 'BootcNodePool';
  metadata: { name: string };
  spec: PoolSpec;
}

export interface PoolSpec {
  nodeSelector: LabelSelector;
  image: { ref: string; updatePolicy: 'Automatic' | 'Manual'; requireSignature: boolean };
  pullSecretRef?: SecretRef;
  disruption: { rebootPolicy: 'RebootOnly' | 'AllowSoftReboot' };
  dependsOn: string[];
  reboot?: RebootSpec;
  rollout: RolloutSpec;
}

export interface RebootSpec {
  id: string;
  onlyRequested: boolean;
  /** Each node keeps the image that it runs, whatever `image.ref` says. */
  keepImage: boolean;
}

/** A count, or a percentage such as `"25%"`. */
export type Amount = number | string;

export interface RolloutSpec {
  maxUnavailable: Amount;
  countAsUnavailable: ('NotReady' | 'Cordoned')[];
  maxStaging: Amount;
  paused: boolean;
  drainTimeoutSeconds: number;
  stageTimeoutSeconds: number;
  rebootTimeoutSeconds: number;
  checkTimeoutSeconds: number;
  minReadySeconds: number;
  haltAfterFailures: number;
  onFailure: 'Halt' | 'Rollback';
  order: 'Fastest' | 'Name' | 'OrderedReady';
  topologyKey: string;
  drain: DrainSpec;
  batches: BatchSpec[];
  batchPartition?: number;
  hooks: HookSpec[];
  windows: WindowSpec[];
  freezes: FreezeSpec[];
  gates: string[];
  blockingPods: LabelSelector[];
  beforeRebootChecks: string[];
  afterRebootChecks: string[];
  /** Goes before `before-reboot`, `after-reboot`, `reboot-paused` and `reboot-needed`. */
  annotationPrefix: string;
  analysis: AnalysisSpec[];
  /** Update nodes that carry the startup taint at once, then lift it. */
  startupTaint: boolean;
  /** Between rollouts, the controller reboots nodes that ask for it. */
  rebootOnRequest: boolean;
}

export interface DrainSpec {
  force: boolean;
  deleteEmptyDirData: boolean;
  waitForVolumeDetachSeconds: number;
  skipPods: LabelSelector[];
}

export interface BatchSpec {
  size?: Amount;
  soakSeconds: number;
  hooks: HookSpec[];
}

export type HookType =
  | 'initialize-rollout'
  | 'pre-batch-rollout'
  | 'post-batch-rollout'
  | 'finalize-rollout'
  | 'pre-drain'
  | 'post-reboot'
  | 'event';

export interface HookSpec {
  type: HookType;
  name: string;
  /** Exactly one of `url` and `urlFrom` is set. */
  url?: string;
  urlFrom?: SecretRef & { key: string };
  /** Each key of the Secret becomes a header. */
  headersFrom?: SecretRef;
  method: 'GET' | 'POST' | 'PUT';
  /** Unset accepts any 2xx. */
  expectedStatus?: number[];
  metadata?: Record<string, string>;
  timeoutSeconds: number;
  onFailure: 'Retry' | 'Halt';
}

export interface WindowSpec {
  start: string;
  length: string;
  timeZone: string;
}

export interface FreezeSpec {
  from: string;
  to: string;
}

export interface AnalysisSpec {
  name: string;
  address: string;
  /** PromQL. `{{updatedNodes}}` and `{{pendingNodes}}` become regular expressions that match those nodes' names. */
  query: string;
  min?: number;
  max?: number;
  intervalSeconds: number;
  headersFrom?: SecretRef;
}

/** Percentages round up. */
export function amountOf(amount: Amount, total: number): number {
  return typeof amount === 'number' ? amount : Math.ceil((Number.parseInt(amount, 10) * total) / 100);
}
