import type { Labels } from '../../model/kube/objects.js';
import type { LabelSelector } from '../../model/kube/selector.js';
import type { Revision } from './facts.js';

/** What the pool was promised. */
export interface RefereeOptions {
  /** Nodes that ever had these labels are the referee's business. */
  nodeSelector: Labels;
  maxUnavailable: number;
  /** By default, NotReady. */
  countAsUnavailable?: readonly ('NotReady' | 'Cordoned')[];
  /** By default, 2. */
  haltAfterFailures?: number;
  minReadySeconds?: number;
  skipPods?: readonly LabelSelector[];
  /** Zones are checked only when this is given. */
  topologyKey?: string;
  secrets?: readonly string[];
  /** Nothing else deletes pods here, so one that leaves a draining node without an eviction is our doing. */
  podsLeaveOnlyByEviction?: boolean;
  /** A grant cannot be seen from outside. This is the longest that its cordon may take to follow. */
  grantLagMs?: number;
  /** A write to one object cannot be conditional on another. This is the longest that it may take to follow its check. */
  writeLagMs?: number;
}

/** What the cluster does not show. Note what allows more before doing it, and what allows less once it has taken hold. */
export type Note =
  | { kind: 'budget'; maxUnavailable: number }
  /** No permission may be written until `open`. `unknown`: because something cannot be reached. */
  | { kind: 'closed'; unknown?: boolean }
  | { kind: 'open' }
  /** `uncordon`: an admin lifts the node's cordon. */
  | { kind: 'retry' | 'skip' | 'uncordon'; node: string }
  /** A new image, a new rollout or a rollback. Failures do not halt a rollback. `newImage`: it is about to change. */
  | { kind: 'retarget'; rollback?: boolean; newImage?: boolean }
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
