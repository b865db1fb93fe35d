import type { SEARCH_ATTRIBUTES } from '../api/names.js';
import type { Instructions, NodeInput, NodeSettings } from '../node/orders.js';
import type { Refusal } from '../status/status.js';

/**
 * What passes between the pool's workflow and `reconcile`: events go in, and effects come out. Histories store the
 * effects, so each keeps its shape and its meaning. Everything that chooses them may change in any release.
 */

export type PoolEvent =
  | { kind: 'started'; manifest: unknown; options: unknown; workflowId: string; runId: string }
  /** The state comes from an earlier run, or from the code of an earlier release. Nothing is running for it. */
  | { kind: 'resumed' }
  | { kind: 'signal'; name: string; payload: unknown }
  | { kind: 'update'; id: number; manifest: unknown; options: unknown }
  | { kind: 'cancelled' }
  /** Someone has reset the workflow to this point, and its children may be far ahead of the state. */
  | { kind: 'reset' }
  /** An activity or a timer that was not cancelled. */
  | { kind: 'ended'; id: number; result?: unknown; failure?: Rejection }
  /** It has closed, or could not be started because the node has another workflow. */
  | { kind: 'childLost'; node: string; ticket: number; how: 'closed' | 'collided' };

/** Becomes an ApplicationFailure. */
export interface Rejection {
  type?: Refusal;
  message: string;
}

/** Chooses an activity's timeouts, retries and way of being cancelled. */
export type ActivityKind = 'write' | 'watch' | 'preflight';

export interface ActivityCall {
  activity: string;
  args: unknown[];
  summary: string;
}

export type Operation =
  ({ kind: 'activity'; as: ActivityKind } & ActivityCall) | { kind: 'timer'; ms: number; summary: string };

export type SearchValues = Partial<Record<keyof typeof SEARCH_ATTRIBUTES, string>>;

/** Orders for one node. With `start`, its workflow has yet to be started. */
export interface Delivery {
  node: string;
  orders: Instructions;
  start?: Omit<NodeInput, 'firstOrders'> & { summary: string; search?: SearchValues };
}

export type Effect =
  | (Operation & { id: number })
  | { kind: 'cancel'; id: number }
  /** Waits until the operations that were cancelled have stopped. */
  | { kind: 'awaitCancelled' }
  /** An activity whose end nothing depends on. */
  | ({ kind: 'notify' } & ActivityCall)
  /** The settings are the same for every node, and can be large, so they are recorded once. */
  | { kind: 'dispatch'; rolloutId: string; settings: NodeSettings; deliveries: Delivery[] }
  | { kind: 'reply'; id: number; result?: unknown; failure?: Rejection }
  | { kind: 'searchAttributes'; values: SearchValues }
  | { kind: 'memo'; values: Record<string, unknown> };

/** What the workflow does after the effects. */
export type Next =
  /** `batchMs` lets reports gather before the next call. A request never waits. */
  | { kind: 'wait'; batchMs: number }
  | { kind: 'again' }
  /** `quietSeconds` is how long to wait at most for a second in which no event arrives. */
  | { kind: 'continueAsNew'; manifest: unknown; quietSeconds: number }
  | { kind: 'complete' | 'cancel' }
  | { kind: 'fail'; failure: Rejection };

export interface ReconcileInput {
  state: object;
  events: PoolEvent[];
  nowMs: number;
  isHistoryLong: boolean;
}

export interface Decision {
  effects: Effect[];
  next: Next;
}

/** The size of the workflow's queue of events. */
export interface QueueSize {
  events: number;
  /** How many of those are requests. */
  requests: number;
}

/** The argument of a `reconcile` activity. */
export interface ReconcileCall extends ReconcileInput {
  seen: QueueSize;
}

/** Its result. That repeats `seen`, because a history does not record a local activity's argument. */
export interface RecordedDecision extends Decision {
  /** A merge patch to the state. */
  patch?: object;
  seen: QueueSize;
}
