import { isDeepStrictEqual } from 'node:util';
import { daemonIs, degradation, type BootcNode, type SecretRef } from '../model/api/bootc-node.js';
import {
  bootedImage,
  hasLeftovers,
  holdsOperatorSlot,
  isAtRest,
  isHealthyButTainted,
} from '../model/node/predicates.js';
import type { Machine } from '../model/pool/planner/draft.js';
import type { PoolMemory } from '../model/api/pool-status.js';
import type { Pool } from '../model/api/pool.js';
import { isMarked, runs, type Membership, type OwnedNode } from './membership.js';
import { isSkipped } from './memory.js';
import type { Lookup } from './snapshot.js';

/** Writes to a BootcNode or its Node that need no slot, and so no workflow. */
export type NodeCleanup = { bootc: BootcNode } & (
  | { kind: 'release' | 'withdraw' | 'revoke' | 'untaint' | 'unmarkCanary' }
  | { kind: 'refreshSecret'; ref?: SecretRef; hash?: string }
);

export function idleCleanups(pool: Pool, memory: PoolMemory, membership: Membership, lookup?: Lookup): NodeCleanup[] {
  // Only a rollout can restore a node that holds a reboot slot of bootc-operator's, so such a node is not released.
  const departed = membership.departed.filter(({ bootc, node }) => !node || !holdsOperatorSlot(bootc));
  const forMembers = membership.members.flatMap(
    (member) => cancelPendingUpdate(member, memory) ?? untaint(member, memory) ?? refresh(member, pool, lookup) ?? [],
  );
  // A rollout removes this mark as it ends, unless it is terminated.
  const canaries = membership.members.flatMap(({ node, bootc }): NodeCleanup[] =>
    bootc && node.ours.canary ? [{ kind: 'unmarkCanary', bootc }] : [],
  );
  return [...releases(departed), ...canaries, ...forMembers];
}

/** An open rollout manages its nodes. Only a failing node's pull Secret is refreshed, as it may be the cause. */
export function busyCleanups(pool: Pool, { members }: Membership, lookup?: Lookup): NodeCleanup[] {
  const failing = members.filter(({ node, bootc }) => bootc && degradation(bootc) && !hasLeftovers(node, bootc));
  return failing.flatMap((member) => refresh(member, pool, lookup) ?? []);
}

/** A marked node keeps its BootcNode, by which the next rollout and `release` find it. */
export function releases(departed: readonly OwnedNode[]): NodeCleanup[] {
  const isRebooting = ({ node, bootc }: OwnedNode): boolean => node?.ready === true && daemonIs('Rebooting', bootc);
  const free = departed.filter((owned) => !isMarked(owned) && !isRebooting(owned));
  return free.map(({ bootc }) => ({ kind: 'release', bootc }));
}

function cancelPendingUpdate(member: Machine, memory: PoolMemory): NodeCleanup | undefined {
  const { node, bootc } = member;
  if (!bootc || hasLeftovers(node, bootc)) return undefined;
  // bootc-operator leaves `Booted` in the spec, which would reboot the node if someone rolled it back by hand.
  if (bootc.spec.desiredImageState === 'Booted') return { kind: 'revoke', bootc };
  const isPending = !isAtRest(bootc) && bootedImage(bootc) !== undefined;
  return isPending && isSkipped(memory, member) ? { kind: 'withdraw', bootc } : undefined;
}

/** Lifts bootc-operator's taint from a node that became healthy after its rollout, or that the operator updated. */
function untaint({ node, bootc }: Machine, { approvedImages }: PoolMemory): NodeCleanup | undefined {
  const image = approvedImages?.[0];
  return bootc && image && isHealthyButTainted(node, bootc) && runs(bootc, image)
    ? { kind: 'untaint', bootc }
    : undefined;
}

function refresh({ bootc }: Machine, { spec }: Pool, lookup?: Lookup): NodeCleanup | undefined {
  const ref = spec.pullSecretRef;
  const hash = lookup?.secretHash;
  if (!bootc || (ref && hash === undefined)) return undefined;
  if (bootc.spec.pullSecretHash === hash && isDeepStrictEqual(bootc.spec.pullSecretRef, ref)) return undefined;
  return { kind: 'refreshSecret', bootc, ref, hash };
}
