import type { Labels } from '../../model/kube/objects.js';
import type { LabelSelector } from '../../model/kube/selector.js';
import type { Revision } from './facts.js';

/** The pool's settings that the rules are checked against. */
export interface RefereeOptions {
  /** The referee checks every node that ever had these labels. */
  nodeSelector: Labels;
  maxUnavailable: number;
  /** By default, NotReady. */
  countAsUnavailable?: readonly ('NotReady' | 'Cordoned')[];
  /** By default, 2. */
  haltAfterFailures?: number;
  minReadySeconds?: number;
  /** By default, 120. */
  failureGraceSeconds?: number;
  /** By default, 1800. */
  rebootTimeoutSeconds?: number;
  /** Batches are checked only when this is given. The last takes the rest. */
  batches?: readonly { size?: number; soakSeconds?: number }[];
  /** A rollback with no note is checked only when this is given. Otherwise note each one. */
  onFailure?: 'Halt' | 'Rollback';
  /** A pod that takes longer to be Ready is unhealthy. Unless this is given, only one that crashes is. */
  longestPodStartMs?: number;
  skipPods?: readonly LabelSelector[];
  /** Zones are checked only when this is given. */
  topologyKey?: string;
  secrets?: readonly string[];
  /** Nothing else deletes pods here, so one that leaves a draining node without an eviction is our doing. */
  podsLeaveOnlyByEviction?: boolean;
  /** The longest time from a slot's grant, which the cluster does not show, to the cordon. */
  grantLagMs?: number;
  /** The longest time from checking one object to writing another, which Kubernetes cannot do atomically. */
  writeLagMs?: number;
}

/** What the product has said about the selected nodes. `claims.ts` makes these. */
export interface Claim {
  kind: 'claim';
  source: string;
  madeAtMs: number;
  /** In place of the referee's, for a pool whose selector has changed. */
  nodeSelector?: LabelSelector;
  /** The digests of one image, as is `noneRuns`. */
  allRun?: readonly string[];
  noneRuns?: readonly string[];
  /** Nodes that it names as skipped, or as another pool's. */
  leftOut?: readonly string[];
  /** Nodes that it admits are on the wrong image. */
  differing?: readonly string[];
  done?: number;
  deployedDigest?: string;
}

/** What the cluster does not show. Note a relaxation before making it, and a restriction once it is in effect. */
export type Note =
  | { kind: 'budget'; maxUnavailable: number }
  /** No permission may be written until `open`. `unknown`: because something cannot be reached. */
  | { kind: 'closed'; unknown?: boolean }
  | { kind: 'open' }
  /** `uncordon`: an admin lifts the node's cordon. */
  | { kind: 'retry' | 'skip' | 'uncordon'; node: string }
  /** A new image, a new rollout or a rollback. Failures do not halt a rollback. `newImage`: it is about to change. */
  | { kind: 'retarget'; rollback?: boolean; newImage?: boolean; newRollout?: boolean }
  /** The pool's workflow is about to be reset. It forgets failures and skips, and a permit that is on its way. */
  | { kind: 'reset' }
  /** A `resume` that dismisses the workloads which are unhealthy now. */
  | { kind: 'dismiss' }
  /** An analysis or a hook is about to fail this image. */
  | { kind: 'blame'; digest: string }
  | Claim
  | { kind: 'text'; source: string; text: string };

export type TimedNote = Note & Revision;

export interface Violation {
  /** The number of the safety rule. */
  rule: number;
  node: string;
  message: string;
}

export interface EndState {
  /** The rollout is over, so nothing of ours may be left. */
  ended?: boolean;
  /** The nodes that its summary says it left cordoned. */
  leftCordoned?: readonly string[];
}
