import { digestIn } from '../model/api/bootc-node.js';
import type { ResolvedImage } from '../model/image/image.js';
import { conditionMaker } from '../model/kube/objects.js';
import { bootedImage } from '../model/node/predicates.js';
import type { PoolMemory, PoolResourceStatus } from '../model/api/pool-status.js';
import { timestamp } from '../model/status/status.js';
import type { PoolResource } from '../starter/pool-resources.js';
import { conditionsOf, type NodesByState } from './conditions.js';
import { allRun, stateOf, type Membership } from './membership.js';
import { isTag, type ValidPool } from './dependencies.js';
import { promotionToPublish } from './promotion.js';
import { rolloutToPublish } from './published-rollout.js';
import { isRejected, targetIn } from './memory.js';
import { nextLookupMs, type OpenRollout, type Snapshot } from './snapshot.js';
import { asStored } from './stored-status.js';

export interface StatusInputs {
  snapshot: Snapshot;
  /** Unset while the spec is invalid. */
  valid?: ValidPool;
  invalid?: string;
  /** The fleet that has yet to promote any image to the pool. There is no valid spec until it has. */
  awaitsFleet?: string;
  memory: PoolMemory;
  membership: Membership;
  open?: OpenRollout;
  /** A rollout is due, whether or not it may start. */
  hasWork: boolean;
}

export function statusOf(inputs: StatusInputs): PoolResourceStatus {
  const { snapshot, valid, memory, membership } = inputs;
  const { metadata } = snapshot.resource;
  const target = targetIn(memory, valid);
  const byState = groupByState(membership, target);
  const deployedDigest = deployedDigestOf(inputs, target);
  return asStored({
    observedGeneration: metadata.generation,
    targetDigest: target?.digest,
    deployedDigest,
    updateAvailable: target !== undefined && target.digest !== deployedDigest,
    nextTagResolutionTime: nextLookupTime(inputs),
    nodeCount: membership.members.length,
    updatedCount: byState.UpToDate.length,
    updatingCount: byState.Staging.length + byState.Staged.length + byState.Rebooting.length,
    degradedCount: byState.Degraded.length,
    conditions: conditionsOf(inputs, byState),
    promotion: promotionToPublish(inputs),
    rollout: rolloutToPublish(inputs),
    memory,
  });
}

function deployedDigestOf({ snapshot, memory, membership }: StatusInputs, target?: ResolvedImage): string | undefined {
  const { members } = membership;
  const deployed = [target, ...(memory.approvedImages ?? [])].find((image) => image && allRun(members, image));
  if (deployed) return deployed.digest;
  // The nodes may have gone back to an image that no rollout of ours gave them.
  const booted = new Set(members.map(({ bootc }) => digestIn(bootedImage(bootc) ?? '')));
  const [common] = target && isRejected(memory, target) && booted.size === 1 ? booted : [];
  const before = snapshot.resource.status?.deployedDigest;
  return common ?? (before && memory.rejectedDigests?.includes(before) ? undefined : before);
}

/** Only fields that bootc-operator's CRD keeps, or each pass would find the stored status different. */
export function foreignCrdStatus(resource: PoolResource, nowMs: number): PoolResourceStatus {
  const condition = conditionMaker(resource, nowMs);
  const message =
    "The CRD bootcnodepools.node.bootc.dev drops status.memory, as bootc-operator's does, so nothing is rolled out. " +
    'Run: kubectl apply --server-side --force-conflicts -f deploy/crds/';
  const why = { reason: 'IncompatibleCRD', message };
  const conditions = [
    condition('UpToDate', false, { ...why, reason: 'Paused' }),
    condition('Degraded', true, why),
    condition('Ready', false, why),
    condition('Reconciling', false, why),
    condition('Stalled', true, why),
  ];
  return asStored({ ...resource.status, observedGeneration: resource.metadata.generation, conditions });
}

/** Unset while the pool is idle: keeping it current takes a write at every lookup, and an idle pool writes nothing. */
function nextLookupTime({ snapshot, valid, memory, open }: StatusInputs): string | undefined {
  const { resource, nowMs, tagIntervalMs } = snapshot;
  const isOnSchedule = valid && isTag(valid.pool.spec.image.ref) && !valid.digestSource && !memory.lookupProblem;
  if (!open || !isOnSchedule) return undefined;
  // A stored time that is still ahead is kept, or replicas whose clocks differ would keep overwriting each other.
  const promised = resource.status?.nextTagResolutionTime;
  return promised && Date.parse(promised) > nowMs ? promised : timestamp(nextLookupMs(nowMs, tagIntervalMs));
}

function groupByState({ members }: Membership, target: ResolvedImage | undefined): NodesByState {
  const byState: NodesByState = { UpToDate: [], Pending: [], Staging: [], Staged: [], Rebooting: [], Degraded: [] };
  for (const member of members) byState[stateOf(member, target)].push(member.name);
  return byState;
}
