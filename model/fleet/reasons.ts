import { shellWord } from '../text/plain.js';
import type { FleetStatus, FleetWait } from './status.js';

const LOOK = 'bootc-rollout status FLEET --cluster CLUSTER';
/** One for a resource, and one for a fleet from a file. */
const EDIT_SPEC = ['kubectl edit bootcfleet NAME', 'bootc-rollout update FILE'];
const RESUME = 'bootc-rollout resume FLEET';
const ROLLBACK = 'bootc-rollout rollback FLEET --digest DIGEST';
const SKIP = 'bootc-rollout skip FLEET CLUSTER';

/** Each reason for a fleet to wait, with the commands that would clear it. One with none passes by itself. */
const FLEET_REMEDIES = {
  Verifying: [],
  Paused: [RESUME],
  Aborting: [],
  TooManyFailures: [LOOK, SKIP, ROLLBACK],
  FailedClusters: [LOOK, SKIP, ROLLBACK],
  EvidenceWithdrawn: [LOOK, SKIP, ROLLBACK],
  ClusterSilent: [LOOK, SKIP, ROLLBACK],
  HookFailed: [RESUME, ROLLBACK],
  AnalysisFailed: [RESUME, ROLLBACK],
  RollbackBlocked: [LOOK, SKIP],
  ClusterSuspect: [LOOK, SKIP],
  ClusterOffline: [LOOK, SKIP],
  Approval: ['bootc-rollout approve FLEET --digest DIGEST'],
  Confirming: [],
  StageFull: [LOOK, SKIP],
  MinUpdated: [LOOK, SKIP],
  NoEvidence: EDIT_SPEC,
  Soak: [],
  Hook: EDIT_SPEC,
  HookRunning: [],
  Analysis: EDIT_SPEC,
  CatchingUp: [],
};

export type FleetReason = keyof typeof FLEET_REMEDIES;
export const FLEET_REASONS = Object.keys(FLEET_REMEDIES) as readonly FleetReason[];

export function fleetRemedies(
  { reason, clusters }: FleetWait,
  { fleet, image }: Pick<FleetStatus, 'fleet' | 'image'>,
): string[] {
  const names: Record<string, string | undefined> = {
    NAME: fleet,
    FLEET: `fleet/${fleet}`,
    CLUSTER: clusters?.[0],
    DIGEST: image.digest,
  };
  // A newer worker may know reasons that this table does not.
  const templates: string[] = Object.hasOwn(FLEET_REMEDIES, reason) ? FLEET_REMEDIES[reason] : [];
  return templates.map((each) =>
    each.replace(/\b(NAME|FLEET|CLUSTER|DIGEST)\b/g, (key) => shellWord(names[key] ?? key)),
  );
}
