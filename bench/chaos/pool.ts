import { paths } from '../../adapters/kube/paths.js';
import { ZONE_LABEL } from '../../model/api/names.js';
import { nodeNames, type SimulatedNode } from '../../sandbox/fleet.js';
import { poolManifest } from '../../sandbox/manifest.js';
import { Referee } from '../../sandbox/referee/referee.js';
import { createDaemonSet, createDeployment, createPinnedDeployment } from '../../sandbox/workloads.js';
import { budgetLabelsOf } from './budgets.js';
import { NAMESPACE, type ChaosEnvironment } from './environment.js';
import { poolName } from './fault-points.js';
import { settingsOf } from './settings.js';

export const LOAD_BALANCER_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
export const APPS = `/apis/apps/v1/namespaces/${NAMESPACE}`;
/** A frozen worker or a dead server can hold up a cordon after its grant, or a write after its check, this long. */
export const LAGS_UNDER_FAULTS = { grantLagMs: 60_000, writeLagMs: 2_000 };

/** One seed's nodes and workloads, and what has been done to them. */
export class ChaosPool {
  readonly name: string;
  readonly names: string[];
  /** The nodes that exist and have the pool's label. */
  readonly members: Set<string>;
  /** Every machine that has had one of the names. */
  readonly machines: SimulatedNode[] = [];
  readonly referee: Referee;
  /** Its admin cordoned it and kept it from load balancers before the rollout. */
  readonly reserved?: string;
  /** Nodes whose admin has since lifted a cordon, or that were replaced. */
  readonly touched = new Set<string>();
  /** Delays each command of a node's daemon. */
  readonly commandDelays = new Map<string, () => Promise<unknown>>();
  readonly ownReboots: string[] = [];
  private readonly pinned: string[];
  private lostNodes = 0;
  /** When a node last joined or left, or lost its BootcNode. */
  changedAtMs = 0;
  onBoot?: (node: string) => void;

  constructor(
    readonly env: ChaosEnvironment,
    readonly seed: number,
    readonly settings = settingsOf(seed),
  ) {
    this.name = poolName(seed);
    this.names = nodeNames(this.name, settings.size);
    this.members = new Set(this.names);
    this.pinned = settings.hasPinnedWorkloads ? [`${this.name}-db`, `${this.name}-queue`] : [];
    this.reserved = this.names[settings.reservedIndex ?? -1];
    this.referee = new Referee(env.services.recording, {
      ...settings.checked,
      nodeSelector: { pool: this.name },
      topologyKey: settings.hasZones ? ZONE_LABEL : undefined,
      longestPodStartMs: settings.longestPodStartMs,
      podsLeaveOnlyByEviction: true,
      ...LAGS_UNDER_FAULTS,
    });
  }

  manifest(ref: string): object {
    const { pullSecretRef, allowsSoftReboot } = this.settings;
    return poolManifest(this.name, {
      nodeSelector: { matchLabels: { pool: this.name } },
      image: { ref },
      pullSecretRef,
      disruption: { rebootPolicy: allowsSoftReboot ? 'AllowSoftReboot' : 'RebootOnly' },
      rollout: this.rollout(),
    });
  }

  machine(name: string): SimulatedNode | undefined {
    return this.env.fleet.nodes.find((node) => node.name === name);
  }

  async setUp(): Promise<void> {
    await Promise.all(this.names.map((name) => this.addNode(name)));
    if (this.reserved) {
      const metadata = { labels: { [LOAD_BALANCER_LABEL]: 'true' } };
      await this.patchNode(this.reserved, { metadata, spec: { unschedulable: true } });
    }
    await this.createWorkloads();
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
    const zone = this.settings.hasZones && { [ZONE_LABEL]: `zone-${this.names.indexOf(name) % 2}` };
    const role = this.settings.hasControlPlaneNode && name === this.names[0] && { 'node-role.kubernetes.io/etcd': '' };
    const options = {
      pullMs: 100,
      shutdownMs: 150,
      rebootMs: 500,
      unknownAfterMs: 3_000,
      // Otherwise the scheduler puts a dead node's pods back on it, and their budget never recovers.
      taintWhenUnreachable: true,
      // With no new boot ID to show, after a soft reboot or an adoption, only its Lease proves a node alive.
      leasePeriodMs: this.settings.allowsSoftReboot ? 2_000 : 8_000,
      image: images.old.pinned,
      images: { [images.new.digest]: { softRebootCapable: true } },
      labels: { pool: this.name, site: this.name, ...zone, ...role, ...budgetLabelsOf(this.seed) },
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
    await this.collectPods(name);
  }

  /** Deletes the pods of a Node that is gone or dead, as Kubernetes would in minutes. */
  async collectPods(name: string): Promise<void> {
    const { env } = this;
    const pods = `${paths.pods(NAMESPACE)}?fieldSelector=spec.nodeName=${name}`;
    await env.retry(() => env.kube.delete(pods, { gracePeriodSeconds: 0 }));
  }

  /** As their owner would, once a pod's node is gone for good. */
  async shrinkPinnedWorkloads(): Promise<void> {
    const spec = { replicas: this.names.length - ++this.lostNodes };
    for (const name of this.pinned)
      await this.env.retry(() => this.env.kube.patch(`${APPS}/deployments/${name}`, { spec }));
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

  /** Of its Nodes, BootcNodes and pods, which are named after it. */
  countChanges(): number {
    const isOwn = (name: string): boolean => name.includes(`${this.name}-`);
    return this.env.services.recording.changes.filter(({ facts }) => isOwn(facts.name)).length;
  }

  /** What the referee saw of the nodes, for reading beside the faults. */
  timeline(): { atMs: number; text: string }[] {
    return this.env.services.recording.changes.flatMap((change) => {
      const { kind, facts, gone, atMs } = change;
      if (kind === 'pod') {
        const isShown = facts.crashing && !facts.terminating && !facts.name.includes('-broken-');
        return isShown && this.names.includes(facts.node ?? '')
          ? { atMs, text: `  pod on ${facts.node}: crashing` }
          : [];
      }
      if (!this.names.includes(facts.name)) return [];
      const flags = Object.entries(facts).flatMap(([key, value]) => (value === true ? key : []));
      const more =
        kind === 'node'
          ? `ours: ${facts.ours.join()}`
          : `desired: ${facts.desired.slice(-4)} runs: ${facts.bootedDigests[0]?.slice(-4)}`;
      const state = gone ? 'gone' : `${flags.join(' ')} ${more} boot: ${facts.bootId?.slice(0, 4)}`;
      return { atMs, text: `  ${kind} ${facts.name}: ${state}` };
    });
  }

  async tearDown(): Promise<void> {
    const { env, name } = this;
    const objects = [`deployments/${name}-web`, `deployments/${name}-broken`, `daemonsets/${name}-agent`];
    objects.push(...this.pinned.map((each) => `deployments/${each}`));
    const budgets = [`${name}-web`, ...this.pinned].map((each) => paths.budgets(NAMESPACE, each));
    for (const path of [...objects.map((object) => `${APPS}/${object}`), ...budgets]) {
      await env.retry(() => env.kube.delete(path));
    }
    for (const node of this.names) await this.removeNode(node);
  }

  protected rollout(): object {
    return { ...this.settings.checked, ...this.settings.unchecked };
  }

  protected async createWorkloads(): Promise<void> {
    const { kube } = this.env;
    const placed = { namespace: NAMESPACE, nodeSelector: { site: this.name } };
    await Promise.all([
      createDeployment(kube, { ...placed, name: `${this.name}-web`, replicas: 2, budget: { maxUnavailable: 1 } }),
      this.seed % 3 === 0 && createDaemonSet(kube, { ...placed, name: `${this.name}-agent` }),
      ...this.pinned.map((name) =>
        createPinnedDeployment(kube, { ...placed, name, nodes: this.names, budget: { maxUnavailable: 1 } }),
      ),
    ]);
  }
}
