import { changeSpec, revokePermission } from '../../adapters/kube/bootc-node-writes.js';
import { readNode } from '../../adapters/kube/node-writes.js';
import { readLatestPodsOn } from '../../adapters/kube/pod-reads.js';
import { daemonIs, reportIsCurrent, type BootcNode } from '../../model/api/bootc-node.js';
import { blockerAmong } from '../../model/kube/drain.js';
import { bootedImage, hasStaged, runsTarget } from '../../model/node/predicates.js';
import type { Baseline, Target } from '../../model/node/orders.js';
import type { Services } from '../services.js';
import { podsToLeave } from './drain.js';
import { release } from './release.js';
import {
  announce,
  done,
  watchNode,
  pending,
  type Job,
  type Outcome,
  type StepState,
  type NodeContext,
} from './watch.js';
import { NodeHealth, type Expectation, type HealthMemory } from './health.js';

export interface RebootMemory extends HealthMemory {
  /** A write of the permission was begun, though its answer may have been lost. */
  hasTried?: boolean;
  /** The permission is written, or must be taken to be. */
  isPermitted?: boolean;
  /** It was seen well, and its release may have begun. */
  isWell?: boolean;
}

export interface VerifyJob extends Job<RebootMemory> {
  /** What a BootcNode that has to be put back asks for. */
  target: Target;
  expected: Expectation;
  /** Whether a permission that the daemon has not acted on yet may stand. */
  keepsPermit: boolean;
}

export interface RebootJob extends VerifyJob {
  baseline: Baseline;
  earlyTolerators: string[];
  notAfterMs?: number;
  /** No check or hook follows, so the node goes back into service without another round trip. */
  releasesNode: boolean;
}

/** No permission was written, and the node must be staged and drained again. */
interface Declined {
  declined: 'restart' | 'cordonLifted';
}

export type RebootResult = Declined | { isReleased: boolean; hostSeenAtMs?: number };

/** Permits one reboot, waits until the node is well, and may release it. */
export async function rebootNode(services: Services, job: RebootJob): Promise<Outcome<RebootResult, RebootMemory>> {
  let memory: RebootMemory = {};
  const outcome = await watchNode<'well' | 'released' | Declined, RebootMemory>(services, job, {}, (context) => {
    const { observed, attempt } = context;
    ({ memory } = attempt);
    const verify = verifier(context, job);
    observed.distrust();
    const seeThrough = async (): Promise<StepState<'well' | 'released'>> => {
      if (!memory.isWell) {
        const state = await verify();
        if (state.kind !== 'done' || !job.releasesNode) return state;
        memory.isWell = true;
      }
      return release(context, { ...job, ending: { kind: 'updated' }, hasRebooted: true });
    };
    const decline = async (declined: Declined['declined']): Promise<StepState<Declined>> => {
      if (memory.hasTried || attempt.isRetry) await observed.voidLatePermission();
      return done({ declined });
    };
    return async () => {
      if (memory.isPermitted) return seeThrough();
      const { bootc } = observed;
      const { bootcNodeUid, generation } = job.baseline;
      // Each write to the spec moves the generation, so this permission can be written only once.
      if (bootc?.metadata.uid === bootcNodeUid && bootc.metadata.generation === generation) {
        if (!observed.node.ours.cordon) return decline('cordonLifted');
        if (!(await isSafeToReboot(context, job, bootc))) return decline('restart');
        memory.hasTried = true;
        await attempt.fence();
        // The pods and the fence can each take seconds, so the Node is read again.
        const node = await readNode(services.kube, job.node.name);
        if (node?.uid !== job.node.uid || node.bootId !== job.baseline.bootId) return decline('restart');
        if (!node.ours.cordon) return decline('cordonLifted');
        await attempt.sharedFence();
        if (Date.now() >= (job.notAfterMs ?? Infinity)) return decline('restart');
        observed.bootc = await changeSpec(services.kube, bootc, { desiredImageState: 'Booted' });
        announce(services, job.node, {
          type: 'Normal',
          reason: 'Rebooting',
          message: `Permitted to boot ${job.target.image}.`,
        });
      } else if (!memory.hasTried && !attempt.isRetry) {
        return done({ declined: 'restart' });
      }
      memory.isPermitted = true;
      return seeThrough();
    };
  });
  const well = (isReleased: boolean): Outcome<RebootResult, RebootMemory> => ({
    kind: 'done',
    result: { isReleased, hostSeenAtMs: memory.hostSeenAtMs },
  });
  // Trouble with the release says nothing about the image. The release's own activity takes over, with no deadline.
  if (outcome.kind !== 'done') return memory.isWell ? well(false) : outcome;
  const { result } = outcome;
  return typeof result === 'string' ? well(result === 'released') : { kind: 'done', result };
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

/** Waits until the node is well, and permits nothing. */
export function verifyNode(services: Services, job: VerifyJob): Promise<Outcome<'well', RebootMemory>> {
  return watchNode<'well', RebootMemory>(services, job, {}, (context) => {
    context.observed.distrust();
    return verifier(context, job);
  });
}

/** Puts back a BootcNode that was deleted behind our back. */
async function requireBootcNode(
  { observed, attempt }: NodeContext<unknown>,
  job: Job<unknown> & { target: Target },
): Promise<BootcNode> {
  if (observed.bootc) return observed.bootc;
  await attempt.fence();
  return observed.enrol(job.target, job.settings);
}

async function revoke({ services, observed, attempt }: NodeContext<unknown>, bootc: BootcNode): Promise<BootcNode> {
  if (bootc.spec.desiredImageState === 'Staged') return bootc;
  await attempt.fence();
  return (observed.bootc = await revokePermission(services.kube, bootc));
}

function verifier(context: NodeContext<RebootMemory>, job: VerifyJob): () => Promise<StepState<'well'>> {
  const health = new NodeHealth(context, job.expected, job.settings);
  return async () => {
    let bootc = await requireBootcNode(context, job);
    const isUsed = daemonIs('Rebooting', bootc) || health.hasBooted || runsTarget(bootc, job.target);
    if (isUsed || !job.keepsPermit) bootc = await revoke(context, bootc);
    return (await health.problem(bootc)) ?? done('well');
  };
}

export interface RevokeJob extends Job {
  target: Target;
  bootIdBefore: string;
  previousImage?: string;
}

/** Takes back a permission, and waits until it is known whether the daemon had acted on it. */
export function revokePermit(services: Services, job: RevokeJob): Promise<Outcome<{ mayHaveRebooted: boolean }>> {
  return watchNode(services, job, {}, (context) => {
    context.observed.distrust();
    let isFenced = false;
    return async () => {
      if (!isFenced) await context.observed.voidLatePermission();
      isFenced = true;
      const bootc = await revoke(context, await requireBootcNode(context, job));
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
