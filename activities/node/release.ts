import { revokePermission } from '../../adapters/kube/bootc-node-writes.js';
import { KubeError } from '../../adapters/kube/errors.js';
import type { KubeEvent } from '../../adapters/kube/events.js';
import { liftStartupTaint, removeAnnotations, undo } from '../../adapters/kube/node-writes.js';
import type { Ending } from '../../model/node/orders.js';
import type { Outcome, ReleaseJob } from '../../model/node/activities.js';
import type { Services } from '../services.js';
import { announce, done, watchNode, type StepState, type NodeContext } from './watch.js';

export function release(services: Services, job: ReleaseJob): Promise<Outcome<'released'>> {
  return watchNode(services, job, (context) => {
    // The uncordon is a conditional write, so after a verified reboot the first try may go by the cache.
    const isCached = job.ending.kind === 'updated' && services.cache.nodes.get(job.node.name)?.ours.cordon;
    if (context.attempt.isRetry || !isCached) context.observed.distrust();
    return () => undoAll(context, job);
  });
}

/** Undoes what the rollout did to the node, and nothing else. A node that failed after its permission stays cordoned. */
async function undoAll(
  { services, observed, attempt }: NodeContext<unknown>,
  { node, settings, ending, hasRebooted }: ReleaseJob,
): Promise<StepState<'released'>> {
  const { kube } = services;
  await attempt.fence();
  const checks = observed.node.ours.checks ? [...settings.beforeRebootChecks, ...settings.afterRebootChecks] : [];
  const request = hasRebooted && ending.kind === 'updated' ? [`${settings.annotationPrefix}reboot-needed`] : [];
  if (ending.kind !== 'updated') {
    // Only a late permission is worth keeping the node out for.
    await (hasRebooted ? observed.voidLatePermission() : observed.voidLatePermission().catch(unlessNotAdmitted));
    // Undoing a mark moves the Node's version anyway.
    if (!observed.node.ours.slot) await observed.voidLateCordon().catch(unlessNotAdmitted);
  }
  if (observed.bootc) observed.bootc = await revokePermission(kube, observed.bootc);
  if (ending.kind !== 'leftCordoned') observed.node = await undo(kube, observed.node, ['cordon']);
  observed.node = await undo(kube, observed.node, ['checks', 'slot']);
  observed.node = await removeAnnotations(kube, observed.node, [...checks, ...request]);
  if (ending.kind === 'updated' && settings.liftsStartupTaint)
    observed.node = await liftStartupTaint(kube, observed.node);
  announce(services, node, eventFor(ending));
  return done('released');
}

function unlessNotAdmitted(error: unknown): void {
  if (!(error instanceof KubeError && error.wasNotAdmitted)) throw error;
}

function eventFor(ending: Ending): KubeEvent {
  switch (ending.kind) {
    case 'updated':
      return { type: 'Normal', reason: 'Updated', message: 'It is well, and back in service.' };
    case 'putOff':
      return {
        type: 'Warning',
        reason: ending.cause.reason,
        message: `Restored, and put off. ${ending.cause.message}`,
      };
    case 'leftCordoned':
      return { type: 'Warning', reason: ending.cause.reason, message: `Left cordoned. ${ending.cause.message}` };
    default:
      return { type: 'Normal', reason: 'Restored', message: 'Restored without an update.' };
  }
}
