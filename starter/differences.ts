/** Compares the state in which a closed rollout should have left its nodes with what they run now. */
import { hasDigest, poolOf } from '../model/api/bootc-node.js';
import { digestsOf } from '../model/image/image.js';
import { hasLeftovers } from '../model/node/predicates.js';
import type { Machine } from '../model/pool/planner/draft.js';
import type { Counts, Difference } from '../model/status/status.js';
import { listSome } from '../model/text/text.js';
import type { PastRollout } from './past-rollouts.js';
import { rejectedTargetOf, skippedNodesOf, type PoolResource } from './pool-resources.js';

const NODES_SHOWN = 10;

export interface ExpectedState extends Pick<PastRollout, 'pool' | 'phase' | 'skipped'> {
  /** Of the target, or in a rollback of the rejected image. Empty if each node kept its image. */
  digests: string[];
  isRollback: boolean;
}

export interface Observed {
  counts: Counts;
  differences: Difference[];
  /** Skipped nodes included. */
  onRejected: Machine[];
}

export function expectedStateOf({ pool, phase, image, rejectedDigest, skipped }: PastRollout): ExpectedState {
  return { pool, phase, skipped, digests: image ? digestsOf(image) : [], isRollback: rejectedDigest !== undefined };
}

export function ownedBy(pool: string, machines: readonly Machine[]): Machine[] {
  return machines.filter(({ bootc }) => bootc && poolOf(bootc) === pool);
}

/** The command that finishes what the pool's last rollout began. It never rolls out an image that was rejected. */
export function commandToFinish(pool: string, isRollback: boolean, resource: PoolResource | undefined): string {
  if (isRollback || rejectedTargetOf(resource)) return `bootc-rollout rollback ${pool}`;
  return resource ? `bootc-rollout retry ${pool}` : 'bootc-rollout start FILE';
}

export function compareWithCluster(
  expected: ExpectedState,
  members: readonly Machine[],
  resource?: PoolResource,
): Observed {
  const { pool, phase, digests, isRollback } = expected;
  const target = rejectedTargetOf(resource);
  const rejected = [...(isRollback ? digests : []), ...(target ? digestsOf(target) : [])];
  // The resource's list is the newer, as a node can be retried or rolled back by hand between rollouts.
  const skipped = new Set(resource?.status?.memory ? skippedNodesOf(resource) : expected.skipped);
  const runs = ({ bootc }: Machine, some: readonly string[]): boolean => hasDigest(bootc?.status?.booted, some);
  const stateOf = (member: Machine): 'skipped' | 'rejected' | 'out' | 'behind' | 'done' => {
    if (skipped.has(member.name)) return 'skipped';
    if (runs(member, rejected)) return 'rejected';
    if (hasLeftovers(member.node, member.bootc)) return 'out';
    return isRollback || digests.length === 0 || runs(member, digests) ? 'done' : 'behind';
  };
  const names: Record<ReturnType<typeof stateOf>, string[]> = {
    skipped: [],
    rejected: [],
    out: [],
    behind: [],
    done: [],
  };
  for (const member of members) names[stateOf(member)].push(member.name);

  const command = commandToFinish(pool, isRollback, resource);
  const differences = [
    { nodes: names.rejected, problem: 'Still on the rejected image', command },
    { nodes: names.out, problem: 'Left out of service', command },
    // An abort is meant to leave nodes behind.
    { nodes: phase === 'Aborted' ? [] : names.behind, problem: "Not on the pool's image", command },
  ];
  const counts = {
    total: members.length,
    done: names.done.length,
    pending: names.behind.length,
    staging: 0,
    staged: 0,
    active: 0,
    failed: names.rejected.length + names.out.length,
    putOff: 0,
    skipped: names.skipped.length,
  };
  const onRejected = members.filter((member) => runs(member, rejected));
  return { counts, differences: differences.filter(({ nodes }) => nodes.length > 0), onRejected };
}

export function describeNodes({ problem, nodes }: Omit<Difference, 'command'>): string {
  return `${problem}: ${listSome(nodes, NODES_SHOWN)}.`;
}

export function describeDifference(difference: Difference): string {
  return `${describeNodes(difference)} Run: ${difference.command}`;
}
