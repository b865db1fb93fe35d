import { changeSpec, revokePermission } from '../../adapters/kube/bootc-node-writes.js';
import { readNode } from '../../adapters/kube/node-writes.js';
import { readLatestPodsOn } from '../../adapters/kube/pod-reads.js';
import { daemonIs, reportIsCurrent, type BootcNode } from '../../model/api/bootc-node.js';
import { blockerAmong } from '../../model/kube/drain.js';
import { bootedImage, hasStaged, runsTarget } from '../../model/node/predicates.js';
import type { Job, Outcome, RebootJob, RevokeJob, VerifyJob } from '../../model/node/activities.js';
import type { Services } from '../services.js';
import { podsToLeave } from './drain.js';
import { announce, done, watchNode, pending, type NodeContext } from './watch.js';
import { NodeHealth, type HealthMemory } from './health.js';

export interface RebootMemory extends HealthMemory {
  /** A write of the permission was begun, though its answer may have been lost. */
  hasTried?: boolean;
  /** The permission is written, or must be taken to be. */
  isPermitted?: boolean;
}

type RebootResult = 'booted' | 'changed' | 'cordonLifted';

/** Permits one reboot, and waits until the host runs the target. */
export function reboot(services: Services, job: RebootJob): Promise<Outcome<RebootResult>> {
  return watchNode<RebootResult, RebootMemory>(services, job, (context) => {
    const { observed, attempt } = context;
    const health = new NodeHealth(context, { target: job.target, bootIdBefore: job.baseline.bootId }, job.settings);
    observed.distrust();
    return async () => {
      const refusal = attempt.memory.isPermitted ? undefined : await permit(context, job);
      if (refusal && (attempt.memory.hasTried || attempt.isRetry)) await observed.voidLatePermission();
      if (refusal) return done(refusal);
      attempt.memory.isPermitted = true;
      return health.ofHost(await revokeOnceUsed(context, job, health)) ?? done('booted');
    };
  });
}

/** Writes the permission, or says why it will not. */
async function permit(context: NodeContext<RebootMemory>, job: RebootJob): Promise<RebootResult | undefined> {
  const { services, observed, attempt } = context;
  const { bootc } = observed;
  const { bootcNodeUid, generation, bootId } = job.baseline;
  // Each write to the spec moves the generation, so this permission can be written only once. An earlier try may have.
  if (bootc?.metadata.uid !== bootcNodeUid || bootc.metadata.generation !== generation)
    return attempt.memory.hasTried || attempt.isRetry ? undefined : 'changed';
  if (!observed.node.ours.cordon) return 'cordonLifted';
  if (!(await isSafeToReboot(context, job, bootc))) return 'changed';
  attempt.memory.hasTried = true;
  await attempt.fence();
  // The pods and the fence can each take seconds, so the Node is read again.
  const node = await readNode(services.kube, job.node.name);
  if (node?.uid !== job.node.uid || node.bootId !== bootId) return 'changed';
  if (!node.ours.cordon) return 'cordonLifted';
  await attempt.sharedFence();
  if (Date.now() >= (job.notAfterMs ?? Infinity)) return 'changed';
  observed.bootc = await changeSpec(services.kube, bootc, { desiredImageState: 'Booted' });
  announce(services, job.node, {
    type: 'Normal',
    reason: 'Rebooting',
    message: `Permitted to boot ${job.target.image}.`,
  });
  return undefined;
}

/** Nothing here comes from the cache. */
async function isSafeToReboot(
  { services, observed }: NodeContext<unknown>,
  job: RebootJob,
  bootc: BootcNode,
): Promise<boolean> {
  const { node } = observed;
  if (!hasStaged(bootc, job.target) || node.bootId !== job.baseline.bootId) return false;
  const pods = await readLatestPodsOn(services.kube, node.name, services.cache.pods.size);
  const leaving = await podsToLeave(services, pods, { ...job, node }, job.earlyTolerators);
  return leaving.length === 0 && !blockerAmong(pods, job.settings.blockingPods);
}

/** Waits until the node is healthy, and permits nothing. */
export function verify(services: Services, job: VerifyJob): Promise<Outcome<'healthy'>> {
  return watchNode<'healthy', HealthMemory>(services, job, (context) => {
    const health = new NodeHealth(context, job.expected, job.settings);
    context.observed.distrust();
    return async () => {
      const bootc = job.keepsPermit ? await revokeOnceUsed(context, job, health) : await revokeNow(context, job);
      return (await health.problem(bootc)) ?? done('healthy');
    };
  });
}

/** Puts back a BootcNode that somebody deleted. */
async function requireBootcNode({ observed, attempt }: NodeContext<unknown>, job: Job): Promise<BootcNode> {
  if (observed.bootc) return observed.bootc;
  await attempt.fence();
  return observed.enrol(job.target, job.settings);
}

async function revokeNow(context: NodeContext<unknown>, job: Job): Promise<BootcNode> {
  const bootc = await requireBootcNode(context, job);
  if (bootc.spec.desiredImageState === 'Staged') return bootc;
  await context.attempt.fence();
  return (context.observed.bootc = await revokePermission(context.services.kube, bootc));
}

async function revokeOnceUsed(context: NodeContext<unknown>, job: Job, health: NodeHealth): Promise<BootcNode> {
  const bootc = await requireBootcNode(context, job);
  const isUsed = daemonIs('Rebooting', bootc) || health.hasBooted || runsTarget(bootc, job.target);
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
