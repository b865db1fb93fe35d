import { poolOf } from '../api/bootc-node.js';
import { amountOf } from '../api/pool.js';
import type { ClusterView, DisruptionBudget, NodeView } from '../kube/cluster.js';
import { maintenanceOf } from '../kube/maintenance.js';
import { matches } from '../kube/selector.js';
import { hasStartupTaint, isControlPlane, isTakenOut, whyUnhealthyForQuorum } from '../node/predicates.js';
import { describeHolders, MAX_NODES_IN_WAIT, type BudgetUsage, type Cause, type Holder } from '../status/status.js';

/** The rules that bind all pools together: each BootcDisruptionBudget, and the control plane's quorum. */

/** Not a valid name for a resource. */
export const QUORUM = 'control plane';

interface Rule {
  name: string;
  maxUnavailable: number | string;
  topologyKey: string;
  selects(node: NodeView): boolean;
  /** Why it counts although no pool has taken it out. */
  whyOut(node: NodeView): Holder['reason'] | undefined;
}

/** What rollouts know and the cluster does not show. */
export interface Holdings {
  /** The pool of each node that has a slot, cordoned or not. */
  slots: ReadonlyMap<string, string>;
  skipped: ReadonlySet<string>;
  /** These are taken to be back in service. */
  returned?: ReadonlySet<string>;
  /** The nodes with a slot that an open rollout will bring back by itself. */
  moving?: ReadonlySet<string>;
}

/** A node that still has its startup taint serves nothing. */
function isSelectedBy({ spec }: DisruptionBudget, node: NodeView): boolean {
  return matches(spec.nodeSelector, node.labels) && !hasStartupTaint(node);
}

export function isUnderBudget({ disruptionBudgets }: ClusterView, node: NodeView): boolean {
  return isControlPlane(node) || disruptionBudgets.some((budget) => isSelectedBy(budget, node));
}

function rulesOf(cluster: ClusterView, { skipped }: Holdings, nowMs: number): Rule[] {
  const quorum: Rule = {
    name: QUORUM,
    maxUnavailable: 1,
    topologyKey: '',
    selects: isControlPlane,
    whyOut: (node) => whyUnhealthyForQuorum(cluster, node),
  };
  const resources = cluster.disruptionBudgets.map((budget): Rule => {
    const { maxUnavailable, topologyKey, countAsUnavailable } = budget.spec;
    const whyOut = ({ name, ready, cordoned }: NodeView): Holder['reason'] | undefined => {
      const inMaintenance = maintenanceOf(cluster.leases.get(name), nowMs) !== undefined;
      const states = { NotReady: !ready, Cordoned: cordoned, Maintenance: inMaintenance };
      return skipped.has(name) ? undefined : countAsUnavailable.find((state) => states[state]);
    };
    return { name: budget.name, maxUnavailable, topologyKey, selects: (node) => isSelectedBy(budget, node), whyOut };
  });
  return [quorum, ...resources];
}

/** Who is out under one rule. */
class Usage {
  readonly holders = new Map<string, Holder>();
  /** Only nodes that pools have taken out claim a zone, or one broken node would stop every other zone. */
  private readonly zones = new Map<string, string>();
  /** Thousands of nodes may ask, and those of one zone that are in service get the same answer. */
  private readonly answers = new Map<string, Cause | undefined>();
  private nodeCount = 0;

  constructor(
    readonly rule: Rule,
    private readonly moving: ReadonlySet<string>,
  ) {}

  get limit(): number {
    return amountOf(this.rule.maxUnavailable, this.nodeCount);
  }

  get summary(): BudgetUsage {
    const holders = [...this.holders.values()].sort((a, b) => (a.node < b.node ? -1 : 1));
    const zones = [...new Set(this.zones.values())].filter(Boolean).sort();
    return { name: this.rule.name, nodeCount: this.nodeCount, limit: this.limit, used: holders.length, holders, zones };
  }

  count(node: NodeView, holder: Holder | undefined): void {
    this.nodeCount++;
    if (holder) this.add(node, holder);
  }

  add(node: NodeView, holder: Holder): void {
    this.holders.set(node.name, holder);
    this.answers.clear();
    if (holder.reason === 'Slot' || holder.reason === 'Next') this.zones.set(node.name, this.zoneOf(node));
  }

  zoneOf({ labels }: NodeView): string {
    return Object.hasOwn(labels, this.rule.topologyKey) ? (labels[this.rule.topologyKey] ?? '') : '';
  }

  whyNot(node: NodeView, isRollback: boolean): Cause | undefined {
    if (this.holders.has(node.name)) return this.judge(node, isRollback);
    const key = `${isRollback} ${this.zoneOf(node)}`;
    if (!this.answers.has(key)) this.answers.set(key, this.judge(node, isRollback));
    return this.answers.get(key);
  }

  private judge(node: NodeView, isRollback: boolean): Cause | undefined {
    const { name, topologyKey } = this.rule;
    const refuse = (rule: string, isInTheWay: (holder: Holder) => boolean): Cause => {
      const holders = [...this.holders.values()].filter(isInTheWay);
      const nodes = holders.slice(0, MAX_NODES_IN_WAIT).map((holder) => holder.node);
      const message = holders.length > 0 ? `${rule} Out: ${describeHolders(holders)}.` : rule;
      return { reason: name === QUORUM ? 'ControlPlane' : 'ClusterBudget', message, nodes };
    };
    if (this.holders.size + (this.holders.has(node.name) ? 0 : 1) > this.limit) {
      const rule =
        name === QUORUM ? 'Control-plane nodes go one at a time.' : `Budget ${name} allows ${this.limit} out.`;
      return refuse(rule, (holder) => holder.node !== node.name);
    }
    const zone = this.zoneOf(node);
    // A node that has failed may never recover, so it must not keep the other zones on a bad image.
    const isElsewhere = ({ node: other }: Holder): boolean =>
      (this.zones.get(other) ?? zone) !== zone && (!isRollback || this.moving.has(other));
    if (!topologyKey || ![...this.holders.values()].some(isElsewhere)) return undefined;
    return refuse(`Budget ${name} keeps to one zone at a time.`, isElsewhere);
  }
}

/** Says whether every rule that selects a node lets it go out. */
export class ClusterBudgets {
  private readonly usages: Usage[];
  private readonly moving: Set<string>;

  constructor(cluster: ClusterView, holdings: Holdings, nowMs: number) {
    this.moving = new Set(holdings.moving);
    this.usages = rulesOf(cluster, holdings, nowMs).map((rule) => new Usage(rule, this.moving));
    for (const node of cluster.nodes) {
      const { name } = node;
      const bootc = cluster.bootcNodes.get(name);
      const hasSlot = holdings.slots.has(name) || isTakenOut(node, bootc);
      for (const usage of this.over(node)) {
        const reason = holdings.returned?.has(name) ? undefined : hasSlot ? 'Slot' : usage.rule.whyOut(node);
        const pool = reason === 'Slot' ? (holdings.slots.get(name) ?? (bootc && poolOf(bootc))) : undefined;
        usage.count(node, reason && { node: name, pool, reason });
      }
    }
  }

  /** The quorum's comes first. */
  get summaries(): BudgetUsage[] {
    return this.usages.map(({ summary }) => summary);
  }

  whyNot(node: NodeView, isRollback = false): Cause | undefined {
    for (const usage of this.over(node)) {
      const cause = usage.whyNot(node, isRollback);
      if (cause) return cause;
    }
    return undefined;
  }

  /** `Next` keeps room for a node that cannot go yet. */
  take(node: NodeView, pool: string, reason: 'Slot' | 'Next' = 'Slot'): void {
    this.moving.add(node.name);
    for (const usage of this.over(node)) usage.add(node, { node: node.name, pool, reason });
  }

  /** The same for nodes that the same rules treat alike. */
  scopeOf(node: NodeView): string {
    return JSON.stringify(this.over(node).map((usage) => [usage.rule.name, usage.zoneOf(node)]));
  }

  namesOver(node: NodeView): string[] {
    return this.over(node).map(({ rule }) => rule.name);
  }

  private over(node: NodeView): Usage[] {
    return this.usages.filter(({ rule }) => rule.selects(node));
  }
}
