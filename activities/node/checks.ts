import { markCheck, markSlot, removeAnnotations, undo } from '../../adapters/kube/node-writes.js';
import { listSome } from '../../model/text.js';
import type { Services } from '../services.js';
import { done, keepVigil, pending, type Job, type Outcome } from './vigil.js';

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
  return keepVigil<'passed', ChecksMemory>(services, job, {}, ({ subject, attempt }) => {
    subject.distrust();
    return async () => {
      if (!attempt.memory.hasPassed && !(subject.node.ours.checks && subject.node.labels[label] === 'true')) {
        await attempt.fence();
        subject.node = await markSlot(kube, subject.node);
        subject.node = await removeAnnotations(kube, subject.node, checks);
        subject.node = await markCheck(kube, subject.node, label);
      }
      const open = attempt.memory.hasPassed ? [] : checks.filter((check) => subject.node.annotations[check] !== 'true');
      if (open.length > 0)
        return pending({ reason: 'Checks', message: `Waiting for ${when}-reboot check ${listSome(open)}.` });
      attempt.memory.hasPassed = true;
      await attempt.fence();
      subject.node = await undo(kube, subject.node, ['checks']);
      subject.node = await removeAnnotations(kube, subject.node, checks);
      return done('passed');
    };
  });
}
