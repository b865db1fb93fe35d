/** The controller's part in a pool that follows a fleet. */
import { hasDigest } from '../model/api/bootc-node.js';
import { amountOf } from '../model/api/pool.js';
import type { PoolMemory, PoolResourceStatus } from '../model/api/pool-status.js';
import { digestsOf } from '../model/image/image.js';
import { hasLeftovers } from '../model/node/predicates.js';
import type { Machine } from '../model/pool/planner/draft.js';
import { listSome } from '../model/text/text.js';
import { runs, type Membership } from './membership.js';
import { isSkipped, targetIn } from './memory.js';
import type { StatusInputs } from './status.js';

/** Nodes may always catch up on the image that the whole pool runs. Any other must be promoted by the fleet. */
export function isReleased(memory: PoolMemory, { members }: Membership, digest: string | undefined): boolean {
  const { promotion, approvedImages: [approved] = [] } = memory;
  const isPromoted = digest === promotion?.digest;
  if (isPromoted && !promotion?.stageOnly) return true;
  if (!approved || digest !== approved.digest) return false;
  // To bring back the nodes that have gone on to a later image is a promotion like any other.
  const hasLeftIt = (member: Machine): boolean =>
    !runs(member.bootc, approved) && hasDigest(member.bootc?.status?.rollback, digestsOf(approved));
  return !isPromoted || !members.some((member) => hasLeftIt(member) && !isSkipped(memory, member));
}

/** It is written together with the conditions, so a hub that finds its request here knows that they are about it. */
export function promotionToPublish({ valid, memory, membership, open }: StatusInputs): PoolResourceStatus['promotion'] {
  if (!valid?.fleet || !memory.promotion) return undefined;
  const { members } = membership;
  const target = targetIn(memory, valid);
  const booted = members.filter((member) => target && runs(member.bootc, target) && !isSkipped(memory, member));
  // A rollout judges the nodes that it takes out, and until the image is approved all that run it.
  const isAtRest = ({ node, bootc }: Machine): boolean =>
    !open || (target?.digest === memory.approvedImages?.[0]?.digest && !hasLeftovers(node, bootc));
  const down = booted
    .filter((each) => isAtRest(each) && !each.node.ready && !each.node.retiring)
    .map(({ name }) => name);
  const limit = Math.min(booted.length, amountOf(valid.pool.spec.rollout.haltAfterFailures, members.length));
  const unhealthy = down.length > 0 && down.length >= limit ? `NotReady: ${listSome(down)}.` : undefined;
  return { ...memory.promotion, bootedCount: booted.length, unhealthy };
}
