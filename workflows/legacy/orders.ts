import type { SecretRef } from '../../model/api/bootc-node.js';
import type { DrainSpec, HookSpec, Pool, PoolSpec } from '../../model/api/pool.js';
import type { LabelSelector } from '../../model/kube/selector.js';
import type { Cause, NodePhase, NodeStory, Wait } from '../../model/status/status.js';

/** What a pool's workflow and a node's workflow tell each other. Each message is whole, so repeating one is harmless. */

export interface RolloutRef {
  pool: string;
  /** The run ID of the rollout's first run. */
  id: string;
  /** The UID of `kube-system`. */
  clusterUid: string;
}

export interface NodeRef {
  rollout: RolloutRef;
  name: string;
  uid: string;
}

export interface Target {
  /** `repository@digest`, for `desiredImage`. */
  image: string;
  /** Any of these means that the node has it. */
  digests: string[];
  rebootId?: string;
  /** The node is going back to what it ran before. */
  isRollback?: boolean;
}

/** The part of a pool's spec that one node needs. */
export interface NodeSettings {
  pullSecretRef?: SecretRef;
  rebootPolicy: PoolSpec['disruption']['rebootPolicy'];
  requireSignature: boolean;
  stageTimeoutSeconds: number;
  drainTimeoutSeconds: number;
  rebootTimeoutSeconds: number;
  checkTimeoutSeconds: number;
  minReadySeconds: number;
  drain: DrainSpec;
  blockingPods: LabelSelector[];
  beforeRebootChecks: string[];
  afterRebootChecks: string[];
  annotationPrefix: string;
  hooks: HookSpec[];
  /** Batches wait for the workloads that they evicted. */
  tracksWorkloads: boolean;
  liftsStartupTaint: boolean;
}

/**
 * Why a child must end: to give its slot back, because the rollout is over for it, because the node left the pool,
 * or because someone skipped it. Only `skip` cuts short a reboot that was permitted.
 */
export type Dismissal = 'yield' | 'abort' | 'leave' | 'skip';

export interface Permit {
  /** The child, and the `Drained` report of that child, that it answers. */
  ticket: number;
  report: number;
  /** When the window closes. */
  notAfterMs?: number;
}

export interface Instructions {
  /** Rises with each new target and each retry: the child starts over. */
  goal: number;
  target: Target;
  /** Once granted, it is held until the child ends. */
  slot: boolean;
  permit?: Permit;
  dismissal?: Dismissal;
}

export interface Orders extends Instructions {
  rolloutId: string;
  /** Tells a node's children apart. */
  ticket: number;
  sequence: number;
  settings: NodeSettings;
}

/** The node as it was before its reboot. */
export interface Baseline {
  bootId: string;
  bootcNodeUid: string;
  generation: number;
}

/** What a child must know when the node is not as an untouched one would be. */
export interface Inheritance {
  /** Its slot is for what an earlier rollout left on the node, and goes back if nothing is there. */
  leftovers?: boolean;
  /** An earlier child of this rollout was permitted a reboot from here. */
  permitted?: Baseline;
  failure?: Cause;
  /** It failed and has left the pool, and no image is expected of it. */
  isOnlySeenOut?: boolean;
}

export interface NodeInput {
  node: NodeRef;
  orders: Orders;
  inheritance?: Inheritance;
  /** Whether this namespace knows our search attributes. */
  searchable: boolean;
}

export type Ending =
  | { kind: 'updated' }
  /** It ran the target already. */
  | { kind: 'unchanged' }
  /** It is restored, and has not failed. */
  | { kind: 'returned' }
  | { kind: 'putOff'; cause: Cause }
  | { kind: 'leftCordoned'; cause: Cause }
  /** The Node was deleted or replaced. `unproven`: after its permission, and before it was well. */
  | { kind: 'gone'; unproven: boolean };

export interface Report {
  rolloutId: string;
  node: string;
  ticket: number;
  sequence: number;
  goal: number;
  phase: NodePhase;
  wait: Wait;
  /** It may have rebooted and has not been seen well since, so it cannot simply be uncordoned. */
  unproven: boolean;
  /** With `Drained`. `workloads` has the number of Ready pods that each evicted workload had. */
  drained?: { baseline: Baseline; previousImage: string; workloads: Record<string, number> };
  /** In the last report. */
  end?: { ending: Ending; story: NodeStory };
}

export function answers(permit: Permit | undefined, report: Pick<Report, 'ticket' | 'sequence'>): boolean {
  return permit?.ticket === report.ticket && permit.report === report.sequence;
}

export function nodeSettingsOf({ spec }: Pool): NodeSettings {
  const { rollout } = spec;
  return {
    pullSecretRef: spec.pullSecretRef,
    rebootPolicy: spec.disruption.rebootPolicy,
    requireSignature: spec.image.requireSignature,
    stageTimeoutSeconds: rollout.stageTimeoutSeconds,
    drainTimeoutSeconds: rollout.drainTimeoutSeconds,
    rebootTimeoutSeconds: rollout.rebootTimeoutSeconds,
    checkTimeoutSeconds: rollout.checkTimeoutSeconds,
    minReadySeconds: rollout.minReadySeconds,
    drain: rollout.drain,
    blockingPods: rollout.blockingPods,
    beforeRebootChecks: rollout.beforeRebootChecks,
    afterRebootChecks: rollout.afterRebootChecks,
    annotationPrefix: rollout.annotationPrefix,
    hooks: rollout.hooks.filter((hook) => hook.type === 'pre-drain' || hook.type === 'post-reboot'),
    tracksWorkloads: rollout.batches.length > 0,
    liftsStartupTaint: rollout.startupTaint,
  };
}
