import type { RequestRecord } from '../api/requests.js';
import type { ResolvedImage } from '../image/image.js';
import type { ImageDetails } from '../image/details.js';
import { listSome, plural } from '../text/text.js';
import { NODE_REMEDIES, POOL_REMEDIES } from './reasons.js';

export type Phase =
  'Verifying' | 'Rolling' | 'Paused' | 'Waiting' | 'Halted' | 'RollingBack' | 'Succeeded' | 'RolledBack' | 'Aborted';

export type FinalPhase = Extract<Phase, 'Succeeded' | 'RolledBack' | 'Aborted'>;

export const HALT_REASONS = [
  'TooManyFailures',
  'FailedNodes',
  'NodesLost',
  'WorkloadFailed',
  'HookFailed',
  'AnalysisFailed',
  'RollbackBlocked',
  'NodeConflict',
] as const;
export const APPROVAL_REASONS: readonly Reason[] = ['Approval', 'ImageApproval', 'Gate'];
export const POOL_REASONS = Object.keys(POOL_REMEDIES) as readonly (keyof typeof POOL_REMEDIES)[];
export const NODE_REASONS = Object.keys(NODE_REMEDIES) as readonly (keyof typeof NODE_REMEDIES)[];

export type Reason = (typeof POOL_REASONS)[number] | (typeof NODE_REASONS)[number];

export const MAX_NODES_IN_WAIT = 20;

export interface Cause {
  reason: Reason;
  message: string;
  /** The nodes that its remedies are for, in a wait of the whole pool. Capped. */
  nodes?: string[];
}

/** Times in a status are RFC 3339. */
export interface Wait extends Cause {
  since: string;
}

/** Who asked for something, and why. */
export interface Attribution {
  by?: string;
  reason?: string;
}

export interface Pause extends Attribution {
  /** Set if the hub of this fleet paused the pool, and nobody else has. */
  fleet?: string;
}

export interface Notice {
  at: string;
  level: 'info' | 'warning';
  message: string;
}

/** Where a node's workflow is. From `Draining` on, the node holds a slot. */
export type NodePhase =
  'Staging' | 'Staged' | 'Draining' | 'Drained' | 'Rebooting' | 'Verifying' | 'Failed' | 'Releasing';

export interface NodeStatus {
  name: string;
  phase: NodePhase | 'Pending' | 'PutOff' | 'Done' | 'Skipped';
  holdsSlot: boolean;
  /** It is no longer in the pool, and its workflow is still seeing to it. */
  hasLeft?: true;
  wait?: Wait;
  /** When a node that was put off is tried again unasked. */
  retryAt?: string;
  batch?: number;
  /** What it ran before this rollout changed it. */
  previousImage?: string;
}

/** Each member is in exactly one count besides `total`. */
export interface Counts {
  total: number;
  done: number;
  pending: number;
  staging: number;
  staged: number;
  /** In a slot, and not failed. */
  active: number;
  failed: number;
  putOff: number;
  skipped: number;
}

/** A node that counts against a budget of the whole cluster. */
export interface Holder {
  node: string;
  /** The pool that has it out, or whose turn is next. */
  pool?: string;
  reason: 'Slot' | 'Next' | 'NotReady' | 'Rebooting' | 'StaticPods' | 'Cordoned' | 'Maintenance';
}

/** A BootcDisruptionBudget, or the control plane's quorum, at one moment. */
export interface BudgetUsage {
  name: string;
  nodeCount: number;
  limit: number;
  used: number;
  holders: Holder[];
  zones: string[];
}

/** `total` is for a list that was capped. */
export function describeHolders(holders: readonly Holder[], total = holders.length): string {
  return listSome(holders.map(describeHolder), 5, total);
}

function describeHolder({ node, pool = 'unknown', reason }: Holder): string {
  const words: Partial<Record<Holder['reason'], string>> = {
    Slot: `pool ${pool}`,
    Next: `next, for pool ${pool}`,
    StaticPods: 'a static pod is not Ready',
  };
  return `${node} (${words[reason] ?? reason})`;
}

/** A `release` hook that was given up, so that what an earlier hook began may still be in force. */
export interface FailedHook {
  node: string;
  message: string;
}

/** The answer to the `status` query. */
export interface RolloutStatus {
  pool: string;
  /** The run ID of the rollout's first run. */
  rolloutId: string;
  phase: Phase;
  image: { ref: string; digest?: string };
  /** Of `nextImage` if there is one, else of `image`. Unset until the registry has been asked, and in a rollback. */
  imageDetails?: ImageDetails;
  /** While nodes catch up on `image`: the newer one, which is what `approve` releases. */
  nextImage?: { digest: string; isApproved: boolean };
  /** Set in a rollback. */
  isRollback?: true;
  rebootId?: string;
  startedAt: string;
  estimatedFinish?: string;
  /** When the next window opens, while none is open. */
  nextWindow?: string;
  /** When the last `expedite` for this image runs out, or ran out. */
  expeditedUntil?: string;
  waits: Wait[];
  counts: Counts;
  slots: { used: number; limit: number };
  /** The cluster's budgets that select its nodes, while it is taking nodes out. Their `holders` are capped. */
  budgets?: BudgetUsage[];
  /** `index` counts from 0. Unset when the pool has no batches, and after the last. */
  batch?: { index: number; count: number; size?: number };
  /** Failed, held-up, put-off, active and staging nodes, in that order. Capped; `counts` is not. */
  nodes: NodeStatus[];
  /** Selected nodes that another pool owns. Capped. */
  conflicts: { node: string; pool: string }[];
  /** Selected nodes that joined after the limit on joiners was reached. They are left for the next rollout. */
  lateJoiners?: number;
  /** The latest requests and what came of them, bad payloads included. */
  notices: Notice[];
  /** The last 50 requests with their authors and answers, oldest first. Unset until there is one. */
  requests?: RequestRecord[];
  /** Set while the `pause` signal is in force. */
  pause?: Pause & { since: string };
  /** Set once the rollout has ended, however it ended. */
  summary?: RolloutSummary;
  /** Why the rollout was refused. It then has no summary, and its phase stays `Verifying`. */
  refusal?: string;
}

/** Nodes by the image that they ran before. */
export interface NodeGroup {
  previousImage: string;
  nodes: string[];
}

/** Selected nodes that do not run what they should. */
export interface Difference {
  nodes: string[];
  /** Such as "Still on the rejected image". */
  problem: string;
  /** What would mend it. */
  command: string;
}

export interface RolloutSummary {
  pool: string;
  phase: FinalPhase;
  /** The target. After a rollback, the image that was rejected. */
  image?: ResolvedImage;
  rejectedDigest?: string;
  rebootId?: string;
  startedAt: string;
  finishedAt: string;
  counts: Counts;
  /** Nodes that were permitted to reboot. */
  changed: NodeGroup[];
  /** Skipped on request, or rolled back by hand. */
  skipped: string[];
  /** Failed after their permission. The next rollout adopts them. */
  leftCordoned: string[];
  /** Nodes that keep something of ours, such as a cordon or a staged image, because the API server refused its undo. */
  refused?: { node: string; message: string }[];
  failedHooks?: FailedHook[];
  /** Nodes that a rollback could not return. */
  unreached: string[];
  /** Skipped nodes are left out. If there are any, the rollout has not done all that it was asked. Unset in 0.1.0. */
  differences?: Difference[];
  conflicts: { node: string; pool: string }[];
  message: string;
}

/** The memo `outcome` of a closed rollout, which lists can show with no worker running. */
export type RolloutOutcome = Pick<RolloutSummary, 'phase' | 'counts' | 'message' | 'startedAt'> & {
  ref: string;
  digest?: string;
  /** Also the digest for each architecture, which is what hosts report. Unset in 0.1.0. */
  digests?: string[];
};

/** The answer to the `status` query of a node's workflow. */
export interface NodeWorkflowStatus {
  name: string;
  pool: string;
  phase: NodePhase;
  wait: Wait;
  image: string;
  previousImage?: string;
  evictions: number;
  /** Each phase lasts until the next begins. Capped. */
  phases: { phase: NodePhase; at: string }[];
}

/** The released name of that type. */
export type NodeStory = NodeWorkflowStatus;

export function timestamp(ms: number): string {
  return new Date(ms).toISOString();
}

export function describePause({ by, reason }: Attribution): string {
  return `Paused${by ? ` by ${by}` : ''}${reason ? `: ${reason}` : '.'}`;
}

/** It does not say that they are still running, because one that was aborted or rolled back also holds the pool. */
export function dependencyOn(pools: readonly string[]): Cause {
  return { reason: 'Dependency', message: `It waits until the update of pool ${listSome(pools)} has succeeded.` };
}

/** A wait keeps its start for as long as its reason stays the same. */
export function waitFor<Why extends string = Reason>(
  cause: Omit<Cause, 'reason'> & { reason: Why },
  nowMs: number,
  earlier?: { reason: string; since: string },
): Omit<Wait, 'reason'> & { reason: Why } {
  const since = earlier?.reason === cause.reason ? earlier.since : timestamp(nowMs);
  return { reason: cause.reason, message: cause.message, ...(cause.nodes && { nodes: cause.nodes }), since };
}

/** The `type` of the ApplicationFailure with which a rollout, or an update, is refused. */
export type Refusal =
  | 'InvalidSpec'
  | 'WrongWorkflowId'
  | 'ClusterNotReady'
  | 'NoMembers'
  | 'ImageError'
  | 'Closing'
  | 'NodeConflict'
  | 'WrongCluster'
  | 'ClusterUnreachable';

/** Nodes that would be listed, were there room for more than `shown`. */
export function countUnlisted({ failed, putOff, active, staging }: Counts, shown: number): number {
  return Math.max(0, failed + putOff + active + staging - shown);
}

export function describeLateJoiners({ lateJoiners }: Pick<RolloutStatus, 'lateJoiners'>): string | undefined {
  return lateJoiners ? `Left for the next rollout: ${plural(lateJoiners, 'node')} that joined late.` : undefined;
}

export function describeNextImage({ nextImage }: Pick<RolloutStatus, 'nextImage'>): string | undefined {
  if (!nextImage) return undefined;
  const standing = nextImage.isApproved ? 'is approved, and comes next' : 'needs approval';
  return `Nodes are catching up. The new image ${nextImage.digest} ${standing}.`;
}

/** It names the digest, as the tag may move again before someone runs it. */
export function approvalCommand({ pool, nextImage }: Pick<RolloutStatus, 'pool' | 'nextImage'>): string | undefined {
  return nextImage && !nextImage.isApproved ? `bootc-rollout approve ${pool} --digest ${nextImage.digest}` : undefined;
}
