import { clusterOfWorker, describeCluster, type ClusterIdentity } from '../adapters/worker-identity.js';
import type { RolloutOptions } from '../model/api/requests.js';
import type { Gateway } from './gateway.js';

/** What the workers of a Temporal namespace say of themselves. */
export class Workers {
  /** Each cluster once. There are several if the namespace is shared by mistake. */
  readonly clusters: ClusterIdentity[];
  /** A worker of 0.1.0 names no cluster, and refuses options that it does not know. */
  readonly hasLegacyWorker: boolean;
  readonly isEmpty: boolean;

  constructor(
    private readonly namespace: string,
    identities: readonly string[],
  ) {
    const told = identities.flatMap((identity) => clusterOfWorker(identity) ?? []);
    this.clusters = [...new Map(told.map((cluster) => [cluster.uid ?? cluster.name, cluster])).values()];
    this.hasLegacyWorker = told.length < identities.length;
    this.isEmpty = identities.length === 0;
  }

  static async read(gateway: Gateway): Promise<Workers> {
    const identities = (await gateway.pollers()).map(({ identity }) => identity);
    return new Workers(gateway.client.options.namespace, identities);
  }

  /** Undefined if no worker has told its cluster's UID. */
  serve(uid: string): boolean | undefined {
    const known = this.clusters.filter((cluster) => cluster.uid !== undefined);
    return known.length === 0 ? undefined : known.some((cluster) => cluster.uid === uid);
  }

  /** Has the workflow check the cluster, unless every worker is known to serve it. */
  optionsFor(uid: string | undefined): Pick<RolloutOptions, 'clusterUid'> {
    const isProven = this.clusters.length === 1 && this.clusters[0]?.uid === uid;
    return uid === undefined || isProven || this.hasLegacyWorker ? {} : { clusterUid: uid };
  }

  describe(): string {
    if (this.clusters.length === 0) return `the cluster that the Temporal namespace "${this.namespace}" serves`;
    return `cluster ${this.clusters.map(describeCluster).join(' and ')}`;
  }

  describeMismatch(other: string): string {
    return `The Temporal namespace "${this.namespace}" serves ${this.describe()}, and not ${other}.`;
  }
}
