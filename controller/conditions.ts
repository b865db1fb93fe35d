/** A pool's conditions: UpToDate, Degraded, Ready, Reconciling and Stalled. */
import type { PoolResourceStatus } from '../model/api/pool-status.js';
import type { ResolvedImage } from '../model/image/image.js';
import { conditionMaker } from '../model/kube/objects.js';
import { dependencyOn, describeNextImage } from '../model/status/status.js';
import { listSome, plural } from '../model/text/text.js';
import { isTag } from './dependencies.js';
import { isMarked, NODE_STATES, ownedBy, runs, type Membership, type NodeState } from './membership.js';
import { isRejected, isSkipped, targetIn } from './memory.js';
import { awaitsCluster, type OpenRollout } from './snapshot.js';
import type { StatusInputs } from './status.js';

interface ConditionText {
  reason: string;
  message: string;
}

/** `stalled` needs a person to act. `waiting` and `moving` end by themselves, or as planned. */
type Readiness = ConditionText & { kind: 'ready' | 'moving' | 'waiting' | 'stalled' };
export type NodesByState = Record<NodeState, string[]>;

export function conditionsOf(inputs: StatusInputs, byState: NodesByState): PoolResourceStatus['conditions'] {
  const condition = conditionMaker(inputs.snapshot.resource, inputs.snapshot.nowMs);
  const problem = problemOf(inputs, byState);
  const readiness = readinessOf(inputs, byState, problem);
  const progress = progressOf(inputs, byState, readiness);
  return [
    condition('UpToDate', progress.reason === 'AllUpdated', progress),
    condition('Degraded', problem !== undefined, problem ?? { reason: 'Healthy', message: 'Nothing is wrong.' }),
    condition('Ready', readiness.kind === 'ready', readiness),
    condition('Reconciling', readiness.kind === 'moving' || readiness.kind === 'waiting', readiness),
    condition('Stalled', readiness.kind === 'stalled', readiness),
  ];
}

/** `Paused` stands for every state in which nothing will move until someone acts. */
function progressOf(inputs: StatusInputs, byState: NodesByState, readiness: Readiness): ConditionText {
  const { valid, memory, membership, open, hasWork } = inputs;
  const counts = NODE_STATES.filter((state) => state !== 'UpToDate' && byState[state].length > 0).map(
    (state) => `, ${byState[state].length} ${state.toLowerCase()}`,
  );
  const message = `${byState.UpToDate.length} of ${plural(membership.members.length, 'node')} updated${counts.join('')}.`;
  const target = valid && targetIn(memory, valid);
  const isWanted = target !== undefined && !isRejected(memory, target) && !ownsNone(membership);
  if (isWanted && counts.length === 0 && !open && !hasWork) return { reason: 'AllUpdated', message };
  const isPaused = open ? open.status.phase === 'Paused' : readiness.kind === 'stalled' || readiness.kind === 'ready';
  return { reason: isPaused ? 'Paused' : 'RolloutInProgress', message };
}

/** It selects nodes, and all of them belong to other pools. */
function ownsNone({ members, conflicts }: Membership): boolean {
  return members.length === 0 && conflicts.length > 0;
}

function describeConflicts({ snapshot, membership: { conflicts } }: StatusInputs): ConditionText {
  const nodes = listSome(conflicts.map(({ node, pool }) => `${node} (${pool})`));
  const filePool = conflicts.find(({ pool }) => !snapshot.pools.has(pool))?.pool;
  const advice = filePool ? ` If you no longer want pool ${filePool}, run: bootc-rollout retire ${filePool}` : '';
  return { reason: 'NodeConflict', message: `Another pool owns ${nodes}.${advice}` };
}

function describeWaits({ status }: OpenRollout): string {
  return [...status.waits.map(({ message }) => message), describeNextImage(status)].filter(Boolean).join(' ');
}

/** The reason for the Degraded condition. The most serious problem wins. */
function problemOf(inputs: StatusInputs, byState: NodesByState): ConditionText | undefined {
  const { valid, invalid, memory, membership, open } = inputs;
  const refused = invalid ?? memory.refusal?.message;
  if (refused !== undefined) return { reason: 'InvalidSpec', message: refused };
  if (open?.status.phase === 'Halted') return { reason: 'RolloutHalted', message: describeWaits(open) };
  if (valid && memory.lookupProblem !== undefined) {
    const reason = isTag(valid.pool.spec.image.ref) ? 'TagResolutionError' : 'InvalidSpec';
    return { reason, message: memory.lookupProblem };
  }
  if (membership.conflicts.length > 0) return describeConflicts(inputs);
  const degraded = byState.Degraded.length > 0 ? `Degraded: ${listSome(byState.Degraded)}.` : undefined;
  const message = [degraded, describeMarked(inputs, membership.departed)].filter(Boolean).join(' ');
  return message ? { reason: 'NodeDegraded', message } : undefined;
}

/** Names the nodes that cannot be released, unless an open rollout may still restore them. */
function describeMarked({ snapshot, open }: StatusInputs, nodes: Membership['departed']): string | undefined {
  const names = nodes.filter(isMarked).map(({ bootc }) => bootc.metadata.name);
  if (open || 'problem' in snapshot.temporal || names.length === 0) return undefined;
  const release = `bootc-rollout release ${snapshot.resource.metadata.name} --node ${names.length === 1 ? names[0] : 'NODE'}`;
  return `Left cordoned or marked by a rollout: ${listSome(names.sort(), 10)}. Delete each, or repair it and run: ${release}`;
}

function readinessOf(inputs: StatusInputs, byState: NodesByState, problem: ConditionText | undefined): Readiness {
  const { resource, temporal } = inputs.snapshot;
  if (resource.metadata.deletionTimestamp) {
    const obstacle = 'problem' in temporal ? temporal.problem : describeMarked(inputs, ownedBy(inputs.membership));
    const message = obstacle ?? 'Aborting any rollout, then releasing the nodes.';
    return { kind: 'moving', reason: 'Deleting', message };
  }
  if (problem?.reason === 'InvalidSpec' || problem?.reason === 'RolloutHalted') return { kind: 'stalled', ...problem };
  if ('problem' in temporal) return { kind: 'waiting', reason: 'TemporalUnavailable', message: temporal.problem };
  if (!inputs.open) return idleReadiness(inputs, byState, problem);
  const { phase, waits } = inputs.open.status;
  const message = describeWaits(inputs.open) || 'The rollout is under way.';
  if (phase === 'Paused') return { kind: 'waiting', reason: phase, message };
  const isWaiting = phase === 'Waiting' || awaitsCluster(inputs.open);
  if (isWaiting && waits[0]) return { kind: 'waiting', reason: waits[0].reason, message };
  return { kind: 'moving', reason: inputs.open.isRollback ? 'RollingBack' : 'RolloutInProgress', message };
}

function idleReadiness(inputs: StatusInputs, byState: NodesByState, problem?: ConditionText): Readiness {
  const { snapshot, valid, memory, membership, hasWork } = inputs;
  const retry = `bootc-rollout retry ${snapshot.resource.metadata.name}`;
  const target = targetIn(memory, valid);
  if (inputs.awaitsFleet) {
    const message = `Fleet ${inputs.awaitsFleet} has not promoted an image to this pool yet.`;
    return { kind: 'waiting', reason: 'Promotion', message };
  }
  // First, because the advice for an abort would roll the rejected image out again.
  if (target && isRejected(memory, target)) {
    return { kind: 'stalled', reason: 'RolledBack', message: describeRollback(inputs, target) };
  }
  if (memory.abortedGeneration !== undefined) {
    return { kind: 'stalled', reason: 'Aborted', message: `The rollout was aborted. Edit the spec, or run: ${retry}` };
  }
  if (ownsNone(membership)) return { kind: 'stalled', ...describeConflicts(inputs) };
  if (!target && problem?.reason === 'TagResolutionError') return { kind: 'stalled', ...problem };
  if (valid?.heldBy.length && (hasWork || !target)) return { kind: 'waiting', ...dependencyOn(valid.heldBy) };
  if (hasWork || !target) return { kind: 'moving', reason: 'RolloutInProgress', message: 'The rollout is starting.' };

  const skipped = new Set(membership.members.filter((member) => isSkipped(memory, member)).map(({ name }) => name));
  const degraded = byState.Degraded.filter((name) => !skipped.has(name));
  if (degraded.length > 0)
    return { kind: 'stalled', reason: 'NodeDegraded', message: `Degraded: ${listSome(degraded)}.` };
  if (skipped.size > 0) {
    const message = `Left alone: ${listSome([...skipped], 10)}. To take one up again, run: ${retry} NODE`;
    return { kind: 'ready', reason: 'NodesSkipped', message };
  }
  if (membership.members.length === 0) return { kind: 'ready', reason: 'NoNodes', message: 'The pool has no nodes.' };
  return { kind: 'ready', reason: 'AllUpdated', message: `Every node runs ${target.digest}.` };
}

function describeRollback({ snapshot, valid, memory, membership }: StatusInputs, rejected: ResolvedImage): string {
  const left = membership.members.filter((member) => runs(member.bootc, rejected) && !isSkipped(memory, member));
  const pool = snapshot.resource.metadata.name;
  if (left.length === 0 && valid?.fleet)
    return `${rejected.digest} was rolled back. Fleet ${valid.fleet} picks the next.`;
  if (left.length === 0) {
    const advice = `Roll out another image: move the tag, or set spec.image.ref with: kubectl edit bootcnodepool ${pool}`;
    return `${rejected.digest} was rolled back. ${advice}`;
  }
  const names = left.map(({ name }) => name);
  const advice = `Roll out another image, or run: bootc-rollout rollback ${pool}`;
  return `${rejected.digest} was rolled back. Still on it: ${listSome(names, 10)}. ${advice}`;
}
