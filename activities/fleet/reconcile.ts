import { firstFleetState } from '../../model/fleet/input.js';
import { reconcileFleet as decide } from '../../model/fleet/reconcile.js';
import type { FleetState } from '../../model/fleet/state.js';
import type { ReconcileCall, RecordedDecision } from '../../model/pool/effects.js';
import { decisionFor } from '../pool/reconcile.js';
import type { Services } from '../services.js';

/** A local activity, as a pool's `reconcile` is. All that it knows of the clusters is in the state. */
export async function reconcileFleet(
  services: Services,
  input: ReconcileCall | undefined,
): Promise<RecordedDecision | Uint8Array | undefined> {
  if (!input) return undefined;
  const [first] = input.events;
  const state =
    first?.kind === 'started' ? firstFleetState(first, input.nowMs) : (structuredClone(input.state) as FleetState);
  return decisionFor(services, input, state, (known) => decide(known, input));
}
