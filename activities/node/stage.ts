import { SecretError } from '../../adapters/kube/secrets.js';
import { daemonIs, degradation, poolOf, reportIsCurrent, type BootcNode } from '../../model/api/bootc-node.js';
import { findCondition } from '../../model/kube/objects.js';
import { bootedImage, hasStaged, isAtRest, runsTarget, wantsTarget } from '../../model/node/predicates.js';
import { ORDINARY_WAITS, DAEMON_SILENCE_TIMEOUT_MS } from '../../model/status/ordinary-waits.js';
import type { Job, Outcome } from '../../model/node/activities.js';
import type { Services } from '../services.js';
import { done, watchNode, pending, failed, type StepState } from './watch.js';

/** After this the node makes way for others. Its daemon keeps trying, and the pool takes it back once it is staged. */
const FAILING_GRACE_MS = 5_000;
const SECRET_RETRY_MS = 5_000;
const OPERATOR_PULL_FAILED = "The pull failed, and bootc-operator's daemon is trying again. Its log has the cause.";

type Staging = 'staged' | 'booted';

export function stage(services: Services, job: Job): Promise<Outcome<Staging>> {
  const { target, settings } = job;
  return watchNode(services, job, ({ observed, attempt }) => {
    let hasAsked = false;
    const degradedChanges = new Set<string | undefined>();
    return async () => {
      let { bootc } = observed;
      const owner = bootc && poolOf(bootc);
      if (owner !== undefined && owner !== job.node.rollout.pool) {
        return failed({ reason: 'OtherWorkflow', message: `Pool ${owner} has taken it.` });
      }
      const needsNothing = bootc && runsTarget(bootc, target) && isAtRest(bootc) && !hasAsked;
      if (!bootc || (!needsNothing && !(hasAsked && wantsTarget(bootc, target)))) {
        await attempt.fence();
        try {
          bootc = await observed.enrol(target, settings);
        } catch (error) {
          if (!(error instanceof SecretError)) throw error;
          return pending({ reason: 'StageFailed', message: error.message }, { recheckMs: SECRET_RETRY_MS });
        }
        hasAsked = true;
        if (!wantsTarget(bootc, target) || (bootc.spec.requireSignature ?? false) !== settings.requireSignature) {
          const message =
            "The cluster has bootc-operator's BootcNode CRD, which drops fields that this pool needs. Apply ours.";
          return failed({ reason: 'Unsupported', message });
        }
      } else if (!observed.isManaged) {
        await attempt.fence();
        await observed.manage();
      }
      if (needsNothing) return done('booted');
      if (reportIsCurrent(bootc))
        degradedChanges.add(findCondition(bootc.status?.conditions, 'Degraded')?.lastTransitionTime);
      return judge(bootc, job, degradedChanges.size > 1);
    };
  });
}

function judge(bootc: BootcNode, { target, settings }: Job, wasDegraded: boolean): StepState<Staging> {
  if (!reportIsCurrent(bootc)) {
    const message = 'The daemon has not answered. Is it running on this node?';
    return pending({ reason: 'DaemonSilent', message }, { giveUpAfterMs: DAEMON_SILENCE_TIMEOUT_MS });
  }
  if (runsTarget(bootc, target) && !daemonIs('Rebooting', bootc)) return done('booted');
  const isOperatorDaemon = bootc.status?.bootId === undefined;
  // bootc-operator's daemon clears Degraded as it tries a pull again, which it does at once. Only the time of the
  // condition's last change then shows that a pull has failed.
  const isRetrying = isOperatorDaemon && wasDegraded && daemonIs('Staging', bootc);
  const complaint = degradation(bootc) ?? (isRetrying ? OPERATOR_PULL_FAILED : undefined);
  if (complaint) return pending({ reason: 'StageFailed', message: complaint }, { giveUpAfterMs: FAILING_GRACE_MS });
  const needsOurDaemon = settings.requireSignature || target.rebootId !== undefined;
  if (needsOurDaemon && isOperatorDaemon) {
    const message = "It runs bootc-operator's daemon, which knows neither requireSignature nor reboot.";
    return failed({ reason: 'Unsupported', message });
  }
  if (bootc.status?.booted && !bootedImage(bootc)) {
    return failed({ reason: 'Unsupported', message: 'It did not boot from an image, so it has none to go back to.' });
  }
  return hasStaged(bootc, target) ? done('staged') : pending(ORDINARY_WAITS.Staging);
}
