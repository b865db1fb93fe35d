import type { ClusterView, NodeView } from '../kube/cluster.js';
import { withoutCordon } from '../kube/placement.js';
import type { ImageDetails } from '../image/details.js';
import type { ResolvedImage } from '../image/image.js';
import { newPoolState } from '../pool/rounds.js';
import { entry } from '../pool/state.js';
import { membersWhere } from '../status/views.js';
import { poolOf } from '../api/bootc-node.js';
import { bootedImage, isTakenOut } from '../node/predicates.js';
import { Draft } from '../pool/planner/draft.js';
import { finishTime, type Leg } from '../pool/planner/estimate.js';
import { budgetFreezes, budgetPauses } from '../pool/planner/holds.js';
import { ClusterBudgets, QUORUM } from '../slots/budgets.js';
import { inCurrentBatch } from '../pool/planner/flow.js';
import { reviewMembers } from '../pool/planner/membership.js';
import { queueOf } from '../pool/planner/order.js';
import type { Plan } from '../pool/planner/plan.js';
import type { Pool } from '../api/pool.js';
import { timestamp, type BudgetUsage, type Cause, type Reason } from '../status/status.js';
import { plural } from '../text/text.js';
import { nextOpening } from '../pool/windows.js';
import { findHazards, findWaits, type Blocker, type Hazards } from './findings.js';
import { Simulation } from './simulation.js';

/** The most plans, multiplied by nodes, that are simulated. It keeps a preview to a few seconds in any pool. */
const MAX_EFFORT = 100_000;
/** Every simulated node takes as long as every other, so that they go in waves. */
const BEHAVIOR = { stageMs: 1, drainMs: 1_000, rebootMs: 9_000 };
const POOL_OBSTACLES: readonly Reason[] = ['NoBudget', 'BudgetFull', 'MemberNotReady', 'NodeConflict', 'Unreadable'];
const CLUSTER_OBSTACLES: readonly Reason[] = ['ControlPlane', 'ClusterBudget'];

export interface PreviewBatch {
  index: number;
  /** In the order of their reboots. */
  nodes: string[];
  /** Rounds of parallel reboots. */
  waves: number;
  soakSeconds: number;
  needsApproval: boolean;
}

/** What `bootc-rollout plan` prints. */
export interface Preview extends Hazards {
  pool: string;
  image: { ref: string; digest?: string; architecturesChecked: boolean };
  imageDetails?: ImageDetails;
  members: number;
  slots: number;
  batches: PreviewBatch[];
  /** Set if nodes beyond this many are in the planner's queue order, without a simulation of each slot. */
  simulatedNodes?: number;
  upToDate: string[];
  /** No daemon has reported their image, so they are planned as if they needed the new one. */
  unknown: string[];
  conflicts: { node: string; pool: string }[];
  /** The cluster's budgets over its nodes, and who holds their slots now. */
  budgets: BudgetUsage[];
  /** Other pools that have nodes out now. */
  otherPools: string[];
  /** What the rollout would wait for by design. */
  waits: Cause[];
  estimate: { nodeSeconds: number; start?: string; finish?: string };
}

export interface PreviewInput {
  pool: Pool;
  image?: ResolvedImage;
  cluster: ClusterView;
  nodeSeconds: number;
  nowMs: number;
}

/** What a rollout would do if it began now, every node came back healthy, and people answered at once. */
export async function preview(input: PreviewInput): Promise<Preview> {
  const { pool, image, cluster, nodeSeconds, nowMs } = input;
  const dryRun = new DryRun(input);
  await dryRun.run();
  const { state } = dryRun.simulation;
  const { rollout } = pool.spec;
  const batches = [...dryRun.batches.values()];
  const order = batches.flatMap(({ nodes }) => nodes);
  const putOff = Object.entries(state.members).flatMap(([node, { blocked }]): Blocker[] =>
    blocked ? [{ reason: blocked.reason, message: blocked.message, nodes: [node] }] : [],
  );
  const slotMs = nodeSeconds * 1000;
  const today = new Draft(state, { cluster, busyDependencies: [], nowMs });
  const calendar = { windows: rollout.windows, freezes: [...rollout.freezes, ...budgetFreezes(today)] };
  const startMs = order.length > 0 ? nextOpening(calendar.windows, calendar.freezes, nowMs, slotMs) : nowMs;
  const message = `No window is as long as the ${plural(nodeSeconds, 'second')} that a node takes.`;
  const tooShort: Blocker[] = startMs === undefined ? [{ reason: 'WindowTooShort', message, nodes: [] }] : [];
  const legs = batches.map(({ waves, soakSeconds }): Leg => ({ waves, soakMs: soakSeconds * 1000 }));
  const finishMs = finishTime(legs, slotMs, calendar, nowMs);
  const hazards = findHazards(cluster, [...order, ...putOff.flatMap(({ nodes }) => nodes)], rollout.drain);
  return {
    pool: pool.metadata.name,
    image: {
      ref: pool.spec.image.ref,
      digest: image?.digest,
      architecturesChecked: image?.architectures !== undefined,
    },
    members: Object.keys(state.members).length,
    slots: state.status.slots.limit,
    batches,
    simulatedNodes: dryRun.simulatedNodes < order.length ? dryRun.simulatedNodes : undefined,
    upToDate: membersWhere(state, (member) => member.state === 'done' && !member.updated),
    unknown: order.filter((node) => bootedImage(cluster.bootcNodes.get(node)) === undefined),
    conflicts: dryRun.draft().survey.conflicts,
    budgets: budgetsOver(today),
    otherPools: [...new Set(nodesOfOtherPools(input).values())].sort(),
    ...hazards,
    blockers: [...dryRun.obstacles.values(), ...tooShort, ...putOff, ...hazards.blockers],
    waits: order.length > 0 ? [...budgetPauses(today), ...findWaits(pool, batches), ...hazards.waits] : [],
    estimate: {
      nodeSeconds,
      start: startMs === undefined ? undefined : timestamp(startMs),
      finish: finishMs === undefined ? undefined : timestamp(finishMs),
    },
  };
}

function budgetsOver({ cluster, survey, nowMs }: Draft): BudgetUsage[] {
  const budgets = new ClusterBudgets(cluster, { slots: new Map(), skipped: new Set() }, nowMs);
  const names = new Set([...survey.selected.values()].flatMap(({ node }) => budgets.namesOver(node)));
  return budgets.summaries.filter(({ name }) => names.has(name));
}

/** The pool of each node that another has out. */
function nodesOfOtherPools({ pool, cluster }: PreviewInput): Map<string, string> {
  const entries = cluster.nodes.flatMap((node): [string, string][] => {
    const bootc = cluster.bootcNodes.get(node.name);
    const owner = bootc && poolOf(bootc);
    return owner && owner !== pool.metadata.name && isTakenOut(node, bootc) ? [[node.name, owner]] : [];
  });
  return new Map(entries);
}

/** The cluster with nothing to wait for: no budget is paused or frozen, and other pools' nodes are back. */
function atRest(input: PreviewInput): ClusterView {
  const { cluster } = input;
  const others = nodesOfOtherPools(input);
  const back = (node: NodeView): NodeView => ({ ...withoutCordon(node), ours: { ...node.ours, cordon: false } });
  return {
    ...cluster,
    nodes: cluster.nodes.map((node) => (others.has(node.name) ? back(node) : node)),
    bootcNodes: new Map(
      Array.from(cluster.bootcNodes, ([name, bootc]) => [
        name,
        others.has(name) ? { ...bootc, spec: { ...bootc.spec, desiredImageState: 'Staged' } } : bootc,
      ]),
    ),
    // Simulated pods stay where they are, so one that is unready now would pass for a failure of the image.
    podsOn: (node) =>
      cluster
        .podsOn(node)
        .map((pod) => (pod.ready || (pod.mirror && !others.has(node)) ? pod : { ...pod, ready: true })),
    disruptionBudgets: cluster.disruptionBudgets.map((each) => ({
      ...each,
      spec: { ...each.spec, paused: false, freezes: [] },
    })),
  };
}

/** One simulated rollout, with nothing to wait for but slots. */
class DryRun {
  readonly simulation: Simulation;
  readonly batches = new Map<number, PreviewBatch>();
  readonly obstacles = new Map<Reason, Blocker>();
  simulatedNodes = 0;
  private effort = 0;
  private lastWaveMs?: number;

  constructor(private readonly input: PreviewInput) {
    const { pool, image, nowMs } = input;
    const lifted = {
      paused: false,
      gates: [],
      batchPartition: undefined,
      windows: [],
      freezes: [],
      maxStaging: '100%',
    };
    const spec = { ...pool.spec, rollout: { ...pool.spec.rollout, ...lifted } };
    const state = newPoolState({ ...pool, spec }, { pool: pool.metadata.name, id: '', clusterUid: '' }, {}, nowMs);
    const script = { behaviorOf: () => BEHAVIOR, onPlan: (plan: Plan) => this.note(plan) };
    this.simulation = new Simulation({ ...state, image }, atRest(input), script, nowMs);
  }

  async run(): Promise<void> {
    do await this.simulation.run(() => this.effort > MAX_EFFORT && this.isRolling);
    while (!this.simulation.finish && this.finishBatch());
  }

  draft(): Draft {
    const { state, cluster, nowMs } = this.simulation;
    return new Draft(state, { cluster, busyDependencies: [], nowMs });
  }

  private get isRolling(): boolean {
    return this.simulation.state.flow.phase === 'rolling';
  }

  private get batch(): PreviewBatch {
    const { batch: index } = this.simulation.state.flow;
    const { batches, batchPartition = Infinity } = this.input.pool.spec.rollout;
    const soakSeconds = batches[index]?.soakSeconds ?? 0;
    const fresh = { index, nodes: [], waves: 0, soakSeconds, needsApproval: index > batchPartition };
    const batch = this.batches.get(index) ?? fresh;
    this.batches.set(index, batch);
    return batch;
  }

  private note({ changes, status }: Plan): void {
    const { state, nowMs } = this.simulation;
    this.effort += this.input.cluster.nodes.length;
    for (const change of changes) {
      if (change.kind !== 'permit') continue;
      this.batch.nodes.push(change.child);
      this.simulatedNodes++;
      if (nowMs - (this.lastWaveMs ?? 0) < BEHAVIOR.rebootMs) continue;
      this.batch.waves++;
      this.lastWaveMs = nowMs;
    }
    for (const { reason, message } of status.waits) {
      const isAnswer = CLUSTER_OBSTACLES.includes(reason) && state.clusterSlots?.allocation?.isSole;
      if ((POOL_OBSTACLES.includes(reason) || isAnswer) && !this.obstacles.has(reason))
        this.obstacles.set(reason, { reason, message, nodes: [] });
    }
  }

  /** Updates the rest of the batch in one go, in queue order. False if no node of it can start. */
  private finishBatch(): boolean {
    const { simulation } = this;
    const draft = this.draft();
    const due = queueOf(draft, reviewMembers(draft)).filter((each) => each.canStart && inCurrentBatch(draft, each));
    if (due.length === 0) return false;
    const byZone = new Map<string, number>();
    for (const { name, zone, target } of due) {
      if (!entry(simulation.state.children, name)?.permit) {
        this.batch.nodes.push(name);
        byZone.set(zone, (byZone.get(zone) ?? 0) + 1);
      }
      if (target) simulation.fastForward(name, target);
    }
    const limits = budgetsOver(draft).flatMap(({ name, limit }) => (name === QUORUM ? [] : limit));
    const slots = Math.max(1, Math.min(simulation.state.status.slots.limit, ...limits));
    for (const count of byZone.values()) this.batch.waves += Math.ceil(count / slots);
    this.lastWaveMs = undefined;
    return true;
  }
}
