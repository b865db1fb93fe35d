import { nodeSettingsOf, type Inheritance, type Orders } from '../node/orders.js';
import { hasTriedTarget, isStranded, type Child, type PoolState } from './state.js';

/** What a child is told, worked out from the state alone. */

export function ordersFor({ rollout, pool }: PoolState, child: Child): Orders {
  const { ticket, sequence, goal, target, slot, permit, dismissal } = child;
  const settings = nodeSettingsOf(pool);
  return { rolloutId: rollout.id, ticket, sequence, goal, target, slot, permit, dismissal, settings };
}

export function inheritanceOf(state: PoolState, name: string, child: Child): Inheritance | undefined {
  const { origin, permit, drained, phase, wait, unproven, round } = child;
  if (!unproven) return undefined;
  const isExpectedOnTarget = round === state.round && hasTriedTarget(child);
  return {
    leftovers: origin === 'leftovers',
    permitted: permit && drained?.baseline,
    failure: phase === 'Failed' ? { reason: wait.reason, message: wait.message } : undefined,
    isOnlySeenOut: isStranded(state, name, child) && !isExpectedOnTarget,
  };
}
