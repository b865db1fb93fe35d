import { EventEmitter } from 'node:events';
import type { BootcNode } from '../../model/api/bootc-node.js';
import { MAINTENANCE_NAMESPACE } from '../../model/api/names.js';
import {
  nameOf,
  UNSCHEDULED,
  type BudgetView,
  type ClusterView,
  type LeaseView,
  type NodeView,
  type PodView,
} from '../../model/kube/cluster.js';
import { matches } from '../../model/kube/selector.js';
import type { KubeClient } from './client.js';
import { isDiscovered } from './access.js';
import { viewDisruptionBudget, type RawDisruptionBudget, type ReadBudget } from './disruption-budgets.js';
import { Informer } from './informer.js';
import { hasLeaseNamespace, viewLease, type RawLease } from './node-leases.js';
import { OptionalInformer } from './optional-informer.js';
import { paths } from './paths.js';
import {
  viewAttachment,
  viewBootcNode,
  viewBudget,
  viewNode,
  viewPod,
  type AttachmentView,
  type RawAttachment,
  type RawBudget,
  type RawNode,
  type RawPod,
} from './views.js';

const SLOW_CONFIRMATION_MS = 2_000;

/** `node/NAME` covers the Node and its BootcNode, pods and volumes. `pods` covers all pods.
 * `nodes` covers all Nodes and what says whether they may go out: static pods, Leases and the cluster's budgets. */
export type Topic = `node/${string}` | `budgets/${string}` | 'nodes' | 'pods' | 'outage';

/** One copy of the cluster for a whole process, however many activities wait on it. */
export class ClusterCache {
  readonly nodes: Informer<RawNode, NodeView>;
  readonly bootcNodes: Informer<BootcNode>;
  readonly pods: Informer<RawPod, PodView>;
  readonly budgets: Informer<RawBudget, BudgetView>;
  readonly attachments: Informer<RawAttachment, AttachmentView>;
  readonly disruptionBudgets: OptionalInformer<RawDisruptionBudget, ReadBudget>;
  readonly leases: OptionalInformer<RawLease, LeaseView & { node: string }>;
  private readonly kube: KubeClient;
  private readonly events = new EventEmitter().setMaxListeners(0);
  private readonly podsByNode = new Map<string, Map<string, PodView>>();
  private confirmedUntilMs = 0;
  private budgetKeys = new WeakMap<PodView, string[]>();

  constructor(shared: KubeClient) {
    // Every plan waits for the cache, and with it `status` and `pause`, so it must not wait behind the drains.
    const kube = (this.kube = shared.withOwnSockets());
    const onError = (): void => this.emit('outage');
    const nodeChanged = (name: string | undefined): void => this.emit(`node/${name}`, 'nodes');
    this.nodes = new Informer(kube, {
      path: paths.nodes(),
      keep: viewNode,
      onChange: (now, before) => nodeChanged((now ?? before)?.name),
      onError,
    });
    this.bootcNodes = new Informer(kube, {
      path: paths.bootcNodes(),
      keep: viewBootcNode,
      onChange: (now, before) => nodeChanged((now ?? before)?.metadata.name),
      onError,
    });
    this.pods = new Informer(kube, {
      path: paths.pods(),
      keep: viewPod,
      onChange: (now, before) => this.podChanged(now, before),
      onError,
    });
    this.budgets = new Informer(kube, {
      path: paths.budgets(),
      keep: viewBudget,
      onChange: (now, before) => this.budgetChanged(now, before),
      onError,
    });
    this.attachments = new Informer(kube, {
      path: paths.volumeAttachments(),
      keep: viewAttachment,
      onChange: (now, before) => this.emit(`node/${(now ?? before)?.node}`),
      onError,
    });
    this.disruptionBudgets = new OptionalInformer(kube, {
      path: paths.disruptionBudgets(),
      exists: () => isDiscovered(kube, 'bootcdisruptionbudgets'),
      keep: viewDisruptionBudget,
      onChange: () => this.emit('nodes'),
    });
    this.leases = new OptionalInformer(kube, {
      path: paths.leases(MAINTENANCE_NAMESPACE),
      exists: (didExist) => hasLeaseNamespace(kube, didExist),
      keep: viewLease,
      onChange: () => this.emit('nodes'),
    });
  }

  private get informers(): Pick<Informer<never>, 'error' | 'ready' | 'stop'>[] {
    return [this.nodes, this.bootcNodes, this.pods, this.budgets, this.attachments];
  }

  /** Why the copy cannot be trusted, while it cannot. */
  get error(): unknown {
    return this.informers.find(({ error }) => error !== undefined)?.error;
  }

  /** Throws while any part of the copy is missing or cut off from the server. */
  async ready(): Promise<void> {
    await Promise.all(this.informers.map((informer) => informer.ready()));
    const { error } = this;
    if (error instanceof Error) throw error;
  }

  /** Waits until the nodes have caught up with the API server, since a watch may lag. */
  async fresh(): Promise<ClusterView> {
    await Promise.all([
      this.nodes.sync(),
      this.bootcNodes.sync(),
      this.disruptionBudgets.sync(),
      this.leases.sync(),
      this.ready(),
    ]);
    return this.view();
  }

  /** Waits until the Nodes hold all that etcd has, and no silent watch hides a change to the pods. */
  async confirm(): Promise<void> {
    await Promise.all([this.confirmNodes(), this.pods.syncIfQuiet()]);
  }

  /** Consistent only until the next `await`, when watch events may change the cache. */
  view(): ClusterView {
    const budgets = this.disruptionBudgets.values().sort((a, b) => (a.name < b.name ? -1 : 1));
    const [problem] = budgets.flatMap((budget) => ('problem' in budget ? budget.problem : []));
    return {
      nodes: this.nodes.values(),
      bootcNodes: new Map(this.bootcNodes.values().map((bootcNode) => [bootcNode.metadata.name, bootcNode])),
      podsOn: (node) => this.podsOn(node),
      budgetsOf: (pod) => this.budgetsOf(pod),
      disruptionBudgets: budgets.filter((budget) => 'spec' in budget),
      leases: new Map(this.leases.values().map((lease) => [lease.node, lease])),
      unreadable: this.disruptionBudgets.refusal ?? this.leases.refusal ?? problem,
    };
  }

  podsOn(node: string): PodView[] {
    return [...(this.podsByNode.get(node)?.values() ?? [])];
  }

  budgetsOf(pod: PodView): BudgetView[] {
    let keys = this.budgetKeys.get(pod);
    if (!keys) {
      const selects = (budget: BudgetView): boolean =>
        budget.namespace === pod.namespace && matches(budget.selector, pod.labels);
      keys = this.budgets.values().filter(selects).map(nameOf);
      this.budgetKeys.set(pod, keys);
    }
    return keys.flatMap((key) => this.budgets.get(key) ?? []);
  }

  /** Returns the function that ends the subscription. */
  subscribe(topic: Topic, listener: () => void): () => void {
    this.events.on(topic, listener);
    return () => this.events.off(topic, listener);
  }

  stop(): void {
    for (const informer of [...this.informers, this.disruptionBudgets, this.leases]) informer.stop();
    this.kube.close();
  }

  /**
   * For a large, quiet cluster this can take longer than a plan may wait, so a slow answer stays good for as long as it
   * took, and serves the next plan.
   */
  private async confirmNodes(): Promise<void> {
    const startedAtMs = performance.now();
    if (startedAtMs < this.confirmedUntilMs) return;
    await this.nodes.syncWithEtcd();
    const tookMs = performance.now() - startedAtMs;
    if (tookMs > SLOW_CONFIRMATION_MS) this.confirmedUntilMs = performance.now() + tookMs;
  }

  private emit(...topics: Topic[]): void {
    for (const topic of topics) this.events.emit(topic);
  }

  private podChanged(now: PodView | undefined, before: PodView | undefined): void {
    if (before) {
      const { node = UNSCHEDULED, uid } = before;
      const pods = this.podsByNode.get(node);
      pods?.delete(uid);
      if (pods?.size === 0) this.podsByNode.delete(node);
    }
    if (now) {
      const { node = UNSCHEDULED, uid } = now;
      this.podsByNode.set(node, (this.podsByNode.get(node) ?? new Map<string, PodView>()).set(uid, now));
    }
    this.emit(`node/${before?.node}`, `node/${now?.node}`, 'pods');
    if ((now ?? before)?.mirror) this.emit('nodes');
  }

  private budgetChanged(now: BudgetView | undefined, before: BudgetView | undefined): void {
    if (!now || !before || JSON.stringify(now.selector) !== JSON.stringify(before.selector))
      this.budgetKeys = new WeakMap();
    this.emit(`budgets/${(now ?? before)?.namespace}`);
  }
}
