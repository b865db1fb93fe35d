/** A `pre-reboot` hook may refuse each of two nodes for as long as the other is out. One then goes back into service. */
import { poolOf } from '../api/bootc-node.js';
import type { ClusterView } from '../kube/cluster.js';
import { awaitsPermission } from './predicates.js';

const GIVE_WAY_AFTER_MS = 30_000;

function waitingNodes({ nodes, bootcNodes }: ClusterView): string[] {
  return nodes
    .filter(({ name, ours }) => ours.cordon && awaitsPermission(bootcNodes.get(name)))
    .map(({ name }) => name);
}

/** The node that this one would give way to. The first name never gives way. */
export function waitingBefore(cluster: ClusterView, node: string): string | undefined {
  return waitingNodes(cluster).find((name) => name < node);
}

/**
 * How long a refusal must last. Nodes of two pools that gave way together would come back together, so pools take
 * turns, the last name first. Within a pool, the planner tries such nodes one at a time.
 */
export function giveWayAfterMs(cluster: ClusterView, pool: string): number {
  const bootcNodes = waitingNodes(cluster).flatMap((name) => cluster.bootcNodes.get(name) ?? []);
  const laterPools = new Set(bootcNodes.map(poolOf).filter((other = pool) => other > pool));
  return GIVE_WAY_AFTER_MS * (1 + laterPools.size);
}
