import { paths } from '../../adapters/kube/paths.js';
import { API_VERSION, ZONE_LABEL } from '../../model/api/names.js';
import type { Labels } from '../../model/kube/objects.js';
import { checkClusterBudgets, type BudgetReport, type CheckedBudget } from '../../sandbox/referee/cluster-budgets.js';
import type { ChaosEnvironment } from './environment.js';
import { SeededRandom } from './random.js';

/** Each seed's pool shares one budget with the seeds next to it, and another with those some way off. */

const NEIGHBOURS = 3;
const STRIDE = 4;
const SPAN = 25;

function budgetsOver(seed: number): CheckedBudget[] {
  const near = `near-${Math.ceil(seed / NEIGHBOURS)}`;
  const far = `far-${Math.ceil(seed / SPAN)}-${seed % STRIDE}`;
  const random = new SeededRandom(near);
  const topologyKey = random.oneIn(4) ? ZONE_LABEL : undefined;
  return [
    { name: near, labels: { near }, maxUnavailable: random.between(2, 3), topologyKey },
    { name: far, labels: { far }, maxUnavailable: 5 },
  ];
}

export function budgetLabelsOf(seed: number): Labels {
  return Object.fromEntries(budgetsOver(seed).flatMap(({ labels }) => Object.entries(labels)));
}

export async function createBudgets(env: ChaosEnvironment, seeds: readonly number[]): Promise<void> {
  for (const { name, labels, ...limits } of distinctBudgets(seeds)) {
    const spec = { ...limits, nodeSelector: { matchLabels: labels } };
    const budget = { apiVersion: API_VERSION, kind: 'BootcDisruptionBudget', metadata: { name }, spec };
    await env.retry(() => env.kube.apply(paths.disruptionBudgets(name), budget, 'chaos'));
  }
}

export interface BudgetVerdict extends Pick<BudgetReport, 'violations'> {
  budgets: number;
  /** How many of them were full at some time. */
  filled: number;
}

export async function judgeBudgets(
  env: ChaosEnvironment,
  seeds: readonly number[],
  writeLagMs: number,
): Promise<BudgetVerdict> {
  const { recording } = env.services;
  await recording.catchUp();
  const budgets = distinctBudgets(seeds);
  const { violations, peaks } = checkClusterBudgets(recording.changes, budgets, { writeLagMs });
  const filled = budgets.filter(({ name, maxUnavailable }) => (peaks[name] ?? 0) >= maxUnavailable).length;
  return { violations, budgets: budgets.length, filled };
}

function distinctBudgets(seeds: readonly number[]): CheckedBudget[] {
  return [...new Map(seeds.flatMap(budgetsOver).map((budget) => [budget.name, budget])).values()];
}
