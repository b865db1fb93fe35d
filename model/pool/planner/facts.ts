import { daemonIs, degradation, poolOf } from '../../api/bootc-node.js';
import type { ClusterView } from '../../kube/cluster.js';
import { blockerAmong } from '../../kube/drain.js';
import type { Interest } from '../interest.js';
import { MANAGED_LABEL } from '../../api/names.js';
import { hasLeftovers, isControlPlane, isPaused } from '../../node/predicates.js';
import { survey, type Machine } from './draft.js';

/**
 * The facts whose change calls for a new plan. A node's ordinary way through a slot changes none of them, since its
 * child reports that.
 */
export function factsAbout(interest: Interest, cluster: ClusterView): string[] {
  const { machines, selected, conflicts } = survey(interest.pool, interest.nodeSelector, cluster);
  const facts = conflicts.map(({ node, pool: owner }) => `${node} belongs to ${owner}`);
  for (const machine of machines.values()) {
    const { name, node, bootc } = machine;
    if (selected.has(name)) facts.push(memberFacts(interest, cluster, machine));
    else if (bootc ? poolOf(bootc) === interest.pool : node.ours.cordon)
      facts.push(`${name} has left ${node.ours.cordon}`);
    else if (isControlPlane(node)) facts.push(`${name} ${node.ready} ${hasLeftovers(node, bootc)}`);
  }
  return facts;
}

function memberFacts(interest: Interest, cluster: ClusterView, { name, node, bootc }: Machine): string {
  const { blockingPods, closely } = interest;
  const isOurs = node.ours.cordon;
  return [
    node.uid,
    isPaused(node, interest),
    MANAGED_LABEL in node.labels && !bootc,
    (closely || !isOurs) && !node.ready,
    !isOurs && node.cordoned,
    !isOurs && bootc !== undefined && degradation(bootc) !== undefined,
    !isOurs && blockingPods.length > 0 && blockerAmong(cluster.podsOn(name), blockingPods) !== undefined,
    closely &&
      bootc &&
      `${bootc.status?.booted?.imageDigest} ${bootc.status?.observedGeneration} ${daemonIs('Staged', bootc)}`,
  ].join();
}
