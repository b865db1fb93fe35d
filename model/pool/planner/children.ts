import { poolOf } from '../../api/bootc-node.js';
import { isFailedNonMember, isOutdated, isRebooting, isWaitingForSlot, NO_ROUND, type Child } from '../child.js';
import { entry, refusalFor } from '../state.js';
import {
  bootedImage,
  hasLeftovers,
  hasStaged,
  isControlPlane,
  isRebootPaused,
  targetAt,
} from '../../node/predicates.js';
import { isTakenOut, whyUnhealthyForQuorum } from '../../node/predicates.js';
import { isUnderBudget } from '../../slots/budgets.js';
import type { Dismissal, Target } from '../../node/orders.js';
import type { NodeView } from '../../kube/cluster.js';
import { amountOf } from '../../api/pool.js';
import type { Draft, Machine } from './draft.js';
import { inCurrentBatch, type FlowState } from './flow.js';
import { headStart } from './head-start.js';
import { stopsGrants, type Holds } from './holds.js';
import type { Candidate } from './membership.js';
import type { Queued } from './order.js';
import { rebootsBefore, SharedBudgets } from './shared-budgets.js';
import { notReadyMembers } from './slots.js';
import { targetOf } from './targets.js';

/** Temporal advises at most this many children for a parent. It bounds the slots too. */
export const MAX_CHILDREN = 1_000;
const MAX_STARTS_PER_PLAN = 200;

function currentTarget(draft: Draft, machine: Machine | undefined): Target | undefined {
  const member = machine && entry(draft.state.members, machine.name);
  return member && targetOf(draft.state, machine, member);
}

/** Nodes that an earlier rollout left out get a child and a slot before any other node is given one. */
export function adoptLeftovers(draft: Draft): void {
  const { state, survey } = draft;
  for (const machine of survey.machines.values()) {
    const { name, node, bootc } = machine;
    if (!hasLeftovers(node, bootc) || draft.child(name) || state.leftCordoned.includes(name)) continue;
    if (refusalFor(state, name)) continue;
    if (!survey.selected.has(name) && (!bootc || poolOf(bootc) !== state.rollout.pool)) continue;
    const target = currentTarget(draft, machine) ?? targetAt(bootedImage(bootc) ?? '');
    draft.apply({ kind: 'start', node: name, uid: node.uid, target, origin: 'leftovers' });
    // No budget has counted a node that is still in service, so it is only released, and then waits for its turn.
    if (!isTakenOut(node, bootc) && isUnderBudget(draft.cluster, node))
      draft.apply({ kind: 'dismiss', child: name, dismissal: 'yield' });
  }
}

/** Ends the children whose nodes are no longer ours to update, and points slot holders at a new target. */
export function reviewChildren(draft: Draft): void {
  for (const [name, child] of draft.children()) {
    const machine = draft.survey.selected.get(name);
    const exists = draft.survey.machines.get(name)?.node.uid === child.uid;
    const isStale = isOutdated(draft.state, child);
    const isSettled = child.round === draft.state.round || child.round === NO_ROUND;
    const target = isStale || child.origin === 'leftovers' ? currentTarget(draft, machine) : child.target;
    const member = entry(draft.state.members, name);
    const isSkipped = member
      ? member.state === 'skipped' && exists
      : entry(draft.state.nonMembers, name)?.state === 'skipped';
    if (isSkipped) dismiss(draft, name, child, 'skip');
    else if (draft.state.aborting) dismiss(draft, name, child, 'abort');
    else if (exists && isFailedNonMember(draft.state, name, child) && isSettled) continue;
    else if (!member || !exists) dismiss(draft, name, child, 'leave');
    else if (!target) dismiss(draft, name, child, 'abort');
    else if (lacksHooks(draft, child)) dismiss(draft, name, child, 'yield');
    else if (isStale && !child.dismissal && (child.slot || child.phase === 'Staging')) {
      draft.apply({ kind: 'retarget', child: name, target });
    }
  }
}

/** A workflow that release 0.1.0 started would reboot its node without these, so it makes way for a new one. */
function lacksHooks({ spec }: Draft, child: Child): boolean {
  return (
    child.ticket === child.legacyTicket &&
    !isRebooting(child) &&
    spec.hooks.some(({ type }) => type === 'pre-reboot' || type === 'release')
  );
}

const FORCE: Record<Dismissal, number> = { yield: 1, leave: 2, abort: 3, skip: 4 };

export function dismiss(draft: Draft, name: string, child: Child, dismissal: Dismissal): void {
  if (FORCE[dismissal] > (child.dismissal ? FORCE[child.dismissal] : 0))
    draft.apply({ kind: 'dismiss', child: name, dismissal });
}

/** A successor takes over a lost child's slot. Without a slot there is nothing to take over. */
export function replaceLostChildren(draft: Draft): void {
  for (const [name, child] of draft.children()) {
    if (child.retryAtMs === undefined) continue;
    if (child.dismissal && !child.slot) draft.apply({ kind: 'drop', child: name });
    else if (child.retryAtMs <= draft.nowMs) draft.apply({ kind: 'restart', child: name });
    else draft.wakeAt(child.retryAtMs);
  }
}

/** Permits the reboot of each drained node that may have one, and sends back the slots of those that may not. */
export function decidePermits(draft: Draft, holds: Holds, flow: FlowState): void {
  for (const [name, child] of draft.children()) {
    if (!child.slot || child.permit || child.dismissal || child.phase === 'Failed') continue;
    if (mayReboot(draft, holds, flow, name, child)) {
      const notAfterMs = child.origin === 'startup' ? undefined : holds.closesAtMs;
      const isHeld = holds.suspicions.length > 0 && !child.retried && child.origin !== 'startup';
      if (child.phase === 'Drained' && child.retryAtMs === undefined && !isHeld && !awaitsPeer(draft, name))
        draft.apply({ kind: 'permit', child: name, notAfterMs });
    } else if (!child.unverified && child.phase !== 'Verifying') {
      dismiss(draft, name, child, 'yield');
    }
  }
}

function mayReboot(draft: Draft, holds: Holds, flow: FlowState, name: string, child: Child): boolean {
  const machine = draft.survey.selected.get(name);
  const member = entry(draft.state.members, name);
  if (!machine || !member || holds.pause.length > 0 || isRebootPaused(machine.node, draft.spec)) return false;
  if (machine.node.retiring) return false;
  if (machine.node.ready && quorumIsAtRisk(draft, machine)) return false;
  // The image that such a node may have changes as the target comes under suspicion.
  if (child.origin === 'startup')
    return child.unverified || currentTarget(draft, machine)?.image === child.target.image;
  if (holds.windowClosed || holds.approvals.length > 0 || (holds.halt && !child.retried)) return false;
  if (awaitsDependency(draft, holds, machine, child)) return false;
  // A drain can take long, so the members that had to be Ready for the grant must be so again for the permit.
  const isOrdered = draft.spec.order === 'OrderedReady' && !draft.isRollback;
  if (machine.node.ready && isOrdered && notReadyMembers(draft).length > 0) return false;
  // A node that is out and not known to be healthy has nothing to gain by waiting for its batch.
  if (child.unverified) return draft.isRollback || draft.state.flow.phase !== 'initialize';
  if (child.phase === 'Drained' && machine.node.ready && SharedBudgets.forPermit(draft, name).conflictOf(name))
    return false;
  return flow.open && inCurrentBatch(draft, { member });
}

/** A dependency holds other nodes at the grant. An adopted node gets no grant, so it is held at the permit. */
function awaitsDependency(draft: Draft, { grantsOnly }: Holds, { node }: Machine, child: Child): boolean {
  if (child.origin !== 'leftovers' || !grantsOnly.some(({ reason }) => reason === 'Dependency')) return false;
  if (!child.unverified || !isControlPlane(node)) return true;
  // It cannot give its slot back, so holding it would deadlock with the control-plane nodes of the dependency.
  return controlPlaneOf(draft).every((peer) => draft.survey.selected.has(peer.name));
}

function controlPlaneOf({ survey }: Draft): Machine[] {
  return [...survey.machines.values()].filter(({ node }) => isControlPlane(node));
}

/** A control-plane node that is NotReady is rolled back however its peers are. Its etcd may still serve, so it takes turns. */
function awaitsPeer(draft: Draft, name: string): boolean {
  const node = draft.survey.machines.get(name)?.node;
  if (!node || node.ready || !isControlPlane(node)) return false;
  return controlPlaneOf(draft).some((peer) => peer.name !== name && rebootsBefore(draft, peer.node, name));
}

/** A peer may have gone down since the grant, and an adopted node had no grant. */
function quorumIsAtRisk(draft: Draft, { name, node }: Machine): boolean {
  if (!isControlPlane(node)) return false;
  const isDown = (peer: NodeView): boolean =>
    !!whyUnhealthyForQuorum(draft.cluster, peer) || rebootsBefore(draft, peer, name);
  return controlPlaneOf(draft).some((peer) => peer.name !== name && isDown(peer.node));
}

/** A node with the startup taint has run no workload yet, so only the quorum can hold it. */
export function startTaintedNodes(draft: Draft, holds: Holds, tainted: readonly Candidate[]): void {
  if (holds.pause.length > 0) return;
  const { clusterSlots } = draft;
  const waiting = tainted.filter(({ name, canStart }) => canStart && !draft.child(name));
  clusterSlots.expect(waiting);
  clusterSlots.want(
    waiting.filter((each) => clusterSlots.needsGrant(each)),
    (alike) => alike.slice(0, 1),
  );
  for (const machine of waiting.slice(0, MAX_STARTS_PER_PLAN)) {
    const { name, node, target } = machine;
    if (!target || clusterSlots.whyNot(machine)) continue;
    clusterSlots.take(machine);
    draft.apply({ kind: 'start', node: name, uid: node.uid, target, origin: 'startup' });
  }
}

/** Keeps the head of the queue staged, so that a slot need not wait for a pull. */
export function stageAhead(draft: Draft, holds: Holds, flow: FlowState, queue: readonly Queued[]): void {
  const { state } = draft;
  if (!draft.isRollback && (!state.consent.image || state.flow.phase === 'initialize')) return;
  // In a halt, only a Node that has registered again gets a daemon, whose report can clear its failure.
  const mayStage = (name: string): boolean => !holds.halt || state.failures.some(({ node }) => node === name);
  const startable = queue.filter(({ name, canStart }) => canStart && (draft.isRollback || mayStage(name)));
  const due = startable.filter((queued) => inCurrentBatch(draft, queued));
  const wanted = [...due, ...startable.filter((queued) => !inCurrentBatch(draft, queued))].slice(0, MAX_CHILDREN);
  const children = draft.children();
  const pulling = children.filter(([, child]) => child.phase === 'Staging' && !child.slot).length;
  let pulls = Math.min(MAX_STARTS_PER_PLAN, amountOf(draft.spec.maxStaging, draft.survey.selected.size) - pulling);
  let seats = MAX_CHILDREN - children.length;
  let isCrowded = false;
  const firstWave = flow.open && stopsGrants(holds).length === 0 ? headStart(draft, due) : undefined;
  for (const { name, node, bootc, target } of firstWave ?? wanted) {
    if (pulls <= 0 || !target) break;
    // A pull competes with etcd for the disk.
    if (isControlPlane(node) && controlPlaneOf(draft).some((peer) => draft.child(peer.name)?.phase === 'Staging'))
      continue;
    const child = draft.child(name);
    if (child) {
      const isStale = isOutdated(state, child) || !hasStaged(bootc, child.target);
      if (!isWaitingForSlot(child) || child.dismissal || !isStale) continue;
      draft.apply({ kind: 'retarget', child: name, target });
      pulls--;
    } else if (seats-- > 0) {
      draft.apply({ kind: 'start', node: name, uid: node.uid, target });
      pulls--;
    } else {
      isCrowded = true;
    }
  }
  if (isCrowded) makeRoom(draft, new Set(wanted.map(({ name }) => name)));
}

/** Children that cannot get a slot must not crowd out those that can. */
function makeRoom(draft: Draft, wanted: ReadonlySet<string>): void {
  for (const [name, child] of draft.children())
    if (!child.slot && !wanted.has(name)) dismiss(draft, name, child, 'yield');
}
