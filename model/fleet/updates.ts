/** The spec that a fleet's workflow starts with, and each that follows, once an activity has verified it. */
import type { Fleet, FleetCluster } from '../api/schema/fleet.js';
import type { FleetMemory } from '../api/schema/fleet-request.js';
import type { PoolEvent, Rejection } from '../pool/effects.js';
import { activity, type LoopPass } from '../pool/pass.js';
import { isSame } from '../pool/patch.js';
import { notify } from '../pool/state.js';
import { timestamp } from '../status/status.js';
import { beginNext, isRejected } from './promotions.js';
import { membershipOf } from './stages.js';
import { replaceWatch, type FleetState } from './state.js';

export interface VerifyJob extends Pick<Fleet['spec'], 'image' | 'pullSecretRef' | 'clusters'> {
  /** Also look for what the fleet's last workflow remembered. */
  recall: boolean;
}

export interface Verified {
  digest: string;
  memory?: FleetMemory;
}

type Update = FleetState['updates'][number];

/** One at a time and in order, so that a slow registry cannot let an older spec win. */
export function verifyNextUpdate(state: FleetState, pass: LoopPass<string>): void {
  const [update] = state.updates;
  if (!update) return;
  const { image, pullSecretRef, clusters } = update.fleet.spec;
  const recall = update.id === undefined;
  pass.keep('verify', () => {
    // A Secret that has gone bad since makes its cluster offline, and must not keep an image or a rollback from the others.
    const isFirst = recall && !update.options.memory;
    const job: VerifyJob = {
      image,
      pullSecretRef,
      recall,
      clusters: isFirst ? clusters : changedClusters(state.fleet, clusters),
    };
    return activity('preflight', 'verify the image and the Secrets', 'verifyFleet', job);
  });
}

function changedClusters({ spec }: Fleet, clusters: readonly FleetCluster[]): FleetCluster[] {
  const known = new Map(spec.clusters.map(({ name, kubeconfigSecretRef }) => [name, kubeconfigSecretRef]));
  return clusters.filter(({ name, kubeconfigSecretRef }) => !isSame(known.get(name), kubeconfigSecretRef));
}

export function applyVerified(
  state: FleetState,
  pass: LoopPass<string>,
  event: Extract<PoolEvent, { kind: 'ended' }>,
): void {
  const update = state.updates.shift();
  if (!update) return;
  const verified = event.result as Verified;
  const failure = event.failure ?? (update.id === undefined ? start : edit)(state, update, verified, pass.nowMs);
  if (update.id === undefined) state.failure = failure;
  else
    pass.effects.push({
      kind: 'reply',
      id: update.id,
      failure,
      result: failure ? undefined : { digest: verified.digest },
    });
}

function start(
  state: FleetState,
  update: Update,
  { digest, memory = update.options.memory }: Verified,
  nowMs: number,
): Rejection | undefined {
  state.promotions = memory?.promotions ?? [];
  state.pause = memory?.pause && { ...memory.pause, since: timestamp(nowMs) };
  const refusal = queueImage(state, update, digest, nowMs);
  const [last] = state.promotions;
  // With a resource as its owner, an unfinished promotion goes on first. A start by hand begins the new image at once.
  if (state.next && (!state.owner || !last || last.outcome)) beginNext(state, nowMs);
  else if (!state.owner && last?.outcome === 'Aborted') delete last.outcome;
  delete state.previous;
  state.status.phase = 'Verifying';
  return refusal;
}

function edit(state: FleetState, update: Update, { digest }: Verified, nowMs: number): Rejection | undefined {
  const { fleet, options } = update;
  state.owner = options.owner ?? state.owner;
  const refusal = queueImage(state, update, digest, nowMs);
  if (refusal) return refusal;
  const watched = Object.keys(state.clusters).length;
  for (const { name } of changedClusters(state.fleet, fleet.spec.clusters)) delete state.clusters[name];
  const members = new Set(membershipOf(fleet.spec).stages.flatMap(({ clusters }) => clusters.map(({ name }) => name)));
  for (const name of Object.keys(state.clusters)) if (!members.has(name)) delete state.clusters[name];
  if (!isSame([...members].sort(), Object.keys(state.clusters).sort()) || members.size !== watched) replaceWatch(state);
  const isEdited = !isSame({ ...state.fleet.spec, image: undefined }, { ...fleet.spec, image: undefined });
  if (isEdited) notify(state, 'info', 'updateSpec: the spec has changed.', nowMs);
  state.fleet = fleet;
  return undefined;
}

/** A resource's tag names a rejected image until someone moves it, so that is only a warning there. */
function queueImage(
  state: FleetState,
  { fleet, options }: Update,
  digest: string,
  nowMs: number,
): Rejection | undefined {
  if (digest === state.promotions[0]?.digest) return void delete state.next;
  if (isRejected(state, digest)) {
    const message = `${digest} was rolled back, and the fleet never takes it again. Build another image.`;
    if (!state.owner) return { type: 'ImageError', message };
    notify(state, 'warning', message, nowMs);
    return void delete state.next;
  }
  if (state.promotions.length > 0 && state.next?.digest !== digest)
    notify(state, 'info', `The next image is ${digest}.`, nowMs);
  state.next = { ref: fleet.spec.image.ref, digest, by: options.by, reason: options.reason };
  return undefined;
}
