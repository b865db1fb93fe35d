/** Clusters, pools and simulated rollouts for tests of the model. */
import type { BootcNode } from '../../model/api/bootc-node.js';
import type { BudgetView, ClusterView, NodeView, PodView } from '../../model/kube/cluster.js';
import type { ResolvedImage } from '../../model/image/image.js';
import { newPoolState } from '../../model/pool/rounds.js';
import { applyRequest, applySpec } from '../../model/pool/requests.js';
import { statusOf } from '../../model/status/views.js';
import { MANAGED_LABEL, POOL_LABEL } from '../../model/api/names.js';
import type { Plan } from '../../model/pool/planner/plan.js';
import { describeProblems } from '../../model/api/problems.js';
import { parsePool } from '../../model/api/schema/pool.js';
import { budgetSpecSchema } from '../../model/api/schema/disruption-budget.js';
import type { Request, RolloutOptions } from '../../model/api/requests.js';
import { matches } from '../../model/kube/selector.js';
import type { HostBehavior, HostEvent } from '../../model/simulation/host.js';
import { Simulation, type Script } from '../../model/simulation/simulation.js';
import { manifestWith } from './manifests.js';

/** A Monday. */
export const START_MS = Date.parse('2027-01-04T00:00:00Z');
export const USUAL_BEHAVIOR: HostBehavior = { stageMs: 1_000, drainMs: 10_000, rebootMs: 50_000 };

export function image(hexDigit: string): ResolvedImage {
  return { repository: 'quay.io/acme/os', digest: `sha256:${hexDigit.repeat(64)}` };
}

export const pinned = ({ repository, digest }: ResolvedImage) => `${repository}@${digest}`;
export const [OLD, NEW, NEWER] = [image('0'), image('1'), image('2')];

export function poolWith(rollout: object = {}, spec: object = {}) {
  const parsed = parsePool(manifestWith({ rollout, ...spec }));
  if (!parsed.ok) throw new Error(describeProblems(parsed.problems));
  return parsed.pool;
}

export function nodeView(name: string, { labels, ...rest }: Partial<NodeView> = {}): NodeView {
  return {
    name,
    uid: `uid-${name}`,
    resourceVersion: '1',
    labels: { role: 'worker', [MANAGED_LABEL]: '', ...labels },
    annotations: {},
    taints: [],
    ready: true,
    bootId: 'first-boot',
    architecture: 'amd64',
    allocatable: { cpu: 4, memory: 2 ** 33 },
    cordoned: false,
    ours: { cordon: false, slot: false, checks: false, canary: false, managed: true },
    retiring: false,
    ...rest,
  };
}

export function nodeViews(count: number, prefix = 'node') {
  return Array.from({ length: count }, (_, index) => nodeView(`${prefix}-${index + 1}`));
}

export function bootcNodeOn(name: string, booted: ResolvedImage): BootcNode {
  return {
    metadata: { name, uid: `bootc-${name}`, resourceVersion: '1', generation: 1, labels: { [POOL_LABEL]: 'workers' } },
    spec: { desiredImage: pinned(booted), desiredImageState: 'Staged' },
    status: { observedGeneration: 1, booted: { image: pinned(booted), imageDigest: booted.digest } },
  };
}

export function podView(app: string, node: string, rest: Partial<PodView> = {}): PodView {
  return {
    namespace: 'shop',
    name: `${app}-on-${node}`,
    uid: `${app}-on-${node}`,
    node,
    labels: { app },
    controller: { apiVersion: 'apps/v1', kind: 'ReplicaSet', name: app },
    ready: true,
    pending: false,
    finished: false,
    mirror: false,
    hasEmptyDir: false,
    claims: [],
    ignoresCordon: false,
    incarnation: '',
    requests: { cpu: 0, memory: 0 },
    tolerations: [],
    ...rest,
  };
}

export function budgetView(app: string, disruptionsAllowed = 1): BudgetView {
  const selector = { matchLabels: { app } };
  const immovable = disruptionsAllowed === 0;
  return { namespace: 'shop', name: app, resourceVersion: '1', selector, disruptionsAllowed, immovable };
}

export function disruptionBudget(spec: object, name = 'all') {
  return { name, generation: 1, spec: budgetSpecSchema.parse(spec) };
}

export interface Setting extends Partial<Pick<ClusterView, 'disruptionBudgets' | 'leases' | 'unreadable'>> {
  nodes: NodeView[];
  pods?: PodView[];
  /** In place of `pods`, for pods that change. */
  podsOn?: ClusterView['podsOn'];
  budgets?: BudgetView[];
  /** The nodes that run `NEW` already. The others run `OLD`. */
  upToDate?: string[];
}

export function clusterOf({ nodes, pods = [], podsOn, budgets = [], upToDate = [], ...rest }: Setting): ClusterView {
  const podsByNode = new Map<string | undefined, PodView[]>();
  for (const pod of pods) podsByNode.set(pod.node ?? '', [...(podsByNode.get(pod.node ?? '') ?? []), pod]);
  const members = nodes.filter(({ labels }) => labels.role === 'worker');
  return {
    nodes,
    bootcNodes: new Map(members.map(({ name }) => [name, bootcNodeOn(name, upToDate.includes(name) ? NEW : OLD)])),
    podsOn: podsOn ?? ((node) => podsByNode.get(node) ?? []),
    budgetsOf: (pod) => budgets.filter(({ selector }) => matches(selector, pod.labels)),
    disruptionBudgets: rest.disruptionBudgets ?? [],
    leases: rest.leases ?? new Map(),
    unreadable: rest.unreadable,
  };
}

export function stateFor(rollout: object = {}, options: RolloutOptions = {}, spec: object = {}) {
  const ref = { pool: 'workers', id: 'first-run', clusterUid: 'cluster' };
  return Object.assign(newPoolState(poolWith(rollout, spec), ref, options, START_MS), { image: NEW });
}

interface Situation extends Setting {
  rollout?: object;
  spec?: object;
  options?: RolloutOptions;
  /** By node, or `NODE back` for its way back to `OLD`. */
  behaviors?: Record<string, Partial<HostBehavior>>;
  onPlan?: (plan: Plan, effects) => void;
  failureOf?: Script['failureOf'];
}

/** A simulated rollout from `OLD` to `NEW`, with a log of what was done to the nodes. Call `run` to begin it. */
export function simulate({ rollout, spec, options, behaviors = {}, onPlan, failureOf, ...setting }: Situation) {
  const state = stateFor(rollout, options, spec);
  const log: { event: HostEvent; node: string; seconds: number }[] = [];
  const simulation: Simulation = new Simulation(
    state,
    clusterOf(setting),
    {
      behaviorOf: (node, target) => ({
        ...USUAL_BEHAVIOR,
        ...behaviors[target === pinned(OLD) ? `${node} back` : node],
      }),
      onPlan,
      failureOf,
      onHostEvent: (event, { node }) =>
        log.push({ event, node: node.name, seconds: (simulation.nowMs - START_MS) / 1000 }),
    },
    START_MS,
  );
  const all = (wanted: HostEvent) => log.filter(({ event }) => event === wanted);
  return {
    simulation,
    state,
    behaviors,
    all,
    rebooted: () => all('reboot').map(({ node }) => node),
    host: (name: string) => simulation.hosts.get(name)!,
    status: () => statusOf(state),
    reasons: () => state.status.waits.map(({ reason }) => reason),
    at: (seconds: number, action: () => void) => simulation.after(START_MS + seconds * 1000 - simulation.nowMs, action),
    ask: (request: Request) => simulation.post((state, nowMs) => applyRequest(state, request, nowMs)),
    edit: (edited: object, target = state.image) =>
      simulation.post((state, nowMs) =>
        applySpec(state, { pool: poolWith({ ...rollout, ...edited }, spec), image: target, options: {} }, nowMs),
      ),
    async run(isEnough?: () => boolean) {
      await simulation.run(isEnough);
      return simulation.finish ?? state.status.phase;
    },
  };
}
