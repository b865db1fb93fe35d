import { setTimeout as sleep } from 'node:timers/promises';
import { paths } from '../../../adapters/kube/paths.js';
import { REMOVAL_TAINTS } from '../../../sandbox/referee/facts.js';
import { waitFor } from '../../../sandbox/wait.js';
import { nextShutdown, type PoolFault } from '../pool-faults.js';
import type { ImagePool } from './pool.js';
import type { Imitation } from './scenario.js';

/** With fewer, the batches and the drains would have too few nodes. */
export const FEWEST_NODES = 3;

/** What happens to nodes for other causes than their image, and must not be taken for evidence. */
export function imitationsOn(pool: ImagePool): Record<Imitation, PoolFault> {
  const { env } = pool;
  return {
    async preemption({ node, random }) {
      const machine = pool.machine(node);
      if (!machine || pool.lost.has(node) || pool.members.size <= FEWEST_NODES) return;
      pool.members.delete(node);
      pool.lost.add(node);
      const key = random.pick(REMOVAL_TAINTS);
      await pool.patchNode(node, { spec: { taints: [{ key, effect: 'NoSchedule' }] } });
      pool.recordFault('preemption', `${node}, ${key}`);
      await sleep(random.between(500, 3_000));
      await machine.setReady(false);
      await sleep(random.between(500, 4_000));
      await pool.removeNode(node);
    },

    async 'updated node blips'({ node, random }) {
      await sleep(random.between(0, 2_000));
      const machine = pool.machine(node);
      const isFlawed = pool.scenario.flaw?.startsWith('node');
      if (!machine || isFlawed || pool.lost.has(node) || !pool.runsTarget(node)) return;
      await machine.setReady(false);
      pool.recordFault('updated node blips', node);
      await sleep(random.between(500, 4_000));
      if (pool.members.has(node)) await machine.setReady(true);
    },

    // Some cloud controllers delete the Node of an instance that is stopped, and its kubelet makes another.
    async 'rebooting Node deleted, and registers again'(context) {
      const { node, random } = context;
      const machine = pool.machine(node);
      if (!machine || machine.host.faults.neverReturn) return;
      machine.neverReturn();
      const isDown = await nextShutdown(machine, context);
      if (!pool.members.has(node)) return;
      if (!isDown) return machine.bringBack();
      pool.lost.add(node);
      await env.retry(() => env.kube.delete(paths.nodes(node)));
      pool.recordFault('rebooting Node deleted, and registers again', node);
      await pool.collectPods(node);
      await sleep(random.between(1_000, 4_000));
      machine.bringBack();
      await waitFor(() => machine.host.machine.power === 'running');
      await env.retry(async () => {
        // The last try may have registered it, and lost the answer.
        await env.kube.delete(paths.nodes(node));
        await machine.registerAgain();
      });
    },
  };
}
