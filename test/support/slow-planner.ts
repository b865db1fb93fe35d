import { eventually } from './wait.js';

/** Stands in for a pool's activities. Announces the start, answers updates, and keeps planning for a signal until `mayFinish`. */
export function slowPlanner() {
  const planner = {
    hasSignal: false,
    mayFinish: false,
    activities: {
      async announceEvent() {},
      async reconcile(call) {
        if (!call) return undefined;
        const { events, seen } = call;
        planner.hasSignal = events.some(({ kind }) => kind === 'signal');
        if (planner.hasSignal) await eventually(() => planner.mayFinish);
        const effects = events.flatMap(({ kind, id }) => {
          if (kind === 'started') return { kind: 'notify', activity: 'announceEvent', args: [], summary: 'started' };
          return kind === 'update' ? { kind: 'reply', id } : [];
        });
        return { effects, next: { kind: 'wait', batchMs: 0 }, seen };
      },
    },
  };
  return planner;
}
