import { forgetOperatorSlot } from '../../adapters/kube/bootc-node-writes.js';
import { cordon, disownOtherCordons, markSlot } from '../../adapters/kube/node-writes.js';
import { daemonIs, degradation } from '../../model/bootc-node.js';
import { OPERATOR_CORDON_ANNOTATION } from '../../model/names.js';
import { bootedImage, hasLeftovers, holdsOperatorSlot, isAtRest } from '../../model/node-state.js';
import type { Baseline } from '../../model/orders.js';
import type { Services } from '../services.js';
import { done, keepVigil, type Job, type Outcome } from './vigil.js';

export interface Findings {
  hasLeftovers: boolean;
  /** A permission stands, or a reboot is under way. */
  mayReboot: boolean;
  /** It is cordoned, and has rebooted or is unwell. */
  isUnproven: boolean;
  image?: string;
  now: Pick<Baseline, 'bootId'> & Partial<Baseline>;
}

/** Finds out what state an earlier workflow, or bootc-operator, left the node in. The operator's slot becomes ours. */
export function takeOverNode(services: Services, job: Job): Promise<Outcome<Findings>> {
  const { kube } = services;
  return keepVigil(services, job, {}, ({ subject, attempt }) => {
    subject.distrust();
    return async () => {
      await subject.voidLatePermission();
      const found = hasLeftovers(subject.node, subject.bootc);
      if (subject.bootc && holdsOperatorSlot(subject.bootc)) {
        await attempt.fence();
        if (subject.node.cordoned) {
          subject.node = await cordon(kube, subject.node);
          const wasCordoned = subject.bootc.metadata.annotations?.[OPERATOR_CORDON_ANNOTATION] === 'true';
          if (!wasCordoned) subject.node = await disownOtherCordons(kube, subject.node);
        }
        subject.bootc = await forgetOperatorSlot(kube, subject.bootc);
      }
      // A node that was left cordoned lost its other marks.
      if (subject.node.ours.cordon && !subject.node.ours.slot) {
        await attempt.fence();
        subject.node = await markSlot(kube, subject.node);
      }
      const { node, bootc } = subject;
      const isPermitted = bootc?.spec.desiredImageState === 'Booted' && !isAtRest(bootc);
      const mayReboot = isPermitted || (bootc !== undefined && daemonIs('Rebooting', bootc));
      const isDoubtful = !node.ready || !bootc || isAtRest(bootc) || degradation(bootc) !== undefined;
      const now = { bootId: node.bootId, bootcNodeUid: bootc?.metadata.uid, generation: bootc?.metadata.generation };
      const isUnproven = mayReboot || (node.ours.cordon && isDoubtful);
      return done({ hasLeftovers: found, mayReboot, isUnproven, image: bootedImage(bootc), now });
    };
  });
}
