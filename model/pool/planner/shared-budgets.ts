import { nameOf, UNSCHEDULED, type BudgetView, type NodeView, type PodView } from '../../kube/cluster.js';
import { isLive, likelyToLeave } from '../../kube/drain.js';
import { awaitsPermission } from '../../node/predicates.js';
import type { Cause } from '../../status/status.js';
import { listSome } from '../../text/text.js';
import { isRebooting } from '../child.js';
import { entry } from '../state.js';
import type { Draft } from './draft.js';

/** What the nodes that are out have to do with one budget. */
interface Share {
  nodes: Set<string>;
  /** Ready pods that will be down until their nodes are back. */
  pods: number;
}

/** Of two nodes in different pools that are both still waiting for their permission, the first name goes. */
export function rebootsBefore(draft: Draft, { name, ours }: NodeView, node: string): boolean {
  const child = draft.child(name);
  if (child) return isRebooting(child);
  return ours.cordon && (name < node || !awaitsPermission(draft.cluster.bootcNodes.get(name)));
}

/**
 * Keeps apart the nodes that a disruption budget cannot spare together. Pods that stay on a node, or have nowhere else
 * to go, are down until it is back: the first would break their budget, and the second can deadlock two drains.
 */
export class SharedBudgets {
  private shares?: Map<BudgetView, Share>;

  private constructor(
    private readonly draft: Draft,
    private readonly out: Set<string>,
    private readonly areDrained: boolean,
  ) {}

  /** Counts the nodes that any pool has taken out. */
  static forGrants(draft: Draft): SharedBudgets {
    const cordoned = draft.cluster.nodes.filter(({ ours }) => ours.cordon).map(({ name }) => name);
    return new SharedBudgets(draft, new Set([...cordoned, ...draft.holders().map(([name]) => name)]), false);
  }

  /**
   * Counts the nodes that reboot before this one. Pods that ignore cordons may have landed on them since the grant, and
   * another pool may have granted at the same moment.
   */
  static forPermit(draft: Draft, node: string): SharedBudgets {
    // Few drained nodes still have a pod under a budget, and only those are worth a pass over the whole cluster.
    const { cluster } = draft;
    const others = cluster.podsOn(node).some((pod) => cluster.budgetsOf(pod).length > 0) ? cluster.nodes : [];
    return new SharedBudgets(
      draft,
      new Set(others.filter((other) => rebootsBefore(draft, other, node)).map(({ name }) => name)),
      true,
    );
  }

  claim(node: string): void {
    this.out.add(node);
    delete this.shares;
  }

  /** Never stops a node from going alone. */
  conflictOf(name: string): Cause | undefined {
    if (this.out.size === 0 || this.out.has(name)) return undefined;
    const lastTry = entry(this.draft.state.members, name)?.backOff?.wait;
    // What pins a pod is not always visible, so after a deadlock every pod is taken to be pinned.
    const pods = this.podsDownWith(name, lastTry?.reason === 'DrainDeadlock');
    const budgets = pods.flatMap((pod) => this.draft.cluster.budgetsOf(pod));
    for (const budget of new Set(budgets)) {
      const share = (this.shares ??= this.findShares()).get(budget);
      const needed = budgets.filter((each) => each === budget).length;
      if (!share || share.pods + needed <= budget.disruptionsAllowed) continue;
      const others = listSome([...share.nodes]);
      return {
        reason: 'SharedBudget',
        message: `Disruption budget ${nameOf(budget)} cannot spare the pods of ${name} together with ${others}.`,
      };
    }
    return undefined;
  }

  private podsDownWith(node: string, areAllPinned = false): PodView[] {
    const { cluster, spec, mobility } = this.draft;
    const pods = cluster.podsOn(node).filter((pod) => pod.ready && isLive(pod) && cluster.budgetsOf(pod).length > 0);
    const leaving = likelyToLeave(pods, spec.drain);
    // The replacement of a pod that ignores cordons may land on a node that is about to reboot.
    const stays = (pod: PodView): boolean => !leaving.includes(pod) || pod.ignoresCordon;
    return pods.filter((pod) => stays(pod) || (!this.areDrained && (areAllPinned || !mobility.canMove(pod))));
  }

  private findShares(): Map<BudgetView, Share> {
    const { cluster } = this.draft;
    const shares = new Map<BudgetView, Share>();
    const add = (pods: readonly PodView[], nodes: Iterable<string>, count: number): void => {
      for (const budget of pods.flatMap((pod) => cluster.budgetsOf(pod))) {
        const share = shares.get(budget) ?? { nodes: new Set(), pods: 0 };
        for (const node of nodes) share.nodes.add(node);
        share.pods += count;
        shares.set(budget, share);
      }
    };
    for (const node of this.out) {
      add(cluster.podsOn(node), [node], 0);
      add(this.podsDownWith(node), [node], 1);
    }
    // A pod that has been evicted no longer says where it was.
    add(cluster.podsOn(UNSCHEDULED), this.out, 0);
    return shares;
  }
}
