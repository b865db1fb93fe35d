import { digestsOf } from '../model/image/image.js';
import type { NextImage, RolloutOptions } from '../model/api/requests.js';
import type { NodeGroup, RolloutSummary } from '../model/status/status.js';
import { RolloutError } from './errors.js';
import type { PoolResource } from './pool-resources.js';

type Undo = NonNullable<RolloutOptions['rollback']>;

/**
 * What it takes to undo a pool's latest image, from its summaries, newest first. One image can take several
 * rollouts, when nodes join later or a rollout is aborted and started again.
 */
export async function undoOf(
  pool: string,
  summaries: AsyncIterable<RolloutSummary> | Iterable<RolloutSummary>,
): Promise<Undo> {
  let rejected: Undo['rejected'] | undefined;
  const previousImages = new Map<string, string>();
  for await (const { phase, image, changed, unreached } of summaries) {
    if (!image) continue;
    const isUndone = phase === 'RolledBack' && unreached.length === 0;
    if (isUndone && !rejected) throw nothingToUndo(`The last image of ${pool} was rolled back already.`);
    rejected ??= image;
    if (isUndone || image.digest !== rejected.digest) break;
    for (const { previousImage, nodes } of changed) {
      const onlyRebooted = digestsOf(image).some((digest) => previousImage.endsWith(`@${digest}`));
      if (onlyRebooted) continue;
      for (const node of nodes) if (!previousImages.has(node)) previousImages.set(node, previousImage);
    }
  }
  if (!rejected || previousImages.size === 0) {
    throw nothingToUndo(`Temporal remembers no node that the last image of ${pool} changed.`);
  }
  return { rejected, changed: groupByImage(previousImages) };
}

/**
 * Between a catch-up and the next rollout, a rollback is most likely meant for the image that waits, but would undo the
 * approved one on every node. If `resources` could not be read, the image is assumed to be waiting still.
 */
export function refuseWhileImageWaits(pool: string, { image }: NextImage, resources: PoolResource[] | undefined): void {
  const memory = resources?.find(({ metadata }) => metadata.name === pool)?.status?.memory;
  const waits = memory?.resolved?.image.digest === image.digest && memory.abortedGeneration === undefined;
  if (resources && !waits) return;
  const advice = 'Ask again once it has, or pin the image that you want in spec.image.ref.';
  throw new RolloutError('Refused', `The controller has yet to open the rollout of ${image.digest}. ${advice}`);
}

function groupByImage(previousImages: Map<string, string>): NodeGroup[] {
  const groups = new Map<string, NodeGroup>();
  for (const [node, previousImage] of previousImages) {
    const group = groups.get(previousImage) ?? { previousImage, nodes: [] };
    group.nodes.push(node);
    groups.set(previousImage, group);
  }
  return [...groups.values()];
}

function nothingToUndo(why: string): RolloutError {
  return new RolloutError('NothingToRollBack', `${why} To choose an image, use: bootc-rollout set-image`);
}
