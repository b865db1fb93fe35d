import { MAX_POOL_NODES } from '../../api/limits.js';
import { isTemporalPod, isWorkerPod, skipsDrain } from '../../kube/own-pods.js';
import type { Draft, Machine } from './draft.js';
import type { Candidate } from './membership.js';

export interface Queued extends Candidate {
  /** No node starts while one of a lower tier could. */
  tier: number;
  zone: string;
}

export function zoneOf({ spec }: Draft, { node }: Machine): string {
  // OrderedReady takes one node at a time by ordinal, so it ignores zones.
  if (spec.order === 'OrderedReady' || !Object.hasOwn(node.labels, spec.topologyKey)) return '';
  return node.labels[spec.topologyKey] ?? '';
}

/** The order in which nodes stage, join batches and, other things being equal, get slots. */
export function queueOf(draft: Draft, candidates: readonly Candidate[]): Queued[] {
  const descending = draft.spec.order === 'OrderedReady';
  return candidates
    .map((candidate) => {
      const { name, node, bootc, member, target, canStart } = candidate;
      const [tier, zone] = [tierOf(draft, candidate), zoneOf(draft, candidate)];
      const key = descending ? ordinalKey(name) : naturalKey(name);
      return { name, node, bootc, member, target, canStart, tier, zone, key };
    })
    .sort((a, b) => a.tier - b.tier || compare(a.zone, b.zone) || (descending ? -1 : 1) * compare(a.key, b.key));
}

function tierOf(draft: Draft, { name, node, member }: Candidate): number {
  if (draft.child(name)?.slot) return 0;
  if (draft.isRollback && !node.ready) return 1;
  if (member.backOff || (member.deferred && draft.spec.order !== 'OrderedReady'))
    return 5 + (member.backOff?.tries ?? 0);
  // If this node does not come back, nothing can roll it back, so the others try the image first.
  if (draft.cluster.podsOn(name).some((pod) => skipsDrain(pod) && isTemporalPod(pod))) return 4.5;
  if (draft.cluster.podsOn(name).some(isWorkerPod)) return 4;
  return member.late || (member.ahead && draft.spec.order !== 'OrderedReady') ? 3 : 2;
}

/** Every plan sorts the same names, and making their keys costs more than the sort. */
function remembering(keyOf: (name: string) => string): (name: string) => string {
  const keys = new Map<string, string>();
  return (name) => {
    if (keys.size > 2 * MAX_POOL_NODES) keys.clear();
    let key = keys.get(name);
    if (key === undefined) keys.set(name, (key = keyOf(name)));
    return key;
  };
}

/** So that node-10 sorts after node-9. */
const naturalKey = remembering((name) => name.replace(/\d+/g, (digits) => digits.padStart(12, '0')));

const ordinalKey = remembering((name) => {
  const ordinal = /(\d+)\D*$/.exec(name.split('.')[0] ?? '')?.[1] ?? '';
  return ordinal.padStart(20, '0') + naturalKey(name);
});

function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
