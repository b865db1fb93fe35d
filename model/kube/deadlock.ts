import { UNSCHEDULED, type BudgetView, type ClusterView, type NodeView, type PodView } from './cluster.js';
import { isDaemonSetPod, isLive } from './drain.js';
import { couldMoveTo, withoutCordon } from './placement.js';

/**
 * Finds drains that wait on each other, from the cluster alone, so that all workers and pools come to the same answer.
 * A drain waits on a node if a budget holds one of its pods, and that budget's missing pod needs the node uncordoned.
 */

export interface Deadlock {
  /** The nodes that the drain waits on, directly or not. The node itself is among them. */
  nodes: string[];
  /** Its own pods that could not be scheduled again. */
  unschedulable: PodView[];
  /** The uncordon of another node would free it too, and that node may be on its way back. */
  mayPass?: true;
}

/** Set only for the one node of a deadlock that has to give way, or for one that could free itself. */
export function findDeadlock(cluster: ClusterView, name: string): Deadlock | undefined {
  const unschedulable = cluster.podsOn(UNSCHEDULED).filter((pod) => pod.unschedulable && isLive(pod));
  if (unschedulable.length === 0) return undefined;
  const cordoned = cluster.nodes.filter(({ ours }) => ours.cordon).map(withoutCordon);
  const awaitedPods = (node: string): PodView[] => {
    const spent = spentBudgetsOn(cluster, node);
    return unschedulable.filter((pod) => cluster.budgetsOf(pod).some((budget) => spent.has(budget)));
  };
  const awaitedNodes = (node: string): NodeView[] => {
    const pods = awaitedPods(node);
    return cordoned.filter((other) => pods.some((pod) => couldMoveTo(pod, other)));
  };

  const reached = new Set(awaitedNodes(name).map((node) => node.name));
  const ownWayOut: Deadlock | undefined = reached.has(name)
    ? { nodes: [name], unschedulable: awaitedPods(name), mayPass: true }
    : undefined;
  // A Set's loop also visits what is added during it.
  for (const node of reached) {
    const next = awaitedNodes(node);
    // That node is on its way back into service, or else is the one to give way.
    if (next.length === 0 || node > name) return ownWayOut;
    for (const other of next) reached.add(other.name);
  }
  return reached.has(name) ? { nodes: [...reached].sort(), unschedulable: awaitedPods(name) } : undefined;
}

function spentBudgetsOn(cluster: ClusterView, node: string): Set<BudgetView> {
  const held = cluster.podsOn(node).filter((pod) => isLive(pod) && pod.ready && !pod.mirror && !isDaemonSetPod(pod));
  return new Set(held.flatMap((pod) => cluster.budgetsOf(pod)).filter((budget) => budget.disruptionsAllowed === 0));
}
