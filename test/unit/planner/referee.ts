/**
 * Judges a simulated rollout by what is done to its hosts. It shares no logic with the planner: it keeps its own record
 * of what was asked for, and of the status it reads only the batch's number and whether a rollback is on.
 */
import type { HostEvent, Host } from '../../../model/simulation/host.js';
import type { Simulation } from '../../../model/simulation/simulation.js';
import { START_MS } from '../../support/model.js';
import type { Scenario } from './scenarios.js';

const MINUTE_MS = 60_000;
const DAY_MINUTES = 24 * 60;

export const isMember = ({ node }: Host) => node.labels.role === 'worker';
const isControlPlane = ({ node }: Host) => 'node-role.kubernetes.io/control-plane' in node.labels;
const zoneOf = ({ node }: Host) => node.labels['topology.kubernetes.io/zone'];
const ordinalOf = ({ node }: Host) => Number(node.name.split('-')[1]);
const isHeld = ({ node }: Host) => node.ours.cordon;

function share(amount: number | string, total: number) {
  return typeof amount === 'number' ? amount : Math.ceil((Number(amount.slice(0, -1)) * total) / 100);
}

export class Referee {
  rules: Scenario['rollout'];
  isPaused = false;
  isHalted = false;
  isAborted = false;
  gateIsOpen = false;
  expeditedUntilMs = 0;
  approvals = 0;
  readonly skipped = new Set<Host>();
  readonly retried = new Set<Host>();
  /** Nodes that were ever out of the ordinary, and so may lose their place in the order. */
  readonly irregular = new Set<Host>();
  /** Their pulls were cut loose from a workflow, so nobody can count them. */
  readonly orphaned = new Set<Host>();
  mostMembers = 0;
  private failed = new Set<Host>();
  private rebooted = new Set<Host>();
  private batches = new Map<number, { taken: Set<Host>; endedAtMs?: number }>();

  constructor(
    private readonly scenario: Scenario,
    private readonly simulation: Simulation,
    public target: string,
    /** How often each rule was put to the test. */
    private readonly tally: Record<string, number>,
  ) {
    this.rules = scenario.rollout;
  }

  retarget(target: string) {
    Object.assign(this, { target, isHalted: false, gateIsOpen: false, expeditedUntilMs: 0, approvals: 0 });
    this.failed = new Set();
    this.rebooted = new Set();
    this.batches = new Map();
  }

  /** Another node takes its place in its batch, even if it goes on to boot the image. */
  skip(host: Host) {
    this.skipped.add(host);
    for (const { taken } of this.batches.values()) taken.delete(host);
  }

  see(event: HostEvent, host: Host) {
    if (event === 'pull') this.checkPull(host);
    if (event === 'cordon') this.checkTakingOut(host);
    if (event === 'reboot') this.checkReboot(host);
    if (event === 'fail' && this.rebooted.has(host)) this.failed.add(host);
    if (event !== 'uncordon') return;
    this.failed.delete(host);
    const batch = this.batches.get(this.simulation.state.flow.batch);
    if (batch?.taken.has(host) && host.image === this.target) batch.endedAtMs = this.simulation.nowMs;
  }

  private get hosts() {
    return [...this.simulation.hosts.values()];
  }

  private get counted() {
    return this.hosts.filter((host) => isMember(host) && !this.skipped.has(host));
  }

  private get isRollback() {
    return this.simulation.state.direction === 'back';
  }

  private require(rule: string, holds: boolean, { node }: Host) {
    this.tally[rule] = (this.tally[rule] ?? 0) + 1;
    if (!holds)
      throw new Error(`${node.name} broke the rule "${rule}" at ${(this.simulation.nowMs - START_MS) / 1000} s`);
  }

  private checkPull(host: Host) {
    const isCounted = (other: Host) => !isHeld(other) && !this.irregular.has(other) && !this.orphaned.has(other);
    if (!isCounted(host)) return;
    const others = this.counted.filter((other) => other !== host && other.pulling && isCounted(other));
    const current = others.filter(({ pulling }) => this.isRollback === pulling?.endsWith('0'));
    this.require('maxStaging', current.length < share(this.rules.maxStaging, this.hosts.filter(isMember).length), host);
  }

  private checkTakingOut(host: Host) {
    this.checkHolds(host);
    this.require('only members', this.counted.includes(host), host);
    if (this.isRollback && !host.node.ready) return;
    const { countAsUnavailable, maxUnavailable, order, topologyKey } = this.rules;
    const isOut = ({ node }: Host) =>
      node.ours.cordon ||
      (countAsUnavailable.includes('NotReady') && !node.ready) ||
      (countAsUnavailable.includes('Cordoned') && node.cordoned);
    const out = this.counted.filter((other) => other === host || isOut(other));
    this.require('budget', out.length <= share(maxUnavailable, this.hosts.filter(isMember).length), host);
    if (isControlPlane(host)) {
      const peers = this.hosts.filter((other) => other !== host && isControlPlane(other));
      this.require('control plane', !peers.some((peer) => isHeld(peer) || !peer.node.ready), host);
    }
    // A rollback goes past the zone of a node that is down.
    const held = this.counted.filter((other) => isHeld(other) && (!this.isRollback || !this.irregular.has(other)));
    if (topologyKey === undefined) this.require('one zone', new Set([host, ...held].map(zoneOf)).size === 1, host);
    if (this.isRollback) return;
    if (order === 'OrderedReady') this.checkOrderedReady(host);
    this.checkBatch(host);
  }

  private checkOrderedReady(host: Host) {
    this.require(
      'OrderedReady: one, among Ready',
      !this.counted.some((each) => isHeld(each) || !each.node.ready),
      host,
    );
    if (this.rules !== this.scenario.rollout || this.irregular.has(host)) return;
    const waiting = this.counted.filter((other) => other.image !== this.target && !this.irregular.has(other));
    this.require('OrderedReady: highest first', !waiting.some((other) => ordinalOf(other) > ordinalOf(host)), host);
  }

  private checkBatch(host: Host) {
    const { batches, batchPartition = Infinity } = this.rules;
    const { batch: index, phase } = this.simulation.state.flow;
    this.require('partition', index <= batchPartition + this.approvals, host);
    const batch = this.batches.get(index) ?? { taken: new Set() };
    this.batches.set(index, batch);
    batch.taken.add(host);
    if (index < batches.length - 1) {
      const through = this.counted.filter(
        (each) => batch.taken.has(each) && (isHeld(each) || each.image === this.target),
      );
      this.require('batch size', through.length < share(batches[index]!.size, this.mostMembers), host);
    }
    const endedAtMs = this.batches.get(index - 1)?.endedAtMs;
    if (endedAtMs === undefined || this.expeditedUntilMs > 0 || phase === 'rest') return;
    this.require('soak', this.simulation.nowMs >= endedAtMs + batches[index - 1]!.soakSeconds * 1000, host);
  }

  private checkReboot(host: Host) {
    this.checkHolds(host);
    this.require('cordoned at the reboot', isHeld(host), host);
    if (this.isRollback) return;
    this.require('the latest image', host.bootc?.spec.desiredImage === this.target, host);
    const isExcused = this.retried.has(host) || this.orphaned.has(host);
    this.require('one reboot', !this.rebooted.has(host) || isExcused, host);
    this.rebooted.add(host);
  }

  private checkHolds(host: Host) {
    this.require('pause', !this.isPaused && !this.isAborted, host);
    this.require('paused node', host.node.annotations['bootc.dev/reboot-paused'] !== 'true', host);
    if (this.isRollback) return;
    const failures = this.counted.filter((each) => this.failed.has(each)).length;
    const isHalted = this.isHalted || failures >= this.rules.haltAfterFailures;
    this.require('halt', !isHalted || (isHeld(host) && this.retried.has(host)), host);
    if (this.rules.gates) this.require('gate', this.gateIsOpen, host);
    const { nowMs } = this.simulation;
    if (nowMs < this.expeditedUntilMs) return;
    const { window, freeze } = this.scenario;
    const minute = (nowMs - START_MS) / MINUTE_MS;
    const covers = (span: NonNullable<typeof window>, at: number) => at >= span.from && at < span.from + span.minutes;
    if (window) this.require('window', covers(window, minute % DAY_MINUTES), host);
    if (freeze) this.require('freeze', !covers(freeze, minute), host);
  }
}
