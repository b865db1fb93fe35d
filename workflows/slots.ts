import { CancellationScope, setDefaultSignalHandler, setHandler, workflowInfo } from '@temporalio/workflow';
import { pack, unpack } from '../model/pool/packing.js';
import { newSlotsState, slotsStatusOf } from '../model/slots/state.js';
import { continueAsNew } from './loop/history-limit.js';
import { ReconcileLoop } from './loop/loop.js';
import { slotsStatusQuery } from './messages.js';
import { setResetHandler } from './resets.js';

/** Grants the slots of the cluster's budgets. A pool starts it with its first claim, and it ends when none has one. */
export async function clusterSlots(
  options?: { continueAsNewAfterEvents?: number },
  carried?: Uint8Array,
): Promise<void> {
  const loop = new ReconcileLoop('reconcileSlots');
  const { workflowId, firstExecutionRunId: runId, continuedFromExecutionRunId } = workflowInfo();
  if (carried && continuedFromExecutionRunId) loop.resume(unpack(carried));
  else loop.events.push({ kind: 'started', manifest: undefined, options, workflowId, runId });
  setDefaultSignalHandler((name, payload) => loop.events.push({ kind: 'signal', name, payload }));
  setHandler(slotsStatusQuery, () => slotsStatusOf({ ...newSlotsState(runId), ...loop.state }));
  setResetHandler(() => loop.events.pushRequest({ kind: 'reset' }));
  const scope = CancellationScope.current();
  scope.cancelRequested.catch(() => loop.events.pushRequest({ kind: 'cancelled' }));

  for (;;) {
    const exit = await CancellationScope.nonCancellable(() => loop.run(options?.continueAsNewAfterEvents));
    if (scope.consideredCancelled) return;
    if (exit.kind === 'continueAsNew')
      return continueAsNew<typeof clusterSlots>(options, pack({ ...loop.state, events: loop.events.peek() }));
    // A claim may have come since the decision to end.
    if (loop.events.isEmpty) return;
  }
}
