import type { BootcNode } from '../api/bootc-node.js';
import { ALLOCATION_SIGNAL, OPERATOR_STARTUP_TAINT, REPORT_SIGNAL } from '../api/names.js';
import type { ClusterView, NodeView } from '../kube/cluster.js';
import type { Report, Target } from '../node/orders.js';
import type { Effect, PoolEvent } from '../pool/effects.js';
import type { Interest } from '../pool/interest.js';
import type { Cleanup } from '../pool/planner/cleanups.js';
import { factsAbout } from '../pool/planner/facts.js';
import type { Plan } from '../pool/planner/plan.js';
import { reconcile } from '../pool/reconcile.js';
import { entry, type PoolState } from '../pool/state.js';
import { isEmptyClaim, type Allocation, type Claim } from '../slots/messages.js';
import type { Cause, FinalPhase } from '../status/status.js';
import { Agenda } from './agenda.js';
import { Host, type Environment, type HostBehavior, type HostEvent } from './host.js';
import { SimulatedChild } from './node.js';

/** Far more than a pool of the largest size needs. */
const MAX_PASSES_IN_AN_INSTANT = 2_000;

export interface Script {
  behaviorOf(node: string, image: string): HostBehavior;
  onHostEvent?(event: HostEvent, host: Host): void;
  onPlan?(plan: Plan, effects: Effect[]): void;
  /** In place of a `cluster/slots` that has no other pool to serve. `id` is the operation's. */
  onClaim?(claim: Claim, id: number): void;
  /** Why a batch's hook or analysis fails, if it does. */
  failureOf?(activity: string): Cause | undefined;
}

/** A rollout in virtual time. It stands in for Temporal and the cluster, and runs the real `reconcile` and lifecycle. */
export class Simulation implements Environment {
  readonly hosts = new Map<string, Host>();
  private readonly children = new Map<string, SimulatedChild>();
  private readonly agenda = new Agenda();
  private events: PoolEvent[] = [];
  private isPassDue = true;
  private lastPlan?: Plan;
  private timer?: { id: number; atMs: number };
  private watch?: { id: number; interest: Interest; fingerprint: string };

  constructor(
    readonly state: PoolState,
    private readonly start: ClusterView,
    private readonly script: Script,
    public nowMs: number,
  ) {
    for (const node of start.nodes) this.add(node, start.bootcNodes.get(node.name));
  }

  get finish(): FinalPhase | undefined {
    return this.state.result?.phase;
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

  /** Runs until the rollout ends, `isEnough` says so, or nothing but the check for a stall would ever happen. */
  async run(isEnough: () => boolean = () => false): Promise<void> {
    for (await this.settle(); !this.finish && !isEnough(); await this.settle()) {
      if (this.agenda.nextAtMs === Infinity && this.lastPlan?.wakeAtMs === undefined) return;
      this.nowMs = Math.min(this.timer?.atMs ?? Infinity, this.agenda.nextAtMs);
      if (this.timer?.atMs === this.nowMs) this.end(this.timer.id);
      this.agenda.runDue(this.nowMs);
    }
  }

  after(delayMs: number, action: () => void): () => void {
    return this.agenda.add(this.nowMs + delayMs, action);
  }

  /** Changes the state directly, as a request would. */
  post(change: (state: PoolState, nowMs: number) => void): void {
    change(this.state, this.nowMs);
    this.isPassDue = true;
  }

  add(node: NodeView, bootc?: BootcNode): void {
    this.hosts.set(node.name, new Host(this, node, bootc));
  }

  delete(name: string): void {
    this.hosts.delete(name);
    delete this.children.get(name)?.host;
  }

  /** As when someone terminates the node's workflow. */
  terminate(node: string): void {
    const ticket = this.children.get(node)?.steps.orders.ticket;
    this.children.delete(node);
    if (ticket !== undefined) this.events.push({ kind: 'childLost', node, ticket, how: 'closed' });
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

  deliver(event: PoolEvent): void {
    this.events.push(event);
  }

  receive(report: Report): void {
    if (report.end) this.children.delete(report.node);
    this.events.push({ kind: 'signal', name: REPORT_SIGNAL, payload: report });
  }

  behaviorOf(node: string, image: string): HostBehavior {
    return this.script.behaviorOf(node, image);
  }

  tell(event: HostEvent, host: Host): void {
    this.script.onHostEvent?.(event, host);
  }

  /** Does all that takes no time. */
  private async settle(): Promise<void> {
    for (let passes = 0; !this.finish; passes++) {
      if (passes === MAX_PASSES_IN_AN_INSTANT) throw new Error('The planner never comes to rest.');
      for (const child of this.children.values()) if (child.canProceed) await child.proceed();
      const { cluster, watch } = this;
      const fingerprintOf = (interest: Interest): string => factsAbout(interest, cluster, this.nowMs).join('\n');
      const isQuiet = !this.isPassDue && this.events.length === 0;
      if (isQuiet && (!watch || watch.fingerprint === fingerprintOf(watch.interest))) return;
      if (isQuiet && watch) this.end(watch.id);

      const input = { events: this.events.splice(0), nowMs: this.nowMs, isHistoryLong: false };
      const seen = { cluster, busyDependencies: [], fingerprintOf };
      const { effects, next, plan } = await reconcile(this.state, input, () => seen);
      const failure = this.state.status.waits.find(({ reason }) => reason === 'PlannerFailed');
      if (failure) throw new Error(failure.message);
      this.isPassDue = next.kind === 'again';
      this.lastPlan = plan;
      if (plan) this.script.onPlan?.(plan, effects);
      for (const effect of effects) this.perform(effect);
    }
  }

  private end(id: number, result?: unknown): void {
    this.forget(id);
    this.events.push({ kind: 'ended', id, result });
  }

  private forget(id: number): void {
    if (this.timer?.id === id) delete this.timer;
    if (this.watch?.id === id) delete this.watch;
  }

  /** Hooks and analyses answer at once. */
  private perform(effect: Effect): void {
    if (effect.kind === 'cancel') this.forget(effect.id);
    if (effect.kind === 'timer') this.timer = { id: effect.id, atMs: this.nowMs + effect.ms };
    if (effect.kind === 'dispatch') this.dispatch(effect);
    if (effect.kind !== 'activity' || effect.activity === 'exportMetrics') return;
    const { id, activity, args } = effect;
    if (activity === 'sendClaim') return this.answer(id, args[0] as Claim);
    const cause = this.script.failureOf?.(activity);
    if (cause) this.end(id, { kind: 'failed', cause });
    else if (activity === 'watchPool')
      this.watch = { id, interest: args[1] as Interest, fingerprint: args[2] as string };
    else if (activity === 'cleanUpNodes') this.end(id, []);
    else if (activity !== 'runAnalysis' || this.state.task?.name !== 'monitor') this.end(id, { kind: 'passed' });
    if (activity === 'cleanUpNodes') for (const cleanup of args[1] as Cleanup[]) this.cleanUp(cleanup);
  }

  private answer(id: number, claim: Claim): void {
    if (this.script.onClaim) return this.script.onClaim(claim, id);
    if (isEmptyClaim(claim)) return this.end(id);
    if (!claim.isActive || claim.isSole) return;
    const { answered, sequence } = claim;
    const payload: Allocation = {
      from: '',
      sequence: answered + 1,
      claim: sequence,
      granted: [],
      isSole: true,
      skipped: [],
    };
    this.events.push({ kind: 'signal', name: ALLOCATION_SIGNAL, payload });
  }

  private cleanUp({ kind, node }: Cleanup): void {
    const host = this.hosts.get(node);
    if (kind === 'protect' || kind === 'unprotect')
      host?.change({ ours: { ...host.node.ours, canary: kind === 'protect' } });
    else if (kind === 'untaint') host?.liftStartupTaint([OPERATOR_STARTUP_TAINT]);
    else if (kind === 'withdraw') host?.write({ desiredImage: host.image, rebootId: undefined });
    else delete host?.bootc;
  }

  private dispatch({ rolloutId, settings, deliveries }: Extract<Effect, { kind: 'dispatch' }>): void {
    for (const { node, orders, start } of deliveries) {
      const firstOrders = { ...orders, rolloutId, settings };
      const found = this.hosts.get(node);
      const host = found?.node.uid === start?.node.uid ? found : undefined;
      if (start) this.children.set(node, new SimulatedChild(this, host, { ...start, firstOrders }));
      else this.children.get(node)?.steps.receive(firstOrders);
    }
  }
}
