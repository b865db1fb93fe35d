import { poolOf } from '../model/api/bootc-node.js';
import { matches } from '../model/kube/selector.js';
import type { Difference, RolloutStatus } from '../model/status/status.js';
import { specQuery } from '../workflows/messages.js';
import type { ClusterAccess } from './cluster-access.js';
import { expectedStateOf, compareWithCluster } from './differences.js';
import type { Gateway } from './gateway.js';
import { lastWithImage } from './past-rollouts.js';
import { executionOf, type RolloutRecord } from './runs.js';

/** Gives a closed rollout the counts and differences that the cluster shows now, if the cluster can be asked. */
export async function observeStatus(
  gateway: Gateway,
  access: ClusterAccess,
  { record, status }: { record: RolloutRecord; status: RolloutStatus },
): Promise<RolloutStatus> {
  const { pool, summary } = status;
  const machines = summary && (await access.machines());
  if (!summary || !machines) return status;
  const [{ pool: last }, resource] = await Promise.all([
    gateway.query(executionOf(record), specQuery),
    access.resource(pool),
  ]);
  const selected = machines.filter(({ node }) => matches(last.spec.nodeSelector, node.labels));
  const members = selected.filter(({ bootc }) => ((bootc && poolOf(bootc)) ?? pool) === pool);
  // An aborted reboot leaves no trace of how far it got.
  if (!summary.image && summary.phase === 'Aborted') return status;
  const past = summary.image ? summary : ((await lastWithImage(gateway, pool)) ?? summary);
  const { counts, differences } = compareWithCluster(expectedStateOf(past), members, resource);
  const conflict: Difference = {
    nodes: selected.map(({ name }) => name),
    problem: 'Owned by another pool',
    command: 'bootc-rollout status',
  };
  if (members.length === 0 && selected.length > 0) differences.push(conflict);
  return { ...status, counts, summary: { ...summary, differences } };
}
