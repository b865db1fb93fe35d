import {
  daemonIs,
  type BootcNode,
  type BootcNodeStatus,
  type DaemonActivity,
  type ImageStatus,
} from '../model/api/bootc-node.js';
import { conditionMaker } from '../model/kube/objects.js';
import type { Deployment, HostStatus } from './bootc-status.js';
import { routeTo, type TargetImage } from './target.js';

/** What a pass concluded about one generation of the spec. */
export interface PassResult {
  activity: DaemonActivity;
  message: string;
  /** Makes the node Degraded. */
  problem?: string;
  download?: BootcNodeStatus['download'];
  /** When to look again, if nothing else happens. */
  recheckInMs?: number;
}

export interface Observed extends Pick<BootcNodeStatus, 'bootId' | 'rebootId' | 'rebootRequired' | 'bootcVersion'> {
  host?: HostStatus;
  target?: TargetImage;
  nowMs: number;
}

export function statusFor(node: BootcNode, result: PassResult, observed: Observed): BootcNodeStatus {
  const { host, target, nowMs, ...fields } = observed;
  const { activity, message, problem, download } = result;
  const condition = conditionMaker(node, nowMs);
  const { booted, staged, rollback, backend, bootcVersion } = node.status ?? {};
  const isStillRebooting = activity === 'Rebooting' && daemonIs('Rebooting', node);
  return {
    observedGeneration: node.metadata.generation,
    ...fields,
    // bootc is not asked during a shutdown, so the deployments from the first `Rebooting` status are kept.
    ...(isStillRebooting ? { booted, staged, rollback, backend, bootcVersion } : host && deployments(host, target)),
    download,
    conditions: [
      condition('Idle', activity === 'Idle', { reason: activity, message }),
      condition('Degraded', problem !== undefined, {
        reason: problem === undefined ? 'Healthy' : 'Error',
        message: problem ?? '',
      }),
    ],
  };
}

function deployments(host: HostStatus, target: TargetImage | undefined): BootcNodeStatus {
  const { backend, booted, staged, rollback, rollbackQueued } = host;
  const next =
    target && rollback && routeTo(target, host) === 'rollback'
      ? { ...rollback, softRebootCapable: undefined, downloadOnly: !rollbackQueued }
      : staged;
  return { backend, booted: imageStatus(booted), staged: imageStatus(next), rollback: imageStatus(rollback) };
}

function imageStatus(deployment: Deployment | undefined): ImageStatus | undefined {
  if (!deployment) return undefined;
  const { image, imageDigest, version, timestamp, architecture, softRebootCapable, incompatible, downloadOnly } =
    deployment;
  return { image, imageDigest, version, timestamp, architecture, softRebootCapable, incompatible, downloadOnly };
}
