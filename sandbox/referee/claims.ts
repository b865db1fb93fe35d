import type { PoolResourceStatus } from '../../model/api/pool-status.js';
import type { RolloutSummary } from '../../model/status/status.js';
import type { Revision } from './facts.js';
import { noticedByMs } from './lags.js';
import type { Claim } from './options.js';
import { hasLabels, selects, type ClusterState, type TrackedNode } from './state.js';

/** Rule 13: what the product claims is compared with what the selected nodes run. */

/** An abort claims nothing, and neither does a reboot that names no image. */
export function claimOfSummary(summary: RolloutSummary): Claim {
  const { phase, image, rejectedDigest, skipped, counts, differences, unreached, conflicts } = summary;
  const claim: Claim = { kind: 'claim', source: `The summary (${phase})`, madeAtMs: Date.parse(summary.finishedAt) };
  if (!image) return claim;
  const digests = [image.digest, ...Object.values(image.architectures ?? {})];
  // A pool whose nodes all belong to another has to say that it did not succeed.
  const leftOut = [...skipped, ...(counts.total > 0 ? conflicts.map(({ node }) => node) : [])];
  const rest = { leftOut, differing: differences?.flatMap(({ nodes }) => nodes) ?? unreached, done: counts.done };
  if (phase === 'Succeeded') return { ...claim, ...rest, allRun: digests };
  return phase === 'RolledBack' && rejectedDigest ? { ...claim, ...rest, noneRuns: digests } : claim;
}

/** For a status that is at rest: Ready, or Stalled after a rollback. */
export function claimOfResource({ conditions, targetDigest, deployedDigest, memory }: PoolResourceStatus): Claim {
  const isReady = conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  return {
    kind: 'claim',
    source: `The resource (${isReady ? 'Ready' : 'not Ready'})`,
    madeAtMs: Date.now(),
    allRun: isReady ? [targetDigest ?? 'no target'] : undefined,
    leftOut: memory?.skippedNodes?.map(({ name }) => name),
    deployedDigest,
  };
}

export function* checkClaim(state: ClusterState, claim: Claim): Generator<[node: string, message: string]> {
  const { source, allRun, noneRuns, leftOut = [], differing = [], done = 0, deployedDigest } = claim;
  const isSettled = (change?: Revision): boolean => !change || noticedByMs(state, change) < claim.madeAtMs;
  const runsOneOf = ({ runs }: TrackedNode, digests: readonly string[] = []): boolean =>
    runs?.digests.some((digest) => digests.includes(digest)) ?? false;
  const selected = [...state.nodes.values()].filter(({ node: { labels } }) =>
    claim.nodeSelector ? selects(claim.nodeSelector, labels) : hasLabels(labels, state.options.nodeSelector),
  );
  const settled = selected.filter(({ selectedSince, runs }) => isSettled(selectedSince) && isSettled(runs?.since));
  const wrong = settled.filter((each) => (allRun ? !runsOneOf(each, allRun) : runsOneOf(each, noneRuns)));

  for (const { node, runs, readinessSince } of wrong) {
    if (leftOut.includes(node.name)) continue;
    const what = runs ? `runs ${runs.digests.join(' or ')}` : 'has reported no image';
    if (!differing.includes(node.name)) yield [node.name, `${source} does not say that it ${what}.`];
    else if (noneRuns && node.ready && !node.isBeingRemoved && isSettled(readinessSince)) {
      yield [node.name, `${source} came while it was Ready on the rejected image.`];
    }
  }
  const right = selected.length - wrong.length;
  if (done > right && isSettled(state.lastDeparture)) yield ['', `${source} counts ${done} as done, but ${right} are.`];

  const judged = selected.filter(({ node }) => !leftOut.includes(node.name));
  const isKnown = judged.length > 0 && judged.every((each) => each.runs && settled.includes(each));
  if (!isKnown) return;
  if (deployedDigest && !judged.some((each) => runsOneOf(each, [deployedDigest]))) {
    yield ['', `${source} says that ${deployedDigest} is deployed, and no node runs it.`];
  }
}
