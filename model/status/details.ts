/** The Markdown that Temporal Web shows for a workflow. */
import { detailsAsSentences } from '../image/details.js';
import { nodeRemedies, poolRemedies } from './remedies.js';
import {
  approvalCommand,
  countUnlisted,
  describeNextImage,
  type NodeStatus,
  type NodeWorkflowStatus,
  type RolloutStatus,
  type Wait,
} from './status.js';
import { clipCause } from '../text/text.js';

const MAX_ROWS = 30;
const MAX_NOTICES = 3;
const MAX_CELL_LENGTH = 300;

/** Text from clusters and users stays text: no link, tag, table cell or line break survives. */
export function escapeMarkdown(text: string): string {
  return clipCause(text, MAX_CELL_LENGTH)
    .replace(/\p{Cc}+/gu, ' ')
    .replace(/[\\`*_[\]<>|~#!&:.$]/g, '\\$&');
}

const clock = (at: string): string => `${at.slice(0, 19).replace('T', ' ')} UTC`;

function describeWait({ reason, message, since }: Wait, [command]: string[]): string {
  const advice = command ? ` Try: ${escapeMarkdown(command)}` : '';
  return `**${reason}**: ${escapeMarkdown(message)} _(since ${clock(since)})_${advice}`;
}

function nextImageDetails(status: RolloutStatus): string | undefined {
  const [sentence, command] = [describeNextImage(status), approvalCommand(status)];
  return sentence && `${escapeMarkdown(sentence)}${command ? ` Run \`${command}\`.` : ''}`;
}

function nodeRow(pool: string, node: NodeStatus): string {
  const { name, phase, wait } = node;
  return `- **${escapeMarkdown(name)}** ${phase}. ${wait ? describeWait(wait, nodeRemedies(wait, pool, node)) : ''}`;
}

export function poolDetails(status: RolloutStatus): string {
  const { pool, phase, image, counts, slots, batch, estimatedFinish, waits, nodes, notices, summary } = status;
  const tally = Object.entries(counts).filter(([name, count]) => name !== 'total' && count > 0);
  const rows = nodes.slice(0, MAX_ROWS).map((node) => nodeRow(pool, node));
  const unlisted = countUnlisted(counts, rows.length);
  return [
    `**${phase}**: ${escapeMarkdown(image.ref)}`,
    `${counts.total} nodes (${tally.map(([name, count]) => `${count} ${name}`).join(', ')}), ` +
      `${slots.used} of ${slots.limit} slots in use${batch ? `, batch ${batch.index} of 0 to ${batch.count - 1}` : ''}`,
    estimatedFinish && `Finishes at about ${clock(estimatedFinish)}`,
    summary ? escapeMarkdown(summary.message) : nextImageDetails(status),
    detailsAsSentences(status.imageDetails).map(escapeMarkdown).join(' '),
    waits.map((wait) => `- ${describeWait(wait, poolRemedies(wait, status))}`).join('\n'),
    // Not a table, whose cells Temporal Web runs together.
    rows.join('\n'),
    !summary && unlisted > 0 && `and ${unlisted} more`,
    // The only answer to a signal that is sent from Temporal Web.
    ...notices.slice(-MAX_NOTICES).map(({ at, message }) => `_${clock(at)}_ ${escapeMarkdown(message)}`),
  ]
    .filter(Boolean)
    .join('\n\n');
}

export function nodeDetails({ pool, name, phase, image, wait }: NodeWorkflowStatus): string {
  // A whole digest is wider than the panel.
  const shortImage = image.replace(/(@sha256:\w{12})\w+/, '$1…');
  return `**${phase}**: ${escapeMarkdown(shortImage)}\n\n${describeWait(wait, nodeRemedies(wait, pool, { name }))}`;
}
