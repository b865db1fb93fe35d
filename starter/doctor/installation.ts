import {
  CONTROLLER_RULES,
  DAEMON_NEEDS,
  missingPermissions,
  WORKER_NEEDS,
  BUDGET_NEEDS,
  isDiscovered,
  LEASE_NEEDS,
  type Need,
  type ServiceAccount,
} from '../../adapters/kube/access.js';
import type { KubeClient } from '../../adapters/kube/client.js';
import { hasStatus, ignoreStatus } from '../../adapters/kube/errors.js';
import { hasLeaseNamespace } from '../../adapters/kube/node-leases.js';
import { paths } from '../../adapters/kube/paths.js';
import type { RawPod } from '../../adapters/kube/views.js';
import { nameOf } from '../../model/kube/cluster.js';
import { API_VERSION, MAINTENANCE_NAMESPACE } from '../../model/api/names.js';
import { failed, ok, warning, type CheckResult } from './finding.js';

const NEEDS = { worker: WORKER_NEEDS, controller: CONTROLLER_RULES, daemon: DAEMON_NEEDS };
type Component = keyof typeof NEEDS;

const APPLY_CRDS = 'Run: kubectl apply --server-side --force-conflicts -f deploy/crds/';

/** Finds the pods that the chart makes. */
export function podsOf(component: Component): { labelSelector: string } {
  return { labelSelector: `app.kubernetes.io/name=bootc-rollout,app.kubernetes.io/component=${component}` };
}

/** By discovery, which any account may read. */
export async function checkCrds(kube: KubeClient): Promise<CheckResult[]> {
  if (!(await isDiscovered(kube, 'bootcnodes').catch(ignoreStatus(404))))
    return [failed('The BootcNode CRD is not installed.', APPLY_CRDS)];
  if (!(await isDiscovered(kube, 'bootcnodepools')))
    return [warning('The BootcNodePool CRD is not installed. Only the controller needs it.', APPLY_CRDS)];
  const schemas = await kube.find(`/openapi/v3/apis/${API_VERSION}`);
  if (schemas && !JSON.stringify(schemas).includes('"rebootId"')) {
    const message = "The CRDs are bootc-operator's. They drop our fields, such as batches, windows and reboot.";
    return [warning(message, APPLY_CRDS)];
  }
  return [ok('BootcNode and BootcNodePool are installed.')];
}

/** Of the accounts that our pods run as. Failing that, of the caller, as for a worker outside the cluster. */
export async function checkPermissions(kube: KubeClient): Promise<CheckResult[]> {
  const resultsOf = async (component: Component): Promise<CheckResult[]> => {
    try {
      const accounts = await accountsOf(kube, component);
      return await Promise.all(accounts.map((account) => checkAccount(kube, component, account)));
    } catch (error) {
      if (hasStatus(error, 403)) return [];
      throw error;
    }
  };
  const [workers, ...others] = await Promise.all([resultsOf('worker'), resultsOf('controller'), resultsOf('daemon')]);
  return [...(workers.length > 0 ? workers : [await checkAccount(kube, 'worker')]), ...others.flat()];
}

async function accountsOf(kube: KubeClient, component: Component): Promise<ServiceAccount[]> {
  const accountOf = ({ metadata, spec }: RawPod & { spec: { serviceAccountName?: string } }): ServiceAccount => ({
    namespace: metadata.namespace ?? '',
    name: spec.serviceAccountName ?? 'default',
  });
  const { items } = await kube.list(paths.pods(), podsOf(component), accountOf);
  return [...new Map(items.map((account) => [nameOf(account), account])).values()];
}

async function needsOf(kube: KubeClient, component: Component): Promise<Need[]> {
  if (component !== 'worker') return NEEDS[component];
  const [hasBudgets, hasLeases] = await Promise.all([
    isDiscovered(kube, 'bootcdisruptionbudgets').catch(ignoreStatus(404)),
    hasLeaseNamespace(kube),
  ]);
  const namespace = { group: '', resource: 'namespaces', verbs: ['get'], name: MAINTENANCE_NAMESPACE };
  return [...NEEDS.worker, ...(hasBudgets ? BUDGET_NEEDS : []), ...(hasLeases ? [namespace, ...LEASE_NEEDS] : [])];
}

async function checkAccount(kube: KubeClient, component: Component, account?: ServiceAccount): Promise<CheckResult> {
  const who = account ? `The service account ${nameOf(account)}` : 'The account that runs this check';
  const missing = await missingPermissions(kube, await needsOf(kube, component), account);
  if (missing.length === 0) return ok(`${who} may do all that a ${component} must.`);
  const fix = 'Upgrade the chart, or grant what deploy/chart/permissions.yaml lists.';
  return failed(`${who} may not ${missing.join(', ')}, which a ${component} must.`, fix);
}
