/** The commands that only look. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClusterChoice } from '../../adapters/kube/connection.js';
import type { RolloutStatus } from '../../model/status/status.js';
import { json } from '../../model/text/plain.js';
import { RolloutError, type Rollouts } from '../../starter/index.js';
import { notStartedError, stalledSpecError } from '../../starter/pool-conditions.js';
import { readPoolResource, type PoolResource } from '../../starter/pool-resources.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import { exitCodeOf, follow } from '../follow.js';
import { openProgress } from '../progress.js';
import { renderHistory, renderList, renderOverview } from '../render/lists.js';
import { renderNode } from '../render/node.js';
import { renderReportPage } from '../render/report-page.js';
import { renderStatus } from '../render/status.js';
import { withRollouts } from '../session.js';
import { show, tell } from '../terminal.js';

const NOT_STARTED_POLL_MS = 2_000;

type ViewOptions = ClusterChoice & { output: string };
export type StatusOptions = ViewOptions & { watch?: boolean; node?: string; cluster?: string };
export type StatusSource = Pick<
  Rollouts,
  'status' | 'observedStatus' | 'watch' | 'isRunning' | 'overview' | 'member' | 'story'
> &
  Partial<Pick<Rollouts, 'fleets'>> & {
    /** What an empty overview means, for a source that cannot see every rollout. */
    noPools?: string;
  };
type WithSource = (choice: ClusterChoice, use: (source: StatusSource) => Promise<ExitCode>) => Promise<ExitCode>;

export function status(
  pool: string | undefined,
  options: StatusOptions,
  withSource: WithSource = withRollouts,
): Promise<ExitCode> {
  const { output, watch, node } = options;
  if (options.cluster !== undefined)
    throw new RolloutError('InvalidInput', '--cluster needs a fleet, as in: status fleet/NAME');
  if (pool === undefined && (watch || node !== undefined)) {
    throw new RolloutError('InvalidInput', `${watch ? '--watch' : '--node'} needs the name of a pool.`);
  }
  return withSource(options, async (rollouts) => {
    if (pool === undefined) return showCluster(rollouts, output);
    if (watch) return watchPool(rollouts, pool, options);
    if (node === undefined) show(await rollouts.observedStatus(pool), output, renderStatus);
    else await showNode(rollouts, pool, node, output);
    return EXIT.ok;
  });
}

async function watchPool(rollouts: StatusSource, pool: string, options: ViewOptions): Promise<ExitCode> {
  const progress = openProgress(options.output);
  try {
    for (; !(await rollouts.isRunning(pool)); await sleep(NOT_STARTED_POLL_MS)) {
      // The nodes may have changed since it ended.
      const last = await rollouts.observedStatus(pool);
      if (!last.summary) break;
      const resource = await resourceAfter(last, options);
      const notStarted = resource && notStartedError(resource);
      if (notStarted) {
        progress.warn(notStarted.message);
        continue;
      }
      const stalled = resource && exitCodeOf(last) === EXIT.ok && stalledSpecError(resource);
      if (stalled) throw stalled;
      progress.update(last);
      return exitCodeOf(last);
    }
  } finally {
    progress.end();
  }
  return follow(rollouts, pool, { output: options.output });
}

async function resourceAfter(
  { pool, rolloutId }: RolloutStatus,
  choice: ClusterChoice,
): Promise<PoolResource | undefined> {
  const resource = await readPoolResource(choice, pool);
  // The kubeconfig may lead to another cluster that has a pool of this name.
  return resource?.status?.rollout?.rolloutId === rolloutId ? resource : undefined;
}

async function showCluster(rollouts: StatusSource, output: string): Promise<ExitCode> {
  const pools = await rollouts.overview();
  show(pools, output, (_, view) => renderOverview(pools, view, rollouts.noPools));
  for (const fleet of (await rollouts.fleets?.list()) ?? [])
    tell({ level: 'info', message: `This is the hub of a fleet. See it with: bootc-rollout status fleet/${fleet}` });
  // A rollout whose worker answers has a phase instead.
  return pools.some(({ state }) => state === 'Running') ? EXIT.unavailable : EXIT.ok;
}

async function showNode(rollouts: StatusSource, pool: string, node: string, output: string): Promise<void> {
  const [{ startedAt }, member] = await Promise.all([rollouts.status(pool), rollouts.member(pool, node)]);
  if (!member) throw new RolloutError('NotFound', `${node} is not a member of the rollout of ${pool}.`);
  const latest = await rollouts.story(node);
  // A node that this rollout has not touched still has the workflow of an earlier one.
  const isOurs = latest?.pool === pool && latest.phases.some(({ at }) => Date.parse(at) >= Date.parse(startedAt));
  const progress = isOurs ? latest : undefined;
  show({ ...member, story: progress }, output, (_, view) => renderNode(pool, member, progress, view));
}

export async function list(options: ViewOptions): Promise<void> {
  show(await withRollouts(options, (rollouts) => rollouts.list()), options.output, renderList);
}

export async function history(pool: string, options: ViewOptions): Promise<void> {
  show(await withRollouts(options, (rollouts) => rollouts.history(pool)), options.output, renderHistory);
}

export async function report(pool: string, options: ViewOptions & { run?: string }): Promise<void> {
  const report = await withRollouts(options, (rollouts) => rollouts.report(pool, options.run));
  console.log(options.output === 'json' ? json(report) : renderReportPage(report, Date.now()));
}
