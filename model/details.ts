import { approvalCommand, describeNextImage, type NodeStory, type RolloutStatus, type Wait } from './status.js';
import { clip } from './text.js';

/** The Markdown that Temporal Web shows for a workflow. */

const MAX_ROWS = 30;
const MAX_CELL_LENGTH = 300;

/** Text from clusters and users stays text: no link, tag, table cell or line break survives. */
export function escapeMarkdown(text: string): string {
  return clip(text, MAX_CELL_LENGTH)
    .replace(/\p{Cc}+/gu, ' ')
    .replace(/[\\`*_[\]<>|~#!&:.$]/g, '\\$&');
}

function describeWait({ reason, message, since }: Wait): string {
  return `**${reason}**: ${escapeMarkdown(message)} _(since ${since.slice(0, 19).replace('T', ' ')} UTC)_`;
}

function nextImageDetails(status: RolloutStatus): string | undefined {
  const [sentence, command] = [describeNextImage(status), approvalCommand(status)];
  return sentence && `${escapeMarkdown(sentence)}${command ? ` Run \`${command}\`.` : ''}`;
}

export function poolDetails(status: RolloutStatus): string {
  const { phase, image, counts, slots, batch, waits, nodes, summary } = status;
  const tally = Object.entries(counts).filter(([name, count]) => name !== 'total' && count > 0);
  const rows = nodes
    .slice(0, MAX_ROWS)
    .map(({ name, phase, wait }) => `- **${escapeMarkdown(name)}** ${phase}. ${wait ? describeWait(wait) : ''}`);
  return [
    `**${phase}**: ${escapeMarkdown(image.ref)}`,
    `${counts.total} nodes (${tally.map(([name, count]) => `${count} ${name}`).join(', ')}), ` +
      `${slots.used} of ${slots.limit} slots in use${batch ? `, batch ${batch.index} of 0 to ${batch.count - 1}` : ''}`,
    summary ? escapeMarkdown(summary.message) : nextImageDetails(status),
    waits.map((wait) => `- ${describeWait(wait)}`).join('\n'),
    // Not a table, whose cells Temporal Web runs together.
    rows.join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

export function nodeDetails({ phase, image, wait }: NodeStory): string {
  // A whole digest is wider than the panel.
  const shortImage = image.replace(/(@sha256:\w{12})\w+/, '$1…');
  return `**${phase}**: ${escapeMarkdown(shortImage)}\n\n${describeWait(wait)}`;
}
