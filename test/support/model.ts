/** Clusters, pools and simulated rollouts for tests of the model. */
import type { BootcNode } from '../../model/bootc-node.js';
import type { BudgetView, ClusterView, NodeView, PodView } from '../../model/cluster.js';
import type { ResolvedImage } from '../../model/image.js';
import { newLedger } from '../../model/ledger/ledger.js';
import { applyRequest, applySpec } from '../../model/ledger/requests.js';
import { statusOf } from '../../model/ledger/view.js';
import { MANAGED_LABEL, POOL_LABEL } from '../../model/names.js';
import type { Plan } from '../../model/planner/plan.js';
import { describeProblems, parsePool } from '../../model/pool-schema.js';
import type { Request, RolloutOptions } from '../../model/requests.js';
import { matches } from '../../model/selector.js';
import type { Fate, Happening } from '../../model/simulation/host.js';
import { Simulation } from '../../model/simulation/simulation.js';
import { manifestWith } from './manifests.js';

/** A Monday. */
export const START_MS = Date.parse('2027-01-04T00:00:00Z');
export const USUAL_FATE: Fate = { stageMs: 1_000, drainMs: 10_000, rebootMs: 50_000 };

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
    ours: { cordon: false, slot: false, checks: false, managed: true },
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

export interface Setting {
  nodes: NodeView[];
  pods?: PodView[];
  budgets?: BudgetView[];
  /** The nodes that run `NEW` already. The others run `OLD`. */
  upToDate?: string[];
}

export function clusterOf({ nodes, pods = [], budgets = [], upToDate = [] }: Setting): ClusterView {
  const podsByNode = new Map<string | undefined, PodView[]>();
  for (const pod of pods) podsByNode.set(pod.node, [...(podsByNode.get(pod.node) ?? []), pod]);
  const members = nodes.filter(({ labels }) => labels.role === 'worker');
  return {
    nodes,
    bootcNodes: new Map(members.map(({ name }) => [name, bootcNodeOn(name, upToDate.includes(name) ? NEW : OLD)])),
    podsOn: (node) => podsByNode.get(node) ?? [],
    budgetsOf: (pod) => budgets.filter(({ selector }) => matches(selector, pod.labels)),
  };
}

export function ledgerFor(rollout: object = {}, options: RolloutOptions = {}, spec: object = {}) {
  const ref = { pool: 'workers', id: 'first-run', clusterUid: 'cluster' };
  return Object.assign(newLedger(poolWith(rollout, spec), ref, options, START_MS), { image: NEW });
}

interface Situation extends Setting {
  rollout?: object;
  spec?: object;
  options?: RolloutOptions;
  /** By node, or `NODE back` for its way back to `OLD`. */
  fates?: Record<string, Partial<Fate>>;
  onPlan?: (plan: Plan) => void;
}

/** A simulated rollout from `OLD` to `NEW`, with a log of what was done to the nodes. Call `run` to begin it. */
export function simulate({ rollout, spec, options, fates = {}, onPlan, ...setting }: Situation) {
  const ledger = ledgerFor(rollout, options, spec);
  const log: { happening: Happening; node: string; seconds: number }[] = [];
  const simulation: Simulation = new Simulation(
    ledger,
    clusterOf(setting),
    {
      fateOf: (node, target) => ({ ...USUAL_FATE, ...fates[target === pinned(OLD) ? `${node} back` : node] }),
      onPlan,
      onHappening: (happening, { node }) =>
        log.push({ happening, node: node.name, seconds: (simulation.nowMs - START_MS) / 1000 }),
    },
    START_MS,
  );
  const all = (wanted: Happening) => log.filter(({ happening }) => happening === wanted);
  return {
    simulation,
    ledger,
    fates,
    all,
    rebooted: () => all('reboot').map(({ node }) => node),
    host: (name: string) => simulation.hosts.get(name)!,
    status: () => statusOf(ledger),
    reasons: () => ledger.outlook.waits.map(({ reason }) => reason),
    at: (seconds: number, action: () => void) => simulation.after(START_MS + seconds * 1000 - simulation.nowMs, action),
    ask: (request: Request) => simulation.post((ledger, nowMs) => applyRequest(ledger, request, nowMs)),
    edit: (edited: object, target = ledger.image) =>
      simulation.post((ledger, nowMs) =>
        applySpec(ledger, { pool: poolWith({ ...rollout, ...edited }, spec), image: target, options: {} }, nowMs),
      ),
    run(isEnough?: () => boolean) {
      simulation.run(isEnough);
      return simulation.finish ?? ledger.outlook.phase;
    },
  };
}
