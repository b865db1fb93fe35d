import type { ResolvedImage } from '../model/image/image.js';
import { conditionMaker } from '../model/kube/objects.js';
import type { PoolMemory, PoolResourceStatus } from '../model/api/pool-status.js';
import { describeNextImage, timestamp } from '../model/status/status.js';
import { listSome, plural } from '../model/text/text.js';
import { allRun, isMarked, NODE_STATES, ownedBy, stateOf, type Census, type Leaver, type NodeState } from './census.js';
import { isTag, type Placed } from './dependencies.js';
import { isRejected, isSkipped, targetIn } from './memory.js';
import { asJson } from './orders.js';
import { nextLookupMs, type OpenRollout, type Situation } from './situation.js';

/** What a status is worked out from. */
export interface Standing {
  situation: Situation;
  /** Unset while the spec is invalid. */
  placed?: Placed;
  invalid?: string;
  memory: PoolMemory;
  census: Census;
  open?: OpenRollout;
  /** A rollout is due, whether or not it may start. */
  hasWork: boolean;
}

interface Why {
  reason: string;
  message: string;
}

/** `stalled` takes a person to end. `waiting` and `moving` end by themselves, or as planned. */
type Verdict = Why & { kind: 'ready' | 'moving' | 'waiting' | 'stalled' };
type Tally = Record<NodeState, string[]>;

export function statusOf(standing: Standing): PoolResourceStatus {
  const { situation, placed, memory, census } = standing;
  const { metadata, status: before = {} } = situation.resource;
  const target = targetIn(memory, placed);
  const tally = tallyOf(census, target);
  const deployed = [target, ...(memory.approvedImages ?? [])].find((image) => image && allRun(census.members, image));
  const deployedDigest = deployed?.digest ?? before.deployedDigest;
  return asJson({
    observedGeneration: metadata.generation,
    targetDigest: target?.digest,
    deployedDigest,
    updateAvailable: target !== undefined && target.digest !== deployedDigest,
    nextTagResolutionTime: nextLookupTime(standing),
    nodeCount: census.members.length,
    updatedCount: tally.UpToDate.length,
    updatingCount: tally.Staging.length + tally.Staged.length + tally.Rebooting.length,
    degradedCount: tally.Degraded.length,
    conditions: conditionsOf(standing, tally),
    memory,
  });
}

/** Keeping it true takes a write at every lookup. An idle pool writes nothing, so it has none rather than a stale one. */
function nextLookupTime({ situation, placed, memory, open }: Standing): string | undefined {
  const { resource, nowMs, tagIntervalMs } = situation;
  const isOnSchedule = placed && isTag(placed.pool.spec.image.ref) && !placed.leader && !memory.lookupProblem;
  if (!open || !isOnSchedule) return undefined;
  // Or replicas whose clocks differ would take turns to write it.
  const promised = resource.status?.nextTagResolutionTime;
  return promised && Date.parse(promised) > nowMs ? promised : timestamp(nextLookupMs(nowMs, tagIntervalMs));
}

function tallyOf({ members }: Census, target: ResolvedImage | undefined): Tally {
  const tally: Tally = { UpToDate: [], Pending: [], Staging: [], Staged: [], Rebooting: [], Degraded: [] };
  for (const member of members) tally[stateOf(member, target)].push(member.name);
  return tally;
}

function conditionsOf(standing: Standing, tally: Tally): PoolResourceStatus['conditions'] {
  const condition = conditionMaker(standing.situation.resource, standing.situation.nowMs);
  const fault = faultOf(standing, tally);
  const verdict = verdictOf(standing, tally, fault);
  const progress = progressOf(standing, tally, verdict);
  return [
    condition('UpToDate', progress.reason === 'AllUpdated', progress),
    condition('Degraded', fault !== undefined, fault ?? { reason: 'Healthy', message: 'Nothing is wrong.' }),
    condition('Ready', verdict.kind === 'ready', verdict),
    condition('Reconciling', verdict.kind === 'moving' || verdict.kind === 'waiting', verdict),
    condition('Stalled', verdict.kind === 'stalled', verdict),
  ];
}

/** `Paused` stands for every state in which nothing will move until someone acts. */
function progressOf(standing: Standing, tally: Tally, verdict: Verdict): Why {
  const { placed, memory, census, open, hasWork } = standing;
  const counts = NODE_STATES.filter((state) => state !== 'UpToDate' && tally[state].length > 0).map(
    (state) => `, ${tally[state].length} ${state.toLowerCase()}`,
  );
  const message = `${tally.UpToDate.length} of ${plural(census.members.length, 'node')} updated${counts.join('')}.`;
  const isKnown = placed !== undefined && targetIn(memory, placed) !== undefined;
  if (isKnown && counts.length === 0 && !open && !hasWork) return { reason: 'AllUpdated', message };
  const isPaused = open ? open.status.phase === 'Paused' : verdict.kind === 'stalled' || verdict.kind === 'ready';
  return { reason: isPaused ? 'Paused' : 'RolloutInProgress', message };
}

function sentences({ status }: OpenRollout): string {
  return [...status.waits.map(({ message }) => message), describeNextImage(status)].filter(Boolean).join(' ');
}

/** The gravest first. */
function faultOf(standing: Standing, tally: Tally): Why | undefined {
  const { placed, invalid, memory, census, open } = standing;
  const refused = invalid ?? memory.refusal?.message;
  if (refused !== undefined) return { reason: 'InvalidSpec', message: refused };
  if (open?.status.phase === 'Halted') return { reason: 'RolloutHalted', message: sentences(open) };
  if (placed && memory.lookupProblem !== undefined) {
    const reason = isTag(placed.pool.spec.image.ref) ? 'TagResolutionError' : 'InvalidSpec';
    return { reason, message: memory.lookupProblem };
  }
  if (census.conflicts.length > 0) {
    const nodes = listSome(census.conflicts.map(({ node, pool }) => `${node} (${pool})`));
    return { reason: 'NodeConflict', message: `Another pool owns ${nodes}.` };
  }
  const degraded = tally.Degraded.length > 0 ? `Degraded: ${listSome(tally.Degraded)}.` : undefined;
  const message = [degraded, leftMarked(standing, census.leavers)].filter(Boolean).join(' ');
  return message ? { reason: 'NodeDegraded', message } : undefined;
}

/** Names the nodes that cannot be released, once no rollout is seeing to them. */
function leftMarked({ situation, open }: Standing, leavers: readonly Leaver[]): string | undefined {
  const names = leavers.filter(isMarked).map(({ bootc }) => bootc.metadata.name);
  if (open || 'problem' in situation.temporal || names.length === 0) return undefined;
  const release = `bootc-rollout release ${situation.resource.metadata.name} --node ${names.length === 1 ? names[0] : 'NODE'}`;
  return `Left cordoned or marked by a rollout: ${listSome(names.sort(), 10)}. Delete each, or repair it and run: ${release}`;
}

function verdictOf(standing: Standing, tally: Tally, fault: Why | undefined): Verdict {
  const { resource, temporal } = standing.situation;
  if (resource.metadata.deletionTimestamp) {
    const obstacle = 'problem' in temporal ? temporal.problem : leftMarked(standing, ownedBy(standing.census));
    const message = obstacle ?? 'Aborting any rollout, then releasing the nodes.';
    return { kind: 'moving', reason: 'Deleting', message };
  }
  if (fault?.reason === 'InvalidSpec' || fault?.reason === 'RolloutHalted') return { kind: 'stalled', ...fault };
  if ('problem' in temporal) return { kind: 'waiting', reason: 'TemporalUnavailable', message: temporal.problem };
  if (!standing.open) return idleVerdict(standing, tally, fault);
  const { phase, waits } = standing.open.status;
  const message = sentences(standing.open) || 'The rollout is under way.';
  if (phase === 'Paused') return { kind: 'waiting', reason: phase, message };
  if (phase === 'Waiting' && waits[0]) return { kind: 'waiting', reason: waits[0].reason, message };
  return { kind: 'moving', reason: standing.open.isRollback ? 'RollingBack' : 'RolloutInProgress', message };
}

function idleVerdict({ situation, placed, memory, census, hasWork }: Standing, tally: Tally, fault?: Why): Verdict {
  const retry = `bootc-rollout retry ${situation.resource.metadata.name}`;
  const target = targetIn(memory, placed);
  if (memory.abortedGeneration !== undefined) {
    return { kind: 'stalled', reason: 'Aborted', message: `The rollout was aborted. Edit the spec, or run: ${retry}` };
  }
  if (target && isRejected(memory, target)) {
    const message = `${target.digest} was rolled back. Roll out another image, or run: ${retry}`;
    return { kind: 'stalled', reason: 'RolledBack', message };
  }
  if (!target && fault?.reason === 'TagResolutionError') return { kind: 'stalled', ...fault };
  if (placed?.heldBy.length && (hasWork || !target)) {
    return { kind: 'waiting', reason: 'Dependency', message: `Pool ${listSome(placed.heldBy)} has to finish first.` };
  }
  if (hasWork || !target) return { kind: 'moving', reason: 'RolloutInProgress', message: 'The rollout is starting.' };

  const skipped = new Set(census.members.filter((member) => isSkipped(memory, member)).map(({ name }) => name));
  const degraded = tally.Degraded.filter((name) => !skipped.has(name));
  if (degraded.length > 0)
    return { kind: 'stalled', reason: 'NodeDegraded', message: `Degraded: ${listSome(degraded)}.` };
  if (skipped.size > 0) {
    const message = `Left alone: ${listSome([...skipped], 10)}. To take one up again, run: ${retry} NODE`;
    return { kind: 'ready', reason: 'NodesSkipped', message };
  }
  if (census.members.length === 0) return { kind: 'ready', reason: 'NoNodes', message: 'The pool has no nodes.' };
  return { kind: 'ready', reason: 'AllUpdated', message: `Every node runs ${target.digest}.` };
}
