import type { Cause, Reason } from '../status/status.js';
import type { PoolState } from './state.js';

/** The failures that the pool finds for itself. A node's workflow reports the others. */
export const FOUND_BY_POOL: readonly Reason[] = ['Relapsed', 'Reverted', 'Deleted'];

export interface NodeFailure extends Pick<Cause, 'reason' | 'message'> {
  node: string;
}

/** The failures that stand. A key stays the same for as long as its failure does. */
export function failuresOf({ children, failures }: PoolState): Map<string, NodeFailure> {
  const found = new Map<string, NodeFailure>();
  for (const [node, { phase, wait }] of Object.entries(children)) {
    if (phase !== 'Failed') continue;
    const { reason, message, since } = wait;
    found.set(`${node} ${reason} ${since}`, { node, reason, message });
  }
  for (const { node, id, wait } of failures) {
    const { reason, message } = wait;
    if (FOUND_BY_POOL.includes(reason)) found.set(`${node} ${reason} ${id}`, { node, reason, message });
  }
  return found;
}

/** What is wrong with each node that is failed or suspect. */
export function unhealthyNodesOf(state: PoolState): NodeFailure[] {
  const suspects = Object.entries(state.members).flatMap(([node, { suspect }]) =>
    suspect ? { node, ...suspect.cause } : [],
  );
  const counted = state.failures.map(({ node, wait }) => ({ node, ...wait }));
  const all = [...counted, ...failuresOf(state).values(), ...suspects];
  return [...new Map(all.map(({ node, reason, message }) => [node, { node, reason, message }])).values()];
}
