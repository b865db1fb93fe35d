import {
  changeSpec,
  liftOperatorTaint,
  revokePermission,
  unmanage,
  unmarkCanary,
  withdrawImage,
} from '../adapters/kube/bootc-node-writes.js';
import type { KubeClient } from '../adapters/kube/client.js';
import type { PoolResource } from '../starter/pool-resources.js';
import type { Rollouts } from '../starter/rollouts.js';
import type { NodeCleanup } from './cleanups.js';
import type { Action } from './decide.js';
import { isLostRace } from './errors.js';
import { clearRetryRequests, removeFinalizer } from './pool-writes.js';
import { startReasonOf } from './start-reason.js';

const BY = 'the controller';

export async function act(kube: KubeClient, rollouts: Rollouts, pool: PoolResource, action: Action): Promise<unknown> {
  const { name } = pool.metadata;
  switch (action.kind) {
    case 'start':
      return rollouts.start(action.pool, {
        ...action.options,
        by: BY,
        reason: await startReasonOf(kube, pool, action),
      });
    case 'update':
      return rollouts.update(action.pool, action.options);
    case 'retryNode':
      return rollouts.retryNode(name, action.node, { by: BY, reason: 'asked for on the BootcNodePool' });
    case 'skipNode':
      return rollouts.skipNode(name, action.node, { by: BY, reason: 'It was rolled back by hand.' });
    case 'pause':
      return rollouts.pause(name, { by: BY, reason: 'A spec that could not be applied said paused.' });
    case 'rollback':
      return rollouts.rollback(name, { by: BY, reason: 'The image was rejected as its rollout started.' });
    case 'abort':
      return rollouts.abort(name, { by: BY, reason: 'The BootcNodePool was deleted.' });
    case 'clearRetryRequests':
      return clearRetryRequests(kube, pool);
    case 'removeFinalizer':
      return removeFinalizer(kube, pool);
    default:
      return doCleanup(kube, action).catch((error: unknown) => {
        // One busy node must not hold up the others. The next pass finds the cleanup again if it is still due.
        if (!isLostRace(error)) throw error;
      });
  }
}

function doCleanup(kube: KubeClient, cleanup: NodeCleanup): Promise<unknown> {
  switch (cleanup.kind) {
    case 'release':
      return unmanage(kube, cleanup.bootc);
    case 'withdraw':
      return withdrawImage(kube, cleanup.bootc);
    case 'revoke':
      return revokePermission(kube, cleanup.bootc);
    case 'untaint':
      return liftOperatorTaint(kube, cleanup.bootc);
    case 'unmarkCanary':
      return unmarkCanary(kube, cleanup.bootc);
    case 'refreshSecret':
      return changeSpec(kube, cleanup.bootc, {
        pullSecretRef: cleanup.ref ?? null,
        pullSecretHash: cleanup.hash ?? null,
      });
  }
}
