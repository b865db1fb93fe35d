import { paths } from '../../adapters/kube/paths.js';
import { nodeNames, type SimulatedNode } from '../../sandbox/fleet.js';
import { poolManifest } from '../../sandbox/manifest.js';
import { Referee } from '../../sandbox/referee/referee.js';
import { createDaemonSet, createDeployment } from '../../sandbox/workloads.js';
import { NAMESPACE, PULL_SECRET, type ChaosEnvironment } from './environment.js';
import { SeededRandom } from './random.js';
import { poolName } from './fault-points.js';

export const LOAD_BALANCER_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
const ZONE_LABEL = 'topology.kubernetes.io/zone';
/** A frozen worker or a dead server can hold up a cordon after its grant, or a write after its check, this long. */
const LAGS_UNDER_FAULTS = { grantLagMs: 60_000, writeLagMs: 2_000 };

/** One seed's nodes and workloads, and what has been done to them. */
export class ChaosPool {
  readonly name: string;
  readonly names: string[];
  /** The nodes that exist and have the pool's label. */
  readonly members: Set<string>;
  /** Every machine that has had one of the names. */
  readonly machines: SimulatedNode[] = [];
  readonly referee: Referee;
  readonly continueAsNewAfterEvents?: number;
  /** Its admin cordoned it and kept it from load balancers before the rollout. */
  readonly reserved?: string;
  /** Nodes whose admin has since lifted a cordon, or that were replaced. */
  readonly touched = new Set<string>();
  /** Delays each command of a node's daemon. */
  readonly commandDelays = new Map<string, () => Promise<unknown>>();
  readonly ownReboots: string[] = [];
  /** When a node last joined or left, or lost its BootcNode. */
  changedAtMs = 0;
  onBoot?: (node: string) => void;
  private readonly hasZones: boolean;
  private readonly allowsSoftReboot: boolean;
  private readonly spec: object;

  constructor(
    readonly env: ChaosEnvironment,
    readonly seed: number,
  ) {
    const random = new SeededRandom(`pool ${seed}`);
    this.name = poolName(seed);
    this.names = nodeNames(this.name, random.pick([3, 3, 3, 3, 4]));
    this.members = new Set(this.names);
    this.continueAsNewAfterEvents = random.oneIn(3) ? random.between(40, 150) : undefined;
    this.reserved = this.names.length > 3 && random.oneIn(2) ? random.pick(this.names) : undefined;
    const limits = {
      maxUnavailable: this.names.length > 3 ? random.between(1, 2) : 1,
      haltAfterFailures: random.between(1, 2),
      minReadySeconds: random.pick([0, 0, 1]),
    };
    const batches = random.oneIn(4) ? [{ size: 1 }, {}] : [];
    const order = random.pick(['Fastest', 'Name']);
    const pullSecretRef = random.oneIn(3) ? PULL_SECRET : undefined;
    // Zones matter most where two nodes may be out at once.
    this.hasZones = random.oneIn(limits.maxUnavailable > 1 ? 2 : 5);
    this.allowsSoftReboot = random.oneIn(5);
    this.spec = {
      nodeSelector: { matchLabels: { pool: this.name } },
      pullSecretRef,
      disruption: { rebootPolicy: this.allowsSoftReboot ? 'AllowSoftReboot' : 'RebootOnly' },
      rollout: { ...limits, batches, order, rebootTimeoutSeconds: 12, drainTimeoutSeconds: 40 },
    };
    this.referee = new Referee(env.services.recording, {
      ...limits,
      nodeSelector: { pool: this.name },
      topologyKey: this.hasZones ? ZONE_LABEL : undefined,
      podsLeaveOnlyByEviction: true,
      ...LAGS_UNDER_FAULTS,
    });
  }

  manifest(ref: string): object {
    return poolManifest(this.name, { ...this.spec, image: { ref } });
  }

  machine(name: string): SimulatedNode | undefined {
    return this.env.fleet.nodes.find((node) => node.name === name);
  }

  async setUp(): Promise<void> {
    const { kube } = this.env;
    await Promise.all(this.names.map((name) => this.addNode(name)));
    if (this.reserved) {
      const metadata = { labels: { [LOAD_BALANCER_LABEL]: 'true' } };
      await this.patchNode(this.reserved, { metadata, spec: { unschedulable: true } });
    }
    const placed = { namespace: NAMESPACE, nodeSelector: { site: this.name } };
    await Promise.all([
      createDeployment(kube, { ...placed, name: `${this.name}-web`, replicas: 2, budget: { maxUnavailable: 1 } }),
      this.seed % 3 === 0 && createDaemonSet(kube, { ...placed, name: `${this.name}-agent` }),
    ]);
  }

  async addNode(name: string): Promise<void> {
    const { env } = this;
    let reboots = 0;
    const onCommand = async (): Promise<void> => {
      const before = reboots;
      reboots = this.machine(name)?.reboots ?? before;
      if (reboots > before) this.onBoot?.(name);
      await this.commandDelays.get(name)?.();
    };
    const { images } = env.services;
    const zone = this.hasZones && { [ZONE_LABEL]: `zone-${this.names.indexOf(name) % 2}` };
    const options = {
      ...{ pullMs: 100, shutdownMs: 150, rebootMs: 500, unknownAfterMs: 3_000 },
      // With no new boot ID to show, after a soft reboot or an adoption, only its Lease proves a node alive.
      leasePeriodMs: this.allowsSoftReboot ? 2_000 : 8_000,
      image: images.old.pinned,
      images: { [images.new.digest]: { softRebootCapable: true } },
      labels: { pool: this.name, site: this.name, ...zone },
    };
    const added = await env.retry(async () => {
      // The last try may have registered it, and lost the answer.
      await env.kube.delete(paths.nodes(name));
      return env.fleet.addNodes({ ...options, onCommand, names: [name] });
    });
    this.machines.push(...added);
  }

  async removeNode(name: string): Promise<void> {
    const { env } = this;
    await env.retry(() => (this.machine(name) ? env.fleet.remove(name) : env.kube.delete(paths.nodes(name))));
    // Kubernetes would collect them in a minute.
    const pods = `${paths.pods(NAMESPACE)}?fieldSelector=spec.nodeName=${name}`;
    await env.retry(() => env.kube.delete(pods, { gracePeriodSeconds: 0 }));
  }

  /** Patches as the field manager `admin`. False if the Node is gone. */
  patchNode(name: string, patch: object): Promise<boolean> {
    const { kube } = this.env;
    return this.env.retry(async () => {
      if (!(await kube.find(paths.nodes(name)))) return false;
      await kube.patch(paths.nodes(name), patch, { fieldManager: 'admin' });
      return true;
    });
  }

  /** What the referee saw of the nodes, for reading beside the faults. */
  timeline(): { atMs: number; text: string }[] {
    return this.env.services.recording.changes.flatMap((change) => {
      const { kind, facts, gone, atMs } = change;
      if (kind === 'pod' || !this.names.includes(facts.name)) return [];
      const flags = Object.entries(facts).flatMap(([key, value]) => (value === true ? key : []));
      const more = kind === 'node' ? `ours: ${facts.ours.join()}` : `wish: ${facts.desired.slice(-4)}`;
      const state = gone ? 'gone' : `${flags.join(' ')} ${more} boot: ${facts.bootId?.slice(0, 4)}`;
      return { atMs, text: `  ${kind} ${facts.name}: ${state}` };
    });
  }

  async tearDown(): Promise<void> {
    const { env, name } = this;
    const apps = `/apis/apps/v1/namespaces/${NAMESPACE}`;
    const objects = [`${apps}/deployments/${name}-web`, `${apps}/daemonsets/${name}-agent`];
    for (const path of [...objects, paths.budgets(NAMESPACE, `${name}-web`)]) {
      await env.retry(() => env.kube.delete(path));
    }
    for (const node of this.names) await this.removeNode(node);
  }
}
