import { describeIfAny } from '../../activities/open-rollouts.js';
import { paths } from '../../adapters/kube/paths.js';
import type { RawNode } from '../../adapters/kube/views.js';
import { MANAGED_LABEL, nodeWorkflowId } from '../../model/api/names.js';
import type { RolloutSummary } from '../../model/status/status.js';
import { waitFor } from '../../sandbox/wait.js';
import type { Operator } from './operator.js';
import { LOAD_BALANCER_LABEL, type ChaosPool } from './pool.js';

export const FALSE_CLAIM = 'Rule 13';

/** Compares the last summary with the hosts and the cluster themselves. */
export async function audit(pool: ChaosPool, operator: Operator, summary: RolloutSummary): Promise<string[]> {
  const problems: string[] = [];
  for (const name of pool.names) {
    const found = [...checkHost(pool, name, summary, operator.starts), ...(await leftoversOn(pool, name, summary))];
    // A child that only waits for a slot takes ten minutes to notice that its parent was terminated.
    if (!operator.hasOrphanedChildren && !(await workflowEnds(pool, name)))
      found.push('Its workflow is still running.');
    problems.push(...found.map((problem) => `${name}: ${problem}`));
  }
  return problems;
}

function* checkHost(pool: ChaosPool, name: string, summary: RolloutSummary, starts: number): Generator<string> {
  const reboots = pool.machines.reduce((sum, machine) => sum + (machine.name === name ? machine.reboots : 0), 0);
  const explained = pool.referee.permissions(name) + pool.ownReboots.filter((each) => each === name).length;
  if (reboots > explained) yield `It rebooted ${reboots} times, and only ${explained} are explained.`;

  const booted = pool.machine(name)?.bootedDigest;
  const named = [...summary.skipped, ...(summary.differences ?? []).flatMap(({ nodes }) => nodes)];
  if (!pool.members.has(name) || named.includes(name)) return;
  if (booted === summary.rejectedDigest)
    yield `${FALSE_CLAIM}: it runs the rejected image, and the summary does not say so.`;
  const previous = summary.changed.find(({ nodes }) => nodes.includes(name))?.previousImage.split('@')[1];
  // After several rollouts, or after it left the pool for a while, any other image may be the one that it had.
  const original = starts === 1 && pool.changedAtMs === 0 ? pool.env.services.images.old.digest : booted;
  const before = previous === summary.rejectedDigest ? undefined : previous;
  const wanted = summary.phase === 'Succeeded' ? summary.image?.digest : (before ?? original);
  if (booted !== wanted) yield `${FALSE_CLAIM}: it runs ${booted}, not ${wanted}, and the summary does not say so.`;
}

async function leftoversOn(
  { env, members, reserved, touched }: ChaosPool,
  name: string,
  summary: RolloutSummary,
): Promise<string[]> {
  const node = await env.find<RawNode>(paths.nodes(name));
  if (!node) return [];
  const { labels = {}, annotations = {} } = node.metadata;
  const isReserved = name === reserved && !touched.has(name);
  const isCordoned = node.spec?.unschedulable === true;
  const hasLeftPool = !members.has(name);
  const findings = {
    'It is still cordoned.': isCordoned && !isReserved && !summary.leftCordoned.includes(name),
    'It is still kept from load balancers.': LOAD_BALANCER_LABEL in labels && name !== reserved,
    "Its admin's cordon or label is gone.": isReserved && !(isCordoned && LOAD_BALANCER_LABEL in labels),
    'It has annotations.': Object.keys(annotations).length > 0,
    'It left the pool, and is still labelled as managed.': hasLeftPool && MANAGED_LABEL in labels,
    'It left the pool, and still has a BootcNode.':
      hasLeftPool && (await env.find(paths.bootcNodes(name))) !== undefined,
  };
  return Object.entries(findings).flatMap(([finding, isSo]) => (isSo ? finding : []));
}

function workflowEnds({ env }: ChaosPool, name: string): Promise<boolean> {
  const query = async (): Promise<boolean> => {
    const description = await describeIfAny(env.services.temporal, nodeWorkflowId(name));
    return description?.status.name !== 'RUNNING';
  };
  return waitFor(query).catch(() => false);
}
