import type { PoolOverview } from '../../starter/overview.js';
import type { RolloutRecord } from '../../starter/runs.js';
import type { Counts } from '../../model/status/status.js';
import { plural } from '../../model/text/text.js';
import { age, clock, duration, paragraphs, shortenDigests, table, wrap, type View } from './layout.js';
import { describeImage } from './status.js';

const NO_ROLLOUTS = 'No rollouts. Start one with: bootc-rollout start FILE';

export function renderList(records: readonly RolloutRecord[], view: View): string {
  if (records.length === 0) return NO_ROLLOUTS;
  const rows = records.map(({ pool, state, startedAt, outcome }) => [
    pool,
    state,
    fraction(outcome?.counts),
    age(startedAt, view),
    shortenDigests(outcome?.ref ?? '-'),
  ]);
  return table([['POOL', 'STATE', 'DONE', 'AGE', 'IMAGE'], ...rows], view).join('\n');
}

export function renderHistory(records: readonly RolloutRecord[], view: View): string {
  if (records.length === 0) return NO_ROLLOUTS;
  const rows = records.map(({ runId, state, startedAt, finishedAt, outcome }) => [
    clock(startedAt),
    state,
    duration((finishedAt ? Date.parse(finishedAt) : view.nowMs) - Date.parse(startedAt)),
    runId,
    outcome ? `${describeImage(outcome)}: ${shortenDigests(outcome.message)}` : '',
  ]);
  const [heading = '', ...lines] = table(
    [['STARTED', 'STATE', 'TOOK', 'RUN'], ...rows.map((row) => row.slice(0, -1))],
    view,
  );
  return [heading, ...lines.flatMap((line, index) => [line, ...wrap(rows[index]?.at(-1) ?? '', 4, view)])].join('\n');
}

export function renderOverview(pools: readonly PoolOverview[], view: View, noPools = NO_ROLLOUTS): string {
  if (pools.length === 0) return noPools;
  const rows = pools.map(({ pool, state, counts, image }) => [
    pool,
    state,
    fraction(counts),
    ...[counts?.active, counts?.failed].map((count) => `${count ?? '-'}`),
    shortenDigests(image ?? '-'),
  ]);
  const sum = (key: keyof Counts): number => pools.reduce((total, { counts }) => total + (counts?.[key] ?? 0), 0);
  const mayOverlap = pools.length > 1 && pools.some(({ isOutdated }) => isOutdated);
  const done = mayOverlap ? '' : `${sum('done')} of ${plural(sum('total'), 'node')} done, `;
  const totals = `${done}${sum('active')} active, ${sum('failed')} failed`;
  return paragraphs(
    table([['POOL', 'STATE', 'DONE', 'ACTIVE', 'FAILED', 'IMAGE'], ...rows], view),
    pools.flatMap(({ pool, notes }) => notes.flatMap((note) => wrap(`${pool}: ${shortenDigests(note)}`, 0, view))),
    [`${plural(pools.length, 'pool')}: ${totals}`],
  );
}

function fraction(counts: Partial<Counts> | undefined): string {
  return counts?.total === undefined ? '-' : `${counts.done ?? 0}/${counts.total}`;
}
