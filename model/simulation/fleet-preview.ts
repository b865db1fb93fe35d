/** What a promotion would do, found by running the fleet's planner over a rough model of each pool. */
import { amountOf, type FreezeSpec, type PoolSpec } from '../api/pool.js';
import type { Fleet } from '../api/schema/fleet.js';
import { pinnedRef } from '../fleet/promotions.js';
import { aliasesAmong, membershipOf } from '../fleet/stages.js';
import { entry } from '../pool/state.js';
import { listSome } from '../text/text.js';
import { FleetSimulation, type SimulatedCluster } from './fleet.js';
import type { SimulatedPool } from './fleet-pool.js';

const HORIZON_MS = 366 * 24 * 3_600_000;
/** More would only slow the forecast. */
const MAX_WAVES = 10;

export interface PoolFacts extends Pick<PoolSpec, 'rollout' | 'dependsOn'> {
  name: string;
  nodeCount: number;
  /** What all of its nodes run, if that is known. */
  digest?: string;
  /** Those of the cluster's budgets that select its nodes. */
  budgetFreezes: FreezeSpec[];
  /** Why it would wait for a person in its own cluster. */
  needs: string[];
}

export type ClusterFacts = { uid: string; pools: PoolFacts[] } | { problem: string };

export interface FleetFinding {
  reason: 'EmptyStage' | 'SameCluster' | 'Unmatched' | 'Offline' | 'NoPools' | 'NeedsPerson' | 'NeverFinishes';
  message: string;
}

interface Forecast {
  startsAt?: string;
  finishesAt?: string;
}

export interface FleetPreview {
  fleet: string;
  image: { ref: string; digest: string };
  stages: (Forecast & {
    name: string;
    needsApproval: boolean;
    clusters: (Forecast & { name: string; pools: number; nodes: number })[];
  })[];
  /** It takes approvals to come at once. Unset if the promotion would not end. */
  estimatedFinish?: string;
  blockers: FleetFinding[];
  warnings: FleetFinding[];
}

export interface FleetPreviewInput {
  fleet: Fleet;
  digest: string;
  clusters: ReadonlyMap<string, ClusterFacts>;
  nodeSeconds: number;
  nowMs: number;
}

export function previewFleet(input: FleetPreviewInput): FleetPreview {
  const { fleet, digest, clusters } = input;
  const { state } = simulate(input);
  const stepAt = (step: string): string | undefined =>
    state.record.steps.find(({ phase }) => phase.startsWith(step))?.at;
  const { stages } = membershipOf(fleet.spec);
  const found = findings(input);
  const estimatedFinish = state.summary?.finishedAt;
  if (!estimatedFinish && found.blockers.length === 0)
    found.blockers.push({
      reason: 'NeverFinishes',
      message: state.status.waits.map(({ message }) => message).join(' '),
    });
  return {
    fleet: fleet.metadata.name,
    image: { ref: fleet.spec.image.ref, digest },
    stages: stages.map(({ stage, clusters: members }, index) => ({
      name: stage.name,
      needsApproval: stage.approval === 'Manual',
      startsAt: stepAt(`${stage.name}: `),
      finishesAt: index === stages.length - 1 ? estimatedFinish : stepAt(`${stages[index + 1]?.stage.name}: `),
      clusters: members.map(({ name }) => {
        const pools = poolsOf(clusters.get(name));
        const at = (phase: string): string | undefined =>
          entry(state.clusters, name)?.timeline.find((each) => each.phase === phase)?.at;
        const nodes = pools.reduce((sum, { nodeCount }) => sum + nodeCount, 0);
        return { name, pools: pools.length, nodes, startsAt: at('Rolling'), finishesAt: at('Done') };
      }),
    })),
    estimatedFinish,
    ...found,
  };
}

const poolsOf = (facts: ClusterFacts | undefined): PoolFacts[] => (facts && 'pools' in facts ? facts.pools : []);

function simulate({ fleet, digest, clusters, nodeSeconds, nowMs }: FleetPreviewInput): FleetSimulation {
  const stages = fleet.spec.stages.map((stage) => ({ ...stage, approval: 'Automatic' as const }));
  const image = { ref: pinnedRef({ ...fleet.spec.image, digest }) };
  const simulation = new FleetSimulation({ ...fleet, spec: { ...fleet.spec, image, stages } }, nowMs);
  for (const [name, facts] of clusters) {
    const cluster = simulation.addCluster(name, 'uid' in facts ? facts.uid : undefined);
    cluster.isOnline = 'uid' in facts;
    addPools(simulation, cluster, poolsOf(facts), nodeSeconds);
  }
  simulation.run(() => simulation.state.summary !== undefined, nowMs + HORIZON_MS);
  return simulation;
}

function addPools(
  simulation: FleetSimulation,
  cluster: SimulatedCluster,
  pools: PoolFacts[],
  nodeSeconds: number,
): void {
  const added = new Map<string, SimulatedPool>();
  // A pool comes after those that it depends on, so a cycle, which its controller refuses, is left out.
  for (let left = pools; ;) {
    const ready = left.filter(({ dependsOn }) => !left.some(({ name }) => dependsOn.includes(name)));
    if (ready.length === 0) return;
    left = left.filter((pool) => !ready.includes(pool));
    for (const { name, nodeCount, digest = '', rollout, dependsOn, budgetFreezes } of ready) {
      const atOnce = rollout.order === 'OrderedReady' ? 1 : Math.max(1, amountOf(rollout.maxUnavailable, nodeCount));
      const waves = Math.ceil(nodeCount / atOnce);
      const soaks = rollout.batches.reduce((sum, { soakSeconds }) => sum + soakSeconds, 0);
      const seconds = waves * (nodeSeconds + rollout.minReadySeconds) + soaks;
      const shown = Math.min(waves, MAX_WAVES);
      const behavior = {
        name,
        digest,
        waves: shown,
        waveMs: Math.round((1000 * seconds) / Math.max(1, shown)),
        windows: rollout.windows,
        freezes: [...rollout.freezes, ...budgetFreezes],
        dependsOn: dependsOn.flatMap((other) => added.get(other) ?? []),
      };
      added.set(name, simulation.addPool(cluster, behavior));
    }
  }
}

function findings({ fleet, clusters }: FleetPreviewInput): Pick<FleetPreview, 'blockers' | 'warnings'> {
  const { stages, unmatched } = membershipOf(fleet.spec);
  const blockers: FleetFinding[] = [];
  const warnings: FleetFinding[] = [];
  for (const { stage, clusters: members } of stages) {
    const isLast = stage === fleet.spec.stages.at(-1);
    const message = `Stage ${stage.name} selects no cluster${isLast ? '' : ', so it can never pass'}.`;
    if (members.length === 0) (isLast ? warnings : blockers).push({ reason: 'EmptyStage', message });
  }
  const aliases = aliasesAmong(
    [...clusters].map(([name, facts]) => ({ name, uid: 'uid' in facts ? facts.uid : undefined })),
  );
  for (const [name, others] of aliases) {
    const message = `${listSome([name, ...others])} are one cluster, which gets nothing until it has one name.`;
    if (others.every((other) => name < other)) blockers.push({ reason: 'SameCluster', message });
  }
  if (unmatched.length > 0)
    warnings.push({ reason: 'Unmatched', message: `No stage selects ${listSome(unmatched, 10)}.` });
  for (const [name, facts] of clusters) {
    if ('problem' in facts) warnings.push({ reason: 'Offline', message: `${name}: ${facts.problem}` });
    else if (facts.pools.length === 0)
      warnings.push({ reason: 'NoPools', message: `${name}: no pool follows the fleet.` });
    for (const { name: pool, needs } of poolsOf(facts))
      if (needs.length > 0)
        warnings.push({ reason: 'NeedsPerson', message: `${name}: pool ${pool} has ${needs.join(', ')}.` });
  }
  return { blockers, warnings };
}
