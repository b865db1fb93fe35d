/** What a hub sees of a cluster: the status of its pools, cut down to what decides something or explains a wait. */
import { z } from 'zod';
import type { PoolResourceStatus } from '../api/pool-status.js';
import { findCondition, isTrue, type ObjectMeta } from '../kube/objects.js';
import { DEFAULT_GRACE_SECONDS } from '../pool/evidence.js';
import { isOrdinary } from '../status/ordinary-waits.js';
import { APPROVAL_REASONS, HALT_REASONS, type Reason, type RolloutStatus } from '../status/status.js';
import { clip, clipCause } from '../text/text.js';

/** For any text from a cluster, because each enters the hub's history. */
export const MAX_MESSAGE_LENGTH = 400;
/** The cluster's own reasons to reboot nothing now. */
const LOCAL_HOLDS: readonly Reason[] = [
  ...APPROVAL_REASONS,
  'Window',
  'Freeze',
  'WindowTooShort',
  'BudgetFreeze',
  'BudgetPaused',
  'NoBudget',
  'Paused',
  'PausedInSpec',
  'Dependency',
];
const IMAGE_FAULTS: readonly string[] = [
  'TooManyFailures',
  'FailedNodes',
  'WorkloadFailed',
  'AnalysisFailed',
  'RolledBack',
];

const poolView = z.object({
  name: z.string(),
  /** `Starting`: its controller has yet to act on what it was told. `Held`: by a rule of its own cluster. */
  state: z.enum(['Starting', 'Moving', 'Held', 'Ready', 'Suspect', 'Failed', 'Silent']),
  reason: z.string(),
  /** The promote request that this view answers. */
  promotion: z
    .object({ requestUid: z.string(), digest: z.string(), stageOnly: z.boolean(), isRejected: z.boolean() })
    .optional(),
  /** Set while one is open. */
  rollout: z
    .object({
      digest: z.string().optional(),
      isRollback: z.boolean(),
      isHalted: z.boolean(),
      /** It has a node out. */
      isBusy: z.boolean(),
      awaitsFleet: z.boolean(),
      pausedBy: z.enum(['fleet', 'other']).optional(),
    })
    .optional(),
  graceSeconds: z.number(),
  bootedCount: z.number(),
  nodeCount: z.number(),
  message: z.string(),
  /** The first node that waits for something unusual, such as a pod that blocks its drain. */
  node: z.object({ name: z.string(), reason: z.string(), message: z.string() }).optional(),
});

const clusterView = z.union([
  z.object({ uid: z.string(), pools: z.array(poolView) }),
  z.object({ problem: z.string() }),
]);

const observation = z.object({
  /** Which watch sent it. One that has been replaced may still be running. */
  watch: z.string(),
  attempt: z.number(),
  clusters: z.record(z.string(), clusterView),
});

export type PoolView = z.output<typeof poolView>;
export type ClusterView = z.output<typeof clusterView>;
export type Observation = z.output<typeof observation>;

export function parseObservation(payload: unknown): Observation | undefined {
  return observation.safeParse(payload).data;
}

export function blamesImage({ reason }: PoolView): boolean {
  return IMAGE_FAULTS.includes(reason);
}

/** The part of a view that is reported at once. The rest only informs people. */
export function milestonesOf(view: ClusterView): unknown {
  if ('problem' in view) return 'offline';
  const pools = view.pools.map(({ name, state, reason, promotion, rollout, bootedCount }) => [
    name,
    state,
    reason,
    promotion,
    rollout,
    bootedCount > 0,
  ]);
  return [view.uid, pools];
}

export interface ObservedPool {
  metadata: Pick<ObjectMeta, 'name' | 'generation'>;
  spec?: { image?: { fleet?: string }; dependsOn?: string[]; rollout?: { failureGraceSeconds?: number } };
  status?: PoolResourceStatus;
}

export function viewOfPool(pool: ObservedPool): PoolView {
  const { promotion, memory, rollout: latest, nodeCount = 0 } = pool.status ?? {};
  const open = latest?.summary ? undefined : latest;
  const isRejected = memory?.rejectedDigests?.includes(promotion?.digest ?? '') ?? false;
  const { state, reason, message } = stateOf(pool, open, isRejected);
  const node = open?.nodes.find(({ wait }) => wait && !isOrdinary(wait.reason));
  return {
    name: pool.metadata.name,
    state,
    reason: clip(reason, 64),
    message: clipCause(message, MAX_MESSAGE_LENGTH),
    promotion: promotion && {
      requestUid: promotion.requestUid,
      digest: promotion.digest,
      stageOnly: promotion.stageOnly,
      isRejected,
    },
    rollout: open && {
      digest: open.image.digest,
      isRollback: open.isRollback === true,
      isHalted: haltOf(open) !== undefined,
      isBusy: open.counts.active > 0,
      awaitsFleet: open.waits.some((wait) => wait.reason === 'Promotion'),
      pausedBy: open.pause && (isPausedByFleet(pool, open) ? 'fleet' : 'other'),
    },
    graceSeconds: pool.spec?.rollout?.failureGraceSeconds ?? DEFAULT_GRACE_SECONDS,
    bootedCount: promotion?.bootedCount ?? 0,
    nodeCount,
    node: node?.wait && {
      name: node.name,
      reason: node.wait.reason,
      message: clipCause(node.wait.message, MAX_MESSAGE_LENGTH),
    },
  };
}

type Standing = Pick<PoolView, 'state' | 'reason' | 'message'>;

function stateOf(pool: ObservedPool, open: RolloutStatus | undefined, isRejected: boolean): Standing {
  const { metadata, status } = pool;
  const ready = findCondition(status?.conditions, 'Ready');
  if (!ready || status?.observedGeneration !== metadata.generation)
    return { state: 'Starting', reason: 'NotObserved', message: 'Its controller has yet to see its spec.' };
  const { reason = '', message = '' } = ready;
  const { unhealthy, digest } = status?.promotion ?? {};
  if (reason === 'TemporalUnavailable') return { state: 'Silent', reason, message };
  if (isRejected) {
    const doing = open
      ? ['It is rolling the image back.', ...open.waits.map((wait) => wait.message)]
      : ['It rolled the image back.'];
    return { state: 'Failed', reason: 'RolledBack', message: doing.join(' ') };
  }
  if (reason === 'NodeDegraded') return { state: 'Suspect', reason, message };
  if (isTrue(status?.conditions, 'Stalled') && reason !== 'RolloutHalted') return { state: 'Failed', reason, message };
  const halt = open && haltOf(open);
  if (halt && (open.image.digest ?? digest) !== digest) return stateOfReplaced(pool);
  if (halt || reason === 'RolloutHalted')
    return { state: 'Failed', reason: halt?.reason ?? reason, message: halt?.message ?? message };
  if (unhealthy) return { state: 'Suspect', reason: 'NotReady', message: unhealthy };
  if (ready.status === 'True') return { state: 'Ready', reason, message };
  if (!open) return { state: reason === 'Dependency' ? 'Held' : 'Starting', reason, message };
  return stateOfRollout(pool, open);
}

/** A halt on an earlier image says nothing about this one, which the pool takes up after the pools before it. */
function stateOfReplaced({ spec }: ObservedPool): Standing {
  const message = 'It has halted on an earlier image, and has yet to take this one up.';
  return spec?.dependsOn?.length
    ? { state: 'Held', reason: 'Dependency', message }
    : { state: 'Starting', reason: 'RolloutHalted', message };
}

function stateOfRollout(pool: ObservedPool, open: RolloutStatus): Standing {
  const waits = open.waits.filter(
    ({ reason }) => reason !== 'Promotion' && !(reason === 'Paused' && isPausedByFleet(pool, open)),
  );
  const hold = waits.find(({ reason }) => LOCAL_HOLDS.includes(reason));
  if (hold && open.counts.active === 0) return { state: 'Held', reason: hold.reason, message: hold.message };
  if (open.nextImage) return { state: 'Held', reason: 'ImageApproval', message: 'The image needs approval.' };
  const isOnImage =
    open.phase !== 'Verifying' && !open.isRollback && open.image.digest === pool.status?.promotion?.digest;
  const { reason, message } = waits[0] ?? { reason: 'RolloutInProgress', message: 'The rollout is under way.' };
  return { state: isOnImage ? 'Moving' : 'Starting', reason, message };
}

/** The pause of a fleet that the pool used to follow is not this hub's to lift. */
function isPausedByFleet({ spec }: ObservedPool, { pause }: RolloutStatus): boolean {
  return pause?.fleet !== undefined && pause.fleet === spec?.image?.fleet;
}

function haltOf({ waits }: RolloutStatus): RolloutStatus['waits'][number] | undefined {
  return waits.find(({ reason }) => HALT_REASONS.some((halt) => halt === reason));
}
