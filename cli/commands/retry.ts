import { hasCode, RolloutError } from '../../starter/errors.js';
import { askController, readPoolResources, skippedNodesOf, type PoolResource } from '../../starter/pool-resources.js';
import { attributionOf, showAnswer, withRollouts, type RequestOptions } from '../session.js';
import { say } from '../terminal.js';

/** Signals the running rollout. If none runs and the pool is a BootcNodePool, asks the controller instead. */
export async function run(pool: string, node: string | undefined, options: RequestOptions): Promise<void> {
  if (node === undefined) return retryRollout(pool, options);
  try {
    const request = { name: 'retryNode' as const, node, ...attributionOf(options) };
    showAnswer(await withRollouts(options, (rollouts) => rollouts.request(pool, request)));
  } catch (error) {
    const resource = hasCode(error, 'NotRunning', 'NotFound') && (await findResource(pool, options));
    if (!resource) throw error;
    if (!skippedNodesOf(resource)?.includes(node)) {
      throw new RolloutError(
        'Refused',
        `No rollout of ${pool} is running, and ${node} is not among its skipped nodes.`,
      );
    }
    await askController(options, resource, node);
    say(`Asked the controller to try ${node} again.`);
  }
}

async function retryRollout(pool: string, options: RequestOptions): Promise<void> {
  const resource = await findResource(pool, options);
  if (!resource) {
    const advice = 'Name a node to retry, or start the rollout again with: bootc-rollout start FILE';
    throw new RolloutError('NotFound', `No BootcNodePool ${pool} can be read from the cluster. ${advice}`);
  }
  await askController(options, resource);
  say(`Asked the controller to try the rollout of ${pool} again.`);
}

async function findResource(pool: string, options: RequestOptions): Promise<PoolResource | undefined> {
  return (await readPoolResources(options))?.find(({ metadata }) => metadata.name === pool);
}
