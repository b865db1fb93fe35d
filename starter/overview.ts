import pLimit from 'p-limit';
import { hasDigest } from '../model/api/bootc-node.js';
import { digestsOf } from '../model/image/image.js';
import { bootedImage } from '../model/node/predicates.js';
import type { Machine } from '../model/pool/planner/draft.js';
import { isOrdinary } from '../model/status/ordinary-waits.js';
import type { Counts, NodeStatus, Phase, RolloutStatus } from '../model/status/status.js';
import { listSome } from '../model/text/text.js';
import { expectedStateOf, compareWithCluster, describeDifference, ownedBy, type Observed } from './differences.js';
import { RolloutError } from './errors.js';
import type { Gateway } from './gateway.js';
import { lastWithImage } from './past-rollouts.js';
import { hasOpenRollout } from './pool-conditions.js';
import { rejectedTargetOf, type PoolResource } from './pool-resources.js';
import { latestRollouts, type RolloutRecord } from './runs.js';
import { readStatus } from './watch.js';

const QUERIES_AT_ONCE = 16;

/** One pool among all of the cluster's. */
export interface PoolOverview {
  pool: string;
  /** `Running`: no worker told us more. `Idle`: a resource that has no rollout on record. */
  state: Phase | RolloutRecord['state'] | 'Idle';
  /** The target. During and after a rollback, and after a reboot or an abort, what most nodes run instead, if that is known. */
  image?: string;
  counts?: Partial<Counts>;
  /** The counts are those of an ended rollout, as the cluster cannot be asked. Its nodes may be in other pools by now. */
  isOutdated?: true;
  hasResource: boolean;
  /** What it waits on, or what is wrong with it. */
  notes: string[];
}

/** What the cluster shows of one pool. Each is unset if the cluster cannot be asked. */
interface InCluster {
  resource?: PoolResource;
  members?: Machine[];
}

export async function overviewOf(
  gateway: Gateway,
  resources: readonly PoolResource[] = [],
  machines?: readonly Machine[],
): Promise<PoolOverview[]> {
  const records = new Map((await latestRollouts(gateway)).map((record) => [record.pool, record]));
  const names = new Set([...records.keys(), ...resources.map(({ metadata }) => metadata.name)]);
  const describe = async (pool: string): Promise<PoolOverview> => {
    const record = records.get(pool);
    const resource = resources.find(({ metadata }) => metadata.name === pool);
    const inCluster = { resource, members: machines && ownedBy(pool, machines) };
    const idle: PoolOverview = { pool, state: 'Idle', hasResource: false, notes: [] };
    return withResource(record ? await fromRollout(gateway, record, inCluster) : idle, inCluster);
  };
  const limit = pLimit(QUERIES_AT_ONCE);
  return Promise.all([...names].sort((a, b) => a.localeCompare(b)).map((pool) => limit(describe, pool)));
}

async function fromRollout(gateway: Gateway, record: RolloutRecord, inCluster: InCluster): Promise<PoolOverview> {
  const { pool, runId, state, outcome } = record;
  const { members } = inCluster;
  const image = state === 'RolledBack' || state === 'Aborted' ? undefined : outcome?.ref;
  const known = { pool, state, image, counts: outcome?.counts, hasResource: false, notes: [] };
  try {
    if (outcome && !members) return { ...known, isOutdated: true };
    if (outcome && members) return { ...known, ...(await fromCluster(gateway, record, members, inCluster.resource)) };
    return overviewOfStatus((await readStatus(gateway, pool, runId)).status);
  } catch (error) {
    if (!(error instanceof RolloutError)) throw error;
    return { ...known, notes: [error.message] };
  }
}

export function overviewOfStatus({
  pool,
  phase,
  image,
  counts,
  waits,
  nodes,
  isRollback,
  summary,
}: RolloutStatus): PoolOverview {
  const notes = [
    ...waits.map(({ reason, message }) => `${reason}: ${message}`),
    ...(summary ? [] : describeHeldNodes(nodes)),
    ...(summary?.differences ?? []).map(describeDifference),
  ];
  return { pool, state: phase, image: isRollback ? undefined : image.ref, counts, hasResource: false, notes };
}

/** A pool is `Rolling` with no wait of its own while one blocked drain holds its only slot. One note for each reason. */
function describeHeldNodes(nodes: readonly NodeStatus[]): string[] {
  const held = nodes.flatMap(({ name, wait }) => (wait && !isOrdinary(wait.reason) ? { name, ...wait } : []));
  return held.flatMap(({ name, reason, message }) => {
    const names = held.filter((other) => other.reason === reason).map((other) => other.name);
    return names[0] === name ? `${reason} on ${listSome(names)}: ${message}` : [];
  });
}

/** The memo is enough while the cluster agrees with it. Otherwise a worker has to say which nodes were skipped. */
async function fromCluster(
  gateway: Gateway,
  { pool, outcome }: RolloutRecord,
  members: readonly Machine[],
  resource: PoolResource | undefined,
): Promise<Partial<PoolOverview>> {
  if (members.length === 0) return { image: undefined, counts: { total: 0, done: 0, active: 0, failed: 0 } };
  const show = ({ counts, differences }: Observed, isTarget: boolean, rejected?: Machine[]): Partial<PoolOverview> => ({
    counts,
    notes: differences.map(describeDifference),
    ...(!isTarget && { image: commonestImage(members.filter((member) => !rejected?.includes(member))) }),
  });
  if (outcome?.digests?.length && outcome.phase !== 'Aborted') {
    const { phase, digests } = outcome;
    const expected = { pool, phase, digests, isRollback: phase === 'RolledBack', skipped: [] };
    const observed = compareWithCluster(expected, members, resource);
    if (observed.differences.length === 0) return show(observed, !expected.isRollback);
  }
  const past = await lastWithImage(gateway, pool);
  if (!past) return { image: commonestImage(members) };
  const observed = compareWithCluster(expectedStateOf(past), members, resource);
  return show(observed, !past.rejectedDigest && past.phase !== 'Aborted', observed.onRejected);
}

function commonestImage(members: readonly Machine[]): string | undefined {
  const counts = new Map<string, number>();
  for (const image of members.flatMap(({ bootc }) => bootedImage(bootc) ?? [])) {
    counts.set(image, (counts.get(image) ?? 0) + 1);
  }
  return [...counts].sort(([, a], [, b]) => b - a)[0]?.[0];
}

/** Between rollouts, the controller knows the target, which may be newer than the last rollout's. */
export function withResource(rollout: PoolOverview, { resource, members = [] }: InCluster): PoolOverview {
  if (!resource) return rollout;
  const isLive = !['Idle', 'Succeeded', 'RolledBack', 'Aborted', 'Refused'].includes(rollout.state);
  if (isLive) return { ...rollout, hasResource: true };
  const { spec, status } = resource;
  const notes = [...describeConditions(resource), ...rollout.notes];
  const rejected = rejectedTargetOf(resource);
  if (rejected || rollout.state === 'RolledBack') {
    const others = members.filter(({ bootc }) => !rejected || !hasDigest(bootc?.status?.booted, digestsOf(rejected)));
    return { ...rollout, image: rejected ? commonestImage(others) : rollout.image, hasResource: true, notes };
  }
  const counts = { total: status?.nodeCount, done: status?.updatedCount, active: 0, failed: status?.degradedCount };
  const fresher = counts.total === undefined ? rollout.counts : counts;
  return { ...rollout, image: spec?.image?.ref, counts: fresher, hasResource: true, notes };
}

/** What is wrong, and why the spec is not rolled out. The conditions of a rollout that has only just ended are stale. */
function describeConditions(resource: PoolResource): string[] {
  const types = hasOpenRollout(resource) ? ['Degraded'] : ['Degraded', 'Stalled', 'Reconciling'];
  const holding = resource.status?.conditions?.filter(({ type, status }) => types.includes(type) && status === 'True');
  const oneForEachReason = holding?.filter((each) => each === holding.find(({ reason }) => reason === each.reason));
  return oneForEachReason?.map(({ reason, message }) => `${reason}: ${message}`) ?? [];
}
