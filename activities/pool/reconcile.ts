import type { Decision, ReconcileCall, RecordedDecision, Rejection } from '../../model/pool/effects.js';
import { firstState } from '../../model/pool/input.js';
import { migrate } from '../../model/pool/migrate.js';
import { pack } from '../../model/pool/packing.js';
import { diff } from '../../model/pool/patch.js';
import { reconcile as decide } from '../../model/pool/reconcile.js';
import type { Services } from '../services.js';
import { observe } from './observe.js';
import { repeatCancellation } from './resets.js';

/** A decision stays readable in Temporal Web unless it is larger than this, as a rollback of thousands of nodes is. */
const PACK_ABOVE_BYTES = 64 * 1024;

/**
 * A local activity, so only its answer enters the history, and a replay reads that instead of deciding again. A call
 * that a replay left unanswered comes with no input, and the workflow asks again.
 */
export async function reconcile(
  services: Services,
  input: ReconcileCall | undefined,
): Promise<RecordedDecision | Uint8Array | undefined> {
  if (!input) return undefined;
  const [first] = input.events;
  const state = first?.kind === 'started' ? firstState(first, input.nowMs) : migrate(structuredClone(input.state));
  return decisionFor(services, input, state, (known) => decide(known, input, () => observe(services, known)));
}

/** Lets `decide` change the state, and turns that into what the workflow records. */
export async function decisionFor<State extends { version: number }>(
  services: Services,
  input: ReconcileCall,
  state: State | Rejection,
  decide: (state: State) => Promise<Decision> | Decision,
): Promise<RecordedDecision | Uint8Array> {
  if (!('version' in state)) {
    // An update can come with the start, and the workflow does not end before it has an answer.
    const updates = input.events.filter((event) => event.kind === 'update');
    const effects = updates.map(({ id }) => ({ kind: 'reply' as const, id, failure: state }));
    return { effects, next: { kind: 'fail', failure: state }, seen: input.seen };
  }
  if (input.events.some(({ kind }) => kind === 'reset') && (await repeatCancellation(services.temporal)))
    input.events.push({ kind: 'cancelled' });
  const { effects, next } = await decide(state);
  const decision = { patch: diff(input.state, state) as object | undefined, effects, next, seen: input.seen };
  return JSON.stringify(decision).length > PACK_ABOVE_BYTES ? pack(decision) : decision;
}
