import { setDefaultSignalHandler, setHandler, workflowInfo } from '@temporalio/workflow';
import { OBSERVED_SIGNAL } from '../model/api/names.js';
import { FLEET_REQUEST_NAMES, type FleetOptions } from '../model/api/schema/fleet-request.js';
import { firstFleetState, readInput } from '../model/fleet/input.js';
import type { FleetState } from '../model/fleet/state.js';
import type { FleetSummary } from '../model/fleet/status.js';
import { clusterStatusOf, fleetBriefOf, fleetDetails, fleetReportOf, fleetStatusOf } from '../model/fleet/views.js';
import { unpack } from '../model/pool/packing.js';
import { continueAsNew } from './loop/history-limit.js';
import { failureOf, ReconcileLoop } from './loop/loop.js';
import {
  clusterQuery,
  fleetReportQuery,
  fleetSpecQuery,
  fleetStatusQuery,
  requestSignal,
  updateSpecUpdate,
} from './messages.js';
import { showDetails } from './visibility.js';

/** Promotes an image across a fleet's clusters. `carried` comes only from the run before this one. */
export async function fleetRollout(
  manifest: unknown,
  options?: FleetOptions,
  carried?: Uint8Array,
): Promise<FleetSummary | undefined> {
  const loop = new ReconcileLoop('reconcileFleet');
  const { workflowId, firstExecutionRunId: runId, continuedFromExecutionRunId } = workflowInfo();
  const started = { kind: 'started', manifest, options, workflowId, runId } as const;
  if (carried && continuedFromExecutionRunId) loop.resume(unpack(carried));
  else loop.events.push(started);
  const currentState = (): FleetState => {
    // A query can arrive before the first decision has been recorded.
    const state = 'version' in loop.state ? (loop.state as FleetState) : firstFleetState(started, Date.now());
    if ('version' in state) return state;
    throw failureOf(state);
  };
  attachHandlers(loop, currentState);
  const { continueAsNewAfterEvents } = options ?? {};
  const next = await loop.runToEnd(continueAsNewAfterEvents, () =>
    showDetails(() => fleetDetails(fleetStatusOf(currentState()))),
  );
  if (!next) return currentState().summary;
  return continueAsNew<typeof fleetRollout>(next.manifest, { continueAsNewAfterEvents }, next.carried);
}

/** Queries and validators record no commands and are not replayed, so they use today's model directly. */
function attachHandlers(loop: ReconcileLoop, state: () => FleetState): void {
  const receive = (name: string, payload: unknown): void =>
    loop.events[name === OBSERVED_SIGNAL ? 'push' : 'pushRequest']({ kind: 'signal', name, payload });
  setDefaultSignalHandler(receive);
  // The names are for the list in Temporal Web.
  for (const name of FLEET_REQUEST_NAMES) setHandler(requestSignal(name), (payload) => receive(name, payload));
  setHandler(fleetStatusQuery, () => fleetStatusOf(state()));
  setHandler(clusterQuery, (name) => clusterStatusOf(state(), String(name)) ?? null);
  setHandler(fleetSpecQuery, () => fleetBriefOf(state()));
  setHandler(fleetReportQuery, () => fleetReportOf(state()));
  setHandler(updateSpecUpdate, (manifest, options) => loop.update(manifest, options), {
    validator(manifest: unknown, options?: unknown) {
      const { failure } = readInput(manifest, options, workflowInfo().workflowId);
      if (failure) throw failureOf(failure);
    },
  });
}
