import { withKube, type KubeClient } from '../../adapters/kube/client.js';
import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { connectToTemporal } from '../../adapters/temporal.js';
import { messageOf } from '../../model/text/text.js';
import { Gateway } from '../gateway.js';
import { runCheck, failed, ok, skipped, type Finding } from './finding.js';
import { checkCrds, checkPermissions } from './installation.js';
import { checkDaemons, checkLeftovers } from './nodes.js';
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
    const findings = skipped(['CRDs', 'RBAC', 'Daemons', 'Leftovers'], 'the cluster');
    return [{ check: 'Cluster', ...failed(messageOf(error), fix) }, ...findings];
  }
}

async function examineResources(kube: KubeClient, gateway: Gateway | undefined): Promise<Finding[]> {
  const { gitVersion } = await kube.get<{ gitVersion: string }>('/version');
  const findings = await Promise.all([
    runCheck('CRDs', () => checkCrds(kube)),
    runCheck('RBAC', () => checkPermissions(kube)),
    runCheck('Daemons', () => checkDaemons(kube)),
    runCheck('Leftovers', () => checkLeftovers(kube, gateway)),
  ]);
  return [{ check: 'Cluster', ...ok(`Kubernetes ${gitVersion} answers at ${kube.server}.`) }, ...findings.flat()];
}
