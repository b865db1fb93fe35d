import { readClusterUid } from '../adapters/kube/access.js';
import type { KubeClient } from '../adapters/kube/client.js';
import { ignoreStatus } from '../adapters/kube/errors.js';
import type { Logger } from '../adapters/log.js';
import { describeCluster, type ClusterIdentity } from '../adapters/worker-identity.js';
import type { RolloutOptions } from '../model/api/requests.js';
import { RolloutError } from '../starter/errors.js';
import type { Gateway } from '../starter/gateway.js';
import { Workers } from '../starter/workers.js';

/** Every pool asks in every pass, so one answer serves them all for this long. */
const TRUST_MS = 5_000;

/** Keeps this cluster's pools from rebooting the nodes of another, whose Temporal namespace was set by mistake. */
export class ClusterCheck {
  private last?: { workers: Workers; atMs: number };

  private constructor(
    private readonly gateway: Gateway,
    private readonly own: ClusterIdentity,
  ) {}

  static async open(kube: KubeClient, gateway: Gateway, logger: Logger): Promise<ClusterCheck> {
    const uid = await readClusterUid(kube).catch(ignoreStatus(403));
    if (uid === undefined) {
      logger.warn(
        "RBAC does not let the controller get the namespace kube-system, so Temporal's cluster is not checked.",
      );
    }
    const check = new ClusterCheck(gateway, { name: process.env.BOOTC_ROLLOUT_CLUSTER_NAME || kube.server, uid });
    await check.require();
    return check;
  }

  /** Throws if the workers serve another cluster. Returns the options to add to a start or an update. */
  async require(): Promise<Pick<RolloutOptions, 'clusterUid'>> {
    const { uid } = this.own;
    if (uid === undefined) return {};
    if (!this.last || Date.now() - this.last.atMs > TRUST_MS) {
      this.last = { workers: await Workers.read(this.gateway), atMs: Date.now() };
    }
    const { workers } = this.last;
    if (workers.serve(uid) !== false) return workers.optionsFor(uid);
    const mismatch = workers.describeMismatch(`the controller's, ${describeCluster(this.own)}`);
    throw new RolloutError('WrongCluster', `${mismatch} Use one Temporal namespace for each cluster.`);
  }
}
