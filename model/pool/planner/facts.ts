import { daemonIs, degradation, digestIn, hasDigest, poolOf } from '../../api/bootc-node.js';
import { nameOf, UNSCHEDULED, type ClusterView } from '../../kube/cluster.js';
import { blockerAmong } from '../../kube/drain.js';
import { countWorkloadPods, isUnhealthy, unhealthyWorkloads } from '../../kube/workloads.js';
import { runsImage } from '../evidence.js';
import type { Interest } from '../interest.js';
import { MANAGED_LABEL, VARIANT_LABEL } from '../../api/names.js';
import { maintenanceOf } from '../../kube/maintenance.js';
import { hasLeftovers, isControlPlane, isRebootPaused, whyUnhealthyForQuorum } from '../../node/predicates.js';
import { ClusterBudgets } from '../../slots/budgets.js';
import { budgetFacts, holderFacts } from '../../slots/facts.js';
import { survey, type Machine, type Survey } from './draft.js';

/**
 * The facts whose change calls for a new plan. A node's ordinary way through a slot changes none of them, since its
 * child reports that.
 */
export function factsAbout(interest: Interest, cluster: ClusterView, nowMs: number): string[] {
  const surveyed = survey(interest.pool, interest.nodeSelector, cluster);
  const { machines, selected, conflicts } = surveyed;
  const facts = conflicts.map(({ node, pool: owner }) => `${node} belongs to ${owner}`);
  for (const machine of machines.values()) {
    const { name, node, bootc } = machine;
    if (selected.has(name)) facts.push(memberFacts(interest, cluster, machine));
    else if (bootc ? poolOf(bootc) === interest.pool : node.ours.cordon)
      facts.push(`${name} has left ${node.ours.cordon}`);
    else if (isControlPlane(node)) facts.push(`${name} ${hasLeftovers(node, bootc)}`);
    const isReported = selected.has(name) && node.ours.cordon;
    if (isControlPlane(node) && !isReported && whyUnhealthyForQuorum(cluster, node)) facts.push(`${name} is unhealthy`);
    if (node.retiring && selected.has(name)) facts.push(`${name} is retiring`);
    if (interest.closely && node.ours.cordon) facts.push(`${name} is out ${allowancesOn(cluster, name).join()}`);
  }
  facts.push(...budgetFacts(cluster));
  if (interest.budgets) {
    const { summaries } = new ClusterBudgets(cluster, { slots: new Map(), skipped: new Set() }, nowMs);
    facts.push(...holderFacts(summaries, interest.pool));
  }
  for (const [name, lease] of cluster.leases) {
    const maintenance = selected.has(name) && maintenanceOf(lease, nowMs);
    if (maintenance) facts.push(`${name} ${maintenance.message}`);
  }
  return interest.evidence ? [...facts, ...evidenceFacts(interest.evidence, cluster, surveyed, nowMs)] : facts;
}

function allowancesOn(cluster: ClusterView, node: string): string[] {
  const budgets = [...cluster.podsOn(node), ...cluster.podsOn(UNSCHEDULED)].flatMap((pod) => cluster.budgetsOf(pod));
  return [...new Set(budgets.map((budget) => `${nameOf(budget)} ${budget.disruptionsAllowed}`))].sort();
}

/** It does not know which nodes this rollout updated, and so takes all that are on the image. */
function evidenceFacts(
  evidence: NonNullable<Interest['evidence']>,
  cluster: ClusterView,
  { selected }: Survey,
  nowMs: number,
): string[] {
  const inService = [...selected.values()].filter(({ node }) => !node.ours.cordon);
  const updated = inService.flatMap((machine) => (!evidence.image || runsImage(evidence, machine) ? machine.name : []));
  const replicas = [...unhealthyWorkloads(cluster, updated, nowMs).values()].flat();
  const isReverted = ({ bootc }: Machine): boolean =>
    hasDigest(bootc?.status?.rollback, [digestIn(bootc?.spec.desiredImage ?? '') ?? '']);
  const facts = [
    ...replicas.flatMap(({ pod, health }) => (isUnhealthy(health) ? `${pod.uid} ${health}` : [])),
    ...inService.filter(isReverted).map(({ name }) => `${name} is reverted`),
  ];
  if (evidence.pods !== undefined && countWorkloadPods(cluster, updated) > evidence.pods) facts.push('more pods');
  return facts;
}

function memberFacts(interest: Interest, cluster: ClusterView, { name, node, bootc }: Machine): string {
  const { blockingPods, closely } = interest;
  const isOurs = node.ours.cordon;
  const blocker = !isOurs && blockingPods.length > 0 && blockerAmong(cluster.podsOn(name), blockingPods);
  return [
    node.uid + (node.labels[VARIANT_LABEL] ?? ''),
    isRebootPaused(node, interest),
    MANAGED_LABEL in node.labels && !bootc,
    (closely || !isOurs) && !node.ready,
    !isOurs && node.cordoned,
    !isOurs && bootc !== undefined && degradation(bootc) !== undefined,
    blocker && (interest.ignoresBlockerNames ?? blocker.message),
    closely &&
      bootc &&
      `${bootc.status?.booted?.imageDigest} ${bootc.status?.observedGeneration} ${daemonIs('Staged', bootc)}`,
  ].join();
}
