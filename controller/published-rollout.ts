/** The copy of a rollout's status in its pool's, for those who have only the API server. */
import { isDeepStrictEqual } from 'node:util';
import type { PublishedRollout } from '../model/api/pool-status.js';
import { timestamp, type Difference, type RolloutStatus } from '../model/status/status.js';
import { expectedStateOf, compareWithCluster } from '../starter/differences.js';
import type { StatusInputs } from './status.js';
import { cutShort } from './stored-status.js';

const MAX_WAITS = 10;
const MAX_NOTICES = 5;
const MAX_NODES_IN_DIFFERENCE = 10;
/** Each write reaches every watcher of pools, so progress alone is written no more often than this. */
const PROGRESS_INTERVAL_MS = 5_000;

export function rolloutToPublish(inputs: StatusInputs): PublishedRollout | undefined {
  const { resource, temporal, nowMs } = inputs.snapshot;
  const before = resource.status?.rollout;
  if ('problem' in temporal) return before;
  const { open, closedRollouts } = temporal;
  // Its end is published once the workflow has closed, when another may start.
  if (open?.status.summary) return before;
  const closed = closedRollouts.at(-1);
  const ended = closed ? closed.kind === 'finished' && closed.status : before?.summary && before;
  const latest = open?.status ?? (ended && withClusterNow(ended, inputs));
  if (!latest) return undefined;

  const now = { ...bounded(latest), observedAt: timestamp(nowMs) };
  if (!before || !isDeepStrictEqual(milestonesOf(before), milestonesOf(now))) return now;
  // The time is in the status, so that replicas share one pace. One whose clock is behind must not stop it for long.
  const isDue = Math.abs(nowMs - Date.parse(before.observedAt)) >= PROGRESS_INTERVAL_MS;
  return isDue && !isDeepStrictEqual({ ...before, observedAt: now.observedAt }, now) ? now : before;
}

/** What is written at once, because a person may have to act on it or has just asked for it. */
function milestonesOf({ rolloutId, phase, image, nextImage, waits, notices, counts, summary }: RolloutStatus): unknown {
  const reasons = waits.map(({ reason }) => reason);
  return [rolloutId, phase, image, nextImage, reasons, notices.at(-1), summary ? [summary, counts] : counts.failed];
}

/** Success is judged by what the nodes run now. An aborted reboot leaves no trace of how far it got. */
function withClusterNow(status: RolloutStatus, { snapshot, memory, membership }: StatusInputs): RolloutStatus {
  const { summary } = status;
  if (!summary || (!summary.image && summary.phase === 'Aborted')) return status;
  const resource = { ...snapshot.resource, status: { memory } };
  const expected = expectedStateOf({ ...summary, image: summary.image ?? memory.approvedImages?.[0] });
  const { counts, differences } = compareWithCluster(expected, membership.members, resource);
  return { ...status, counts, summary: { ...summary, differences: differences.map(shortened) } };
}

function shortened(difference: Difference): Difference {
  const { nodes, problem } = difference;
  if (nodes.length <= MAX_NODES_IN_DIFFERENCE) return difference;
  const first = nodes.slice(0, MAX_NODES_IN_DIFFERENCE);
  return { ...difference, nodes: first, problem: `${problem} (the first ${first.length} of ${nodes.length})` };
}

/** Requests are left out, as each has its own resource. So is the list of changed nodes, which grows with the pool. */
function bounded({ waits, notices, summary, ...rest }: RolloutStatus): RolloutStatus {
  return cutShort({
    ...rest,
    waits: waits.slice(0, MAX_WAITS),
    notices: notices.slice(-MAX_NOTICES),
    requests: undefined,
    summary: summary && { ...summary, changed: undefined },
  }) as RolloutStatus;
}
