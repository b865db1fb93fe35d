import { liftOperatorTaint, unmanage, withdrawImage } from '../../adapters/kube/bootc-node-writes.js';
import { paths } from '../../adapters/kube/paths.js';
import { poolOf, type BootcNode } from '../../model/api/bootc-node.js';
import type { RolloutRef } from '../../model/node/orders.js';
import type { Cleanup } from '../../model/pool/planner/cleanups.js';
import { Attempt } from '../attempt.js';
import { hasStatus } from '../../adapters/kube/errors.js';
import type { Services } from '../services.js';

const WRITES = { withdraw: withdrawImage, unmanage };

/** A cleanup that meets a conflict is dropped: the next plan finds it again if it is still due. */
export function tidyNodes(services: Services, rollout: RolloutRef, cleanups: Cleanup[]): Promise<void> {
  const { kube, temporal } = services;
  return Attempt.run({ temporal, memory: undefined }, async (attempt) => {
    await services.requireCluster(rollout);
    for (const { kind, node, untaint } of cleanups) {
      const bootcNode = await kube.find<BootcNode>(paths.bootcNodes(node));
      if (!bootcNode || poolOf(bootcNode) !== rollout.pool) continue;
      await attempt.fence();
      try {
        await (untaint ? liftOperatorTaint : WRITES[kind])(kube, bootcNode);
      } catch (error) {
        if (!hasStatus(error, 404, 409)) throw error;
      }
    }
  });
}
