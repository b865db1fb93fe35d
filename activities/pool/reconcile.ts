import type { Decision, ReconcileInput } from '../../model/pool/effects.js';
import { readStart } from '../../model/pool/input.js';
import { migrate } from '../../model/pool/migrate.js';
import { pack } from '../../model/pool/packing.js';
import { diff } from '../../model/pool/patch.js';
import { reconcile as decide } from '../../model/pool/reconcile.js';
import { newPoolState, type PoolState } from '../../model/pool/state.js';
import type { Services } from '../services.js';
import { observe } from './observe.js';

/** A decision stays readable in Temporal Web unless it is larger than this, as a rollback of thousands of nodes is. */
const PACK_ABOVE_BYTES = 64 * 1024;

/**
 * A local activity, so only its answer enters the history, and a replay reads that instead of deciding again. A call
 * that a replay left unanswered comes with no input, and the workflow asks again.
 */
export async function reconcile(
  services: Services,
  input: ReconcileInput | undefined,
): Promise<Decision | Uint8Array | undefined> {
  if (!input) return undefined;
  const [first] = input.events;
  let state: PoolState;
  if (first?.kind === 'started') {
    const start = readStart(first.manifest, first.options, first.workflowId);
    const { failure } = start;
    if (failure) {
      // An update can come with the start, and the workflow does not end before it has an answer.
      const updates = input.events.filter((event) => event.kind === 'update');
      return { effects: updates.map(({ id }) => ({ kind: 'reply', id, failure })), next: { kind: 'fail', failure } };
    }
    const rollout = { pool: start.pool.metadata.name, id: first.runId, clusterUid: '' };
    state = newPoolState(start.pool, rollout, start.options, input.nowMs);
  } else {
    state = migrate(structuredClone(input.state));
  }
  const { effects, next } = await decide(state, input, () => observe(services, state));
  const decision = { patch: diff(input.state, state) as object | undefined, effects, next };
  return JSON.stringify(decision).length > PACK_ABOVE_BYTES ? pack(decision) : decision;
}
