import type { BootcNode } from '../api/bootc-node.js';
import type { ClusterView, NodeView } from '../kube/cluster.js';
import { interestOf } from '../pool/interest.js';
import { inheritanceOf, ordersFor } from '../pool/orders.js';
import { entry, type PoolState } from '../pool/state.js';
import { applyReport, loseChild } from '../pool/reports.js';
import { applyStep } from '../pool/steps.js';
import type { Report, Target } from '../node/orders.js';
import { OPERATOR_STARTUP_TAINT } from '../api/names.js';
import { factsAbout } from '../pool/planner/facts.js';
import { plan, type Plan } from '../pool/planner/plan.js';
import type { FinalPhase } from '../status/status.js';
import { SimulatedChild } from './child.js';
import { Host, type Fate, type HostEvent, type Surroundings } from './host.js';

/** Far more than a pool of the largest size needs. */
const MAX_PLANS_IN_AN_INSTANT = 2_000;

export interface Script {
  fateOf(node: string, image: string): Fate;
  onHostEvent?(event: HostEvent, host: Host): void;
  onPlan?(plan: Plan): void;
}

/**
 * A rollout in virtual time: the real planner and reducers, with simulated children and hosts. As in the workflow, it
 * plans only on a report, a request, an alarm or a change in the facts. Hooks and analyses pass at once, and pods
 * stay where they are.
 */
export class Simulation implements Surroundings {
  readonly hosts = new Map<string, Host>();
  finish?: FinalPhase;
  private readonly children = new Map<string, SimulatedChild>();
  /** Latest first. */
  private readonly agenda: { atMs: number; action: () => void }[] = [];
  private hasNews = true;
  private last?: { plan: Plan; facts: string };

  constructor(
    readonly state: PoolState,
    private readonly start: ClusterView,
    private readonly script: Script,
    public nowMs: number,
  ) {
    for (const node of start.nodes) this.add(node, start.bootcNodes.get(node.name));
  }

  get cluster(): ClusterView {
    const nodes: NodeView[] = [];
    const bootcNodes = new Map<string, BootcNode>();
    for (const { node, bootc } of this.hosts.values()) {
      nodes.push(node);
      if (bootc) bootcNodes.set(node.name, bootc);
    }
    return { ...this.start, nodes, bootcNodes };
  }

  /** Runs until the rollout ends, `isEnough` says so, or nothing more would ever happen. */
  run(isEnough: () => boolean = () => false): void {
    for (this.settle(); !this.finish && !isEnough(); this.settle()) {
      const alarmMs = this.last?.plan.wakeAtMs ?? Infinity;
      const nextMs = Math.min(alarmMs, this.agenda.at(-1)?.atMs ?? Infinity);
      if (nextMs === Infinity) return;
      this.nowMs = nextMs;
      this.hasNews = alarmMs === nextMs;
      while (this.agenda.at(-1)?.atMs === nextMs) this.agenda.pop()?.action();
    }
  }

  after(delayMs: number, action: () => void): void {
    const atMs = this.nowMs + delayMs;
    this.agenda.splice(this.agenda.findLastIndex((other) => other.atMs > atMs) + 1, 0, { atMs, action });
  }

  /** For requests, and whatever else reaches the pool's inbox. */
  post(change: (state: PoolState, nowMs: number) => void): void {
    change(this.state, this.nowMs);
    this.hasNews = true;
  }

  add(node: NodeView, bootc?: BootcNode): void {
    this.hosts.set(node.name, new Host(this, node, bootc));
  }

  delete(name: string): void {
    this.hosts.delete(name);
    const child = this.children.get(name);
    if (child) child.isGone = true;
  }

  /** As when someone terminates the node's workflow. */
  terminate(name: string): void {
    const ticket = this.children.get(name)?.orders.ticket;
    this.children.delete(name);
    if (ticket !== undefined) this.post((state, nowMs) => loseChild(state, name, ticket, 'closed', nowMs));
  }

  /** Puts a node on its target at once, past every step and rule. */
  fastForward(name: string, target: Target): void {
    const host = this.hosts.get(name);
    this.children.delete(name);
    host?.boot(target);
    host?.enrol(this.state.rollout.pool, target);
    host?.unmark();
    host?.setCordon(false);
    this.post(({ members, children }) => {
      delete children[name];
      Object.assign(entry(members, name) ?? {}, { state: 'done', updated: true });
    });
  }

  receive(report: Report): void {
    if (report.end) this.children.delete(report.node);
    this.post((state, nowMs) => applyReport(state, report, nowMs));
  }

  fateOf(node: string, image: string): Fate {
    return this.script.fateOf(node, image);
  }

  tell(event: HostEvent, host: Host): void {
    this.script.onHostEvent?.(event, host);
  }

  /** Does all that takes no time. */
  private settle(): void {
    for (let plans = 0; !this.finish; plans++) {
      if (plans === MAX_PLANS_IN_AN_INSTANT) throw new Error('The planner never comes to rest.');
      for (const child of this.children.values()) child.proceed();
      if (!this.hasNews && this.last && this.last.facts === this.facts(this.last.plan)) return;
      this.replan();
    }
  }

  private facts({ watchClosely }: Plan, cluster = this.cluster): string {
    return factsAbout(interestOf(this.state.pool, watchClosely), cluster).join('\n');
  }

  private replan(): void {
    const { state, nowMs, cluster } = this;
    const decided = plan(state, { cluster, busyDependencies: [], nowMs });
    for (const step of decided.steps) applyStep(state, step, nowMs);
    state.status = decided.status;
    this.last = { plan: decided, facts: this.facts(decided, cluster) };
    this.finish = decided.finish;
    this.hasNews = decided.again ?? false;
    this.script.onPlan?.(decided);
    if (decided.task && decided.task !== 'monitor') this.post(({ flow }) => (flow.passed = true));
    for (const cleanup of decided.cleanups) this.post(() => this.tidy(cleanup));
    this.deliver();
  }

  private tidy({ kind, node, untaint }: Plan['cleanups'][number]): void {
    const host = this.hosts.get(node);
    if (untaint) host?.liftStartupTaint([OPERATOR_STARTUP_TAINT]);
    else if (kind === 'withdraw') host?.write({ desiredImage: host.image, rebootId: undefined });
    else delete host?.bootc;
  }

  private deliver(): void {
    const { state } = this;
    for (const [name, child] of Object.entries(state.children)) {
      if (child.retryAtMs !== undefined || child.delivered === child.sequence) continue;
      child.delivered = child.sequence;
      const orders = ordersFor(state, child);
      const running = this.children.get(name);
      if (running) {
        running.orders = orders;
        continue;
      }
      const found = this.hosts.get(name);
      const host = found?.node.uid === child.uid ? found : undefined;
      if (host)
        this.children.set(
          name,
          new SimulatedChild(this, host, state.rollout.pool, orders, inheritanceOf(state, name, child)),
        );
      else this.post(() => delete state.children[name]);
    }
  }
}
