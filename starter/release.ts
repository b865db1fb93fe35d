/** The way out when Temporal is lost: undoes what rollouts did to nodes, knowing only what the cluster shows. */
import pLimit from 'p-limit';
import { revokePermission } from '../adapters/kube/bootc-node-writes.js';
import type { KubeClient } from '../adapters/kube/client.js';
import { hasStatus } from '../adapters/kube/errors.js';
import { listMachines } from '../adapters/kube/machines.js';
import { hasLeaseNamespace, releaseLease } from '../adapters/kube/node-leases.js';
import { liftStartupTaint, readNode, undo } from '../adapters/kube/node-writes.js';
import { paths } from '../adapters/kube/paths.js';
import { daemonIs, poolOf, reportIsCurrent, type BootcNode } from '../model/api/bootc-node.js';
import { POOL_LABEL, STARTUP_TAINT, STARTUP_TAINTS } from '../model/api/names.js';
import { hasStartupTaint, isAtRest } from '../model/node/predicates.js';
import type { Machine } from '../model/pool/planner/draft.js';
import { listSome, messageOf } from '../model/text/text.js';
import { ownedBy } from './differences.js';
import { RolloutError } from './errors.js';
import { ReleaseHooks } from './release-hooks.js';

const NODES_AT_ONCE = 16;
const MAX_TRIES = 5;
const CONCERNS = ['cordon', 'slot', 'checks', 'canary'] as const;

export type Mark = 'permission' | (typeof CONCERNS)[number] | 'taint';

export interface ReleasedNode {
  name: string;
  /** What we had on it. */
  marks: Mark[];
  /** Its daemon may have acted on a permission before that was revoked. */
  mayReboot: boolean;
  /** Someone else has cordoned it too. A dry run does not tell. */
  staysCordoned?: boolean;
  /** Why some of the marks are still there. */
  problem?: string;
  /** A sentence for each of its `release` hooks that has not passed. */
  hooks?: string[];
}

export interface Release {
  nodes: ReleasedNode[];
  /** Left alone because a pool was named, and they have no BootcNode to say which is theirs. */
  poolless: string[];
}

/** Releases one node, one pool's nodes, or all. A node that cannot be released does not hold up the others. */
export async function release(
  kube: KubeClient,
  pool: string | undefined,
  dryRun: boolean,
  node?: string,
): Promise<Release> {
  const all = await listMachines(kube);
  const members = pool === undefined ? all : membersOf(pool, all);
  const chosen = node === undefined ? members : members.filter((machine) => machine.node.name === node);
  if (node !== undefined && chosen.length === 0) {
    throw new RolloutError('NotFound', `There is no node ${node}${pool === undefined ? '' : ` in pool ${pool}`}.`);
  }
  const affected = chosen.filter((machine) => marksOn(machine).length > 0 || mayReboot(machine));
  const limit = pLimit(NODES_AT_ONCE);
  const hooks = new ReleaseHooks(kube);
  const hasLeases = await hasLeaseNamespace(kube);
  const releaseWithHooks = async (machine: Machine): Promise<ReleasedNode> => {
    const released = dryRun ? describe(machine) : await releaseNode(kube, machine, hasLeases);
    const hadSlot = released.marks.some((mark) => mark !== 'canary' && mark !== 'taint');
    // A node that is still cordoned is released by the next run of this.
    const unfinished = hadSlot && !released.problem ? await hooks.call(machine, dryRun) : [];
    return unfinished.length > 0 ? { ...released, hooks: unfinished } : released;
  };
  const nodes = await Promise.all(affected.map((machine) => limit(releaseWithHooks, machine)));
  const isWholePool = pool !== undefined && node === undefined;
  const poolless = all.filter((machine) => isWholePool && !machine.bootc && marksOn(machine).length > 0);
  return { nodes, poolless: poolless.map(({ node }) => node.name) };
}

function membersOf(pool: string, machines: readonly Machine[]): Machine[] {
  const members = ownedBy(pool, machines);
  if (members.length > 0) return members;
  const pools = [...new Set(machines.flatMap(({ bootc }) => (bootc && poolOf(bootc)) ?? []))].sort();
  const known = pools.length > 0 ? ` The pools are: ${listSome(pools, 10)}.` : '';
  throw new RolloutError('NotFound', `No node is in pool ${pool}.${known} Name no pool to release every node.`);
}

/** A BootcNode that bootc-operator or a person made is not ours until a rollout has taken its node. */
function ourBootcNode({ node, bootc }: Machine): BootcNode | undefined {
  const isOurs = bootc?.metadata.labels?.[POOL_LABEL] !== undefined || CONCERNS.some((concern) => node.ours[concern]);
  return isOurs ? bootc : undefined;
}

/** bootc-operator's taint stays on a node that is still the operator's. */
function ourTaints(machine: Machine): readonly string[] {
  return machine.bootc && !ourBootcNode(machine) ? [STARTUP_TAINT] : STARTUP_TAINTS;
}

function marksOn(machine: Machine): Mark[] {
  const marks: Mark[] = CONCERNS.filter((concern) => machine.node.ours[concern]);
  if (ourBootcNode(machine)?.spec.desiredImageState === 'Booted') marks.unshift('permission');
  if (hasStartupTaint(machine.node, ourTaints(machine))) marks.push('taint');
  return marks;
}

function mayReboot(machine: Machine): boolean {
  const bootc = ourBootcNode(machine);
  if (!bootc) return false;
  const isPermitted = bootc.spec.desiredImageState === 'Booted' && !isAtRest(bootc);
  const mayHaveMissedRevocation = daemonIs('Staged', bootc) && !reportIsCurrent(bootc);
  return isPermitted || mayHaveMissedRevocation || daemonIs('Rebooting', bootc);
}

function describe(machine: Machine): ReleasedNode {
  return { name: machine.node.name, marks: marksOn(machine), mayReboot: mayReboot(machine) };
}

async function releaseNode(kube: KubeClient, listed: Machine, hasLeases: boolean): Promise<ReleasedNode> {
  const found = describe(listed);
  for (let tries = 1; ; tries++) {
    try {
      const node = await readNode(kube, found.name);
      if (!node) return found;
      const machine = { name: node.name, node, bootc: await kube.find<BootcNode>(paths.bootcNodes(found.name)) };
      found.mayReboot ||= mayReboot(machine);
      const bootc = ourBootcNode(machine);
      // First, so that a node whose permission cannot be revoked stays cordoned.
      if (bootc) await revokePermission(kube, bootc);
      if (hasLeases) await releaseLease(kube, node.name);
      const released = await liftStartupTaint(kube, await undo(kube, node, CONCERNS), ourTaints(machine));
      return { ...found, staysCordoned: released.cordoned };
    } catch (error) {
      if (!hasStatus(error, 404, 409) || tries === MAX_TRIES) return { ...found, problem: messageOf(error) };
    }
  }
}
