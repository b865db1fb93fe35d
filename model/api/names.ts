/** Names that other programs rely on. */

export const API_GROUP = 'node.bootc.dev';
export const API_VERSION = `${API_GROUP}/v1alpha1`;

export const POOL_KIND = 'BootcNodePool';
export const FLEET_KIND = 'BootcFleet';
export const BUDGET_KIND = 'BootcDisruptionBudget';
export const REQUEST_KIND = 'BootcRolloutRequest';

export const POOL_WORKFLOW = 'poolRollout';
export const NODE_WORKFLOW = 'nodeRollout';
export const SLOTS_WORKFLOW = 'clusterSlots';
export const SLOTS_WORKFLOW_ID = 'cluster/slots';
export const FLEET_WORKFLOW = 'fleetRollout';
export const TASK_QUEUE = 'bootc-rollout';
/** Nodes have their own, so that a pool's queries and pauses do not queue behind the tasks of a thousand children. */
export const NODE_TASK_QUEUE = 'bootc-rollout-nodes';
export const poolWorkflowId = (pool: string): string => `pool/${pool}`;
export const nodeWorkflowId = (node: string): string => `node/${node}`;
export const fleetWorkflowId = (fleet: string): string => `fleet/${fleet}`;

export const FLEET_LABEL = 'bootc.dev/fleet';
export const POOL_LABEL = 'bootc.dev/pool';
export const MANAGED_LABEL = 'bootc.dev/managed';
/** An admin sets it to name the variant of its architecture that a Node runs. */
export const VARIANT_LABEL = 'bootc.dev/variant';
export const STARTUP_TAINT = 'bootc.dev/startup';
/** bootc-operator's startup taint. The operator lifts it in every pool, so we do too, with or without `startupTaint`. */
export const OPERATOR_STARTUP_TAINT = 'bootc.dev/os-not-ready';
export const STARTUP_TAINTS: readonly string[] = [STARTUP_TAINT, OPERATOR_STARTUP_TAINT];
export const HOSTNAME_LABEL = 'kubernetes.io/hostname';
export const ZONE_LABEL = 'topology.kubernetes.io/zone';
/** RKE writes the second. */
export const CONTROL_PLANE_LABELS = ['control-plane', 'controlplane', 'master', 'etcd'].map(
  (role) => `node-role.kubernetes.io/${role}`,
);

/** Where medik8s's tools keep one Lease for each node that one of them is working on. */
export const MAINTENANCE_NAMESPACE = 'medik8s-leases';
export const LEASE_HOLDER = 'bootc-rollout';

/** One per concern, because an apply drops the fields that it omits. */
export const FIELD_MANAGERS = {
  cordon: 'bootc-rollout/cordon',
  managed: 'bootc-rollout/managed',
  slot: 'bootc-rollout/slot',
  checks: 'bootc-rollout/checks',
  canary: 'bootc-rollout/canary',
} as const;

export const SLOT_LABELS = { 'node.kubernetes.io/exclude-from-external-load-balancers': 'true' };
/** These keep autoscalers from removing a node. */
export const NO_SCALE_DOWN_ANNOTATIONS = {
  'cluster-autoscaler.kubernetes.io/scale-down-disabled': 'true',
  'karpenter.sh/do-not-disrupt': 'true',
};

export const POOL_FINALIZER = 'bootc.dev/rollout';
/** Requests to the controller, on a BootcNodePool. It removes each once it has taken it. */
export const RETRY_ROLLOUT_ANNOTATION = 'bootc.dev/retry-rollout';
export const RETRY_NODES_ANNOTATION = 'bootc.dev/retry-nodes';

/** Where bootc-operator keeps its slots. */
export const OPERATOR_SLOT_ANNOTATION = 'bootc.dev/in-reboot-slot';
export const OPERATOR_CORDON_ANNOTATION = 'bootc.dev/was-cordoned';

export const WORKER_POD_LABELS = { 'app.kubernetes.io/name': 'bootc-rollout', 'app.kubernetes.io/component': 'worker' };
/** The chart sets these when it bundles Temporal. */
export const SKIP_DRAIN_LABELS = { 'app.kubernetes.io/name': 'bootc-rollout', 'bootc.dev/skip-drain': 'true' };
export const NEEDS_DNS_LABEL = 'bootc.dev/needs-dns';

/** All of type Keyword, and all optional. */
export const SEARCH_ATTRIBUTES = { pool: 'BootcPool', node: 'BootcNode', phase: 'BootcPhase', image: 'BootcImage' };

/** The ValidatingAdmissionPolicy that checks the author of each BootcRolloutRequest, and its binding. */
export const REQUEST_POLICY = 'bootc-rollout-requests';

/** From the controller to a pool: a BootcRolloutRequest. */
export const FORWARDED_SIGNAL = 'forwardedRequest';
export const REPORT_SIGNAL = 'report';
/** From the activity that watches a fleet's clusters. */
export const OBSERVED_SIGNAL = 'observed';
export const CLAIM_SIGNAL = 'claim';
export const ALLOCATION_SIGNAL = 'allocation';
