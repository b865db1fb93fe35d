import { revokePermission } from '../../adapters/kube/bootc-node-writes.js';
import { KubeError, LASTING_REFUSAL_MS } from '../../adapters/kube/errors.js';
import type { KubeEvent } from '../../adapters/kube/events.js';
import { stopJobsOf } from '../../adapters/kube/hook-jobs.js';
import { releaseLease } from '../../adapters/kube/node-leases.js';
import { liftStartupTaint, removeAnnotations, undo } from '../../adapters/kube/node-writes.js';
import type { NodeView } from '../../model/kube/cluster.js';
import type { Ending } from '../../model/node/orders.js';
import type { Outcome, ReleaseJob } from '../../model/node/activities.js';
import type { Services } from '../services.js';
import { announce, done, pending, watchNode, type StepState, type NodeContext } from './watch.js';

const RETRY_MS = 1_000;

export function release(services: Services, job: ReleaseJob): Promise<Outcome<'released'>> {
  return watchNode(services, job, (context) => {
    // The uncordon is a conditional write, so after a verified reboot the first try may go by the cache.
    const isCached = job.ending.kind === 'updated' && services.cache.nodes.get(job.node.name)?.ours.cordon;
    if (context.attempt.isRetry || !isCached) context.observed.distrust();
    return () => undoAll(context, job);
  });
}

/** Undoes what the rollout did to the node, and nothing else. A node that failed after its permission stays cordoned. */
async function undoAll(context: NodeContext<unknown>, job: ReleaseJob): Promise<StepState<'released'>> {
  const { services, observed, attempt } = context;
  const { node, ending, hasRebooted } = job;
  const { kube } = services;
  await attempt.fence();
  if (ending.kind !== 'updated') {
    // Only a late permission is worth keeping the node out for.
    await (hasRebooted ? observed.voidLatePermission() : observed.voidLatePermission().catch(unlessNotAdmitted));
    // Undoing a mark moves the Node's version anyway.
    if (!observed.node.ours.slot) await observed.voidLateCordon().catch(unlessNotAdmitted);
  }
  if (observed.bootc) observed.bootc = await revokePermission(kube, observed.bootc);
  if (ending.kind !== 'leftCordoned') observed.node = await undo(kube, observed.node, ['cordon']);

  let refusal: KubeError | undefined;
  for (const cleanUp of cleanupsOf(context, job)) {
    await cleanUp().catch((error: unknown) => {
      if (!(error instanceof KubeError && error.isRefusal)) throw error;
      refusal ??= error;
    });
  }
  if (refusal) {
    const giveUpAfterMs = job.givesUpCleanups ? LASTING_REFUSAL_MS : undefined;
    return pending({ reason: 'ApiRefused', message: refusal.message }, { recheckMs: RETRY_MS, giveUpAfterMs });
  }
  announce(services, node, eventFor(ending));
  return done('released');
}

/** The node is back in service before these, so one that is refused holds up neither the others nor the slot. */
function cleanupsOf(
  { services: { kube, cache }, observed }: NodeContext<unknown>,
  { node, settings, ending, hasRebooted }: ReleaseJob,
): (() => Promise<unknown>)[] {
  const isUpdated = ending.kind === 'updated';
  const checks = observed.node.ours.checks ? [...settings.beforeRebootChecks, ...settings.afterRebootChecks] : [];
  const request = hasRebooted && isUpdated ? [`${settings.annotationPrefix}reboot-needed`] : [];
  const write = (change: (node: NodeView) => Promise<NodeView>) => async () =>
    (observed.node = await change(observed.node));
  return [
    () => stopJobsOf(kube, settings.hooks, node.uid),
    async () => (await cache.leases.exists()) && releaseLease(kube, node.name),
    write((each) => undo(kube, each, ['checks'])),
    write((each) => undo(kube, each, ['slot'])),
    write((each) => removeAnnotations(kube, each, [...checks, ...request])),
    ...(isUpdated && settings.liftsStartupTaint ? [write((each) => liftStartupTaint(kube, each))] : []),
  ];
}

function unlessNotAdmitted(error: unknown): void {
  if (!(error instanceof KubeError && error.wasNotAdmitted)) throw error;
}

function eventFor(ending: Ending): KubeEvent {
  switch (ending.kind) {
    case 'updated':
      return { type: 'Normal', reason: 'Updated', message: 'It is healthy, and back in service.' };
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
