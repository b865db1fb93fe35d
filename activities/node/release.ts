import { revokePermission } from '../../adapters/kube/bootc-node-writes.js';
import type { Happening } from '../../adapters/kube/events.js';
import { liftStartupTaint, removeAnnotations, undo } from '../../adapters/kube/node-writes.js';
import type { Ending } from '../../model/orders.js';
import type { Services } from '../services.js';
import { announce, done, keepVigil, type Job, type Outcome, type Verdict, type Vigil } from './vigil.js';

export interface ReleaseJob extends Job {
  ending: Ending;
  hasRebooted: boolean;
}

export function releaseNode(services: Services, job: ReleaseJob): Promise<Outcome<'released'>> {
  return keepVigil(services, job, {}, (vigil) => {
    vigil.subject.distrust();
    return () => release(vigil, job);
  });
}

/** Undoes what the rollout did to the node, and nothing else. A node that failed after its permission stays cordoned. */
export async function release(
  { services, subject, attempt }: Vigil<unknown>,
  { node, settings, ending, hasRebooted }: Omit<ReleaseJob, 'memory'>,
): Promise<Verdict<'released'>> {
  const { kube } = services;
  await attempt.fence();
  const checks = subject.node.ours.checks ? [...settings.beforeRebootChecks, ...settings.afterRebootChecks] : [];
  const request = hasRebooted && ending.kind === 'updated' ? [`${settings.annotationPrefix}reboot-needed`] : [];
  if (ending.kind !== 'updated') {
    await subject.voidLatePermission();
    // Undoing a mark moves the Node's version anyway.
    if (!subject.node.ours.slot) await subject.voidLateCordon();
  }
  if (subject.bootc) subject.bootc = await revokePermission(kube, subject.bootc);
  if (ending.kind !== 'leftCordoned') subject.node = await undo(kube, subject.node, ['cordon']);
  subject.node = await undo(kube, subject.node, ['checks', 'slot']);
  subject.node = await removeAnnotations(kube, subject.node, [...checks, ...request]);
  if (ending.kind === 'updated' && settings.liftsStartupTaint)
    subject.node = await liftStartupTaint(kube, subject.node);
  announce(services, node, eventFor(ending));
  return done('released');
}

function eventFor(ending: Ending): Happening {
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
