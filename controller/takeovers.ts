import type { KubeClient } from '../adapters/kube/client.js';
import type { Logger } from '../adapters/log.js';
import { takeOverAbandoned } from '../adapters/ownership.js';
import { survey } from '../model/pool/planner/draft.js';
import { messageOf } from '../model/text/text.js';
import type { PoolResource } from '../starter/pool-resources.js';
import type { Rollouts } from '../starter/rollouts.js';
import type { ClusterWatch } from './cluster-watch.js';
import { validatePool } from './dependencies.js';

/** Each try has a worker replay the owner's last rollout, so a conflict that stays is not looked at in every pass. */
const RETRY_MS = 30_000;

/** Takes the nodes that one resource selects from the file pools that have left them. */
export class Takeovers {
  private last?: { key: string; atMs: number };

  constructor(
    private readonly services: { kube: KubeClient; watch: ClusterWatch; rollouts: Rollouts; logger: Logger },
  ) {}

  async takeAbandonedNodes(resource: PoolResource): Promise<void> {
    const { kube, watch, rollouts, logger } = this.services;
    const { name, deletionTimestamp } = resource.metadata;
    const { pools, cluster } = watch.view();
    const valid = validatePool(resource, pools);
    if ('problem' in valid || deletionTimestamp) return;
    const { machines, conflicts } = survey(name, valid.pool.spec.nodeSelector, cluster);
    const wanted = conflicts.flatMap(({ node, pool }) => (pools.has(pool) ? [] : (machines.get(node) ?? [])));
    const key = JSON.stringify(wanted.map(({ node }) => [node.name, node.labels, node.ours]));
    if (wanted.length === 0 || (key === this.last?.key && Date.now() - this.last.atMs < RETRY_MS)) return;
    this.last = { key, atMs: Date.now() };
    try {
      for (const node of await takeOverAbandoned(kube, rollouts.client, name, wanted))
        logger.info({ node }, 'takeOver');
      await watch.sync();
    } catch (error) {
      // The pool goes on with its other nodes.
      logger.warn(`No node was taken over: ${messageOf(error)}`);
    }
  }
}
