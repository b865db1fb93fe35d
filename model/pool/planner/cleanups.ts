import { poolOf } from '../../api/bootc-node.js';
import { NO_SCALE_DOWN_ANNOTATIONS } from '../../api/names.js';
import { runsImage } from '../evidence.js';
import { entry } from '../state.js';
import { bootedImage, isAtRest, isHealthyButTainted } from '../../node/predicates.js';
import type { Draft, Machine } from './draft.js';

const MAX_CLEANUPS = 100;

/** A small write that needs no slot and no child. */
export interface Cleanup {
  /**
   * `withdraw` takes back a staged image. `unmanage` removes the BootcNode and the managed label. `untaint` lifts
   * bootc-operator's startup taint. `protect` keeps autoscalers from a node until its batch has passed.
   */
  kind: 'withdraw' | 'unmanage' | 'untaint' | 'protect' | 'unprotect';
  node: string;
}

export function findCleanups(draft: Draft): Cleanup[] {
  const { state, survey } = draft;
  const refused = new Set(state.refused?.map(({ node }) => node));
  const cleanups = findCanaryMarks(draft)
    .filter(({ node }) => !refused.has(node))
    .slice(0, MAX_CLEANUPS);
  for (const [node, bootc] of draft.cluster.bootcNodes) {
    if (cleanups.length === MAX_CLEANUPS) break;
    if (poolOf(bootc) !== state.rollout.pool || draft.child(node) || bootc.metadata.deletionTimestamp) continue;
    if (refused.has(node)) continue;
    const machine = survey.selected.get(node);
    if (!machine) {
      // Its BootcNode is how the next rollout finds a node that left the pool and failed.
      if (!survey.machines.get(node)?.node.ours.cordon) cleanups.push({ kind: 'unmanage', node });
      continue;
    }
    const member = entry(state.members, node);
    const unwanted = state.aborting || member?.state === 'skipped' || (draft.isRollback && member?.from === undefined);
    if (unwanted && machine.bootc && !isAtRest(bootc) && bootedImage(bootc) && !state.leftCordoned.includes(node))
      cleanups.push({ kind: 'withdraw', node });
    else if (
      !unwanted &&
      member?.state === 'done' &&
      isHealthyButTainted(machine.node, bootc) &&
      runsPoolImage(draft, machine)
    )
      cleanups.push({ kind: 'untaint', node });
  }
  return cleanups;
}

/** In a rollback, or in a reboot that keeps each node's image, a member can be done on any image. */
function runsPoolImage({ state, isRollback }: Draft, machine: Machine): boolean {
  return !isRollback && !state.pool.spec.reboot?.keepImage && runsImage(state, machine);
}

function findCanaryMarks(draft: Draft): Cleanup[] {
  const { state, survey } = draft;
  const cleanups: Cleanup[] = [];
  for (const machine of survey.machines.values()) {
    const { name, node, bootc } = machine;
    if (!node.ours.canary && state.flow.size === undefined) continue;
    if (!survey.selected.has(name) && !(bootc && poolOf(bootc) === state.rollout.pool)) continue;
    if (isCanary(draft, machine) !== node.ours.canary)
      cleanups.push({ kind: node.ours.canary ? 'unprotect' : 'protect', node: name });
  }
  return cleanups;
}

function isCanary(draft: Draft, { name, node }: Machine): boolean {
  const { members, flow, aborting } = draft.state;
  const member = entry(members, name);
  if (aborting || draft.isRollback || flow.size === undefined || member?.batch !== flow.batch) return false;
  // An annotation to which someone else has given another value is theirs.
  const isFree = ([key, value]: [string, string]): boolean => (node.annotations[key] ?? value) === value;
  if (node.retiring || !Object.entries(NO_SCALE_DOWN_ANNOTATIONS).some(isFree)) return false;
  return member.state === 'done' || (member.state === 'pending' && draft.child(name)?.slot === true);
}
