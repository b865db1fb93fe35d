import { patched, setDefaultSignalHandler, setHandler, workflowInfo } from '@temporalio/workflow';
import { REPORT_SIGNAL } from '../model/api/names.js';
import type { RolloutOptions } from '../model/api/requests.js';
import { REQUEST_NAMES } from '../model/api/schema/request.js';
import { firstState, readUpdate } from '../model/pool/input.js';
import { migrate } from '../model/pool/migrate.js';
import { unpack } from '../model/pool/packing.js';
import type { PoolState } from '../model/pool/state.js';
import { poolDetails } from '../model/status/details.js';
import type { RolloutSummary } from '../model/status/status.js';
import { briefOf, memberStatusOf, statusOf } from '../model/status/views.js';
import { continueAsNew } from './loop/history-limit.js';
import { failureOf, ReconcileLoop } from './loop/loop.js';
import { memberQuery, requestSignal, specQuery, statusQuery, updateSpecUpdate } from './messages.js';
import * as legacy from './legacy/index.js';
import { showDetails } from './visibility.js';

/** Rolls one pool. `carried` comes only from the run before this one. */
export async function poolRollout(
  manifest: unknown,
  options?: RolloutOptions,
  carried?: Uint8Array,
): Promise<RolloutSummary> {
  const loop = new ReconcileLoop();
  const { workflowId, firstExecutionRunId: runId, continuedFromExecutionRunId } = workflowInfo();
  const started = { kind: 'started', manifest, options, workflowId, runId } as const;
  const currentState = (): PoolState => {
    // A query or an update can arrive before the first decision has been recorded.
    const state = 'version' in loop.state ? migrate(loop.state) : firstState(started, Date.now());
    if ('version' in state) return state;
    throw failureOf(state);
  };
  if (!patched('reconcile-loop')) {
    // The code of 0.1.0 refuses a manifest before it sets a handler.
    setHandler(statusQuery, () => statusOf(currentState()));
    const result = await legacy.poolRollout([manifest, options, carried], {
      validate,
      update: loop.update.bind(loop),
    });
    if (!('version' in result)) return result;
    loop.resume(result);
  } else if (carried && continuedFromExecutionRunId) {
    loop.resume(unpack(carried));
  } else {
    loop.events.push(started);
  }
  attachHandlers(loop, currentState);
  const { continueAsNewAfterEvents } = options ?? {};
  const next = await loop.runToEnd(continueAsNewAfterEvents, () =>
    showDetails(() => poolDetails(statusOf(migrate(loop.state)))),
  );
  if (!next) return (loop.state as { result: RolloutSummary }).result;
  return continueAsNew<typeof poolRollout>(next.manifest, { continueAsNewAfterEvents }, next.carried);
}

/** Queries and validators record no commands and are not replayed, so they use today's model directly. */
function attachHandlers(loop: ReconcileLoop, state: () => PoolState): void {
  const receive = (name: string, payload: unknown): void =>
    loop.events[name === REPORT_SIGNAL ? 'push' : 'pushRequest']({ kind: 'signal', name, payload });
  // This one is first, so that signals which are waiting keep their order.
  setDefaultSignalHandler(receive);
  // The names are for the list in Temporal Web, and replace the handlers of a released run.
  for (const name of [...REQUEST_NAMES, REPORT_SIGNAL])
    setHandler(requestSignal(name), (payload) => receive(name, payload));
  setHandler(statusQuery, () => statusOf(state()));
  setHandler(memberQuery, (node) => memberStatusOf(state(), String(node)) ?? null);
  setHandler(specQuery, () => briefOf(state()));
  setHandler(updateSpecUpdate, (manifest, options) => loop.update(manifest, options), {
    validator(manifest: unknown, options?: unknown) {
      const { closing, aborting } = state();
      validate(manifest, options, aborting || closing !== undefined);
    },
  });
}

function validate(manifest: unknown, options: unknown, isEnding: boolean): void {
  const { failure } = readUpdate(manifest, options, workflowInfo().workflowId, isEnding);
  if (failure) throw failureOf(failure);
}
