import { Context } from '@temporalio/activity';
import { liftOperatorTaint, unmanage, withdrawImage } from '../../adapters/kube/bootc-node-writes.js';
import type { KubeClient } from '../../adapters/kube/client.js';
import { KubeError } from '../../adapters/kube/errors.js';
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

/** An API server that answers reads, and has failed a write this often, is not merely having a bad moment. */
const TRIES = 4;

/** Returns those that were refused. One that meets a conflict is dropped: the next plan finds it again if it is due. */
export function cleanUpNodes(
  services: Services,
  rollout: RolloutRef,
  cleanups: Cleanup[],
): Promise<{ node: string; message: string }[]> {
  const { kube, temporal } = services;
  return Attempt.run({ temporal, memory: undefined }, async (attempt) => {
    await services.requireCluster(rollout);
    const refused: { node: string; message: string }[] = [];
    for (const cleanup of cleanups) {
      const write = await prepare(kube, rollout.pool, cleanup);
      if (!write) continue;
      await attempt.fence();
      await write().catch((error: unknown) => {
        if (!(error instanceof KubeError)) throw error;
        if (error.isStaleWrite || error.status === 404) return;
        if (!error.isRefusal && Context.current().info.attempt < TRIES) throw error;
        refused.push({ node: cleanup.node, message: error.message });
      });
    }
    return refused;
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
