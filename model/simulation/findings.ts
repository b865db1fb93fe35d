import { nameOf, type ClusterView, type PodView } from '../kube/cluster.js';
import { likelyToLeave, refusalAmong } from '../kube/drain.js';
import type { DrainSpec, Pool } from '../api/pool.js';
import type { Cause } from '../status/status.js';
import { listSome } from '../text/text.js';

/** What a preview reads off the pods and the spec, with no simulation. */

/** Something that holds a rollout up until someone steps in. `nodes` is empty if it holds the whole pool. */
export interface Blocker extends Cause {
  nodes: string[];
}

export interface Loss {
  pod: string;
  node: string;
}

export interface Hazards {
  blockers: Blocker[];
  /** Budgets that allow nothing now, and that an operator is expected to lift. */
  waits: Cause[];
  /** Nothing would bring these back. */
  barePods: Loss[];
  emptyDirs: Loss[];
}

export function findHazards(cluster: ClusterView, nodes: readonly string[], drain: DrainSpec): Hazards {
  const hazards: Hazards = { blockers: [], waits: [], barePods: [], emptyDirs: [] };
  for (const node of nodes) {
    for (const pod of likelyToLeave(cluster.podsOn(node), drain)) {
      const refusal = refusalAmong([pod], drain);
      const cause = refusal ?? budgetObstacle(cluster, pod);
      const [budget, ...more] = cluster.budgetsOf(pod);
      if (cause && !refusal && budget?.hasOperator && more.length === 0) {
        const message = `Budget ${nameOf(budget)} allows no eviction until its operator lifts it.`;
        if (!hazards.waits.some((wait) => wait.message === message)) hazards.waits.push({ ...cause, message });
      } else if (cause) hazards.blockers.push({ ...cause, nodes: [node] });
      if (refusal) continue;
      if (!pod.controller) hazards.barePods.push({ pod: nameOf(pod), node });
      if (pod.hasEmptyDir) hazards.emptyDirs.push({ pod: nameOf(pod), node });
    }
  }
  return hazards;
}

function budgetObstacle(cluster: ClusterView, pod: PodView): Cause | undefined {
  // Kubernetes asks no budget about a pod that has not started.
  const budgets = pod.pending ? [] : cluster.budgetsOf(pod);
  const [budget] = budgets;
  const reason = 'DisruptionBudget';
  if (budgets.length > 1) {
    const message = `Budgets ${listSome(budgets.map(nameOf))} select the same pods, and Kubernetes evicts no such pod.`;
    return { reason, message };
  }
  if (!budget || budget.disruptionsAllowed > 0) return undefined;
  if (budget.immovable)
    return { reason, message: `Budget ${nameOf(budget)} allows no eviction, with all its pods healthy.` };
  // A pod that is unready may be evicted all the same.
  return pod.ready
    ? { reason, message: `Budget ${nameOf(budget)} allows no eviction until more of its pods are healthy.` }
    : undefined;
}

/** One entry for each cause, with all the nodes that it holds up. */
export function mergeBlockers(blockers: readonly Blocker[]): Blocker[] {
  const merged = new Map<string, { cause: Cause; nodes: Set<string> }>();
  for (const { nodes, ...cause } of blockers) {
    const group = merged.get(cause.message) ?? { cause, nodes: new Set() };
    for (const node of nodes) group.nodes.add(node);
    merged.set(cause.message, group);
  }
  return Array.from(merged.values(), ({ cause, nodes }) => ({ ...cause, nodes: [...nodes] }));
}

export function findWaits({ spec }: Pool, batches: readonly { index: number; needsApproval: boolean }[]): Cause[] {
  const { paused, gates, hooks, analysis, beforeRebootChecks, afterRebootChecks } = spec.rollout;
  const waits: Cause[] = [];
  const add = (reason: Cause['reason'], names: readonly string[], describe: (name: string) => string): void => {
    for (const name of new Set(names)) waits.push({ reason, message: describe(name) });
  };
  const unapproved = batches.filter(({ needsApproval }) => needsApproval).map(({ index }) => `${index}`);
  const batchHooks = batches.flatMap(({ index }) => spec.rollout.batches[index]?.hooks ?? []);
  const blocking = [...hooks, ...batchHooks].flatMap(({ type, name }) =>
    type === 'event' ? [] : `${type} hook ${name}`,
  );
  if (paused) waits.push({ reason: 'PausedInSpec', message: 'spec.rollout.paused is true.' });
  add('Dependency', spec.dependsOn, (pool) => `Any rollout of pool ${pool} has to finish first.`);
  add('Gate', gates, (gate) => `Gate ${gate} has to be cleared.`);
  add('Approval', unapproved, (batch) => `Batch ${batch} needs approval.`);
  add('Hook', blocking, (hook) => `The ${hook} has to pass.`);
  add('Checks', [...beforeRebootChecks, ...afterRebootChecks], (check) => `Check ${check} has to pass on each node.`);
  const queries = analysis.map(({ name }) => name);
  add('Analysis', queries, (query) => `Analysis ${query} has to pass after each batch.`);
  return waits;
}
