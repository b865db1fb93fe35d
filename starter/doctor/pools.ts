/** The checks of pools that have no open rollout. */
import type { KubeClient } from '../../adapters/kube/client.js';
import { ignoreStatus } from '../../adapters/kube/errors.js';
import { listMachines } from '../../adapters/kube/machines.js';
import { paths } from '../../adapters/kube/paths.js';
import { poolOf } from '../../model/api/bootc-node.js';
import { hasLeftovers } from '../../model/node/predicates.js';
import type { Machine } from '../../model/pool/planner/draft.js';
import { expectedStateOf, commandToFinish, compareWithCluster, describeNodes } from '../differences.js';
import { isOutage } from '../errors.js';
import type { Gateway } from '../gateway.js';
import { lastWithImage, type PastRollout } from '../past-rollouts.js';
import { rejectedTargetOf, type PoolResource } from '../pool-resources.js';
import { findRollout } from '../runs.js';
import { failed, ok, warning, type CheckResult } from './finding.js';
import { countAndName, namesOf } from './nodes.js';

interface IdlePool {
  /** Unset for the nodes that are in no pool. */
  pool?: string;
  members: Machine[];
  resource?: PoolResource;
  /** Its last rollout that had an image. */
  past?: PastRollout;
  /** Who could not be asked about its rollouts. */
  missing?: 'Temporal' | 'worker';
}

/** With no Temporal, every pool is taken for idle. */
export async function readPools(kube: KubeClient, gateway: Gateway | undefined): Promise<IdlePool[]> {
  const [machines, resources] = await Promise.all([
    listMachines(kube),
    kube.list<PoolResource>(paths.pools()).catch(ignoreStatus(403, 404)),
  ]);
  const poolOfMachine = ({ bootc }: Machine): string | undefined => bootc && poolOf(bootc);
  const read = async (pool: string | undefined): Promise<IdlePool[]> => {
    const members = machines.filter((machine) => poolOfMachine(machine) === pool);
    const known = { pool, members, resource: resources?.items.find(({ metadata }) => metadata.name === pool) };
    if (!gateway || !pool) return [{ ...known, missing: gateway ? undefined : 'Temporal' }];
    if ((await findRollout(gateway, pool))?.state === 'Running') return [];
    try {
      return [{ ...known, past: await lastWithImage(gateway, pool) }];
    } catch (error) {
      if (!isOutage(error)) throw error;
      return [{ ...known, missing: 'worker' }];
    }
  };
  return (await Promise.all([...new Set(machines.map(poolOfMachine))].map(read))).flat();
}

/** Nodes that are out, or kept from autoscalers, although no rollout is open to undo that. */
export function checkLeftovers(pools: readonly IdlePool[]): CheckResult[] {
  const results = pools.flatMap((idle): CheckResult[] => {
    const { pool, members, missing } = idle;
    const has = pool ? `Pool ${pool} has` : 'Outside any pool, we have';
    const why = missing === 'Temporal' ? 'Temporal cannot be asked' : 'no rollout is open';
    const out = nodesLeftOut(members);
    if (out.length > 0)
      return [{ ...failed(`${has} ${countAndName(out)} out, and ${why}.`, fixFor(idle)), nodes: out }];
    const canaries = namesOf(members.filter(({ node }) => node.ours.canary));
    if (canaries.length === 0) return [];
    const message = `${has} ${countAndName(canaries)} that autoscalers may not remove, and ${why}.`;
    return [{ ...warning(message, `Run: bootc-rollout release ${pool ?? ''}`.trim()), nodes: canaries }];
  });
  return results.length > 0 ? results : [ok('No node is cordoned by us or permitted to reboot outside a rollout.')];
}

function nodesLeftOut(members: readonly Machine[]): string[] {
  return namesOf(members.filter(({ node, bootc }) => hasLeftovers(node, bootc)));
}

/** After a rollback, both a new start and `release` would put the rejected image to work. */
function fixFor({ pool, past, resource, missing }: IdlePool): string {
  if (!pool) return 'See what would be undone with: bootc-rollout release --dry-run';
  const release = `bootc-rollout release ${pool}`;
  const isRollback = past?.rejectedDigest !== undefined || rejectedTargetOf(resource) !== undefined;
  const command = commandToFinish(pool, isRollback, resource);
  if (isRollback) return `Finish the rollback, which adopts what it finds: ${command}`;
  if (missing)
    return `Bring ${missing === 'worker' ? 'a worker' : missing} back and run this again, or run: ${release}`;
  const unless = past ? '' : ` If its image is bad, run instead: bootc-rollout rollback ${pool}`;
  return `Start the rollout again, which adopts what it finds (${command}), or uncordon them (${release}).${unless}`;
}

/** Whether the nodes run what each pool's last rollout left them on. */
export function checkImages(pools: readonly IdlePool[]): CheckResult[] {
  const results = pools.flatMap(({ pool, members, resource, past, missing }): CheckResult[] => {
    if (missing) return [{ state: 'skipped', message: `For pool ${pool}, it needs a worker.` }];
    if (!past) return [];
    const { differences, onRejected } = compareWithCluster(expectedStateOf(past), members, resource);
    const [rejected, out] = [namesOf(onRejected), nodesLeftOut(members)];
    const skipped = rejected.filter((name) => !differences.some(({ nodes }) => nodes.includes(name)));
    const skippedNote = describeNodes({ problem: 'Skipped, and still on the rejected image', nodes: skipped });
    const found = differences.flatMap((difference) => {
      const { nodes, command } = difference;
      const isRejected = nodes.some((name) => rejected.includes(name));
      // The check of leftovers names those.
      if (!isRejected && nodes.every((name) => out.includes(name))) return [];
      return {
        ...(isRejected ? failed : warning)(`Pool ${pool}: ${describeNodes(difference)}`, `Run: ${command}`),
        nodes,
      };
    });
    if (skipped.length === 0) return found;
    return [
      ...found,
      { ...warning(`Pool ${pool}: ${skippedNote}`, `Run: bootc-rollout rollback ${pool}`), nodes: skipped },
    ];
  });
  return results.length > 0 ? results : [ok('No node differs from what the last rollout of its pool left.')];
}
