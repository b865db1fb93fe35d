import { nodeRemedies } from '../../model/status/remedies.js';
import type { NodeStatus, NodeStory } from '../../model/status/status.js';
import { clock, duration, field, moment, paragraphs, shortenDigests, table, title, type View } from './layout.js';
import { explainWait } from './status.js';

export function renderNode(pool: string, member: NodeStatus, story: NodeStory | undefined, view: View): string {
  const { name, phase, batch, retryAt } = member;
  const isSettled = phase === 'Done' || phase === 'Skipped' || phase === 'Pending' || phase === 'PutOff';
  // The node's own workflow knows of changes that it does not trouble the pool with.
  const wait = isSettled ? member.wait : (story?.wait ?? member.wait);
  const previousImage = member.previousImage ?? story?.previousImage;
  return paragraphs(
    [
      ...title(name, phase, view),
      ...field('Pool', pool, view),
      ...field('Batch', batch?.toString(), view),
      ...field('Slot', member.holdsSlot ? 'held' : undefined, view),
      ...field('From', previousImage && shortenDigests(previousImage), view),
      ...field('To', story && shortenDigests(story.image), view),
      ...field('Evictions', story && `${story.evictions}`, view),
      ...field('Next try', retryAt && moment(retryAt, view), view),
    ],
    wait ? explainWait(wait, nodeRemedies(wait, pool, member), view) : [],
    story ? phaseRows(story, isSettled, view) : [],
  );
}

function phaseRows({ phases }: NodeStory, isOver: boolean, view: View): string[] {
  const rows = phases.map(({ phase, at }, index) => {
    const next = phases[index + 1]?.at;
    if (next) return [clock(at), phase, duration(Date.parse(next) - Date.parse(at))];
    return [clock(at), phase, isOver ? '' : `${duration(view.nowMs - Date.parse(at))} so far`];
  });
  return table([['SINCE', 'PHASE', 'TOOK'], ...rows], view);
}
