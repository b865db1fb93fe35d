import { nodeSettingsOf, type Inheritance, type Orders } from '../orders.js';
import { hasTriedTarget, isStranded, type Child, type Ledger } from './ledger.js';

/** What a child is told, worked out from the ledger alone. */

export function ordersFor({ rollout, pool }: Ledger, child: Child): Orders {
  const { ticket, sequence, goal, target, slot, permit, dismissal } = child;
  const settings = nodeSettingsOf(pool);
  return { rolloutId: rollout.id, ticket, sequence, goal, target, slot, permit, dismissal, settings };
}

export function inheritanceOf(ledger: Ledger, name: string, child: Child): Inheritance | undefined {
  const { origin, permit, drained, phase, wait, unproven, round } = child;
  if (!unproven) return undefined;
  const isExpectedOnTarget = round === ledger.round && hasTriedTarget(child);
  return {
    leftovers: origin === 'leftovers',
    permitted: permit && drained?.baseline,
    failure: phase === 'Failed' ? { reason: wait.reason, message: wait.message } : undefined,
    isOnlySeenOut: isStranded(ledger, name, child) && !isExpectedOnTarget,
  };
}
