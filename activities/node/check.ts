import { markCheck, markSlot, removeAnnotations, undo } from '../../adapters/kube/node-writes.js';
import { listSome } from '../../model/text/text.js';
import type { CheckJob, Outcome } from '../../model/node/activities.js';
import type { Services } from '../services.js';
import { done, watchNode, pending } from './watch.js';

/** The Container Linux protocol: our label schedules the checks' DaemonSets, and each answers with an annotation. */
export function check(services: Services, job: CheckJob): Promise<Outcome<'passed'>> {
  const { kube } = services;
  const { settings, when } = job;
  const checks = when === 'before' ? settings.beforeRebootChecks : settings.afterRebootChecks;
  const label = `${settings.annotationPrefix}${when}-reboot`;
  return watchNode<'passed', { hasPassed?: boolean }>(services, job, ({ observed, attempt }) => {
    observed.distrust();
    return async () => {
      if (!attempt.memory.hasPassed && !(observed.node.ours.checks && observed.node.labels[label] === 'true')) {
        if (when === 'before' && !(await services.rollouts.isOpen(job.node.rollout, 0))) return { kind: 'orphaned' };
        await attempt.fence();
        observed.node = await markSlot(kube, observed.node);
        observed.node = await removeAnnotations(kube, observed.node, checks);
        observed.node = await markCheck(kube, observed.node, label);
      }
      const open = attempt.memory.hasPassed ? [] : checks.filter((name) => observed.node.annotations[name] !== 'true');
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
