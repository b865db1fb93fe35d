import { reportIsCurrent } from '../../api/bootc-node.js';
import { blockerAmong } from '../../kube/drain.js';
import { maintenanceOf } from '../../kube/maintenance.js';
import { runsImage } from '../evidence.js';
import { entry, refusalFor, shortId, type Member } from '../state.js';
import { STAGING_FAILURES } from '../reports.js';
import { MANAGED_LABEL } from '../../api/names.js';
import { bootedImage, hasLeftovers, hasStaged, isAtRest, isRebootPaused, runsTarget } from '../../node/predicates.js';
import type { Target } from '../../node/orders.js';
import { variantOf, whyNoTarget } from '../../node/target.js';
import type { Cause } from '../../status/status.js';
import type { Draft, Machine } from './draft.js';
import { isStartingUp, targetOf } from './targets.js';

/** A member that still has to reach its target. */
export interface Candidate extends Machine {
  member: Member;
  target?: Target;
  /** The node itself is fit to start. A pause, the budget or its batch may still hold it. */
  canStart: boolean;
}

/** Brings the list of members up to date. */
export function reviewMembership(draft: Draft): void {
  const { state, survey } = draft;
  for (const name of Object.keys(state.members)) {
    const machine = survey.machines.get(name);
    const deleted = !machine || shortId(machine.node.uid) !== state.members[name]?.id;
    if (deleted || !survey.selected.has(name)) draft.apply({ kind: 'forget', member: name, deleted });
  }
  const admitted = [...survey.selected.values()]
    .filter(({ name }) => !entry(state.members, name))
    .slice(0, draft.isRollback ? undefined : state.lateSeats);
  if (admitted.length > 0 || state.lateSeats === undefined)
    draft.apply({ kind: 'admit', nodes: admitted.map(({ name, node }) => [name, shortId(node.uid)]) });
}

/** Compares each member with its target. */
export function reviewMembers(draft: Draft): Candidate[] {
  const { state } = draft;
  const marks: Record<Member['state'], string[]> = { pending: [], done: [], skipped: [] };
  const candidates: Candidate[] = [];
  for (const machine of draft.survey.selected.values()) {
    const member = entry(state.members, machine.name);
    if (!member || member.state === 'skipped') continue;
    const target = targetOf(state, machine, member);
    const found = draft.child(machine.name) ? member.state : stateOf(draft, machine, member, target);
    if (found !== member.state) marks[found].push(machine.name);
    if (found === 'skipped' && member.updated) noteReverted(draft, machine);
    if (found !== 'pending') continue;
    // The fields are listed because a spread costs ten times as much, and this runs for every node in every plan.
    const { name, node, bootc } = machine;
    candidates.push({ name, node, bootc, member, target, canStart: canStart(draft, machine, member, target) });
  }
  for (const mark of ['pending', 'done', 'skipped'] as const) {
    if (marks[mark].length > 0) draft.apply({ kind: 'mark', nodes: marks[mark], state: mark });
  }
  return candidates;
}

function stateOf(draft: Draft, machine: Machine, member: Member, target: Target | undefined): Member['state'] {
  const { node, bootc } = machine;
  if (isStartingUp(draft.state, machine)) return 'pending';
  if (draft.isRollback && runsImage(draft.state, machine)) return 'pending';
  if (!target) return draft.isRollback && member.from === undefined ? 'done' : 'pending';
  if (!bootc || !(MANAGED_LABEL in node.labels)) return 'pending';
  if (member.state === 'pending') {
    return runsTarget(bootc, target) && isAtRest(bootc) && !hasLeftovers(node, bootc) ? 'done' : 'pending';
  }
  if (draft.isRollback) return 'done';
  // A person or the host itself rolled it back, probably to get away from the image, so it is not updated again.
  const left = bootc.status?.booted && !runsTarget(bootc, { ...target, rebootId: undefined });
  return left && reportIsCurrent(bootc) && !hasLeftovers(node, bootc) ? 'skipped' : 'done';
}

function noteReverted(draft: Draft, { name, bootc }: Machine): void {
  const message = `It was updated, and now runs ${bootedImage(bootc)}.`;
  draft.apply({ kind: 'relapse', member: name, cause: { reason: 'Reverted', message } });
}

function canStart(draft: Draft, machine: Machine, member: Member, target: Target | undefined): boolean {
  // A rollback has nothing to do for a node that was never changed. Its child is on its way out.
  if (draft.isRollback && !target && draft.child(machine.name)) return false;
  const cause = draft.child(machine.name)?.slot ? undefined : whyNodeCannotStart(draft, machine, target);
  if (cause?.message !== member.blocked?.message) draft.apply({ kind: 'block', member: machine.name, cause });
  if (draft.isRollback && draft.state.leftCordoned.includes(machine.name)) return false;
  const { backOff } = member;
  if (cause || !backOff) return !cause;
  if (STAGING_FAILURES.includes(backOff.wait.reason) && target) {
    if (!hasStaged(machine.bootc, target) && !runsTarget(machine.bootc, target)) return false;
    draft.apply({ kind: 'endBackOff', member: machine.name });
    return true;
  }
  draft.wakeAt(backOff.retryAtMs);
  return (backOff.retryAtMs ?? Infinity) <= draft.nowMs;
}

/** Whether a node that is put off will be tried again unasked. A rollback waits for those, and ends without the others. */
export function willBeRetried({ member, node }: Candidate): boolean {
  if (!member.blocked) return member.backOff?.retryAtMs !== undefined;
  const { reason } = member.blocked;
  return reason === 'BlockingPod' || ((reason === 'Retiring' || reason === 'Maintenance') && node.ready);
}

/** Whatever this reads of the cluster must also be in `facts.ts`, or nothing wakes the planner when it clears. */
function whyNodeCannotStart(draft: Draft, machine: Machine, target: Target | undefined): Cause | undefined {
  const { name, node } = machine;
  const { spec } = draft;
  if (node.retiring) return { reason: 'Retiring', message: 'It is being deleted, scaled down or preempted.' };
  if (!target) return whyNoImage(draft, machine);
  const maintenance = maintenanceOf(draft.cluster.leases.get(name), draft.nowMs);
  if (maintenance) return maintenance;
  const refusal = isStartingUp(draft.state, machine) && refusalFor(draft.state, name);
  if (refusal) return { reason: 'ApiRefused', message: refusal };
  // A bad image is the likeliest reason for NotReady in a rollback, and the daemon may still be there.
  if (!node.ready && !target.isRollback) return { reason: 'NotReady', message: 'The node is not Ready.' };
  if (isRebootPaused(node, spec))
    return { reason: 'NodePaused', message: `It has ${spec.annotationPrefix}reboot-paused=true.` };
  return spec.blockingPods.length > 0 ? blockerAmong(draft.cluster.podsOn(name), spec.blockingPods) : undefined;
}

function whyNoImage({ state, isRollback }: Draft, machine: Machine): Cause {
  const noImage = (message: string): Cause => ({ reason: 'NoImage', message });
  if (isStartingUp(state, machine)) return noImage('It has the startup taint, and no image is approved for it yet.');
  if (isRollback)
    return { reason: 'NoPreviousImage', message: 'It runs the rejected image, and no earlier one is known.' };
  if (!state.image) return noImage('No daemon has reported its image. Roll an image out to the pool first.');
  return noImage(whyNoTarget(state.image, machine.node.architecture, variantOf(machine, state)));
}
