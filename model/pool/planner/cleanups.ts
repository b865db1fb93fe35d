import { hasDigest, poolOf, type BootcNode } from '../../api/bootc-node.js';
import { digestsOf } from '../../image/image.js';
import { entry } from '../state.js';
import { bootedImage, isAtRest, isHealthyButTainted } from '../../node/predicates.js';
import type { Draft } from './draft.js';

const MAX_CLEANUPS = 100;

/** A small write that needs no slot and no child. */
export interface Cleanup {
  /** `withdraw` takes back a staged image. `unmanage` removes the BootcNode and the managed label. */
  kind: 'withdraw' | 'unmanage';
  node: string;
  /**
   * Lift bootc-operator's startup taint instead. It is not a kind because a worker of 0.1.0 takes any kind that it does
   * not know for `unmanage`, whereas its `withdraw` does no harm to a node at rest.
   */
  untaint?: true;
}

export function findCleanups(draft: Draft): Cleanup[] {
  const { state, survey } = draft;
  const cleanups: Cleanup[] = [];
  for (const [node, bootc] of draft.cluster.bootcNodes) {
    if (cleanups.length === MAX_CLEANUPS) break;
    if (poolOf(bootc) !== state.rollout.pool || draft.child(node) || bootc.metadata.deletionTimestamp) continue;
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
      runsPoolImage(draft, bootc)
    )
      cleanups.push({ kind: 'withdraw', node, untaint: true });
  }
  return cleanups;
}

/** In a rollback, or in a reboot that keeps each node's image, a member can be done on any image. */
function runsPoolImage({ state: { image, pool }, isRollback }: Draft, bootc: BootcNode): boolean {
  if (!image || isRollback || pool.spec.reboot?.keepImage) return false;
  return hasDigest(bootc.status?.booted, digestsOf(image));
}
