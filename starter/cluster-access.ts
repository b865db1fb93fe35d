import { readClusterUidWithin } from '../adapters/kube/access.js';
import { KubeClient, withKube } from '../adapters/kube/client.js';
import { findConnection, type ClusterChoice } from '../adapters/kube/connection.js';
import { hasStatus, KubeError } from '../adapters/kube/errors.js';
import { listMachines } from '../adapters/kube/machines.js';
import { describeCluster, nameOfChoice } from '../adapters/worker-identity.js';
import type { RolloutOptions } from '../model/api/requests.js';
import type { Machine } from '../model/pool/planner/draft.js';
import type { Attribution, Notice } from '../model/status/status.js';
import { messageOf } from '../model/text/text.js';
import { RolloutError } from './errors.js';
import type { Gateway } from './gateway.js';
import { readPoolResources, type PoolResource } from './pool-resources.js';
import { Workers } from './workers.js';

/** The cluster is optional here, so it is not worth a long wait. */
const TIMEOUT_MS = 10_000;
/** A start or an update is refused if a named cluster does not answer, so it waits longer. */
const START_TIMEOUT_MS = 30_000;
/** Long enough for one command to compare only once. */
const TRUST_MS = 10_000;

export const WRONG_CLUSTER_FIX = 'Check TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the context.';

export type OnNotice = (notice: Pick<Notice, 'level' | 'message'>) => void;

/** The cluster that the caller's kubeconfig leads to. */
interface OwnCluster {
  name: string;
  uid?: string;
  /** Why there is no UID. */
  problem?: string;
  isReachable: boolean;
}

interface Comparison {
  own: OwnCluster;
  workers: Workers;
  /** Set if they are known to differ. */
  mismatch?: string;
}

function isExplicit({ kubeconfig, context }: ClusterChoice = {}): boolean {
  return Boolean(kubeconfig ?? context);
}

/**
 * A rollout acts on the cluster of Temporal's workers, whatever the caller's kubeconfig says. This compares the two,
 * and reads the caller's cluster unless it is another.
 */
export class ClusterAccess {
  private last?: { comparison: Comparison; atMs: number };

  constructor(
    private readonly gateway: Gateway,
    private readonly choice?: ClusterChoice,
    private readonly onNotice?: OnNotice,
  ) {}

  /** Call before a start or an update, and add the result to its options. */
  async checkForSpec({ by, reason }: Attribution = {}): Promise<Pick<RolloutOptions, 'clusterUid' | 'by' | 'reason'>> {
    const checked = await this.checkCluster();
    if (by === undefined && reason === undefined) return checked;
    if (!(await this.workers()).hasLegacyWorker) return { ...checked, by, reason };
    const message = 'A worker of 0.1.0 is running, and would refuse a name or a reason. They are left off the record.';
    this.onNotice?.({ level: 'warning', message });
    return checked;
  }

  private async checkCluster(): Promise<Pick<RolloutOptions, 'clusterUid'>> {
    if (!isExplicit(this.choice)) return this.announce().then(() => ({}));
    if (!this.last?.comparison.own.isReachable) delete this.last;
    const { own, workers } = await this.compare(START_TIMEOUT_MS);
    if (!own.isReachable) {
      const message = `Cannot tell whether Temporal serves the cluster that you named. ${own.problem}`;
      throw new RolloutError('ClusterUnavailable', message);
    }
    await this.checkForRequest();
    return workers.optionsFor(own.uid);
  }

  /** Call before a signal or an abort. These must work while the API server is away. */
  async checkForRequest(): Promise<void> {
    if (isExplicit(this.choice)) await this.refuseMismatch();
    await this.announce();
  }

  async refuseMismatch(): Promise<void> {
    const { mismatch } = await this.compare();
    if (mismatch) throw new RolloutError('WrongCluster', `${mismatch} ${WRONG_CLUSTER_FIX}`);
  }

  /** Names the cluster that is acted on, and warns if that may not be the caller's. */
  async announce(): Promise<void> {
    if (!this.onNotice) return;
    const { own, workers, mismatch } = await this.compare();
    if (!workers.isEmpty) this.onNotice({ level: 'info', message: `Acting on ${workers.describe()}.` });
    if (mismatch) return this.onNotice({ level: 'warning', message: mismatch });
    if (!isExplicit(this.choice) || workers.isEmpty || (own.uid && workers.serve(own.uid))) return;
    const why = own.problem ?? 'No worker tells its UID.';
    this.onNotice({ level: 'warning', message: `Cannot tell whether that is cluster ${own.name}. ${why}` });
  }

  /** It asks no cluster, because the controller's default context need not be its own. */
  async workers(): Promise<Workers> {
    return this.last && Date.now() - this.last.atMs < TRUST_MS
      ? this.last.comparison.workers
      : Workers.read(this.gateway);
  }

  /** Undefined when the cluster cannot be asked, or is another: operators may have only Temporal. */
  async resources(): Promise<PoolResource[] | undefined> {
    return this.choice && (await this.isUsable()) ? readPoolResources(this.choice) : undefined;
  }

  async resource(pool: string): Promise<PoolResource | undefined> {
    return (await this.resources())?.find(({ metadata }) => metadata.name === pool);
  }

  machines(): Promise<Machine[] | undefined> {
    return this.read(listMachines);
  }

  async read<T>(use: (kube: KubeClient) => Promise<T>): Promise<T | undefined> {
    if (!this.choice || !(await this.isUsable())) return undefined;
    return withKube(this.choice, use).catch((error: unknown) => {
      if (!(error instanceof KubeError)) throw error;
      return undefined;
    });
  }

  private async isUsable(): Promise<boolean> {
    const { own, mismatch } = await this.compare();
    if (mismatch) this.onNotice?.({ level: 'warning', message: mismatch });
    return own.isReachable && !mismatch;
  }

  private async compare(timeoutMs = TIMEOUT_MS): Promise<Comparison> {
    if (this.last && Date.now() - this.last.atMs < TRUST_MS) return this.last.comparison;
    const [own, workers] = await Promise.all([readOwnCluster(this.choice, timeoutMs), Workers.read(this.gateway)]);
    const differs = own.uid !== undefined && workers.serve(own.uid) === false;
    const which = isExplicit(this.choice) ? 'the cluster that you named' : 'that of your current context';
    const mismatch = differs ? workers.describeMismatch(`${which}, ${describeCluster(own)}`) : undefined;
    this.last = { comparison: { own, workers, mismatch }, atMs: Date.now() };
    return this.last.comparison;
  }
}

async function readOwnCluster(choice: ClusterChoice | undefined, timeoutMs: number): Promise<OwnCluster> {
  if (!choice) return { name: '', isReachable: false };
  let kube: KubeClient;
  try {
    kube = new KubeClient(await findConnection(choice));
  } catch (error) {
    // A kubeconfig or context that the user named must load, so that error is not hidden.
    if (isExplicit(choice)) throw error;
    return { name: '', problem: messageOf(error), isReachable: false };
  }
  const name = nameOfChoice(choice, kube.server);
  try {
    return { name, uid: await readClusterUidWithin(kube, timeoutMs), isReachable: true };
  } catch (error) {
    return { name, problem: messageOf(error), isReachable: hasStatus(error, 403) };
  } finally {
    kube.close();
  }
}
