import { deleteBootcNode, writeSpec } from '../../adapters/kube/bootc-node-writes.js';
import { voidLateWrites } from '../../adapters/kube/late-writes.js';
import { markManaged, readNode } from '../../adapters/kube/node-writes.js';
import { paths } from '../../adapters/kube/paths.js';
import { readPullSecret } from '../../adapters/kube/secrets.js';
import { viewNode, type RawNode } from '../../adapters/kube/views.js';
import type { BootcNode } from '../../model/api/bootc-node.js';
import type { NodeView } from '../../model/kube/cluster.js';
import { MANAGED_LABEL } from '../../model/api/names.js';
import { describesNode } from '../../model/node/predicates.js';
import type { NodeRef, NodeSettings, Target } from '../../model/node/orders.js';
import { desiredImageFor } from '../../model/node/target.js';
import type { Services } from '../services.js';

/** One Node and its BootcNode, at the newest versions known: from the cache, a read, or a write of our own. */
export class ObservedNode {
  private knownNode?: NodeView;
  private knownBootc?: BootcNode;
  private isTrusted = true;

  constructor(
    private readonly services: Services,
    private readonly ref: NodeRef,
  ) {}

  get node(): NodeView {
    if (!this.knownNode) throw new Error(`Node ${this.ref.name} has not been read yet.`);
    return this.knownNode;
  }

  set node(node: NodeView) {
    this.knownNode = node;
  }

  /** With what the watch has delivered since the last refresh. */
  get latestNode(): NodeView {
    const cached = this.services.cache.nodes.get(this.ref.name);
    return cached ? newer(cached, this.knownNode, (node) => node.resourceVersion) : this.node;
  }

  /** Undefined too for one that was left by an earlier Node of this name. */
  get bootc(): BootcNode | undefined {
    return this.knownBootc && describesNode(this.knownBootc, this.ref.uid) ? this.knownBootc : undefined;
  }

  set bootc(bootcNode: BootcNode) {
    this.knownBootc = bootcNode;
  }

  /** Makes the next refresh read from the API server. */
  distrust(): void {
    this.isTrusted = false;
  }

  /** False if the Node is gone, or is another of the same name. */
  async refresh(): Promise<boolean> {
    const { cache, kube } = this.services;
    const { name, uid } = this.ref;
    await cache.ready();
    const cachedNode = this.isTrusted ? cache.nodes.get(name) : undefined;
    const cachedBootc = this.isTrusted ? cache.bootcNodes.get(name) : undefined;
    // The cache can be behind, so it is never taken at its word that something is missing.
    [this.knownNode, this.knownBootc] = await Promise.all([
      cachedNode?.uid === uid
        ? newer(cachedNode, this.knownNode, (node) => node.resourceVersion)
        : readNode(kube, name),
      cachedBootc
        ? newer(cachedBootc, this.knownBootc, (bootc) => bootc.metadata.resourceVersion)
        : kube.find<BootcNode>(paths.bootcNodes(name)),
    ]);
    this.isTrusted = true;
    return this.knownNode?.uid === uid;
  }

  /** Asks the daemon to stage the target, and sees to it that there is a daemon. */
  async enrol(target: Target, settings: NodeSettings): Promise<BootcNode> {
    const { kube } = this.services;
    const { pullSecretRef, rebootPolicy, requireSignature } = settings;
    if (this.knownBootc && !this.bootc) await deleteBootcNode(kube, this.knownBootc);
    const spec = {
      desiredImage: desiredImageFor(target, this.bootc),
      desiredImageState: 'Staged' as const,
      rebootId: target.rebootId,
      pullSecretRef,
      pullSecretHash: pullSecretRef && (await readPullSecret(kube, pullSecretRef)).hash,
      rebootPolicy: rebootPolicy === 'RebootOnly' ? undefined : rebootPolicy,
      requireSignature: requireSignature || undefined,
    };
    const bootcNode = await writeSpec(kube, this.node, this.ref.rollout.pool, spec, this.bootc);
    this.bootc = bootcNode;
    await this.manage();
    return bootcNode;
  }

  /** After this, no permission that an earlier attempt sent can land. */
  async voidLatePermission(): Promise<void> {
    if (this.bootc?.spec.desiredImageState !== 'Staged') return;
    const { name, resourceVersion } = this.bootc.metadata;
    this.bootc = await voidLateWrites<BootcNode>(this.services.kube, paths.bootcNodes(name), resourceVersion);
  }

  /** The same for the marks and the cordon that take a node out. */
  async voidLateCordon(): Promise<void> {
    const { name, resourceVersion } = this.node;
    this.node = viewNode(await voidLateWrites<RawNode>(this.services.kube, paths.nodes(name), resourceVersion));
  }

  get isManaged(): boolean {
    return MANAGED_LABEL in this.node.labels;
  }

  async manage(): Promise<void> {
    if (!this.isManaged) this.node = await markManaged(this.services.kube, this.node);
  }
}

function newer<T>(cached: T, known: T | undefined, versionOf: (object: T) => string): T {
  return known && BigInt(versionOf(known)) > BigInt(versionOf(cached)) ? known : cached;
}
