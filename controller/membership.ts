import { daemonIs, degradation, hasDigest, poolOf, reportIsCurrent, type BootcNode } from '../model/api/bootc-node.js';
import type { ClusterView } from '../model/kube/cluster.js';
import { digestsOf, type ResolvedImage } from '../model/image/image.js';
import { MANAGED_LABEL } from '../model/api/names.js';
import { hasLeftovers, hasStartupTaint, isAtRest } from '../model/node/predicates.js';
import { survey, type Machine, type Survey } from '../model/pool/planner/draft.js';
import type { Pool } from '../model/api/pool.js';

export interface Membership {
  members: Machine[];
  /** The pool's BootcNodes whose Nodes it no longer selects, or that have no Node. */
  departed: OwnedNode[];
  conflicts: Survey['conflicts'];
}

export interface OwnedNode {
  bootc: BootcNode;
  node?: Machine['node'];
}

/** With no valid spec to go by, the members are the nodes that the pool has taken. */
export function membershipOf(name: string, pool: Pool | undefined, cluster: ClusterView): Membership {
  const { machines, selected, conflicts } = survey(name, pool?.spec.nodeSelector ?? {}, cluster);
  const members = [...selected.values()].filter(({ bootc }) => pool ?? (bootc && poolOf(bootc) === name));
  const departed = [...cluster.bootcNodes]
    .filter(([node, bootc]) => poolOf(bootc) === name && !selected.has(node))
    .map(([node, bootc]) => ({ bootc, node: machines.get(node)?.node }));
  // Sorted so that all replicas write the same status text, whatever order their caches are in.
  members.sort((a, b) => (a.name < b.name ? -1 : 1));
  conflicts.sort((a, b) => (a.node < b.node ? -1 : 1));
  return { members, departed, conflicts: pool ? conflicts : [] };
}

export const NODE_STATES = ['UpToDate', 'Pending', 'Staging', 'Staged', 'Rebooting', 'Degraded'] as const;
export type NodeState = (typeof NODE_STATES)[number];

/** bootc-operator's states, except that a report about an earlier spec or image does not count. */
export function stateOf({ bootc }: Machine, target: ResolvedImage | undefined): NodeState {
  if (bootc && degradation(bootc) !== undefined) return 'Degraded';
  if (!bootc?.status?.booted || !target) return 'Pending';
  if (runs(bootc, target)) return 'UpToDate';
  if (daemonIs('Rebooting', bootc)) return 'Rebooting';
  if (!reportIsCurrent(bootc)) return 'Pending';
  if (daemonIs('Staging', bootc)) return 'Staging';
  return daemonIs('Staged', bootc) && hasDigest(bootc.status.staged, digestsOf(target)) ? 'Staged' : 'Pending';
}

export function runs(bootc: BootcNode | undefined, image: ResolvedImage): boolean {
  return hasDigest(bootc?.status?.booted, digestsOf(image));
}

export function allRun(members: readonly Machine[], image: ResolvedImage): boolean {
  return members.length > 0 && members.every(({ bootc }) => runs(bootc, image));
}

export function awaitsStartup({ node }: Machine, { spec }: Pool): boolean {
  return spec.rollout.startupTaint && hasStartupTaint(node);
}

/** Whether a rollout of this image would have something to do for the node. */
export function isBehind(member: Machine, pool: Pool, image: ResolvedImage): boolean {
  const { node, bootc } = member;
  if (!bootc || !(MANAGED_LABEL in node.labels) || awaitsStartup(member, pool)) return true;
  return !runs(bootc, image) || !isAtRest(bootc) || hasLeftovers(node, bootc);
}

/** Every BootcNode of the pool. All are released when the pool is deleted. */
export function ownedBy({ members, departed }: Membership): OwnedNode[] {
  return [...departed, ...members.flatMap(({ node, bootc }) => (bootc ? [{ node, bootc }] : []))];
}

/** It has a cordon or a label of ours: it failed, or its workflow has yet to restore it. */
export function isMarked({ node }: OwnedNode): boolean {
  return node !== undefined && (node.ours.cordon || node.ours.slot || node.ours.checks);
}
