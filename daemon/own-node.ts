import { isDeepStrictEqual } from 'node:util';
import type { KubeClient } from '../adapters/kube/client.js';
import { hasStatus } from '../adapters/kube/errors.js';
import { paths } from '../adapters/kube/paths.js';
import type { BootcNode, BootcNodeStatus, ImageStatus } from '../model/api/bootc-node.js';
import { API_VERSION } from '../model/api/names.js';

const MAX_CONFLICTS = 5;

export type NodeApi = Pick<KubeClient, 'get' | 'find' | 'replace'>;

export function specIdOf(node: BootcNode | undefined): string {
  return node ? `${node.metadata.uid}/${node.metadata.generation}` : '';
}

/** The daemon's BootcNode: the newest copy, from the watch or from our own calls, and the writes to its status. */
export class OwnNode {
  latest: BootcNode | undefined;
  private watchedVersion = 0n;
  /** `stored` lacks the fields that the CRD prunes, so comparing only with it would cause a write at every pass. */
  private lastWrite?: { sent: BootcNodeStatus; stored: BootcNodeStatus | undefined };

  constructor(
    private readonly kube: NodeApi,
    private readonly onSpecChange: (node: BootcNode | undefined) => void,
  ) {}

  deliver(node: BootcNode | undefined): void {
    if (node) {
      const version = BigInt(node.metadata.resourceVersion);
      // The watch lags behind our own calls. It goes backwards only when etcd is restored from a backup.
      const lags = version >= this.watchedVersion && version < BigInt(this.latest?.metadata.resourceVersion ?? 0);
      this.watchedVersion = version;
      if (lags) return;
    }
    this.accept(node);
  }

  /** Whether somebody else has changed the status since we wrote it. */
  get statusIsForeign(): boolean {
    return !isDeepStrictEqual(this.latest?.status, this.lastWrite?.stored);
  }

  /** Writes the status if it has changed and the server still has the spec that it describes. True if it wrote. */
  async publish(node: BootcNode, status: BootcNodeStatus): Promise<boolean> {
    const sent = JSON.parse(JSON.stringify(status)) as BootcNodeStatus;
    for (let conflicts = 0; this.latest && specIdOf(this.latest) === specIdOf(node); conflicts++) {
      const isStored = isDeepStrictEqual(sent, this.latest.status);
      if (isStored) this.lastWrite = { sent, stored: sent };
      if (isDeepStrictEqual(sent, this.lastWrite?.sent) && !this.statusIsForeign) return false;
      try {
        const written = await this.write(this.latest, sent);
        this.lastWrite = { sent, stored: written.status };
        this.acceptReply(written);
        return true;
      } catch (error) {
        if (!hasStatus(error, 404, 409) || conflicts >= MAX_CONFLICTS) throw error;
        this.acceptReply(await this.kube.find<BootcNode>(paths.bootcNodes(node.metadata.name)));
      }
    }
    return false;
  }

  private async write({ metadata, spec }: BootcNode, status: BootcNodeStatus): Promise<BootcNode> {
    const { name, uid, resourceVersion } = metadata;
    const object = { apiVersion: API_VERSION, kind: 'BootcNode', metadata: { name, uid, resourceVersion }, spec };
    const path = `${paths.bootcNodes(name)}/status`;
    try {
      return await this.kube.replace<BootcNode>(path, { ...object, status });
    } catch (error) {
      if (!hasStatus(error, 422)) throw error;
      // An incompatible deployment has no image to name, which a CRD may refuse. The conditions must still get out.
      const [booted, staged, rollback] = [status.booted, status.staged, status.rollback].map(ifNamed);
      return this.kube.replace<BootcNode>(path, { ...object, status: { ...status, booted, staged, rollback } });
    }
  }

  /** Ignores a reply if the watch has already delivered a newer version, or the deletion. */
  private acceptReply(node: BootcNode | undefined): void {
    if (node && (!this.latest || BigInt(node.metadata.resourceVersion) < this.watchedVersion)) return;
    this.accept(node);
  }

  private accept(node: BootcNode | undefined): void {
    const changed = specIdOf(node) !== specIdOf(this.latest);
    this.latest = node;
    if (changed) this.onSpecChange(node);
  }
}

function ifNamed(entry: ImageStatus | undefined): ImageStatus | undefined {
  return entry?.image ? entry : undefined;
}
