import { CancellationScope, defineQuery, defineSignal, setHandler } from '@temporalio/workflow';
import { STAGING_SETBACKS } from '../ledger/reports.js';
import type { Ending, Inheritance, NodeInput, Orders } from '../orders.js';
import { listSome } from '../../../model/text/text.js';
import { Detour, NodeRun } from './run.js';
import * as steps from './steps.js';

/** Takes one node to its target, or restores it. It outlives the run of the pool's workflow that started it. */
export async function nodeRollout(input: NodeInput): Promise<Ending> {
  const node = new NodeRun(input);
  setHandler(defineSignal<[Orders]>('orders'), (orders) => node.receive(orders));
  setHandler(defineQuery('status'), () => node.story);
  const scope = CancellationScope.current();
  scope.cancelRequested.catch(() => node.stop());

  const ending = await CancellationScope.nonCancellable(async () => {
    const ending = await leave(node, await travel(node, input.inheritance));
    await node.end(ending);
    return ending;
  });
  if (scope.consideredCancelled) await scope.cancelRequested;
  return ending;
}

type Path = (node: NodeRun) => Promise<Ending>;

/** The straight path. */
async function update(node: NodeRun): Promise<Ending> {
  node.takeUpGoal();
  await node.enter('Staging');
  await steps.revokePermit(node);
  if ((await steps.stage(node)) === 'booted') {
    if (!node.unproven) return { kind: node.orders.slot ? 'updated' : 'unchanged' };
    await node.enter('Verifying');
    await steps.verify(node);
    return passAfterReboot(node);
  }
  await node.awaitSlot();
  await node.enter('Draining');
  await steps.runChecks(node, 'before');
  await steps.callHooks(node, 'pre-drain');
  const drained = await steps.drain(node);
  await node.awaitPermit({
    baseline: drained.baseline,
    previousImage: drained.previousImage,
    workloads: drained.workloads,
  });
  await steps.reboot(node, drained);
  return node.isReleased ? { kind: 'updated' } : passAfterReboot(node);
}

async function checkAfterReboot(node: NodeRun): Promise<void> {
  const { afterRebootChecks } = node.orders.settings;
  const reason = node.isPatient ? node.failure?.reason : undefined;
  // A failed node sends no news, and would go on showing a fault that is over.
  if (reason && reason !== 'CheckTimeout' && reason !== 'HookFailed' && afterRebootChecks.length > 0) {
    const message = `It has recovered, and waits for after-reboot check ${listSome(afterRebootChecks)}.`;
    await node.fail({ reason, message });
  }
  await steps.runChecks(node, 'after');
  if (node.unproven) node.unproven.isChecked = true;
}

async function passAfterReboot(node: NodeRun): Promise<Ending> {
  await checkAfterReboot(node);
  // A node that shows as failed stays so until its hooks pass too.
  if (!node.isPatient) delete node.failure;
  await steps.callHooks(node, 'post-reboot');
  return { kind: 'updated' };
}

/** Follows detours until the node has an ending. */
async function travel(node: NodeRun, inheritance: Inheritance = {}): Promise<Ending> {
  let path: Path = node.orders.slot ? () => inherit(node, inheritance) : update;
  for (;;) {
    const detour = await path(node).catch(onlyDetours);
    if (!(detour instanceof Detour)) return detour;
    const { to } = detour;
    switch (to.kind) {
      case 'restart':
        path = update;
        break;
      case 'gone':
        return { kind: 'gone', unproven: node.unproven !== undefined };
      case 'dismissed':
        if (node.dismissal === 'skip' || !node.unproven) return { kind: 'returned' };
        if (node.failure) return { kind: 'leftCordoned', cause: node.failure };
        path = seeOut;
        break;
      case 'setback':
        if (!node.unproven) return { kind: 'putOff', cause: to.cause };
        await node.fail(to.cause);
        path = awaitRecovery;
    }
  }
}

function onlyDetours(error: unknown): Detour {
  if (error instanceof Detour) return error;
  throw error;
}

/** For a node that has its slot from the start: an earlier workflow may have got some of the way. */
async function inherit(node: NodeRun, { leftovers, permitted, failure, isOnlySeenOut }: Inheritance): Promise<Ending> {
  const { now, ...found } = await steps.takeOver(node);
  if (leftovers && !found.hasLeftovers) return { kind: 'returned' };
  const wasWritten =
    permitted && (permitted.bootcNodeUid !== now.bootcNodeUid || permitted.generation !== now.generation);
  if (wasWritten || found.isUnproven || failure) node.unproven = { bootId: wasWritten ? permitted.bootId : now.bootId };
  node.permitStands = found.mayReboot || wasWritten === true;
  if (failure && isOnlySeenOut) {
    await node.fail(failure);
    const ending = await seeOut(node);
    if (failure.reason === 'HookFailed') await steps.callHooks(node, 'post-reboot', found.image);
    return ending;
  }
  if (failure) throw new Detour({ kind: 'setback', cause: failure });
  if (!wasWritten) return update(node);
  // One permission, one reboot: whatever came of that one stands.
  await node.enter('Rebooting');
  await steps.verify(node, { keepsPermit: true });
  return passAfterReboot(node);
}

/** It keeps its slot and its cordon, and is not rebooted again unasked. */
async function awaitRecovery(node: NodeRun): Promise<Ending> {
  const reason = node.failure?.reason;
  if (reason && (reason === 'Revoking' || STAGING_SETBACKS.includes(reason))) {
    // It never got as far as a permission for this goal, so it may carry on once its daemon does.
    await steps.revokePermit(node);
    await steps.stage(node);
    return update(node);
  }
  await steps.verify(node);
  return passAfterReboot(node);
}

/** It was dismissed after a permission, so it must be seen well, on whichever image, before it is uncordoned. */
async function seeOut(node: NodeRun): Promise<Ending> {
  await steps.revokePermit(node);
  if (node.unproven) await steps.verify(node, { anyImage: true });
  if (node.unproven && !node.unproven.isChecked) await checkAfterReboot(node);
  return { kind: 'returned' };
}

/** The one way out. A node that never had a slot has nothing to undo. */
async function leave(node: NodeRun, ending: Ending): Promise<Ending> {
  if (!node.orders.slot || node.isReleased || ending.kind === 'gone') return ending;
  // The only detour from here is that the Node has gone.
  await steps.release(node, ending).catch(onlyDetours);
  return ending;
}
