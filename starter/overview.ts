import pLimit from 'p-limit';
import type { Counts, Phase } from '../model/status/status.js';
import { RolloutError } from './errors.js';
import type { Gateway } from './gateway.js';
import type { PoolResource } from './pool-resources.js';
import { latestRollouts, type RolloutRecord } from './runs.js';
import { readStatus } from './watch.js';

const QUERIES_AT_ONCE = 16;

/** One pool among all of the cluster's. */
export interface PoolOverview {
  pool: string;
  /** `Running`: no worker told us more. `Idle`: a resource that has no rollout on record. */
  state: Phase | RolloutRecord['state'] | 'Idle';
  image?: string;
  counts?: Partial<Counts>;
  hasResource: boolean;
  /** What it waits on, or what is wrong with it. */
  notes: string[];
}

export async function overviewOf(gateway: Gateway, resources: readonly PoolResource[] = []): Promise<PoolOverview[]> {
  const limit = pLimit(QUERIES_AT_ONCE);
  const records = await latestRollouts(gateway);
  const rollouts = await Promise.all(records.map((record) => limit(fromRollout, gateway, record)));
  const pools = new Map(rollouts.map((overview) => [overview.pool, overview]));
  for (const resource of resources) {
    pools.set(resource.metadata.name, withResource(resource, pools.get(resource.metadata.name)));
  }
  return [...pools.values()].sort((a, b) => a.pool.localeCompare(b.pool));
}

async function fromRollout(gateway: Gateway, { pool, runId, state, outcome }: RolloutRecord): Promise<PoolOverview> {
  const known = { pool, state, image: outcome?.ref, counts: outcome?.counts, hasResource: false, notes: [] };
  if (outcome) return known;
  try {
    const { phase, image, counts, waits } = (await readStatus(gateway, pool, runId)).status;
    const notes = waits.map(({ reason, message }) => `${reason}: ${message}`);
    return { ...known, state: phase, image: image.ref, counts, notes };
  } catch (error) {
    if (!(error instanceof RolloutError)) throw error;
    return { ...known, notes: [error.message] };
  }
}

/** Between rollouts, the controller's counts are fresher than the last rollout's. */
function withResource({ metadata, spec, status }: PoolResource, rollout: PoolOverview | undefined): PoolOverview {
  const isLive = rollout !== undefined && !['Succeeded', 'RolledBack', 'Aborted', 'Refused'].includes(rollout.state);
  if (isLive) return { ...rollout, hasResource: true };
  const counts = { total: status?.nodeCount, done: status?.updatedCount, active: 0, failed: status?.degradedCount };
  const degraded = status?.conditions?.find(({ type, status }) => type === 'Degraded' && status === 'True');
  return {
    pool: metadata.name,
    state: rollout?.state ?? 'Idle',
    image: spec?.image?.ref,
    counts: counts.total === undefined ? rollout?.counts : counts,
    hasResource: true,
    notes: degraded ? [`${degraded.reason}: ${degraded.message}`] : (rollout?.notes ?? []),
  };
}
