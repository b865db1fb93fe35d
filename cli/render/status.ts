import { warnOfExpedite } from '../../model/status/expedite.js';
import { isOrdinary } from '../../model/status/ordinary-waits.js';
import { plain } from '../../model/text/plain.js';
import { nodeRemedies, poolRemedies } from '../../model/status/remedies.js';
import {
  APPROVAL_REASONS,
  approvalCommand,
  countUnlisted,
  describeHolders,
  describeLateJoiners,
  describeNextImage,
  type BudgetUsage,
  type Counts,
  type NodeStatus,
  type Notice,
  type RolloutStatus,
} from '../../model/status/status.js';
import { listSome, plural } from '../../model/text/text.js';
import { describeNodes } from '../../starter/differences.js';
import { detailFields } from './image-details.js';
import {
  age,
  clock,
  duration,
  field,
  moment,
  paint,
  paragraphs,
  shortenDigests,
  table,
  title,
  upcoming,
  wrap,
  type View,
} from './layout.js';

const BAR_WIDTH = 30;
const MAX_NODE_ROWS = 20;
const MAX_NOTICES = 3;
export const DETAIL_INDENT = 4;

const COUNT_LABELS: Record<Exclude<keyof Counts, 'total' | 'done'>, string> = {
  failed: 'failed',
  putOff: 'put off',
  active: 'active',
  staged: 'staged',
  staging: 'staging',
  pending: 'pending',
  skipped: 'skipped',
};

export function renderStatus(status: RolloutStatus, view: View): string {
  const { summary } = status;
  if (summary) {
    const { message, differences = [] } = summary;
    const hasChanged = describeProgress(status.counts) !== describeProgress(summary.counts);
    return paragraphs(
      header(status, view),
      wrap(shortenDigests(hasChanged ? `When it ended: ${message}` : message), 0, view),
      differences.flatMap((each) => advice(describeNodes(each), 0, [plain(each.command)], view)),
    );
  }
  return paragraphs(
    header(status, view),
    status.waits.flatMap((wait) => explainWait(wait, poolRemedies(wait, status), view)),
    wrap(warnOfExpedite(status, view.nowMs) ?? '', 0, view).map((line) => paint(line, 'warning', view)),
    nextImageLines(status, view),
    status.nextImage ? detailFields(status.imageDetails, view) : [],
    nodeRows(status, view),
    conflicts(status, view),
    wrap(describeLateJoiners(status) ?? '', 0, view),
    status.notices.slice(-MAX_NOTICES).flatMap((notice) => noticeLines(notice, view)),
  );
}

export function describeImage({ ref, digest }: RolloutStatus['image']): string {
  return shortenDigests(digest && !ref.includes(digest) ? `${ref} (${digest})` : ref);
}

export function describeProgress({ done, total }: Counts): string {
  return `${done} of ${total} done`;
}

export function describeBatch({ batch, phase, counts, waits }: RolloutStatus): string | undefined {
  if (!batch || phase === 'Verifying') return undefined;
  const left = plural(counts.total - counts.done - counts.skipped, 'node');
  const rest = waits.some(({ reason }) => APPROVAL_REASONS.includes(reason)) ? `the rest (${left})` : 'the rest';
  // Counted from 0, as `batchPartition` and `approve --batch` count.
  return `${batch.index} of 0..${batch.count - 1}, ${batch.size === undefined ? rest : plural(batch.size, 'node')}`;
}

export function budgetFields(budgets: readonly BudgetUsage[] | undefined, view: View): string[] {
  return (budgets ?? []).flatMap(({ name, used, limit, holders }) =>
    field('Budget', `${name}, ${used} of ${limit} out${used > 0 ? `: ${describeHolders(holders, used)}` : ''}`, view),
  );
}

export function explainWait(
  wait: Record<'reason' | 'message' | 'since', string>,
  remedies: string[],
  view: View,
): string[] {
  const reason = paint(plain(wait.reason), remedies.length === 0 ? 'strong' : 'warning', view);
  return [`${reason} for ${age(wait.since, view)}`, ...advice(wait.message, DETAIL_INDENT, remedies, view)];
}

function header(status: RolloutStatus, view: View): string[] {
  const { pool, phase, counts, slots, summary, estimatedFinish, nextWindow } = status;
  const others = Object.entries(COUNT_LABELS)
    .map(([key, label]) => ({ count: counts[key as keyof Counts], label }))
    .filter(({ count }) => count > 0)
    .map(({ count, label }) => `${count} ${label}`);
  const [opens, finish, expedited] = [nextWindow, estimatedFinish, status.expeditedUntil].map((time) =>
    upcoming(time, view),
  );
  const ahead = [
    ...field('Slots', `${slots.used} of ${slots.limit} in use`, view),
    ...budgetFields(status.budgets, view),
    ...field('Batch', describeBatch(status), view),
    ...field('Window', opens && `opens ${opens}`, view),
    ...field('Expedite', expedited && `until ${expedited}`, view),
    ...field('Finish', finish ? `about ${finish}` : estimatedFinish && 'later than estimated', view),
  ];
  return [
    ...title(pool, phase, view),
    ...field(status.isRollback ? 'Rejected' : 'Image', describeImage(status.image), view),
    ...(status.nextImage ? [] : detailFields(status.imageDetails, view)),
    ...field('Reboot', status.rebootId, view),
    ...field('Progress', `${bar(counts)} ${describeProgress(counts)}`, view),
    ...field('Others', others.join(', '), view),
    ...field('Started', moment(status.startedAt, view), view),
    ...(summary
      ? field('Took', duration(Date.parse(summary.finishedAt) - Date.parse(summary.startedAt)), view)
      : ahead),
  ];
}

/** It is full only when every node is done. */
export function bar({ done, total }: Pick<Counts, 'done' | 'total'>): string {
  const filled = total === 0 ? 0 : Math.floor((BAR_WIDTH * done) / total);
  return `[${'#'.repeat(filled).padEnd(BAR_WIDTH, '.')}]`;
}

/** A text and the commands to run about it. Commands are never wrapped, so that they can be pasted. */
export function advice(text: string, indent: number, commands: string[], view: View): string[] {
  const prompt = `${' '.repeat(DETAIL_INDENT)}$ `;
  return [...wrap(shortenDigests(text), indent, view), ...commands.map((each) => paint(prompt + each, 'faint', view))];
}

function nextImageLines(status: RolloutStatus, view: View): string[] {
  const command = approvalCommand(status);
  return advice(describeNextImage(status) ?? '', 0, command ? [plain(command)] : [], view);
}

function nodeRows({ pool, nodes, counts }: RolloutStatus, view: View): string[] {
  const shown = nodes.slice(0, MAX_NODE_ROWS);
  if (shown.length === 0) return [];
  const cells = shown.map(({ name, phase, wait }) => {
    if (!wait) return [name, phase, '', ''];
    return [name, phase, age(wait.since, view), isOrdinary(wait.reason) ? shortenDigests(wait.message) : wait.reason];
  });
  const [heading = '', ...rows] = table([['NODE', 'PHASE', 'FOR', 'WAITING ON'], ...cells], view);
  const details = (node: NodeStatus): string[] => {
    const { wait, retryAt } = node;
    if (!wait || isOrdinary(wait.reason)) return [];
    const retry = retryAt ? wrap(`Next try: ${upcoming(retryAt, view) ?? 'due'}`, DETAIL_INDENT, view) : [];
    return [...retry, ...advice(wait.message, DETAIL_INDENT, nodeRemedies(wait, pool, node), view)];
  };
  const hidden = countUnlisted(counts, shown.length);
  return [
    heading,
    ...shown.flatMap((node, index) => [rows[index] ?? '', ...details(node)]),
    ...(hidden > 0 ? [`and ${hidden} more; see one with --node NAME`] : []),
  ];
}

function conflicts(status: RolloutStatus, view: View): string[] {
  const names = status.conflicts.map(({ node, pool }) => `${node} (pool ${pool})`);
  return names.length === 0 ? [] : wrap(`Left alone, because another pool owns them: ${listSome(names)}`, 0, view);
}

export function noticeLines({ at, level, message }: Notice, view: View): string[] {
  const [first = '', ...rest] = wrap(shortenDigests(message), clock(at).length + 2, view);
  const lines = [`${clock(at)}  ${first.trimStart()}`, ...rest];
  return lines.map((line) => paint(line, level === 'warning' ? 'warning' : undefined, view));
}
