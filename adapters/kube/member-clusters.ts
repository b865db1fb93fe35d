/** The hub's way to the clusters of a fleet. */
import pLimit from 'p-limit';
import { linesOf } from '../../model/api/problems.js';
import type { ClusterAddress } from '../../model/api/schema/fleet.js';
import { messageOf } from '../../model/text/text.js';
import { KubeClient } from './client.js';
import type { Connection } from './connection.js';
import { hasStatus } from './errors.js';
import { readSecretKey, SecretError } from './secrets.js';

const SECRETS_AT_ONCE = 16;

/** Throws a `SecretError` if the Secret holds no kubeconfig that may be used. */
async function connectionToMember(hub: KubeClient, { kubeconfigSecretRef: ref }: ClusterAddress): Promise<Connection> {
  const text = await readSecretKey(hub, ref);
  // Loaded on demand: the client library is large, and only a hub needs it.
  const { fromKubeconfigText } = await import('./kubeconfig.js');
  try {
    return fromKubeconfigText(text);
  } catch (error) {
    throw new SecretError(ref, `cannot be used. ${messageOf(error).replace(/\.$/, '')}`);
  }
}

/** Connects for one piece of work. The Secret is read each time, so a token that was rotated is picked up. */
export async function withMember<T>(
  hub: KubeClient,
  cluster: ClusterAddress,
  use: (kube: KubeClient) => Promise<T>,
): Promise<T> {
  const kube = new KubeClient(await connectionToMember(hub, cluster));
  return use(kube).finally(() => kube.close());
}

/** One line for each cluster whose Secret cannot be used. It reaches none of them. */
export async function problemsWithSecrets(
  hub: KubeClient,
  clusters: readonly ClusterAddress[],
): Promise<string | undefined> {
  const problemWith = async (cluster: ClusterAddress): Promise<string[]> => {
    try {
      await connectionToMember(hub, cluster);
      return [];
    } catch (error) {
      if (!(error instanceof SecretError || hasStatus(error, 403))) throw error;
      return [`Cluster ${cluster.name}: ${error.message}`];
    }
  };
  const limit = pLimit(SECRETS_AT_ONCE);
  return linesOf((await Promise.all(clusters.map((each) => limit(() => problemWith(each))))).flat()) || undefined;
}
