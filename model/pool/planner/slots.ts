import type { NodeView } from '../../kube/cluster.js';
import { isOutdated, isFailedInSlot } from '../child.js';
import { entry, refusalFor } from '../state.js';
import { hasStaged } from '../../node/predicates.js';
import { MAX_NODES_IN_WAIT, type Cause } from '../../status/status.js';
import { listSome } from '../../text/text.js';
import { bestAmong, Contention } from './contention.js';
import type { Draft, Machine } from './draft.js';
import { slotLimit } from './holds.js';
import { zoneOf, type Queued } from './order.js';
import { SharedBudgets } from './shared-budgets.js';
import { isStartingUp } from './targets.js';

/** A slot waits this long for a better node to finish staging, so that a quick pull does not decide the order. */
const STAGING_WAIT_MS = 10_000;
/** How many nodes `Fastest` compares for each slot. */
export const LOOKAHEAD = 100;
const CAUSED_BY_ANOTHER_NODE: readonly Cause['reason'][] = ['WouldStrand', 'DrainDeadlock'];

/** Members that are out of service for reasons of their own. */
function unavailableMembers(draft: Draft): string[] {
  const { spec } = draft;
  const notReady = spec.countAsUnavailable.includes('NotReady');
  const cordoned = spec.countAsUnavailable.includes('Cordoned');
  // A node whose slot label could not be removed gets no traffic from load balancers.
  const isLeftOut = ({ name, ours }: NodeView): boolean =>
    ours.cordon || (ours.slot && !!refusalFor(draft.state, name));
  return membersThat(draft, ({ node }) => (notReady && !node.ready) || (cordoned && node.cordoned) || isLeftOut(node));
}

export function notReadyMembers(draft: Draft): string[] {
  return membersThat(draft, ({ node }) => !node.ready);
}

function membersThat(draft: Draft, test: (machine: Machine) => boolean): string[] {
  const { state } = draft;
  const counts = (machine: Machine): boolean =>
    test(machine) && entry(state.members, machine.name)?.state !== 'skipped' && !isStartingUp(state, machine);
  return [...draft.survey.selected.values()].filter(counts).map(({ name }) => name);
}

export interface Grants {
  /** Why a node that is due could not have a slot. */
  whyNoSlot?: Cause;
  /** A node could have one, and has only to finish staging. */
  expecting: boolean;
}

/** Hands out the free slots among `due`, which is in queue order. */
export function grantSlots(draft: Draft, due: readonly Queued[]): Grants {
  const limit = slotLimit(draft);
  const refuse = (whyNoSlot: Cause): Grants => ({ whyNoSlot, expecting: false });
  if (due.length === 0) return { expecting: false };
  if (limit === 0) {
    return refuse({
      reason: 'NoBudget',
      message: `maxUnavailable is 0. Waiting: ${listSome(due.map(({ name }) => name))}.`,
    });
  }
  if (draft.spec.order === 'OrderedReady' && !draft.isRollback) {
    const notReady = notReadyMembers(draft);
    const message = `OrderedReady waits for ${listSome(notReady)} to be Ready.`;
    if (notReady.length > 0) return refuse({ reason: 'MemberNotReady', message });
  }
  draft.clusterSlots.expect(due);
  const round = new GrantRound(draft, limit);
  for (const tier of new Set(due.map((queued) => queued.tier))) {
    if (!round.serve(due.filter((queued) => queued.tier === tier))) break;
  }
  round.askForMore();
  return { whyNoSlot: round.whyNoSlot, expecting: round.expecting };
}

class GrantRound {
  whyNoSlot?: Cause;
  expecting = false;
  /** Every node that is out, or that has a slot kept for it. */
  private readonly out: Set<string>;
  private readonly zones: Set<string>;
  /** Staged nodes for which the cluster's budgets have to be asked. */
  private readonly ungranted = new Set<Queued>();
  private readonly sharedBudgets: SharedBudgets;
  private contention?: Contention;
  /** Whether the pool has a node out that will come back by itself. */
  private isUnderWay: boolean;

  constructor(
    private readonly draft: Draft,
    private readonly limit: number,
  ) {
    const { machines } = draft.survey;
    const holders = draft.holders();
    this.sharedBudgets = SharedBudgets.forGrants(draft);
    this.isUnderWay = holders.some(([, child]) => !isFailedInSlot(child));
    // A node that was given up on is still out when it has left the pool.
    const abandoned = draft.state.leftCordoned.filter(
      (name) => !draft.survey.selected.has(name) && machines.get(name)?.node.ours.cordon,
    );
    this.out = new Set([...holders.map(([name]) => name), ...unavailableMembers(draft), ...abandoned]);
    // A node that has failed in a rollback may never recover, so it must not keep the other zones waiting.
    const zoned = holders.filter(([, child]) => !(draft.isRollback && isFailedInSlot(child)));
    this.zones = new Set(zoned.flatMap(([name]) => machines.get(name) ?? []).map((machine) => zoneOf(draft, machine)));
  }

  /** True if nodes of the next tier may follow. */
  serve(tier: readonly Queued[]): boolean {
    // Rolling back a node that is down already takes nothing more out, so nothing can stop it.
    const down = tier.filter(({ node }) => this.draft.isRollback && !node.ready);
    if (down.length > 0) {
      for (const queued of down) if (this.isStaged(queued) || this.isWorthWaitingFor(queued)) this.occupy(queued);
      this.expecting = true;
      return true;
    }

    const [zone = tier[0]?.zone, ...otherZones] = this.zones;
    const remaining = otherZones.length > 0 ? [] : tier.filter((queued) => queued.zone === zone);
    const isWholeTier = remaining.length === tier.length;
    while (remaining.length > 0) {
      const choice = this.choose(remaining);
      if (!choice) return false;
      remaining.splice(remaining.indexOf(choice), 1);
      this.occupy(choice);
    }
    return isWholeTier;
  }

  /** Asks the cluster's budgets for as many nodes as the pool still has room for. */
  askForMore(): void {
    const { draft, out } = this;
    draft.clusterSlots.want([...this.ungranted], (alike) => {
      const fitting = alike.slice(0, LOOKAHEAD).filter((queued) => !this.conflictOf(queued));
      // One that is out already, as by someone's cordon, needs no room.
      return [
        ...new Set([
          ...bestAmong(draft, fitting, Math.max(0, this.limit - out.size)),
          ...fitting.filter(({ name }) => out.has(name)),
        ]),
      ];
    });
  }

  private choose(remaining: readonly Queued[]): Queued | undefined {
    const { order } = this.draft.spec;
    if (order === 'OrderedReady') return remaining.slice(0, 1).find((queued) => this.fits(queued));
    let best: { queued: Queued; cost: number } | undefined;
    let compared = 0;
    for (const queued of remaining) {
      // In a large pool most nodes have no child yet, and all that they could show is known by now.
      if (this.expecting && !this.draft.child(queued.name)) continue;
      if (!this.fits(queued)) continue;
      const isStaged = this.isStaged(queued);
      if (!isStaged && !this.isWorthWaitingFor(queued)) continue;
      if (order === 'Name') return queued;
      this.contention ??= new Contention(this.draft, remaining.slice(0, LOOKAHEAD));
      const cost = this.contention.costOf(queued.name) + (isStaged ? 0 : 0.1);
      if (!best || cost < best.cost) best = { queued, cost };
      if (cost === 0 || ++compared === LOOKAHEAD) break;
    }
    return best?.queued;
  }

  /** Notes why it gets no slot, or else that a grant can be expected. */
  private fits(queued: Queued): boolean {
    const { name } = queued;
    if (this.out.size + (this.out.has(name) ? 0 : 1) > this.limit) {
      this.whyNoSlot ??= {
        reason: 'BudgetFull',
        message: `maxUnavailable is ${this.limit}, and these are out: ${listSome([...this.out])}.`,
        nodes: [...this.out].slice(0, MAX_NODES_IN_WAIT),
      };
      return false;
    }
    // It is asked for once it is staged.
    if (this.draft.clusterSlots.needsGrant(queued) && !this.isStaged(queued)) {
      this.expecting = true;
      return false;
    }
    const conflict = this.conflictOf(queued) ?? this.whyNotInCluster(queued);
    this.whyNoSlot ??= conflict;
    this.expecting ||= !conflict;
    return !conflict;
  }

  /** Why it cannot go together with the nodes that are out. */
  private conflictOf({ name, member }: Queued): Cause | undefined {
    const lastTry = member.backOff?.wait;
    // Nodes that were in each other's way would be so again if they were tried together.
    if (this.isUnderWay && lastTry && CAUSED_BY_ANOTHER_NODE.includes(lastTry.reason)) return lastTry;
    return this.sharedBudgets.conflictOf(name);
  }

  private whyNotInCluster(queued: Queued): Cause | undefined {
    const { clusterSlots } = this.draft;
    if (clusterSlots.needsGrant(queued)) this.ungranted.add(queued);
    return clusterSlots.whyNot(queued);
  }

  private isStaged({ name, bootc }: Queued): boolean {
    const child = this.draft.child(name);
    if (child?.phase !== 'Staged' || child.dismissal || child.retryAtMs !== undefined) return false;
    return !isOutdated(this.draft.state, child) && hasStaged(bootc, child.target);
  }

  private isWorthWaitingFor({ name }: Queued): boolean {
    const child = this.draft.child(name);
    return child?.wait.reason === 'Staging' && Date.parse(child.wait.since) + STAGING_WAIT_MS > this.draft.nowMs;
  }

  /** Grants the slot, or keeps it for a node that is nearly staged. */
  private occupy(queued: Queued): void {
    const { draft } = this;
    const { name, node, zone } = queued;
    if (this.isStaged(queued)) draft.apply({ kind: 'grant', child: name });
    else draft.wakeAt(Date.parse(draft.child(name)?.wait.since ?? '') + STAGING_WAIT_MS);
    this.out.add(name);
    this.isUnderWay = true;
    if (node.ready) this.zones.add(zone);
    draft.clusterSlots.take(queued);
    this.sharedBudgets.claim(name);
    this.contention?.claim(name);
  }
}
