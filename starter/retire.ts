import pLimit from 'p-limit';
import { unmanage } from '../adapters/kube/bootc-node-writes.js';
import { withKube, type KubeClient } from '../adapters/kube/client.js';
import type { ClusterChoice } from '../adapters/kube/connection.js';
import { hasStatus, ignoreStatus } from '../adapters/kube/errors.js';
import { listMachines } from '../adapters/kube/machines.js';
import { paths } from '../adapters/kube/paths.js';
import { viewBootcNode } from '../adapters/kube/views.js';
import { daemonIs, poolOf, type BootcNode } from '../model/api/bootc-node.js';
import { hasLeftovers } from '../model/node/predicates.js';
import { listSome } from '../model/text/text.js';
import type { ClusterAccess } from './cluster-access.js';
import { ownedBy } from './differences.js';
import { RolloutError } from './errors.js';
import type { Gateway } from './gateway.js';
import { findRollout } from './runs.js';

const NODES_AT_ONCE = 16;
const MAX_TRIES = 5;

/** Removes a file pool's BootcNodes, and our labels and annotations from their Nodes. It is safe to repeat. */
export async function retire(
  gateway: Gateway,
  access: ClusterAccess,
  choice: ClusterChoice | undefined,
  pool: string,
): Promise<string[]> {
  const latest = await findRollout(gateway, pool);
  if (!choice) throw new RolloutError('ClusterUnavailable', 'Retiring a pool needs its cluster, and none was given.');
  // With a default context too, because another cluster's Temporal cannot say whether this pool is running.
  await access.refuseMismatch();
  await access.checkForSpec();
  return withKube(choice, async (kube) => {
    if (await kube.find(paths.pools(pool))) {
      const advice = `Delete it from your Git repository, or with: kubectl delete bootcnodepool ${pool}`;
      throw new RolloutError('OwnedByResource', `A BootcNodePool resource owns ${pool}. ${advice}`);
    }
    if (latest?.state === 'Running') {
      const advice = `Wait for its end, or run: bootc-rollout abort ${pool} --wait`;
      throw new RolloutError('AlreadyRunning', `A rollout of ${pool} is running. ${advice}`);
    }
    await refuseIfNodesAreOut(kube, pool);
    // Listed by themselves, because a BootcNode can outlive its Node.
    const all = await kube.list(paths.bootcNodes(), {}, viewBootcNode).catch(ignoreStatus(404));
    const owned = all?.items.filter((bootc) => poolOf(bootc) === pool) ?? [];
    if (owned.length === 0 && !latest) throw new RolloutError('NotFound', `There is no pool ${pool}.`);
    const limit = pLimit(NODES_AT_ONCE);
    await Promise.all(owned.map((bootc) => limit(remove, kube, bootc)));
    return owned.map(({ metadata }) => metadata.name);
  });
}

async function refuseIfNodesAreOut(kube: KubeClient, pool: string): Promise<void> {
  const out = ownedBy(pool, await listMachines(kube))
    .filter(({ node, bootc }) => hasLeftovers(node, bootc) || (bootc && daemonIs('Rebooting', bootc)))
    .map(({ name }) => name);
  if (out.length === 0) return;
  const advice = 'See how to bring them back with: bootc-rollout doctor';
  throw new RolloutError('Refused', `Pool ${pool} still has nodes out: ${listSome(out, 10)}. ${advice}`);
}

async function remove(kube: KubeClient, bootc: BootcNode): Promise<void> {
  for (let tries = 1; ; tries++) {
    try {
      return await unmanage(kube, bootc);
    } catch (error) {
      if (!hasStatus(error, 404, 409) || tries === MAX_TRIES) throw error;
    }
  }
}
