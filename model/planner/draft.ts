import { poolOf, type BootcNode } from '../bootc-node.js';
import type { ClusterView, NodeView } from '../cluster.js';
import { entry, type Child, type Ledger } from '../ledger/ledger.js';
import { applyStep, type Step } from '../ledger/steps.js';
import { describesNode } from '../node-state.js';
import type { RolloutSpec } from '../pool.js';
import { matches, type LabelSelector } from '../selector.js';

export interface Observation {
  cluster: ClusterView;
  /** The pools in `dependsOn` whose rollouts are open. */
  busyDependencies: readonly string[];
  nowMs: number;
}

/** A Node and its BootcNode. */
export interface Machine {
  name: string;
  node: NodeView;
  bootc?: BootcNode;
}

export interface Survey {
  machines: Map<string, Machine>;
  /** Those that the pool selects and no other pool owns. */
  selected: Map<string, Machine>;
  conflicts: { node: string; pool: string }[];
}

export function survey(pool: string, selector: LabelSelector, cluster: ClusterView): Survey {
  const result: Survey = { machines: new Map(), selected: new Map(), conflicts: [] };
  for (const node of cluster.nodes) {
    const { name } = node;
    const found = cluster.bootcNodes.get(name);
    const machine = { name, node, bootc: found && describesNode(found, node.uid) ? found : undefined };
    result.machines.set(name, machine);
    if (!matches(selector, node.labels)) continue;
    const owner = (machine.bootc && poolOf(machine.bootc)) ?? pool;
    if (owner === pool) result.selected.set(name, machine);
    else result.conflicts.push({ node: name, pool: owner });
  }
  return result;
}

/** A plan in the making. Each step is applied to a copy of the ledger, so later decisions see earlier ones. */
export class Draft {
  readonly ledger: Ledger;
  readonly spec: RolloutSpec;
  readonly cluster: ClusterView;
  readonly busyDependencies: readonly string[];
  readonly nowMs: number;
  readonly survey: Survey;
  readonly steps: Step[] = [];
  wakeAtMs?: number;
  private listed?: [string, Child][];

  constructor(ledger: Readonly<Ledger>, { cluster, busyDependencies, nowMs }: Observation) {
    // Steps change only these in place, and replace whatever else they change.
    this.ledger = {
      ...ledger,
      members: copyEach(ledger.members),
      children: copyEach(ledger.children),
      foreknown: { ...ledger.foreknown },
      priorImages: [...ledger.priorImages],
    };
    this.spec = ledger.pool.spec.rollout;
    this.cluster = cluster;
    this.busyDependencies = busyDependencies;
    this.nowMs = nowMs;
    this.survey = survey(ledger.rollout.pool, ledger.pool.spec.nodeSelector, cluster);
  }

  take(step: Step): void {
    this.steps.push(step);
    applyStep(this.ledger, step, this.nowMs);
    if (step.kind === 'start' || step.kind === 'drop') this.listed = undefined;
  }

  /** Asks for another plan at this time, if nothing brings one on sooner. */
  wakeAt(atMs: number | undefined): void {
    if (atMs !== undefined && atMs > this.nowMs) this.wakeAtMs = Math.min(atMs, this.wakeAtMs ?? Infinity);
  }

  child(name: string): Child | undefined {
    return entry(this.ledger.children, name);
  }

  children(): readonly [string, Child][] {
    return (this.listed ??= Object.entries(this.ledger.children));
  }

  /** The children whose slots count against the budget. */
  holders(): [string, Child][] {
    return this.children().filter(([, child]) => child.slot && child.origin !== 'startup');
  }

  get isRollback(): boolean {
    return this.ledger.direction === 'back';
  }
}

function copyEach<T extends object>(record: Record<string, T>): Record<string, T> {
  const copy: Record<string, T> = {};
  for (const name of Object.keys(record)) copy[name] = { ...(record[name] as T) };
  return copy;
}
