import type { FleetResource, FleetResourceStatus } from '../../model/api/fleet-status.js';
import type { FleetMemory } from '../../model/api/schema/fleet-request.js';
import type { FleetStatus } from '../../model/fleet/status.js';
import { conditionMaker } from '../../model/kube/objects.js';
import { asStored, cutShort } from '../stored-status.js';

/** `stalled` needs a person to act. `moving` ends by itself, or as planned. */
export interface Readiness {
  kind: 'ready' | 'moving' | 'stalled';
  reason: string;
  message: string;
}

export interface FleetFacts {
  rollout?: FleetStatus;
  memory?: FleetMemory;
  /** What `spec.image.ref` names. */
  digest?: string;
  /** What keeps the workflow from having the spec, or the controller from reading the workflow. */
  obstacle?: Readiness;
}

const MAX_NOTICES = 5;

export function fleetStatusOf(resource: FleetResource, facts: FleetFacts, nowMs: number): FleetResourceStatus {
  const { rollout = resource.status?.rollout, memory = resource.status?.memory } = facts;
  const readiness = facts.obstacle ?? readinessOf(rollout, facts.digest);
  const condition = conditionMaker(resource, nowMs);
  const bounded = rollout && { ...rollout, notices: rollout.notices.slice(-MAX_NOTICES), requests: undefined };
  return asStored({
    observedGeneration: resource.metadata.generation,
    targetDigest: rollout?.image.digest,
    clusterCount: rollout?.counts.total,
    updatedCount: rollout && (rollout.counts.Done ?? 0),
    conditions: [
      condition('Ready', readiness.kind === 'ready', readiness),
      condition('Reconciling', readiness.kind === 'moving', readiness),
      condition('Stalled', readiness.kind === 'stalled', readiness),
    ],
    rollout: cutShort(bounded) as FleetStatus | undefined,
    memory,
  });
}

function readinessOf(rollout: FleetStatus | undefined, digest: string | undefined): Readiness {
  const moving = (reason: string, message: string): Readiness => ({ kind: 'moving', reason, message });
  if (!rollout?.image.digest) return moving('Verifying', 'The promotion is starting.');
  const { phase, waits, summary, image, nextImage, counts } = rollout;
  const message = waits.map((wait) => wait.message).join(' ');
  if (phase === 'Halted') return { kind: 'stalled', reason: 'RolloutHalted', message };
  if (digest !== image.digest && digest !== nextImage?.digest)
    return { kind: 'stalled', reason: 'RolledBack', message: `${digest} was rolled back. Promote another image.` };
  if (!summary || nextImage || counts.Pending) {
    const reason =
      phase === 'Waiting' ? waits[0]?.reason : phase === 'Paused' || phase === 'RollingBack' ? phase : undefined;
    return moving(reason ?? 'RolloutInProgress', message || 'The promotion is under way.');
  }
  if (summary.phase !== 'Succeeded') return { kind: 'stalled', reason: summary.phase, message: summary.message };
  if (summary.behind.length > 0) return moving('CatchingUp', summary.message);
  return {
    kind: 'ready',
    reason: summary.skipped.length > 0 ? 'ClustersSkipped' : 'AllUpdated',
    message: summary.message,
  };
}
