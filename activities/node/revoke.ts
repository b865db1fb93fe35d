import { revokePermission } from '../../adapters/kube/bootc-node-writes.js';
import { daemonIs, reportIsCurrent, type BootcNode } from '../../model/api/bootc-node.js';
import type { Job, Outcome, RevokeJob } from '../../model/node/activities.js';
import { bootedImage, runsTarget } from '../../model/node/predicates.js';
import type { Services } from '../services.js';
import { done, pending, watchNode, type NodeContext } from './watch.js';

/** Puts back a BootcNode that somebody deleted. */
async function requireBootcNode({ observed, attempt }: NodeContext<unknown>, job: Job): Promise<BootcNode> {
  if (observed.bootc) return observed.bootc;
  await attempt.fence();
  return observed.enrol(job.target, job.settings);
}

export async function revokeNow(context: NodeContext<unknown>, job: Job): Promise<BootcNode> {
  const bootc = await requireBootcNode(context, job);
  if (bootc.spec.desiredImageState === 'Staged') return bootc;
  await context.attempt.fence();
  return (context.observed.bootc = await revokePermission(context.services.kube, bootc));
}

export async function revokeOnceUsed(context: NodeContext<unknown>, job: Job, hasBooted: boolean): Promise<BootcNode> {
  const bootc = await requireBootcNode(context, job);
  const isUsed = daemonIs('Rebooting', bootc) || hasBooted || runsTarget(bootc, job.target);
  return isUsed ? revokeNow(context, job) : bootc;
}

/** Takes back a permission, and waits until it is known whether the daemon had acted on it. */
export function revoke(services: Services, job: RevokeJob): Promise<Outcome<{ mayHaveRebooted: boolean }>> {
  return watchNode(services, job, (context) => {
    context.observed.distrust();
    let isFenced = false;
    return async () => {
      if (!isFenced) await context.observed.voidLatePermission();
      isFenced = true;
      const bootc = await revokeNow(context, job);
      const { bootId } = context.observed.node;
      if (bootId !== job.bootIdBefore) return done({ mayHaveRebooted: true });
      if (!reportIsCurrent(bootc) || daemonIs('Rebooting', bootc)) {
        return pending({
          reason: 'Revoking',
          message: 'Its permission is revoked. Waiting for the daemon to answer, or for a boot.',
        });
      }
      const isUnchanged = bootedImage(bootc) === job.previousImage && (bootc.status?.bootId ?? bootId) === bootId;
      return done({ mayHaveRebooted: !isUnchanged || job.target.rebootId !== undefined });
    };
  });
}
