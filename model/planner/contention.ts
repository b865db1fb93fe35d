import { workloadOf, type BudgetView, type PodView } from '../cluster.js';
import { likelyToLeave } from '../drain.js';
import { couldMoveTo, hasRoomFor } from '../placement.js';
import type { Draft } from './draft.js';

const IMMOVABLE_COST = 10_000;
/** Less than one wait for a budget: pods with nowhere to go are only a reason to prefer another node. */
const HOMELESS_COST = 0.5;

interface Demand {
  evictions: Map<BudgetView, number>;
  fixedCost: number;
}

/** Forecasts how long a drain would wait, given the drains under way. Lower is better, and 0 is no wait. */
export class Contention {
  private readonly demands = new Map<string, Demand>();
  private readonly claimed = new Map<BudgetView, number>();
  private readonly movable = new Map<string, boolean>();

  constructor(private readonly draft: Draft) {
    for (const [name, child] of draft.holders()) if (!child.permit) this.claim(name);
  }

  claim(node: string): void {
    for (const [budget, count] of this.demandOf(node).evictions) {
      this.claimed.set(budget, (this.claimed.get(budget) ?? 0) + count);
    }
  }

  costOf(node: string): number {
    const { evictions, fixedCost } = this.demandOf(node);
    let cost = fixedCost;
    for (const [budget, count] of evictions) {
      const claimed = this.claimed.get(budget) ?? 0;
      // Queueing behind another drain takes a whole turn; a budget that is only recovering is part of the way there.
      cost += Math.max(0, count + claimed - budget.disruptionsAllowed) * (claimed > 0 ? 2 : 1);
    }
    return cost;
  }

  private demandOf(node: string): Demand {
    let demand = this.demands.get(node);
    if (demand) return demand;
    const { cluster, spec } = this.draft;
    const pods = likelyToLeave(cluster.podsOn(node), spec.drain).filter((pod) => !pod.pending);
    demand = { evictions: new Map(), fixedCost: pods.every((pod) => this.canMove(pod)) ? 0 : HOMELESS_COST };
    for (const budgets of pods.map((pod) => cluster.budgetsOf(pod))) {
      if (budgets.length > 1 || budgets[0]?.immovable) demand.fixedCost += IMMOVABLE_COST;
      for (const budget of budgets) demand.evictions.set(budget, (demand.evictions.get(budget) ?? 0) + 1);
    }
    this.demands.set(node, demand);
    return demand;
  }

  private canMove(pod: PodView): boolean {
    const workload = workloadOf(pod);
    if (workload === undefined) return true;
    const { cluster } = this.draft;
    const movable =
      this.movable.get(workload) ??
      cluster.nodes.some((node) => couldMoveTo(pod, node) && hasRoomFor(pod, node, cluster.podsOn(node.name)));
    this.movable.set(workload, movable);
    return movable;
  }
}
