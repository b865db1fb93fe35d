import { readClusterUid } from '../../adapters/kube/access.js';
import { withKube, type KubeClient } from '../../adapters/kube/client.js';
import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { ignoreStatus } from '../../adapters/kube/errors.js';
import { connectToTemporal } from '../../adapters/temporal.js';
import { describeCluster } from '../../adapters/worker-identity.js';
import { messageOf } from '../../model/text/text.js';
import { WRONG_CLUSTER_FIX } from '../cluster-access.js';
import { Gateway } from '../gateway.js';
import { Workers } from '../workers.js';
import { runCheck, failed, ok, skipped, type Finding } from './finding.js';
import { checkCrds, checkPermissions } from './installation.js';
import { checkDaemons } from './nodes.js';
import { checkOtherTools } from './other-tools.js';
import { checkImages, checkLeftovers, readPools } from './pools.js';
import { checkWorker } from './worker.js';

export type { Finding };

/** Checks all that a rollout needs, as far as what can be reached allows. It changes nothing. */
export async function diagnose(cluster: ClusterChoice): Promise<Finding[]> {
  const temporal = await connectToTemporal().catch(messageOf);
  if (typeof temporal === 'string') {
    const fix = 'Start Temporal, or correct the settings. Until then no new node is taken out.';
    const findings = skipped(['Worker'], 'Temporal');
    return [{ check: 'Temporal', ...failed(temporal, fix) }, ...findings, ...(await examineCluster(cluster))];
  }
  try {
    const gateway = new Gateway(temporal);
    return (await Promise.all([examineTemporal(gateway), examineCluster(cluster, gateway)])).flat();
  } finally {
    await temporal.connection.close();
  }
}

async function examineTemporal(gateway: Gateway): Promise<Finding[]> {
  const { options } = gateway.client;
  const reached: Finding = { check: 'Temporal', ...ok(`It answers, and has the namespace "${options.namespace}".`) };
  return [reached, ...(await runCheck('Worker', () => checkWorker(gateway)))];
}

async function examineCluster(choice: ClusterChoice, gateway?: Gateway): Promise<Finding[]> {
  try {
    return await withKube(choice, (kube) => examineResources(kube, gateway));
  } catch (error) {
    const fix = 'Check KUBECONFIG, --kubeconfig and --context, as for kubectl.';
    const findings = skipped(['CRDs', 'RBAC', 'Daemons', 'Leftovers', 'Images', 'Other tools'], 'the cluster');
    return [{ check: 'Cluster', ...failed(messageOf(error), fix) }, ...findings];
  }
}

async function examineResources(kube: KubeClient, gateway: Gateway | undefined): Promise<Finding[]> {
  const { gitVersion } = await kube.get<{ gitVersion: string }>('/version');
  const mismatch = gateway && (await findMismatch(kube, gateway));
  // Another cluster's rollouts say nothing about these nodes.
  const temporal = mismatch ? undefined : gateway;
  const pools = readPools(kube, temporal);
  const findings = await Promise.all([
    runCheck('CRDs', () => checkCrds(kube)),
    runCheck('RBAC', () => checkPermissions(kube)),
    runCheck('Daemons', () => checkDaemons(kube)),
    runCheck('Leftovers', async () => checkLeftovers(await pools)),
    temporal
      ? runCheck('Images', async () => checkImages(await pools))
      : skipped(['Images'], "this cluster's Temporal"),
    runCheck('Other tools', () => checkOtherTools(kube)),
  ]);
  const reached = ok(`Kubernetes ${gitVersion} answers at ${kube.server}.`);
  return [{ check: 'Cluster', ...(mismatch ? failed(mismatch, WRONG_CLUSTER_FIX) : reached) }, ...findings.flat()];
}

async function findMismatch(kube: KubeClient, gateway: Gateway): Promise<string | undefined> {
  // The check of the worker reports a Temporal that has stopped answering.
  const workers = await Workers.read(gateway).catch(() => undefined);
  const uid = await readClusterUid(kube).catch(ignoreStatus(403));
  if (uid === undefined || workers?.serve(uid) !== false) return undefined;
  return workers.describeMismatch(`this one, ${describeCluster({ name: kube.server, uid })}`);
}
