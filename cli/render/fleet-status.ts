import { fleetRemedies } from '../../model/fleet/reasons.js';
import { CLUSTER_PHASES, type ClusterStatus, type FleetStatus } from '../../model/fleet/status.js';
import { plain, shellWord } from '../../model/text/plain.js';
import { listSome } from '../../model/text/text.js';
import type { PromotionRecord } from '../../starter/fleet-runs.js';
import {
  age,
  clock,
  duration,
  field,
  moment,
  paragraphs,
  shortenDigests,
  table,
  title,
  wrap,
  type View,
} from './layout.js';
import { advice, bar, describeImage, DETAIL_INDENT, explainWait, noticeLines } from './status.js';

const MAX_CLUSTER_ROWS = 20;
const MAX_NOTICES = 3;

export function renderFleetStatus(status: FleetStatus, view: View): string {
  const { summary, waits, unmatched, notices } = status;
  return paragraphs(
    header(status, view),
    wrap(shortenDigests(summary?.message ?? ''), 0, view),
    waits.flatMap((wait) => explainWait(wait, fleetRemedies(wait, status), view)),
    status.isRollback ? [] : stageRows(status, view),
    clusterRows(status, view),
    wrap(unmatched.length > 0 ? `No stage selects ${listSome(unmatched, 10)}.` : '', 0, view),
    notices.slice(-MAX_NOTICES).flatMap((notice) => noticeLines(notice, view)),
  );
}

function header(
  { fleet, phase, image, nextImage, isRollback, counts, startedAt, summary }: FleetStatus,
  view: View,
): string[] {
  const { Done: done = 0, total } = counts;
  const others = CLUSTER_PHASES.flatMap((each) => (counts[each] && each !== 'Done' ? `${counts[each]} ${each}` : []));
  return [
    ...title(`fleet/${fleet}`, phase, view),
    ...field(isRollback ? 'Rejected' : 'Image', describeImage(image), view),
    ...field('Next', nextImage && `${describeImage(nextImage)}, once this one ends or halts`, view),
    ...field('Progress', isRollback ? undefined : `${bar({ done, total })} ${done} of ${total} clusters done`, view),
    ...field(isRollback ? 'Clusters' : 'Others', others.join(', '), view),
    ...field('Started', moment(startedAt, view), view),
    ...field('Took', summary && duration(Date.parse(summary.finishedAt) - Date.parse(startedAt)), view),
  ];
}

function stageRows({ stages }: FleetStatus, view: View): string[] {
  const rows = stages.map(({ name, state, done, needed, total, slots }) => [
    name,
    state,
    `${done}/${total}`,
    `${needed}`,
    `${slots.used} of ${slots.limit}`,
  ]);
  return rows.length > 0 ? table([['STAGE', 'STATE', 'DONE', 'NEEDED', 'SLOTS'], ...rows], view) : [];
}

function clusterRows({ clusters, counts }: FleetStatus, view: View): string[] {
  const shown = clusters.slice(0, MAX_CLUSTER_ROWS);
  if (shown.length === 0) return [];
  const cells = shown.map(({ name, stage, phase, since, pools }) => {
    const sum = (key: 'bootedCount' | 'nodeCount'): number => pools.reduce((total, pool) => total + pool[key], 0);
    const hasFigures = pools.length > 0 && phase !== 'Pending' && phase !== 'Idle';
    return [name, stage, phase, age(since, view), hasFigures ? `${sum('bootedCount')}/${sum('nodeCount')}` : '-'];
  });
  const [heading = '', ...rows] = table([['CLUSTER', 'STAGE', 'PHASE', 'FOR', 'NODES'], ...cells], view);
  const hidden = counts.total - shown.length;
  return [
    heading,
    ...shown.flatMap(({ message = '' }, index) => [
      rows[index] ?? '',
      ...wrap(shortenDigests(message), DETAIL_INDENT, view),
    ]),
    ...(hidden > 0 ? [`and ${hidden} more; see one with --cluster NAME`] : []),
  ];
}

export function renderCluster(
  { name, stage, phase, since, message, holdsSlot, pools }: ClusterStatus,
  view: View,
): string {
  const poolLines = ({
    name: pool,
    state,
    digest,
    bootedCount,
    nodeCount,
    node,
    ...why
  }: ClusterStatus['pools'][number]): string[] => [
    ...title(`pool ${pool}`, state, view),
    ...field('Image', digest && `${shortenDigests(digest)}, on ${bootedCount} of ${nodeCount} nodes`, view),
    ...field('Why', `${why.reason}: ${shortenDigests(why.message)}`, view),
    ...field('Node', node && `${node.name}, ${node.reason}: ${shortenDigests(node.message)}`, view),
  ];
  const troubled = pools.filter(({ state }) => state !== 'Ready');
  return paragraphs(
    [
      ...title(name, phase, view),
      ...field('Stage', `${stage}${holdsSlot ? ', holding a slot' : ''}`, view),
      ...field('Since', moment(since, view), view),
      ...field('Why', message && shortenDigests(message), view),
    ],
    ...pools.map(poolLines),
    troubled.length > 0 && phase !== 'Offline'
      ? advice(
          "With that cluster's kubeconfig:",
          0,
          troubled.map((pool) => `kubectl bootc-rollout status ${shellWord(pool.name)}`),
          view,
        )
      : [],
  );
}

/** For logs and pipelines: one line for each fact that is new since the status before. */
export function renderFleetChanges(before: FleetStatus | undefined, now: FleetStatus, nowMs: number): string[] {
  const known = new Set(before && factsOf(before));
  return factsOf(now).flatMap((fact) => (known.has(fact) ? [] : `${clock(nowMs)} ${plain(shortenDigests(fact))}`));
}

function factsOf(status: FleetStatus): string[] {
  const { fleet, phase, image, clusters, waits, notices, summary } = status;
  return [
    ...clusters.flatMap(({ name, phase, message }) =>
      phase === 'Pending' ? [] : `${name} ${phase}${message && phase !== 'Starting' ? `: ${message}` : ''}`,
    ),
    ...waits.map(({ reason, message }) => `${reason}: ${message}`),
    ...notices.map(({ message }) => message),
    `fleet/${fleet} ${phase}: ${summary?.message ?? describeImage(image)}`,
  ];
}

export function renderPromotions(records: readonly PromotionRecord[], view: View): string {
  if (records.length === 0) return 'No promotions.';
  const rows = records.map(({ startedAt, phase, runId, digest }) => [
    clock(startedAt),
    phase,
    runId,
    shortenDigests(digest),
  ]);
  return table([['STARTED', 'STATE', 'RUN', 'IMAGE'], ...rows], { ...view, columns: Infinity }).join('\n');
}
