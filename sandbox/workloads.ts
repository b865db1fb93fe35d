/** Real workloads for the real controllers and scheduler. Their pods carry the label `app: <name>` and run nothing. */
import type { V1DaemonSetStatus, V1DeploymentStatus, V1PodDisruptionBudgetStatus } from '@kubernetes/client-node';
import type { KubeClient } from '../adapters/kube/client.js';
import { ignoreStatus } from '../adapters/kube/errors.js';
import { paths } from '../adapters/kube/paths.js';
import type { KubeObject, Labels, Toleration } from '../model/kube/objects.js';
import { HOSTNAME_LABEL } from '../model/api/names.js';
import { waitFor } from './wait.js';

const READY_TIMEOUT_MS = 120_000;

export interface BudgetLimits {
  maxUnavailable?: number | string;
  minAvailable?: number | string;
}

export interface WorkloadOptions {
  namespace: string;
  name: string;
  /** Keeps the pods on one fleet's nodes. */
  nodeSelector?: Labels;
  labels?: Labels;
  /** On the pods. See `POD_ANNOTATIONS` for those that the simulated kubelets obey. */
  annotations?: Labels;
  tolerations?: Toleration[];
  /** More fields of the pod spec, such as `volumes` or `priorityClassName`. */
  podSpec?: object;
  /** Also create a disruption budget of the same name. */
  budget?: BudgetLimits;
  /** Wait until every pod is Ready. Default: true. */
  wait?: boolean;
}

export interface Workload {
  /** Resolves when every pod is Ready and its budget, if it has one, knows so. */
  ready(): Promise<void>;
}

/** A Deployment, a StatefulSet or a DaemonSet. */
type Controlled = KubeObject & { spec: { replicas?: number }; status: Partial<V1DeploymentStatus & V1DaemonSetStatus> };
type Budget = KubeObject & { status: V1PodDisruptionBudgetStatus };

export function serviceAccountPath(namespace: string, name: string): string {
  return `${paths.namespaces(namespace)}/serviceaccounts/${name}`;
}

/** Resolves once pods can be created in it. A namespace that exists is fine. */
export async function createNamespace(kube: KubeClient, name: string): Promise<void> {
  await kube.create(paths.namespaces(), { metadata: { name } }).catch(ignoreStatus(409));
  await waitFor(() => kube.find(serviceAccountPath(name, 'default')), { what: `the service account of ${name}` });
}

type ReplicatedOptions = WorkloadOptions & { replicas: number };

export function createDeployment(kube: KubeClient, options: ReplicatedOptions): Promise<Workload> {
  return createWorkload(kube, 'deployments', { replicas: options.replicas }, options);
}

export function createStatefulSet(kube: KubeClient, options: ReplicatedOptions): Promise<Workload> {
  const spec = { replicas: options.replicas, serviceName: options.name, podManagementPolicy: 'Parallel' };
  return createWorkload(kube, 'statefulsets', spec, options);
}

type PinnedOptions = WorkloadOptions & { nodes: readonly string[] };

/** One replica on each of `nodes`, like a database on local disks: an evicted pod waits for its node to return. */
export function createPinnedStatefulSet(kube: KubeClient, options: PinnedOptions): Promise<Workload> {
  return createStatefulSet(kube, pinned(options));
}

/** The same for a busy machine, where a budget can take a StatefulSet's new pod for the evicted one for two minutes. */
export function createPinnedDeployment(kube: KubeClient, options: PinnedOptions): Promise<Workload> {
  return createDeployment(kube, pinned(options));
}

function pinned(options: PinnedOptions): ReplicatedOptions {
  const onTheseNodes = { matchExpressions: [{ key: HOSTNAME_LABEL, operator: 'In', values: options.nodes }] };
  const oneToANode = { labelSelector: { matchLabels: { app: options.name } }, topologyKey: HOSTNAME_LABEL };
  const affinity = {
    nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onTheseNodes] } },
    podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [oneToANode] },
  };
  const podSpec = { affinity, ...options.podSpec };
  return { ...options, replicas: options.nodes.length, podSpec };
}

/** Add the nodes first: a DaemonSet counts as ready only once it has pods. */
export function createDaemonSet(kube: KubeClient, options: WorkloadOptions): Promise<Workload> {
  return createWorkload(kube, 'daemonsets', {}, options);
}

/** Covers the pods of the workload of the same name, unless `matchLabels` says otherwise. */
export async function createBudget(
  kube: KubeClient,
  options: BudgetLimits & { namespace: string; name: string; matchLabels?: Labels },
): Promise<void> {
  const { namespace, name, matchLabels = { app: name }, maxUnavailable, minAvailable } = options;
  const spec = { selector: { matchLabels }, maxUnavailable, minAvailable };
  await kube.create(paths.budgets(namespace), { metadata: { name }, spec });
  const isCounted = async () => (await kube.get<Budget>(paths.budgets(namespace, name))).status.observedGeneration;
  await waitFor(isCounted, { what: `the disruption budget ${namespace}/${name} to be counted` });
}

/** The metadata and spec of a pod, for a controller's template or for a pod that has no controller. */
export function podTemplate(options: WorkloadOptions): { metadata: object; spec: object } {
  const { name, labels, annotations, nodeSelector, tolerations, podSpec } = options;
  const containers = [{ name: 'main', image: 'simulated.invalid/app:1' }];
  return {
    metadata: { labels: { ...labels, app: name }, annotations },
    spec: { containers, nodeSelector, tolerations, automountServiceAccountToken: false, ...podSpec },
  };
}

async function createWorkload(
  kube: KubeClient,
  resource: string,
  spec: object,
  options: WorkloadOptions,
): Promise<Workload> {
  const { namespace, name, budget } = options;
  const collection = `/apis/apps/v1/namespaces/${namespace}/${resource}`;
  await createNamespace(kube, namespace);
  const selector = { matchLabels: { app: name } };
  await kube.create(collection, { metadata: { name }, spec: { ...spec, selector, template: podTemplate(options) } });
  if (budget) await createBudget(kube, { namespace, name, ...budget });

  const isReady = async (): Promise<boolean> => {
    const { metadata, spec, status } = await kube.get<Controlled>(`${collection}/${name}`);
    const wanted = spec.replicas ?? (status.desiredNumberScheduled || 1);
    const readyPods = status.readyReplicas ?? status.numberReady ?? 0;
    if (status.observedGeneration !== metadata.generation || readyPods < wanted) return false;
    return !budget || (await kube.get<Budget>(paths.budgets(namespace, name))).status.currentHealthy >= wanted;
  };
  const ready = async (): Promise<void> => {
    await waitFor(isReady, { timeoutMs: READY_TIMEOUT_MS, what: `the pods of ${namespace}/${name} to be Ready` });
  };
  if (options.wait ?? true) await ready();
  return { ready };
}
