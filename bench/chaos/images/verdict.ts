import type { RolloutStatus } from '../../../model/status/status.js';
import type { ImagePool } from './pool.js';

/** Compares what the rollout made of the image with what the seed knows about it. */

export const MISJUDGEMENTS = {
  passed: 'A bad image passed',
  rejected: 'A good image was rejected',
};

const HALTS_THAT_BLAME = ['WorkloadFailed', 'AnalysisFailed'];
const FAILURES_THAT_BLAME = ['Relapsed', 'RebootTimeout', 'Degraded'];

/** What a halted rollout holds against the image, if anything. */
export function blameIn({ phase, waits, nodes, isRollback }: RolloutStatus, pool: ImagePool): string | undefined {
  if (phase !== 'Halted' || isRollback) return undefined;
  const failures = nodes.flatMap((node) => (node.phase === 'Failed' && pool.members.has(node.name) && node.wait) || []);
  return [
    ...waits.filter(({ reason }) => HALTS_THAT_BLAME.includes(reason)),
    ...failures.filter(({ reason }) => FAILURES_THAT_BLAME.includes(reason)),
    // A host that the image broke may register again, and never be healthy.
    ...failures.filter(({ reason }) => reason === 'Deleted' && pool.scenario.flaw),
  ][0]?.message;
}

export function* checkVerdict(pool: ImagePool, isRejected: boolean): Generator<string> {
  const { flaw, hooks, settings, appIsOnEveryNode } = pool.scenario;
  const permissions = pool.env.services.recording.changes.flatMap(({ kind, facts, atMs }) =>
    kind === 'host' && pool.names.includes(facts.name) && facts.permitted && facts.desiredDigest === pool.target
      ? { name: facts.name, atMs }
      : [],
  );
  const permitted = [...new Set(permissions.map(({ name }) => name))];
  if (permissions.some(({ atMs }) => atMs < pool.opensAtMs)) yield 'A node was permitted to reboot before the window.';
  for (const name of hooks ? permitted : []) {
    const hasPassed = pool.endpoints.preDrains.some((body) => body.includes(`"${name}"`));
    if (!hasPassed) yield `${name} was permitted to reboot, and its pre-drain hook had not passed.`;
  }

  if (!flaw) {
    if (isRejected) yield `${MISJUDGEMENTS.rejected}: it was rolled back.`;
    return;
  }
  if (!isRejected) yield `${MISJUDGEMENTS.passed} the whole rollout (${flaw}).`;
  // Pods that move about may miss the first batch. The referee sees in which one they crashed.
  const showsInFirstBatch = flaw !== 'pods crash' || appIsOnEveryNode;
  const size = settings.checked.batches?.[0]?.size;
  const kept = permitted.filter((name) => !pool.lost.has(name));
  if (showsInFirstBatch && size !== undefined && kept.length > size) {
    yield `${MISJUDGEMENTS.passed} its first batch, of ${size} (${flaw}): it reached ${kept.join(', ')}.`;
  }
}
