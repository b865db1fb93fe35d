import { isWorkerPod } from '../placement.js';
import type { Draft, Machine } from './draft.js';
import type { Candidate } from './membership.js';

export interface Queued extends Candidate {
  /** No node starts while one of a lower tier could. */
  tier: number;
  zone: string;
}

export function zoneOf({ spec }: Draft, { node }: Machine): string {
  // One node at a time is one zone at a time already, and the ordinals decide.
  if (spec.order === 'OrderedReady' || !Object.hasOwn(node.labels, spec.topologyKey)) return '';
  return node.labels[spec.topologyKey] ?? '';
}

/** The order in which nodes stage, join batches and, other things being equal, get slots. */
export function queueOf(draft: Draft, candidates: readonly Candidate[]): Queued[] {
  const descending = draft.spec.order === 'OrderedReady';
  return candidates
    .map((candidate) => ({
      ...candidate,
      tier: tierOf(draft, candidate),
      zone: zoneOf(draft, candidate),
      key: descending ? ordinalKey(candidate.name) : naturalKey(candidate.name),
    }))
    .sort((a, b) => a.tier - b.tier || compare(a.zone, b.zone) || (descending ? -1 : 1) * compare(a.key, b.key));
}

function tierOf(draft: Draft, { name, node, member }: Candidate): number {
  if (draft.child(name)?.slot) return 0;
  if (draft.isRollback && !node.ready) return 1;
  if (member.setback || (member.deferred && draft.spec.order !== 'OrderedReady'))
    return 5 + (member.setback?.tries ?? 0);
  if (draft.cluster.podsOn(name).some(isWorkerPod)) return 4;
  return member.late ? 3 : 2;
}

/** So that node-10 sorts after node-9. */
function naturalKey(name: string): string {
  return name.replace(/\d+/g, (digits) => digits.padStart(12, '0'));
}

function ordinalKey(name: string): string {
  const ordinal = /(\d+)\D*$/.exec(name.split('.')[0] ?? '')?.[1] ?? '';
  return ordinal.padStart(20, '0') + naturalKey(name);
}

function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}
