import type { BootcNode } from '../bootc-node.js';
import type { ClusterView, NodeView } from '../cluster.js';
import { interestOf } from '../interest.js';
import { inheritanceOf, ordersFor } from '../ledger/briefing.js';
import { entry, type Ledger } from '../ledger/ledger.js';
import { applyReport, loseChild } from '../ledger/reports.js';
import { applyStep } from '../ledger/steps.js';
import type { Report, Target } from '../orders.js';
import { OPERATOR_STARTUP_TAINT } from '../names.js';
import { factsAbout } from '../planner/facts.js';
import { plan, type Plan } from '../planner/plan.js';
import type { FinalPhase } from '../status.js';
import { SimulatedChild } from './child.js';
import { Host, type Fate, type Happening, type Surroundings } from './host.js';

/** Far more than a pool of the largest size needs. */
const MAX_PLANS_IN_AN_INSTANT = 2_000;

export interface Script {
  fateOf(node: string, image: string): Fate;
  onHappening?(happening: Happening, host: Host): void;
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
    readonly ledger: Ledger,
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
  post(change: (ledger: Ledger, nowMs: number) => void): void {
    change(this.ledger, this.nowMs);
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
    if (ticket !== undefined) this.post((ledger, nowMs) => loseChild(ledger, name, ticket, 'closed', nowMs));
  }

  /** Puts a node on its target at once, past every step and rule. */
  fastForward(name: string, target: Target): void {
    const host = this.hosts.get(name);
    this.children.delete(name);
    host?.boot(target);
    host?.enrol(this.ledger.rollout.pool, target);
    host?.unmark();
    host?.setCordon(false);
    this.post(({ members, children }) => {
      delete children[name];
      Object.assign(entry(members, name) ?? {}, { state: 'done', updated: true });
    });
  }

  receive(report: Report): void {
    if (report.end) this.children.delete(report.node);
    this.post((ledger, nowMs) => applyReport(ledger, report, nowMs));
  }

  fateOf(node: string, image: string): Fate {
    return this.script.fateOf(node, image);
  }

  tell(happening: Happening, host: Host): void {
    this.script.onHappening?.(happening, host);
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
    return factsAbout(interestOf(this.ledger.pool, watchClosely), cluster).join('\n');
  }

  private replan(): void {
    const { ledger, nowMs, cluster } = this;
    const decided = plan(ledger, { cluster, busyDependencies: [], nowMs });
    for (const step of decided.steps) applyStep(ledger, step, nowMs);
    ledger.outlook = decided.outlook;
    this.last = { plan: decided, facts: this.facts(decided, cluster) };
    this.finish = decided.finish;
    this.hasNews = decided.again ?? false;
    this.script.onPlan?.(decided);
    if (decided.task && decided.task !== 'monitor') this.post(({ flow }) => (flow.passed = true));
    for (const chore of decided.chores) this.post(() => this.tidy(chore));
    this.deliver();
  }

  private tidy({ kind, node, untaint }: Plan['chores'][number]): void {
    const host = this.hosts.get(node);
    if (untaint) host?.liftStartupTaint([OPERATOR_STARTUP_TAINT]);
    else if (kind === 'withdraw') host?.write({ desiredImage: host.image, rebootId: undefined });
    else delete host?.bootc;
  }

  private deliver(): void {
    const { ledger } = this;
    for (const [name, child] of Object.entries(ledger.children)) {
      if (child.retryAtMs !== undefined || child.delivered === child.sequence) continue;
      child.delivered = child.sequence;
      const orders = ordersFor(ledger, child);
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
          new SimulatedChild(this, host, ledger.rollout.pool, orders, inheritanceOf(ledger, name, child)),
        );
      else this.post(() => delete ledger.children[name]);
    }
  }
}
