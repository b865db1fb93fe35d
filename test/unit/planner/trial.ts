/** Plays a scenario before a referee, then clears every obstacle and sees the rollout to its end. */
import { applyRequest, applySpec } from '../../../model/pool/requests.js';
import { summaryOf } from '../../../model/status/views.js';
import { plan, type Plan } from '../../../model/pool/planner/plan.js';
import type { Request } from '../../../model/api/requests.js';
import type { HostBehavior, Host } from '../../../model/simulation/host.js';
import { Simulation } from '../../../model/simulation/simulation.js';
import * as model from '../../support/model.js';
import { isMember, Referee } from './referee.js';
import type { Scenario } from './scenarios.js';

const { NEW, OLD, START_MS, pinned } = model;
const MAX_PLANS = 2_000;
const MAX_ROUNDS_OF_REPAIR = 6;
/** A daily window wakes a rollout for ever. One that did nothing with a whole day stands still. */
const STANDSTILL_MS = 25 * 3_600_000;

type Machine = Scenario['machines'][number];

function nodeFor({ zone, controlPlane, notReady, paused, leftCordoned = false }: Partial<Machine>, name: string) {
  return model.nodeView(name, {
    labels: {
      ...(zone && { 'topology.kubernetes.io/zone': zone }),
      ...(controlPlane && { 'node-role.kubernetes.io/control-plane': '' }),
    },
    annotations: paused ? { 'bootc.dev/reboot-paused': 'true' } : {},
    ready: !notReady,
    cordoned: leftCordoned,
    ours: { cordon: leftCordoned, slot: false, checks: false, managed: true },
  });
}

function specFor({ window, freeze }: Scenario, rollout: Scenario['rollout']) {
  const time = (minutes: number) => new Date(START_MS + minutes * 60_000).toISOString();
  return {
    ...rollout,
    rebootTimeoutSeconds: 100,
    windows: window && [{ start: `00:0${window.from}`, length: `${window.minutes}m` }],
    freezes: freeze && [{ from: time(freeze.from), to: time(freeze.from + freeze.minutes) }],
  };
}

function check(holds: unknown, problem: string) {
  if (!holds) throw new Error(problem);
}

export class Trial {
  readonly simulation: Simulation;
  private readonly referee: Referee;
  private readonly machines: Map<string, Machine>;
  /** A node that began on one of these may have left it in an earlier rollback. */
  private readonly rejected = new Set<string>();
  private isMended = false;
  private plans = 0;
  private busyAtMs = START_MS;
  private serial = 20;
  private retargets = 0;
  private pullSecretRef?: object;

  constructor(
    private readonly scenario: Scenario,
    tally: Record<string, number>,
  ) {
    const { machines, rollout } = scenario;
    const batchPartition = rollout.batchPartition! < rollout.batches.length ? rollout.batchPartition : undefined;
    this.scenario = { ...scenario, rollout: { ...rollout, batchPartition } };
    this.machines = new Map(machines.map((machine, index) => [`node-${index + 1}`, machine]));
    const named = [...this.machines];
    const cluster = model.clusterOf({
      nodes: named.map(([name, machine]) => nodeFor(machine, name)),
      pods: named.flatMap(([name, { app }]) => (app ? [model.podView(app, name)] : [])),
      budgets: [model.budgetView('web'), model.budgetView('db')],
      upToDate: named.flatMap(([name, { upToDate }]) => (upToDate ? [name] : [])),
    });
    const script = {
      behaviorOf: (node: string, image: string) => this.behaviorOf(node, image),
      onHostEvent: (...seen: Parameters<Referee['see']>) => this.referee.see(...seen),
      onPlan: ({ changes }: Plan) => {
        check(++this.plans < MAX_PLANS, 'The planning never ends.');
        if (changes.length > 0) this.busyAtMs = this.simulation.nowMs;
        if (this.simulation.state.direction === 'back') this.rejected.add(this.referee.target);
      },
    };
    this.simulation = new Simulation(
      model.stateFor(specFor(scenario, this.scenario.rollout)),
      cluster,
      script,
      START_MS,
    );
    this.referee = new Referee(this.scenario, this.simulation, pinned(NEW), tally);
    this.referee.mostMembers = machines.length;
    for (const [name, { notReady, paused, fault, leftCordoned }] of named)
      if (notReady || paused || fault || leftCordoned) this.referee.irregular.add(this.simulation.hosts.get(name)!);
  }

  async play() {
    const { simulation } = this;
    for (const event of this.scenario.events) simulation.after(event.atSeconds * 1000 + 1, () => this.cause(event));
    const standsStill = () => simulation.nowMs > this.busyAtMs + STANDSTILL_MS;
    await simulation.run(standsStill);
    for (let round = 0; !simulation.finish; round++) {
      this.checkStandstill();
      check(round < MAX_ROUNDS_OF_REPAIR, `It never ends: ${JSON.stringify(simulation.state.status)}`);
      this.clearObstacles();
      this.busyAtMs = simulation.nowMs;
      await simulation.run(standsStill);
    }
    this.checkEnd();
    return simulation.finish;
  }

  private behaviorOf(node: string, image: string): HostBehavior {
    const { fault, lasting, ...times } = { ...model.USUAL_BEHAVIOR, lasting: false, ...this.machines.get(node) };
    return { ...times, fault: !this.isMended && (lasting || image === pinned(NEW)) ? fault : undefined };
  }

  private ask(request: Request) {
    this.simulation.post((state, nowMs) => applyRequest(state, request, nowMs));
  }

  private edit(change: Partial<Scenario['rollout']>, image = this.simulation.state.image) {
    if (Object.keys(change).length > 0) this.referee.rules = { ...this.referee.rules, ...change };
    const pool = model.poolWith(specFor(this.scenario, this.referee.rules), { pullSecretRef: this.pullSecretRef });
    this.simulation.post((state, nowMs) => applySpec(state, { pool, image, options: {} }, nowMs));
  }

  private cause({ kind, pick, edit }: Pick<Scenario['events'][number], 'kind'> & { pick?: number; edit?: object }) {
    const { simulation, referee } = this;
    if (referee.isAborted) return;
    switch (kind) {
      case 'join':
        return this.join(`node-${++this.serial}`);
      case 'pause':
      case 'resume':
        referee.isPaused = kind === 'pause';
        referee.isHalted &&= referee.isPaused;
        return this.ask({ name: kind });
      case 'approve':
        referee.approvals++;
        referee.gateIsOpen = true;
        this.ask({ name: 'clearGate', gate: 'sign-off' });
        return this.ask({ name: 'approve' });
      case 'expedite':
        referee.expeditedUntilMs = simulation.nowMs + 100_000;
        return this.ask({ name: 'expedite', until: new Date(referee.expeditedUntilMs).toISOString() });
      case 'retarget': {
        const image = model.image(`${2 + this.retargets++}`);
        referee.retarget(pinned(image));
        for (const host of simulation.hosts.values()) if (host.pulling) referee.orphaned.add(host);
        for (const host of simulation.hosts.values()) if (host.node.ours.cordon) referee.irregular.add(host);
        return this.edit({}, image);
      }
      case 'respell':
        this.pullSecretRef = { name: `pull-${++this.serial}`, namespace: 'os' };
        return this.edit({});
      case 'rollback':
        return this.ask({ name: 'rollback' });
      case 'edit':
        return this.edit(edit!);
      case 'halt':
        referee.isHalted = true;
        return simulation.post((state) => (state.halt = { reason: 'AnalysisFailed', message: 'Out of bounds.' }));
      case 'abort':
        referee.isAborted = true;
        return simulation.post((state) => (state.aborting = true));
      default: {
        // Nodes in a slot are where the races are.
        const members = [...simulation.hosts.values()].filter(isMember);
        const choices = [...members, ...members.flatMap((host) => (host.node.ours.cordon ? [host, host, host] : []))];
        if (choices.length > 0) this.strike(kind, choices[pick! % choices.length]!);
      }
    }
  }

  private strike(kind: string, host: Host) {
    const { simulation, referee } = this;
    const { name } = host.node;
    referee.irregular.add(host);
    if (kind === 'break') host.change({ ready: false });
    if (kind === 'mend' && !host.isDown) host.change({ ready: true });
    if (kind === 'cordon') host.change({ cordoned: true });
    if (kind === 'leave') host.change({ labels: { ...host.node.labels, role: 'other' } });
    if (kind === 'delete' || kind === 'replace') simulation.delete(name);
    if (kind === 'replace') this.join(name);
    if (kind === 'terminate') simulation.terminate(name);
    if (kind === 'retry') this.retry(host);
    if (kind !== 'skip') return;
    this.ask({ name: 'skipNode', node: name });
    // A skip is for the machine that the rollout knows by that name.
    if (simulation.state.members[name]?.id === host.node.uid.slice(-8)) referee.skip(host);
  }

  private retry(host: Host) {
    this.referee.skipped.delete(host);
    this.referee.retried.add(host);
    this.ask({ name: 'retryNode', node: host.node.name });
  }

  private join(name: string) {
    this.simulation.add(
      { ...nodeFor({ zone: 'b' }, name), uid: `joiner-${++this.serial}` },
      model.bootcNodeOn(name, OLD),
    );
    this.referee.irregular.add(this.simulation.hosts.get(name)!);
    this.referee.mostMembers++;
  }

  /** Nothing more would happen by itself, so the status must say why, and no plan may be overdue. */
  private checkStandstill() {
    const { state, cluster, nowMs } = this.simulation;
    const { phase, waits } = state.status;
    const says = `${phase} ${JSON.stringify(waits)}`;
    check(['Waiting', 'Paused', 'Halted'].includes(phase) && waits.length > 0, `It stands still, and says: ${says}`);
    const { changes, finish } = plan(state, { cluster, busyDependencies: [], nowMs });
    check(changes.length === 0 && !finish, `It slept through ${finish ?? JSON.stringify(changes)}, saying: ${says}`);
  }

  private clearObstacles() {
    this.isMended = true;
    // Only a skip forgives a node that was deleted before it was healthy.
    for (const { node } of this.simulation.state.failures)
      if (!this.simulation.state.children[node]) this.ask({ name: 'skipNode', node });
    for (const host of this.simulation.hosts.values()) {
      host.change({ annotations: {}, ready: true, cordoned: host.node.ours.cordon });
      if (host.isDown) host.boot({ image: host.image });
      else host.reconcile();
      if (!isMember(host) && !this.simulation.state.children[host.node.name]) host.setCordon(false);
      if (!isMember(host) && this.simulation.state.children[host.node.name]) this.strike('skip', host);
      else if (!this.referee.skipped.has(host)) this.retry(host);
    }
    for (const name of this.simulation.state.leftCordoned) {
      const host = this.simulation.hosts.get(name);
      if (host) this.strike('skip', host);
    }
    for (const kind of ['resume', 'approve'] as const) this.cause({ kind });
    if (this.referee.rules.maxUnavailable === 0) this.edit({ maxUnavailable: 1 });
  }

  private checkEnd() {
    const { state, hosts, finish, nowMs } = this.simulation;
    const summary = summaryOf(state, finish!, nowMs);
    for (const [name, host] of hosts) {
      const isCordoned = host.node.ours.cordon;
      const isTold = summary.leftCordoned.includes(name) ? isCordoned || !isMember(host) : !isCordoned;
      check(isTold, `${name} is cordoned: ${isCordoned}. ${summary.message}`);
      if (!isMember(host) || this.referee.skipped.has(host) || finish === 'Aborted') continue;
      const first = this.machines.get(name)?.upToDate && host.node.uid === `uid-${name}` ? NEW : OLD;
      const waysBack = [this.rejected.has(pinned(first)) ? OLD : first, first].map(pinned);
      const isBack = waysBack.includes(host.image) && host.image !== this.referee.target;
      const isRight = finish === 'Succeeded' ? host.image === this.referee.target : isBack;
      check(isRight || summary.unreached.includes(name), `${name} runs ${host.image}. ${summary.message}`);
    }
  }
}
