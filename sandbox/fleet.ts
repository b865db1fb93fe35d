import pLimit from 'p-limit';
import type { KubeClient } from '../adapters/kube/client.js';
import { Informer } from '../adapters/kube/informer.js';
import { paths } from '../adapters/kube/paths.js';
import type { BootcNode } from '../model/api/bootc-node.js';
import type { KubeObject } from '../model/kube/objects.js';
import { MANAGED_LABEL } from '../model/api/names.js';
import { slimPod } from './pod-runtime.js';
import type { Pod } from './pod-status.js';
import { SimulatedNode, type NodeOptions } from './simulated-node.js';

export { POD_ANNOTATIONS } from './pod-runtime.js';
export type { NodeOptions, SimulatedNode } from './simulated-node.js';

const REGISTRATIONS_AT_ONCE = 16;

/** `nodeNames('web', 12)` is web-01 to web-12, so that name order is number order. */
export function nodeNames(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${prefix}-${`${index + 1}`.padStart(`${count}`.length, '0')}`);
}

/**
 * Simulated nodes on a real cluster. Three watches serve all of them, and each fleet ignores the nodes of others.
 * `defaults` apply to every node that is added.
 */
export class Fleet {
  private readonly members = new Map<string, SimulatedNode>();
  private readonly pods: Informer<Pod>;
  private readonly bootcNodes: Informer<BootcNode>;
  private readonly managedNodes: Informer<KubeObject, string>;

  constructor(
    private readonly kube: KubeClient,
    private readonly defaults: Partial<NodeOptions> = {},
  ) {
    this.pods = new Informer<Pod>(kube, {
      path: paths.pods(),
      query: { fieldSelector: 'spec.nodeName!=' },
      keep: slimPod,
      onChange: (now, before) => {
        const runtimeOf = (pod: Pod) => this.members.get(pod.spec.nodeName)?.kubelet.pods;
        // After a gap in the watch, a name can have passed to a new pod.
        if (before && before.metadata.uid !== now?.metadata.uid) runtimeOf(before)?.forget(before);
        if (now) runtimeOf(now)?.observe(now);
      },
    });
    this.bootcNodes = new Informer<BootcNode>(kube, {
      path: paths.bootcNodes(),
      keep: (bootcNode) => ({ ...bootcNode, metadata: { ...bootcNode.metadata, managedFields: undefined } }),
      onChange: (now, before) => this.members.get((now ?? before)?.metadata.name ?? '')?.host.deliver(now),
    });
    this.managedNodes = new Informer<KubeObject, string>(kube, {
      path: paths.nodes(),
      query: { labelSelector: MANAGED_LABEL },
      keep: (node) => node.metadata.name,
      onChange: (now, before) => this.members.get(now ?? before ?? '')?.setManaged(now !== undefined),
    });
  }

  get nodes(): SimulatedNode[] {
    return [...this.members.values()];
  }

  node(name: string): SimulatedNode {
    const node = this.members.get(name);
    if (!node) throw new Error(`This fleet has no node ${name}.`);
    return node;
  }

  /** Resolves once the Nodes exist and are Ready. */
  async addNodes({ names, ...options }: NodeOptions & { names: readonly string[] }): Promise<SimulatedNode[]> {
    const taken = names.find((name) => this.members.has(name));
    if (taken !== undefined) throw new Error(`This fleet already has a node ${taken}.`);
    await Promise.all([this.pods.ready(), this.managedNodes.ready()]);
    const added = new Map(
      names.map((name) => [name, new SimulatedNode(this.kube, name, { ...this.defaults, ...options })]),
    );
    for (const [name, node] of added) {
      this.members.set(name, node);
      node.host.deliver(this.bootcNodes.get(name));
    }
    for (const pod of this.pods.values()) added.get(pod.spec.nodeName)?.kubelet.pods.observe(pod);
    const limit = pLimit(REGISTRATIONS_AT_ONCE);
    await Promise.all(Array.from(added.values(), (node) => limit(() => this.register(node))));
    return [...added.values()];
  }

  /** Turns the machine off and deletes its Node. Kubernetes collects its pods in about a minute. */
  async remove(name: string): Promise<void> {
    await this.discard(this.node(name));
    await this.kube.delete(paths.nodes(name));
  }

  /** A new machine under the same name, as auto-repair makes: a new Node, on the first image unless `changes` say. */
  async replace(name: string, changes: Partial<NodeOptions> = {}): Promise<SimulatedNode> {
    const { options } = this.node(name);
    await this.remove(name);
    await this.addNodes({ ...options, ...changes, names: [name] });
    return this.node(name);
  }

  /** Ends the simulation and leaves the Nodes in the cluster, where they look as they last did. */
  async stop(): Promise<void> {
    for (const informer of [this.pods, this.bootcNodes, this.managedNodes]) informer.stop();
    await Promise.all(this.nodes.map((node) => node.stop()));
  }

  private async register(node: SimulatedNode): Promise<void> {
    try {
      await node.kubelet.register(node.host.bootId);
    } catch (error) {
      await this.discard(node);
      throw error;
    }
  }

  private async discard(node: SimulatedNode): Promise<void> {
    this.members.delete(node.name);
    await node.stop();
  }
}
