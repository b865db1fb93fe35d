/** Each reason to wait, with the commands that would clear it, the likeliest first. One with none passes by itself. */

const STATUS_OF_ALL = 'bootc-rollout status';
const DOCTOR = 'bootc-rollout doctor';
const EDIT = 'kubectl edit bootcnodepool POOL';
/** One for a resource, and one for a pool from a file. */
const EDIT_SPEC = [EDIT, 'bootc-rollout update FILE'];
const RESUME = 'bootc-rollout resume POOL';
export const APPROVE = 'bootc-rollout approve POOL';
const EXPEDITE = 'bootc-rollout expedite POOL --until 4h';
export const ROLLBACK = 'bootc-rollout rollback POOL';
const ROLLBACK_TO = 'bootc-rollout rollback POOL --to DIGEST';
export const RETRY = 'bootc-rollout retry POOL NODE';
export const SKIP = 'bootc-rollout skip POOL NODE';
const BUDGETS = 'kubectl get bootcdisruptionbudgets';
export const DESCRIBE_NODE = 'kubectl describe node NODE';
const HOST = 'kubectl describe bootcnode NODE';
const PODS = 'kubectl get pods -A --field-selector spec.nodeName=NODE';

/** Why a whole pool waits. */
export const POOL_REMEDIES = {
  Verifying: [],
  ClusterUnreachable: [DOCTOR],
  PlannerFailed: [],
  Paused: [RESUME],
  PausedInSpec: EDIT_SPEC,
  BudgetPaused: [BUDGETS],
  BudgetFreeze: [BUDGETS],
  Unreadable: [DOCTOR],
  Aborting: [],
  Cleanup: [],
  TooManyFailures: [RETRY, SKIP, ROLLBACK],
  FailedNodes: [RETRY, SKIP, ROLLBACK],
  WorkloadFailed: [PODS, ROLLBACK, RESUME],
  HookFailed: [RESUME, ROLLBACK],
  AnalysisFailed: [RESUME, ROLLBACK],
  NodesLost: [ROLLBACK, RESUME],
  RollbackBlocked: [HOST, SKIP],
  NodeConflict: [STATUS_OF_ALL],
  NodeSuspect: [DESCRIBE_NODE, SKIP],
  WorkloadSuspect: [PODS, RESUME],
  Dependency: [STATUS_OF_ALL],
  ImageApproval: [APPROVE],
  Approval: [APPROVE],
  Gate: ['bootc-rollout clear-gate POOL GATE'],
  Promotion: [],
  Window: [EXPEDITE],
  Freeze: [EXPEDITE],
  WindowTooShort: [EXPEDITE, ...EDIT_SPEC],
  Hook: EDIT_SPEC,
  HookRunning: [],
  Workloads: ['kubectl get deployments,statefulsets -A'],
  Soak: [EXPEDITE],
  Analysis: EDIT_SPEC,
  NoBudget: EDIT_SPEC,
  BudgetFull: ['kubectl get nodes', SKIP],
  SharedBudget: ['kubectl get poddisruptionbudgets -A'],
  MemberNotReady: ['kubectl get nodes', SKIP],
  ClusterBudget: [BUDGETS, STATUS_OF_ALL],
  ControlPlane: [DESCRIBE_NODE, STATUS_OF_ALL],
  NodesPutOff: [RETRY, SKIP],
};

/** Why one node waits. `ClusterUnreachable` and the three for hooks can apply to a node too. */
export const NODE_REMEDIES = {
  // These pass by themselves.
  Queued: [],
  Staging: [],
  Slot: [],
  Checks: [],
  Draining: [],
  DrainDelay: [],
  WaitForPods: [],
  VolumeDetach: [],
  Permit: [],
  Rebooting: [],
  Kubelet: [],
  DaemonSets: [],
  StaticPods: [],
  MinReady: [],
  Revoking: [],
  Releasing: [],
  OtherWorkflow: [],
  // It cannot start.
  NotReady: [DESCRIBE_NODE, SKIP],
  Retiring: [DESCRIBE_NODE, SKIP],
  NodePaused: [DESCRIBE_NODE, SKIP],
  Maintenance: ['kubectl get leases -n medik8s-leases', SKIP],
  BlockingPod: [PODS, SKIP],
  NoImage: [EDIT, 'bootc-rollout set-image POOL REF', SKIP],
  NoPreviousImage: [ROLLBACK_TO, SKIP],
  DaemonSilent: [PODS, SKIP],
  StageFailed: [HOST, RETRY, SKIP],
  StageTimeout: [HOST, RETRY, SKIP],
  Unsupported: [DOCTOR, RETRY, SKIP],
  // Its drain is held up, or was given up.
  DisruptionBudget: ['kubectl get poddisruptionbudgets -A', SKIP],
  EvictionRefused: [PODS, SKIP],
  PodTerminating: [PODS, SKIP],
  DrainRefused: [...EDIT_SPEC, RETRY, SKIP],
  ApiRefused: [DOCTOR, RETRY, SKIP],
  WouldStrand: [...EDIT_SPEC, SKIP],
  DrainDeadlock: ['kubectl get poddisruptionbudgets -A', RETRY, SKIP],
  DrainTimeout: [RETRY, SKIP],
  CordonLifted: [RETRY, SKIP],
  CheckTimeout: [RETRY, SKIP],
  // It failed after its permission.
  OldImage: [RETRY, SKIP],
  Degraded: [HOST, RETRY, SKIP],
  RebootTimeout: [DESCRIBE_NODE, SKIP, RETRY],
  Relapsed: [HOST, SKIP, ROLLBACK],
  Reverted: [RETRY, SKIP, ROLLBACK],
  Deleted: [SKIP, ROLLBACK],
};
