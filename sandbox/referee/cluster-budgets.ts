import type { Labels } from '../../model/kube/objects.js';
import type { HostFacts, NodeFacts, PodFacts, RecordedChange } from './facts.js';
import { couldBeMissed } from './lags.js';
import type { Violation } from './options.js';
import { hasLabels } from './state.js';

/** Safety rule 11, across all pools. */

const QUORUM_LABEL = /^node-role\.kubernetes\.io\/(control-plane|master|etcd)$/;

export interface CheckedBudget {
  name: string;
  labels: Labels;
  maxUnavailable: number;
  topologyKey?: string;
}

export interface BudgetReport {
  violations: Violation[];
  /** The most nodes that were out at once, for each budget and for `quorum`. */
  peaks: Record<string, number>;
}

/** Each budget must have been there, as given, since before any of its nodes was taken out. */
export function checkClusterBudgets(
  changes: readonly RecordedChange[],
  budgets: readonly CheckedBudget[],
  options: { writeLagMs?: number } = {},
): BudgetReport {
  const report: BudgetReport = { violations: [], peaks: {} };
  const cluster = new Cluster();
  const rules = [
    { name: 'quorum', maxUnavailable: 1, topologyKey: undefined, selects: isInQuorum },
    ...budgets.map((budget) => ({ ...budget, selects: (node: NodeFacts) => hasLabels(node.labels, budget.labels) })),
  ];
  for (const change of changes.toSorted((a, b) => a.version - b.version)) {
    const name = (change.kind === 'pod' ? change.facts.node : change.facts.name) ?? '';
    const [wasOut, wasPermitted] = [cluster.isOut(name), cluster.isPermitted(name)];
    cluster.apply(name, change);
    const node = cluster.nodes.get(name);
    // Rolling back a node that is down takes nothing more out.
    if (!node?.ready) continue;
    const breach = (message: string): void => void report.violations.push({ rule: 11, node: name, message });
    const others = (selects: (node: NodeFacts) => boolean): NodeFacts[] =>
      [...cluster.nodes.values()].filter((other) => other !== node && selects(other));

    for (const { name: budget, maxUnavailable, topologyKey = '', selects } of rules) {
      if (wasOut || !cluster.isOut(name) || !selects(node)) continue;
      const out = others(selects).filter((other) => cluster.isOut(other.name));
      const names = out.map((other) => other.name).join(', ');
      report.peaks[budget] = Math.max(report.peaks[budget] ?? 0, out.length + 1);
      if (out.length >= maxUnavailable) breach(`Taken out under ${budget}, of ${maxUnavailable}, beside ${names}.`);
      // A rollback does not wait for a failed node in another zone, and the cluster does not show which have failed.
      if (!cluster.isGoingBack(name) && out.some(({ labels }) => labels[topologyKey] !== node.labels[topologyKey]))
        breach(`Taken out under ${budget} while another zone was, among ${names}.`);
    }
    if (wasPermitted || !cluster.isPermitted(name) || !isInQuorum(node)) continue;
    for (const peer of others(isInQuorum)) {
      const since = cluster.unhealthySince.get(peer.name);
      if (since && !couldBeMissed({ options }, since, change))
        breach(`Permitted to reboot while ${peer.name} was unhealthy.`);
    }
  }
  return report;
}

function isInQuorum({ labels }: NodeFacts): boolean {
  return Object.keys(labels).some((key) => QUORUM_LABEL.test(key));
}

class Cluster {
  readonly nodes = new Map<string, NodeFacts>();
  readonly unhealthySince = new Map<string, RecordedChange>();
  private readonly hosts = new Map<string, HostFacts>();
  private readonly everBooted = new Set<string>();
  private readonly unreadyMirrors = new Map<string, PodFacts>();

  apply(name: string, change: RecordedChange): void {
    const keep = <Facts>(map: Map<string, Facts>, key: string, facts: Facts, isKept: boolean): unknown =>
      isKept && !change.gone ? map.set(key, facts) : map.delete(key);
    if (change.kind === 'node') keep(this.nodes, name, change.facts, true);
    else if (change.kind === 'host') keep(this.hosts, name, change.facts, true);
    else keep(this.unreadyMirrors, change.facts.uid, change.facts, change.facts.mirror && !change.facts.ready);
    if (change.kind === 'host')
      for (const digest of change.facts.bootedDigests) this.everBooted.add(`${name} ${digest}`);
    const isHealthy =
      this.nodes.get(name)?.ready !== false && ![...this.unreadyMirrors.values()].some(({ node }) => node === name);
    if (isHealthy) this.unhealthySince.delete(name);
    else if (!this.unhealthySince.has(name)) this.unhealthySince.set(name, change);
  }

  isGoingBack(name: string): boolean {
    return this.everBooted.has(`${name} ${this.hosts.get(name)?.desiredDigest}`);
  }

  isPermitted(name: string): boolean {
    const [node, host] = [this.nodes.get(name), this.hosts.get(name)];
    return !!node && !!host && (host.nodeUid ?? node.uid) === node.uid && host.permitted && !host.runsDesired;
  }

  isOut(name: string): boolean {
    const node = this.nodes.get(name);
    return (node?.ours.includes('cordon') && node.cordoned) || this.isPermitted(name);
  }
}
