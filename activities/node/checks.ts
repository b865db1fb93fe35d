import { markCheck, markSlot, removeAnnotations, undo } from '../../adapters/kube/node-writes.js';
import { listSome } from '../../model/text/text.js';
import type { Services } from '../services.js';
import { done, watchNode, pending, type Job, type Outcome } from './watch.js';

export interface ChecksMemory {
  hasPassed?: boolean;
}

export interface ChecksJob extends Job<ChecksMemory> {
  when: 'before' | 'after';
}

/** The Container Linux protocol: our label schedules the checks' DaemonSets, and each answers with an annotation. */
export function runChecks(services: Services, job: ChecksJob): Promise<Outcome<'passed', ChecksMemory>> {
  const { kube } = services;
  const { settings, when } = job;
  const checks = when === 'before' ? settings.beforeRebootChecks : settings.afterRebootChecks;
  const label = `${settings.annotationPrefix}${when}-reboot`;
  return watchNode<'passed', ChecksMemory>(services, job, {}, ({ observed, attempt }) => {
    observed.distrust();
    return async () => {
      if (!attempt.memory.hasPassed && !(observed.node.ours.checks && observed.node.labels[label] === 'true')) {
        await attempt.fence();
        observed.node = await markSlot(kube, observed.node);
        observed.node = await removeAnnotations(kube, observed.node, checks);
        observed.node = await markCheck(kube, observed.node, label);
      }
      const open = attempt.memory.hasPassed
        ? []
        : checks.filter((check) => observed.node.annotations[check] !== 'true');
      if (open.length > 0)
        return pending({ reason: 'Checks', message: `Waiting for ${when}-reboot check ${listSome(open)}.` });
      attempt.memory.hasPassed = true;
      await attempt.fence();
      observed.node = await undo(kube, observed.node, ['checks']);
      observed.node = await removeAnnotations(kube, observed.node, checks);
      return done('passed');
    };
  });
}
