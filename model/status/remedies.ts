import { shellWord } from '../text/plain.js';
import type { NodeStatus, Reason, RolloutStatus, Wait } from './status.js';

const STATUS_OF_ALL = 'bootc-rollout status';
const DOCTOR = 'bootc-rollout doctor';
const UPDATE = 'bootc-rollout update FILE';
const RESUME = 'bootc-rollout resume POOL';
const APPROVE = 'bootc-rollout approve POOL';
const EXPEDITE = 'bootc-rollout expedite POOL --until 4h';
const ROLLBACK = 'bootc-rollout rollback POOL';
const RETRY = 'bootc-rollout retry POOL NODE';
const SKIP = 'bootc-rollout skip POOL NODE';
const HOST = 'kubectl describe bootcnode NODE';
const PODS = 'kubectl get pods -A --field-selector spec.nodeName=NODE';

/** The commands that would clear each wait, the likeliest first. A wait with none passes by itself. */
const REMEDIES: Record<Reason, readonly string[]> = {
  Verifying: [],
  ClusterUnreachable: [DOCTOR],
  PlannerFailed: [],
  Paused: [RESUME],
  PausedInSpec: [UPDATE],
  Aborting: [],
  TooManyFailures: [RETRY, SKIP, ROLLBACK],
  FailedNodes: [RETRY, SKIP, ROLLBACK],
  HookFailed: [RESUME, ROLLBACK],
  AnalysisFailed: [RESUME, ROLLBACK],
  Dependency: [STATUS_OF_ALL],
  ImageApproval: [APPROVE],
  Approval: [APPROVE],
  Gate: ['bootc-rollout clear-gate POOL GATE'],
  Window: [EXPEDITE],
  Freeze: [EXPEDITE],
  WindowTooShort: [EXPEDITE, UPDATE],
  Hook: [UPDATE],
  Workloads: ['kubectl get deployments,statefulsets -A'],
  Soak: [EXPEDITE],
  Analysis: [UPDATE],
  NoBudget: [UPDATE],
  BudgetFull: ['kubectl get nodes', SKIP],
  MemberNotReady: ['kubectl get nodes', SKIP],
  ControlPlane: ['kubectl get nodes -l node-role.kubernetes.io/control-plane'],
  NodesPutOff: [RETRY, SKIP],

  Queued: [],
  Staging: [],
  Slot: [],
  Checks: [],
  Draining: [],
  VolumeDetach: [],
  Permit: [],
  Rebooting: [],
  Kubelet: [],
  DaemonSets: [],
  MinReady: [],
  Revoking: [],
  Releasing: [],
  OtherWorkflow: [],

  NotReady: ['kubectl describe node NODE', SKIP],
  NodePaused: ['kubectl describe node NODE', SKIP],
  BlockingPod: [PODS, SKIP],
  NoImage: ['bootc-rollout set-image POOL REF', SKIP],
  Unsupported: [DOCTOR, RETRY, SKIP],
  DaemonSilent: [PODS, SKIP],
  StageFailed: [HOST, RETRY, SKIP],
  StageTimeout: [HOST, RETRY, SKIP],
  DisruptionBudget: ['kubectl get poddisruptionbudgets -A', SKIP],
  EvictionRefused: [PODS, SKIP],
  PodTerminating: [PODS, SKIP],
  DrainRefused: [UPDATE, RETRY, SKIP],
  ApiRefused: [DOCTOR, RETRY, SKIP],
  WouldStrand: [UPDATE, SKIP],
  DrainTimeout: [RETRY, SKIP],
  CordonLifted: [RETRY, SKIP],
  CheckTimeout: [RETRY, SKIP],
  OldImage: [RETRY, SKIP],
  Degraded: [HOST, RETRY, SKIP],
  RebootTimeout: [RETRY, SKIP],
  Relapsed: [HOST, SKIP, ROLLBACK],
  Deleted: [SKIP, ROLLBACK],
};

/** What a wait is about. A name that is not known stays in capitals, for the reader to fill in. */
interface Names {
  POOL: string;
  NODE?: string;
  GATE?: string;
}

type Subject = Pick<NodeStatus, 'name' | 'wait' | 'hasLeft'>;

export function poolRemedies({ reason, message }: Wait, { pool, nodes }: RolloutStatus): string[] {
  const first = (phase: NodeStatus['phase']): NodeStatus | undefined => nodes.find((node) => node.phase === phase);
  const templates = templatesFor(reason);
  if (reason === 'TooManyFailures' || reason === 'FailedNodes') {
    const failed = first('Failed');
    return fill(fitting(templates, failed), { POOL: pool, NODE: failed?.name });
  }
  const NODE = reason === 'NodesPutOff' ? first('PutOff')?.name : undefined;
  return fill(templates, { POOL: pool, NODE, GATE: /^Gate (.+) is closed/.exec(message)?.[1] });
}

export function nodeRemedies({ reason }: Wait, pool: string, node: Subject): string[] {
  // A node whose own hook failed needs more than the pool's `resume`.
  return fill(fitting(reason === 'HookFailed' ? [RETRY, SKIP] : templatesFor(reason), node), {
    POOL: pool,
    NODE: node.name,
  });
}

/** A node that has left the pool, or went bad after its update, has nothing to try again. */
function fitting(templates: readonly string[], node: Subject | undefined): readonly string[] {
  return node?.hasLeft || node?.wait?.reason === 'Relapsed' ? templates.filter((each) => each !== RETRY) : templates;
}

export function passesByItself(reason: Reason): boolean {
  return templatesFor(reason).length === 0;
}

function fill(templates: readonly string[], names: Names): string[] {
  return templates.map((template) =>
    template.replace(/\b(POOL|NODE|GATE)\b/g, (key) => shellWord(names[key as keyof Names] ?? key)),
  );
}

/** A newer worker may know reasons that this table does not. */
function templatesFor(reason: Reason): readonly string[] {
  return Object.hasOwn(REMEDIES, reason) ? REMEDIES[reason] : [];
}
