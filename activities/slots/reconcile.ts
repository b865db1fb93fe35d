import type { ReconcileCall, RecordedDecision } from '../../model/pool/effects.js';
import { diff } from '../../model/pool/patch.js';
import { slotsFacts } from '../../model/slots/facts.js';
import { reconcileSlots as decide, type SlotsSeen } from '../../model/slots/reconcile.js';
import { newSlotsState, type SlotsState } from '../../model/slots/state.js';
import { fingerprintOf, lookAfter } from '../observe.js';
import type { Services } from '../services.js';

/** A local activity, as the pool's `reconcile` is. */
export async function reconcileSlots(services: Services, input?: ReconcileCall): Promise<RecordedDecision | undefined> {
  if (!input) return undefined;
  const [first] = input.events;
  const state = first?.kind === 'started' ? newSlotsState(first.runId) : (structuredClone(input.state) as SlotsState);
  const { effects, next } = await decide(state, input, (clusterUid) =>
    see(services, input.nowMs, () => services.requireCluster({ clusterUid }).then(() => services.cache.fresh())),
  );
  return { patch: diff(input.state, state) as object | undefined, effects, next, seen: input.seen };
}

async function see(services: Services, nowMs: number, catchUp: () => Promise<unknown>): Promise<SlotsSeen> {
  const seen = await lookAfter(services, catchUp);
  if ('outage' in seen) return seen;
  return {
    cluster: seen.cluster,
    fingerprintOf: (interest) => fingerprintOf(slotsFacts(interest, seen.cluster, nowMs)),
    confirm: () => see(services, nowMs, () => services.cache.confirm()),
  };
}
