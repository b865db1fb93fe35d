import { digestIn } from '../model/api/bootc-node.js';
import { digestsOf, type ResolvedImage } from '../model/image/image.js';
import type { NextImage, RolloutOptions } from '../model/api/requests.js';
import type { NodeGroup } from '../model/status/status.js';
import { RolloutError } from './errors.js';
import type { PastRollout } from './past-rollouts.js';
import type { PoolResource } from './pool-resources.js';

export type Undo = Pick<NonNullable<RolloutOptions['rollback']>, 'rejected' | 'changed' | 'joiners'>;

type WithImage = PastRollout & { image: ResolvedImage };
type NewestFirst = AsyncIterable<PastRollout> | Iterable<PastRollout>;

/**
 * What it takes to undo a pool's latest image, from its rollouts. Undefined if none of them had an image. `to` is the
 * digest to go back to, if one was named.
 */
export async function undoOf(newestFirst: NewestFirst, to?: string): Promise<Undo | undefined> {
  const { rollouts, rejectedBefore } = await rolloutsOfLastImage(newestFirst);
  const [latest] = rollouts;
  if (!latest) return undefined;
  const rejected = rollouts.find(({ image }) => image.architectures)?.image ?? latest.image;
  const previousImages = new Map<string, string>();
  for (const { previousImage, nodes } of rollouts.flatMap(({ changed }) => changed)) {
    const onlyRebooted = isOneOf(rejected, previousImage);
    for (const node of onlyRebooted ? [] : nodes)
      if (!previousImages.has(node)) previousImages.set(node, previousImage);
  }
  if (latest.rejectedDigest && to === undefined) {
    // Nodes that have gone back stay where they are, which may be an image that an earlier `to` named.
    const left = new Set([...latest.unreached, ...(latest.differences ?? []).flatMap(({ nodes }) => nodes)]);
    for (const node of previousImages.keys()) if (!left.has(node)) previousImages.delete(node);
  }
  // A node that came from an image which was itself rejected goes back with the pool, like a joiner.
  const late = new Set(joinersIn(rollouts));
  const goesBackWithPool = (node: string, image: string): boolean =>
    late.has(node) || (!!rejectedBefore && isOneOf(rejectedBefore, image));
  const joiners = [...previousImages].flatMap(([node, image]) => (goesBackWithPool(node, image) ? node : []));
  return { rejected, changed: groupByImage(previousImages), ...(joiners.length > 0 && { joiners }) };
}

/** One image can take several rollouts: nodes join later, it is aborted and started again, or a rollback is repeated. */
async function rolloutsOfLastImage(
  newestFirst: NewestFirst,
): Promise<{ rollouts: WithImage[]; rejectedBefore?: ResolvedImage }> {
  let found: WithImage[] = [];
  for await (const { image, ...rest } of newestFirst) {
    if (!image) continue;
    const past = { ...rest, image };
    const isForward = found.some(({ rejectedDigest }) => !rejectedDigest);
    if (found[0] && image.digest !== found[0].image.digest) {
      // Rollouts of the image that a rollback returned to only let joiners catch up, and must not get it rejected.
      if (found.some(({ rejectedDigest }) => rejectedDigest) || !wentBackTo(past, found[0].image))
        return { rollouts: found, rejectedBefore: past.rejectedDigest ? image : undefined };
      found = [];
    } else if (isForward && past.phase === 'RolledBack' && past.unreached.length === 0) {
      break;
    }
    found.push(past);
  }
  return { rollouts: found };
}

function wentBackTo({ rejectedDigest, changed }: PastRollout, image: ResolvedImage): boolean {
  const [most] = [...changed].sort((a, b) => b.nodes.length - a.nodes.length);
  return rejectedDigest !== undefined && most !== undefined && isOneOf(image, most.previousImage);
}

/** The nodes that were changed only after the image had gone through the whole pool. */
function joinersIn(rollouts: readonly PastRollout[]): string[] {
  const first = rollouts.findLastIndex(({ phase }) => phase === 'Succeeded');
  const changedIn = (some: readonly PastRollout[]): Set<string> =>
    new Set(some.flatMap(({ changed }) => changed.flatMap(({ nodes }) => nodes)));
  if (first < 0) return [];
  const members = changedIn(rollouts.slice(first));
  return [...changedIn(rollouts.slice(0, first))].filter((node) => !members.has(node));
}

function isOneOf(image: ResolvedImage, reference: string): boolean {
  return digestsOf(image).includes(digestIn(reference) ?? '');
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
