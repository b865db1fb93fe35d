import type { PodView } from '../../kube/cluster.js';
import {
  isServing,
  isUnhealthy,
  replicaOf,
  revisionOf,
  unhealthyWorkloads,
  type Replicas,
} from '../../kube/workloads.js';
import type { Cause } from '../../status/status.js';
import { listSome, plural } from '../../text/text.js';
import { graceMsOf, haltForLosses, inconclusive, isEvidence, isOutage, isHealthy, judgeWorkload } from '../evidence.js';
import { runsImage, symptomOf } from '../evidence.js';
import { isSame } from '../patch.js';
import { entry, shortId, type Halt, type Member, type Suspicion } from '../state.js';
import type { Draft, Machine } from './draft.js';

/** Raises and drops suspicions, and turns them into failures once their grace is over. */

const MAX_SUSPECT_WORKLOADS = 20;
const MAX_REMEMBERED_WORKLOADS = 2_000;
/** A pod in a crash loop can be Ready for a moment after each restart. */
const STABLE_AFTER_CRASH_MS = 30_000;
const FIRST_LOOK_MS = 1_000;

export function updatedMachines({ state, survey }: Draft): Machine[] {
  return [...survey.selected.values()].filter(({ name, node }) => isEvidence(entry(state.members, name), node));
}

/** Whether this rollout has left the node alone, and it is not on the image. It need not be a member. */
function isUnchanged({ state }: Draft, machine: Machine): boolean {
  return entry(state.members, machine.name)?.from === undefined && !runsImage(state, machine);
}

/** Call before the members are brought up to date, which forgets those that are gone. */
export function reviewLosses(draft: Draft): void {
  const { members, aborting, lost = [] } = draft.state;
  const isRemoved = (name: string, node = draft.survey.machines.get(name)?.node): boolean =>
    !node || node.retiring || shortId(node.uid) !== members[name]?.id;
  const more = Object.keys(members).filter((name) => members[name]?.suspect && isRemoved(name));
  if (aborting || more.length === 0) return;
  const nodes = [...lost, ...more];
  const halt = haltForLosses(nodes, updatedMachines(draft));
  draft.apply({ kind: 'noteLost', nodes: halt ? [] : nodes });
  if (halt && !draft.state.halt) draft.apply({ kind: 'halt', cause: halt });
}

export function reviewNodes(draft: Draft): void {
  const { state, survey } = draft;
  let outage: boolean | undefined;
  const isExplained = (): boolean =>
    (outage ??= isOutage(
      updatedMachines(draft),
      [...survey.machines.values()].filter((each) => isUnchanged(draft, each)),
    ));
  for (const machine of survey.selected.values()) {
    const member = entry(state.members, machine.name);
    if (!member?.updated && !member?.suspect) continue;
    const suspicion = member.state === 'done' ? reviewNode(draft, machine, member, isExplained) : undefined;
    if (!isSame(suspicion, member.suspect)) draft.apply({ kind: 'suspect', member: machine.name, suspicion });
  }
  for (const { node, wait } of state.failures) {
    const [machine, member] = [survey.selected.get(node), entry(state.members, node)];
    // A replacement that we had to update is another machine, and clears nothing.
    const isBack = wait.reason === 'Deleted' && member?.state === 'done' && member.from === undefined;
    if (isBack && machine && isHealthy(machine) && !draft.isRollback) draft.apply({ kind: 'return', member: node });
  }
}

function reviewNode(draft: Draft, machine: Machine, member: Member, isExplained: () => boolean): Suspicion | undefined {
  const { name, node } = machine;
  const symptom = symptomOf(machine);
  if (draft.state.failures.some((failure) => failure.node === name && failure.id === member.id)) {
    // Only a recovery ends a failure. Auto-repair also marks a node for removal.
    if (!symptom) draft.apply({ kind: 'relapse', member: name });
    return undefined;
  }
  if (!symptom || !isEvidence(member, node)) return undefined;
  const cause: Cause = { reason: 'NodeSuspect', message: `It was updated, and now ${symptom}` };
  const suspicion = { cause, sinceMs: member.suspect?.sinceMs ?? draft.nowMs };
  if (!isOverdue(draft, suspicion)) return suspicion;
  const relapse: Cause = { ...cause, reason: 'Relapsed' };
  const inOutage = inconclusive({ ...relapse, message: `${cause.message} So are others, so it may be an outage.` });
  draft.apply({ kind: 'relapse', member: name, cause: !node.ready && isExplained() ? inOutage : relapse });
  return undefined;
}

function isOverdue(draft: Draft, { sinceMs }: Suspicion): boolean {
  if (sinceMs === undefined) return false;
  const endsAtMs = sinceMs + graceMsOf(draft.spec);
  draft.wakeAt(endsAtMs);
  return endsAtMs <= draft.nowMs;
}

/** Returns the halt for a workload whose grace is over, unless that has become the state's own halt. */
export function reviewWorkloads(draft: Draft): Halt | undefined {
  if (draft.isRollback) return undefined;
  const { state, nowMs } = draft;
  const updated = updatedMachines(draft).flatMap(({ name, node }) => (node.ready ? name : []));
  const found = new Map<string, Suspicion>();
  const unhealthy = unhealthyWorkloads(draft.cluster, updated, nowMs);
  for (const [revision, replicas] of unhealthy) {
    const cause = suspicionOf(draft, revision, replicas);
    if (cause) found.set(revision, { cause, sinceMs: entry(state.workloads.suspect, revision)?.sinceMs ?? nowMs });
  }
  const overdue = [...found.values()].filter((each) => isOverdue(draft, each)).map(({ cause }) => cause);
  for (const [revision, suspicion] of Object.entries(state.workloads.suspect)) {
    const untilMs = unhealthy.has(revision) ? undefined : unsettledUntilMs(draft, revision, updated);
    draft.wakeAt(untilMs);
    if (untilMs) found.set(revision, suspicion);
  }

  const rank = ({ cause, sinceMs = nowMs }: Suspicion): number => sinceMs + (cause.isInconclusive ? nowMs : 0);
  const ranked = [...found].sort(([a, first], [b, second]) => rank(first) - rank(second) || (a < b ? -1 : 1));
  const suspect = Object.fromEntries(ranked.slice(0, MAX_SUSPECT_WORKLOADS));
  if (!isSame(suspect, state.workloads.suspect)) draft.apply({ kind: 'noteWorkloads', workloads: { suspect } });

  const worst = overdue.find(({ isInconclusive }) => !isInconclusive) ?? overdue[0];
  const halt: Halt | undefined = worst && { ...worst, reason: 'WorkloadFailed' };
  if (!halt || halt.isInconclusive) return halt;
  // It has to outlast the pods, which may be moved or deleted.
  if (!state.halt || state.halt.isInconclusive) draft.apply({ kind: 'halt', cause: halt });
  return undefined;
}

function suspicionOf(draft: Draft, revision: string, replicas: Replicas): Halt | undefined {
  const { members, workloads } = draft.state;
  if (workloads.dismissed.includes(revision)) return undefined;
  const on = (test: (machine: Machine) => boolean): Replicas =>
    replicas.filter(({ pod }) => {
      const machine = draft.survey.machines.get(pod.node ?? '');
      const isExcused = entry(workloads.wasHealthy, replicaOf(pod)) === false;
      return !isExcused && machine?.node.ready && !machine.node.retiring && test(machine);
    });
  const updated = on(({ name, node }) => isEvidence(entry(members, name), node));
  const unchanged = on((machine) => isUnchanged(draft, machine));
  const finding = judgeWorkload(updated, unchanged, entry(workloads.wasHealthy, revision) === true);
  if (finding === 'neither') return undefined;

  const unhealthy = updated.filter(({ health }) => isUnhealthy(health));
  const nodes = [...new Set(unhealthy.flatMap(({ pod }) => pod.node ?? []))].sort();
  const has = (wanted: string): boolean => unhealthy.some(({ health }) => health === wanted);
  const how = has('crashing') ? 'crash' : has('unready') ? 'stay unready' : 'do not start';
  const healthy = unchanged.filter(({ health }) => health === 'healthy').length;
  const others = healthy > 0 ? `It has ${plural(healthy, 'Ready pod')} on unchanged nodes.` : 'It was Ready before.';
  const message = `Pods of ${revision.split(' ')[0]} ${how} on updated nodes: ${listSome(nodes)}. ${others}`;
  const cause: Cause = { reason: 'WorkloadSuspect', message, nodes: nodes.slice(0, 1) };
  return finding === 'against' ? cause : inconclusive(cause);
}

/** A suspicion ends only once the pods on updated nodes are Ready, and those that crashed have stayed so. */
function unsettledUntilMs(
  { cluster, spec, nowMs }: Draft,
  revision: string,
  updated: readonly string[],
): number | undefined {
  const lookAtMs = ({ ready, crashedAtMs, readySinceMs = crashedAtMs ?? nowMs }: PodView): number => {
    // Nothing announces that a pod has started, so this looks again, ever less often.
    if (!ready) return nowMs + Math.max(FIRST_LOOK_MS, (nowMs - readySinceMs) / 2);
    return crashedAtMs === undefined ? 0 : readySinceMs + Math.min(STABLE_AFTER_CRASH_MS, graceMsOf(spec));
  };
  return updated
    .flatMap((node) => cluster.podsOn(node).filter((pod) => isServing(pod) && revisionOf(pod) === revision))
    .map(lookAtMs)
    .find((atMs) => atMs > nowMs);
}

/** Remembers how the pods were on nodes that have just been given a slot, to compare them with afterwards. */
export function noteBaseline(draft: Draft): void {
  const { state, cluster } = draft;
  const granted = draft.changes.flatMap((change) => (change.kind === 'grant' ? change.child : []));
  const nodes = granted.filter((name) => entry(state.members, name)?.from === undefined);
  if (draft.isRollback || nodes.length === 0) return;
  const unhealthy = [...unhealthyWorkloads(cluster, nodes, draft.nowMs).values()]
    .flat()
    .filter(({ pod, health }) => isUnhealthy(health) && nodes.includes(pod.node ?? ''));
  const ready = nodes.flatMap((node) => cluster.podsOn(node).filter((pod) => pod.ready && isServing(pod)));
  const entries = [
    ...Object.entries(state.workloads.wasHealthy),
    ...unhealthy.map(({ pod }) => [replicaOf(pod), false] as const),
    ...ready.map((pod) => [revisionOf(pod), true] as const),
  ];
  const wasHealthy = Object.fromEntries([...new Map(entries)].slice(0, MAX_REMEMBERED_WORKLOADS));
  if (!isSame(wasHealthy, state.workloads.wasHealthy))
    draft.apply({ kind: 'noteWorkloads', workloads: { wasHealthy } });
}

/** What the pool waits for while anything is suspect. */
export function suspicionWaits({ state }: Draft): Cause[] {
  const waits: Cause[] = [];
  const nodes = Object.keys(state.members).filter((name) => state.members[name]?.suspect);
  if (nodes.length > 0) {
    const message = `Unhealthy since their update: ${listSome(nodes)}. No node follows until they recover or fail.`;
    waits.push({ reason: 'NodeSuspect', message, nodes: nodes.slice(0, 1) });
  }
  const [first, ...others] = Object.values(state.workloads.suspect);
  const more = others.length > 0 ? ` So it is with ${plural(others.length, 'other workload')}.` : '';
  if (first) waits.push({ ...first.cause, message: first.cause.message + more });
  return waits;
}
