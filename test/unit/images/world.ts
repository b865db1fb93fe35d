/** The nodes and pods of a scenario. It knows why each is unhealthy, which the rollout has to work out. */
import type { Host, HostEvent } from '../../../model/simulation/host.js';
import type { Simulation } from '../../../model/simulation/simulation.js';
import { bootcNodeOn, NEW, nodeView, OLD, pinned, podView, USUAL_BEHAVIOR } from '../../support/model.js';
import type { Scenario } from './scenarios.js';

const CRASHING = { ready: false, containers: 'crashing' } as const;
/** Shorter than every grace. */
const BLIP_MS = 20_000;
const OUTAGE_MS = 900_000;
/** Until then, a pod that is not Ready may be starting. */
const START_MS = 3_000;

export class World {
  simulation!: Simulation;
  /** Since when the flaw has been plain to see, by node. */
  readonly shown = new Map<string, number>();
  checkHasFailed = false;
  /** The imitations that took place. */
  readonly met = new Set<string>();
  private readonly sickPods = new Map<string, object>();
  /** With what ends the imitation. */
  private readonly disturbed = new Map<string, () => void>();
  private readonly downSinceMs = new Map<string, number>();
  private isQuietAtMs = 0;
  private serial = 0;

  constructor(private readonly scenario: Scenario) {}

  get hosts() {
    return [...this.simulation.hosts.values()];
  }

  podsOn = (node: string) => {
    if (this.simulation.hosts.get(node)?.node.cordoned !== false) return [];
    const broken = this.scenario.hasBrokenApp ? [podView('broken', node, CRASHING)] : [];
    return [podView('web', node, { startedAtMs: 0, readySinceMs: 0, ...this.sickPods.get(node) }), ...broken];
  };

  behaviorOf = (_: string, image: string) => {
    const { flaw } = this.scenario;
    const failsToBoot = image === pinned(NEW) && (flaw === 'dead' || flaw === 'oldImage');
    return { ...USUAL_BEHAVIOR, fault: failsToBoot ? flaw : undefined };
  };

  failureOf = (activity: string) => {
    const failing = { failsAnalysis: 'runAnalysis', failsHook: 'callPoolHook' }[this.scenario.flaw as string];
    if (activity !== failing || !this.hosts.some(({ image }) => image === pinned(NEW))) return undefined;
    this.checkHasFailed = true;
    return { reason: activity === 'runAnalysis' ? 'AnalysisFailed' : 'HookFailed', message: 'No.' } as const;
  };

  see(event: HostEvent, host: Host) {
    const { name } = host.node;
    if (event === 'reboot') for (const each of [this.shown, this.sickPods, this.downSinceMs]) each.delete(name);
    // The odd milliseconds keep it from falling on the instant of a decision.
    if (event === 'uncordon' && host.image === pinned(NEW))
      this.simulation.after(this.scenario.showsAfterSeconds * 1000 + 7, () => this.showFlaw(host));
  }

  private showFlaw(host: Host) {
    const { flaw } = this.scenario;
    const { name } = host.node;
    const sinceMs = flaw === 'relapses' && !host.node.ready ? this.downSinceMs.get(name) : undefined;
    const show = () => host.image === pinned(NEW) && this.shown.set(name, sinceMs ?? this.simulation.nowMs);
    if (host.image !== pinned(NEW) || host.isDown) return;
    if (flaw === 'relapses') host.change({ ready: false });
    if (flaw === 'crashesPods') this.sickPods.set(name, CRASHING);
    if (flaw === 'relapses' || flaw === 'crashesPods') show();
    if (flaw !== 'stallsPods') return;
    this.sickPods.set(name, { ready: false, readySinceMs: this.simulation.nowMs });
    this.simulation.after(START_MS, show);
  }

  endImitations() {
    for (const end of this.disturbed.values()) end();
  }

  join() {
    const name = `joiner-${++this.serial}`;
    this.simulation.add(nodeView(name), bootcNodeOn(name, OLD));
  }

  imitate({ kind, pick }: Scenario['events'][number]) {
    const { simulation, hosts } = this;
    const calm = hosts.filter(({ node }) => !this.disturbed.has(node.name));
    const inService = calm.filter(({ node }) => !node.cordoned && node.ready);
    const unchanged = inService.filter(({ image }) => image === pinned(OLD));
    const isRemovable = calm.length > 2;
    const choices = {
      blip: inService,
      podBlip: this.scenario.flaw ? [] : inService,
      // With fewer unchanged nodes, nobody could tell an outage from a bad image.
      outage: unchanged.length > 1 && calm.length === hosts.length ? unchanged : [],
      preemption: isRemovable ? calm : [],
      scaleDown: isRemovable ? inService : [],
      cloudController: this.scenario.flaw ? [] : calm.filter(({ isDown }) => isDown),
      join: hosts.length < 10 ? hosts : [],
    }[kind];
    const host = choices[pick % choices.length];
    if (!host || simulation.nowMs < this.isQuietAtMs) return;
    const { name } = host.node;
    this.met.add(kind);
    switch (kind) {
      case 'join':
        return this.join();
      case 'blip':
        return this.takeDown(host, BLIP_MS);
      case 'outage':
        this.isQuietAtMs = simulation.nowMs + OUTAGE_MS;
        return hosts.filter(({ isDown }) => !isDown).forEach((each) => this.takeDown(each, OUTAGE_MS));
      case 'podBlip':
        this.isQuietAtMs = simulation.nowMs + 2 * BLIP_MS;
        this.sickPods.set(name, CRASHING);
        return this.disturb(name, BLIP_MS, () => this.sickPods.delete(name));
      case 'cloudController':
        simulation.delete(name);
        return this.disturb(name, BLIP_MS, () =>
          simulation.add(nodeView(name, { uid: `again-${++this.serial}` }), bootcNodeOn(name, NEW)),
        );
      default:
        host.change({ retiring: true, ready: host.node.ready && kind === 'scaleDown' });
        return this.disturb(name, 150_000, () => simulation.delete(name));
    }
  }

  private takeDown(host: Host, ms: number) {
    const { name } = host.node;
    const hasRelapsed = () => this.scenario.flaw === 'relapses' && this.shown.has(name);
    host.change({ ready: false });
    this.downSinceMs.set(name, this.simulation.nowMs);
    this.disturb(name, ms, () => host.change({ ready: !host.isDown && !hasRelapsed() }));
  }

  private disturb(name: string, ms: number, end: () => void) {
    this.disturbed.set(name, end);
    this.simulation.after(ms, () => {
      this.disturbed.delete(name);
      end();
    });
  }
}
