import type { Change } from '../changes.js';
import { isPaused, type PoolState } from '../state.js';

/** What a pause or an abort needs when the planner has failed. It reads nothing of the cluster, and takes no node out. */
export function changesWithoutPlan(state: PoolState, nowMs: number): Change[] {
  const { aborting, children } = state;
  return Object.entries(children).flatMap(([name, child]): Change[] => {
    if (child.retryAtMs !== undefined && aborting && !child.slot) return [{ kind: 'drop', child: name }];
    const changes: Change[] = [];
    if (aborting && child.dismissal !== 'abort' && child.dismissal !== 'skip')
      changes.push({ kind: 'dismiss', child: name, dismissal: 'abort' });
    else if (isPaused(state) && child.slot && !child.dismissal && !child.unverified)
      changes.push({ kind: 'dismiss', child: name, dismissal: 'yield' });
    if (child.slot && (child.retryAtMs ?? Infinity) <= nowMs) changes.push({ kind: 'restart', child: name });
    return changes;
  });
}
