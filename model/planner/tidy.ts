import { hasDigest, poolOf, type BootcNode } from '../bootc-node.js';
import { digestsOf } from '../image.js';
import { entry } from '../ledger/ledger.js';
import { bootedImage, isAtRest, isWellButTainted } from '../node-state.js';
import type { Draft } from './draft.js';

const MAX_CHORES = 100;

/** Small undoings that need no slot and no child. */
export interface Chore {
  /** `withdraw` takes back a staged image. `unmanage` removes the BootcNode and the managed label. */
  kind: 'withdraw' | 'unmanage';
  node: string;
  /**
   * Lift bootc-operator's startup taint instead. It is not a kind because a worker of 0.1.0 takes any kind that it does
   * not know for `unmanage`, whereas its `withdraw` does no harm to a node at rest.
   */
  untaint?: true;
}

export function findChores(draft: Draft): Chore[] {
  const { ledger, survey } = draft;
  const chores: Chore[] = [];
  for (const [node, bootc] of draft.cluster.bootcNodes) {
    if (chores.length === MAX_CHORES) break;
    if (poolOf(bootc) !== ledger.rollout.pool || draft.child(node) || bootc.metadata.deletionTimestamp) continue;
    const machine = survey.selected.get(node);
    if (!machine) {
      // Its BootcNode is how the next rollout finds a node that left the pool and failed.
      if (!survey.machines.get(node)?.node.ours.cordon) chores.push({ kind: 'unmanage', node });
      continue;
    }
    const member = entry(ledger.members, node);
    const unwanted = ledger.aborting || member?.state === 'skipped' || (draft.isRollback && member?.from === undefined);
    if (unwanted && machine.bootc && !isAtRest(bootc) && bootedImage(bootc) && !ledger.leftCordoned.includes(node))
      chores.push({ kind: 'withdraw', node });
    else if (
      !unwanted &&
      member?.state === 'done' &&
      isWellButTainted(machine.node, bootc) &&
      runsPoolImage(draft, bootc)
    )
      chores.push({ kind: 'withdraw', node, untaint: true });
  }
  return chores;
}

/** In a rollback, or in a reboot that keeps each node's image, a member can be done on any image. */
function runsPoolImage({ ledger: { image, pool }, isRollback }: Draft, bootc: BootcNode): boolean {
  if (!image || isRollback || pool.spec.reboot?.keepImage) return false;
  return hasDigest(bootc.status?.booted, digestsOf(image));
}
