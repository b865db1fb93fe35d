import { liftOperatorTaint, unmanage, withdrawImage } from '../../adapters/kube/bootc-node-writes.js';
import type { KubeClient } from '../../adapters/kube/client.js';
import { ignoreStatus } from '../../adapters/kube/errors.js';
import { markCanary, readNode, undo } from '../../adapters/kube/node-writes.js';
import { paths } from '../../adapters/kube/paths.js';
import { poolOf, type BootcNode } from '../../model/api/bootc-node.js';
import type { NodeView } from '../../model/kube/cluster.js';
import type { RolloutRef } from '../../model/node/orders.js';
import type { Cleanup } from '../../model/pool/planner/cleanups.js';
import { Attempt } from '../attempt.js';
import type { Services } from '../services.js';

type Write = () => Promise<unknown>;

const BOOTC_NODE_WRITES = { withdraw: withdrawImage, unmanage, untaint: liftOperatorTaint };
const NODE_WRITES = {
  protect: markCanary,
  unprotect: (kube: KubeClient, node: NodeView) => undo(kube, node, ['canary']),
};

/** A cleanup that meets a conflict is dropped: the next plan finds it again if it is still due. */
export function cleanUpNodes(services: Services, rollout: RolloutRef, cleanups: Cleanup[]): Promise<void> {
  const { kube, temporal } = services;
  return Attempt.run({ temporal, memory: undefined }, async (attempt) => {
    await services.requireCluster(rollout);
    for (const cleanup of cleanups) {
      const write = await prepare(kube, rollout.pool, cleanup);
      if (!write) continue;
      await attempt.fence();
      await write().catch(ignoreStatus(404, 409));
    }
  });
}

/** Reads the object, so that the write is conditional on a version from before the fence. */
async function prepare(kube: KubeClient, pool: string, { kind, node: name }: Cleanup): Promise<Write | undefined> {
  if (kind === 'protect' || kind === 'unprotect') {
    const node = await readNode(kube, name);
    return node && (() => NODE_WRITES[kind](kube, node));
  }
  const bootcNode = await kube.find<BootcNode>(paths.bootcNodes(name));
  return bootcNode && poolOf(bootcNode) === pool ? () => BOOTC_NODE_WRITES[kind](kube, bootcNode) : undefined;
}
