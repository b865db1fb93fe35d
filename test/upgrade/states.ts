import { expect } from 'vitest';
import { eventually } from '../support/wait.js';
import { testbed } from './upgrade.js';

const BY = { by: 'on-call' };

const untilStaged = (fixture, count: number) => fixture.until(({ counts }) => counts.staged === count);

/** One pull at a time, or on a busy machine the second node could be staged and have the slot before the first. */
const IN_ORDER = { nodes: 2, rollout: { maxStaging: 1 } };

/** The first of two nodes has come back on its old image. */
async function startFailing(rollout: object) {
  const fixture = await testbed.fixture({ ...IN_ORDER, rollout: { ...IN_ORDER.rollout, ...rollout } });
  const [node] = fixture.fleet.nodes;
  node.comeBackOnOldImage();
  await fixture.start();
  await fixture.untilNodeWait('OldImage');
  const goOn = async () => {
    node.comeBackOnOldImage(false);
    await fixture.referee.note({ kind: 'retry', node: node.name });
    await testbed.rollouts.retryNode(fixture.pool, node.name, BY);
  };
  return { fixture, goOn, expected: { reboots: [2, 1], failed: [node.name] } };
}

async function startDraining() {
  const fixture = await testbed.fixture(IN_ORDER);
  const goOn = await fixture.blockDrainOf(fixture.names[0]);
  await fixture.start();
  await fixture.untilNodeWait('DisruptionBudget');
  await untilStaged(fixture, 1);
  return { fixture, goOn };
}

async function startRebooting() {
  const fixture = await testbed.fixture(IN_ORDER);
  const [node] = fixture.fleet.nodes;
  node.neverReturn();
  await fixture.start();
  await eventually(() => node.reboots === 1);
  await fixture.untilNodeWait('Rebooting');
  await untilStaged(fixture, 1);
  return { fixture, goOn: () => node.bringBack() };
}

/** Each starts a rollout with the release and holds it still until `goOn`. `expected` is how it then ends. */
export const STATES = {
  async staging() {
    let goOn;
    let isPulling = false;
    const mayPull = new Promise<void>((resolve) => (goOn = resolve));
    const onCommand = (argv: string[]) => {
      if (!argv.includes('switch')) return undefined;
      isPulling = true;
      return mayPull;
    };
    // The second node's workflow starts only after the upgrade.
    const fixture = await testbed.fixture({ nodes: 2, node: { onCommand }, rollout: { maxStaging: 1 } });
    await fixture.start();
    await fixture.until(({ counts }) => isPulling && counts.staging === 1 && counts.pending === 1);
    return { fixture, goOn };
  },

  draining: startDraining,

  rebooting: startRebooting,

  async failed() {
    const state = await startFailing({ maxUnavailable: 2, haltAfterFailures: 2 });
    await state.fixture.until(({ counts }) => counts.failed === 1 && counts.done === 1);
    return state;
  },

  async paused() {
    const { fixture, goOn: unblock } = await startDraining();
    await testbed.rollouts.pause(fixture.pool, BY);
    await fixture.until(({ phase, slots }) => phase === 'Paused' && slots.used === 0);
    await untilStaged(fixture, 2);
    await fixture.referee.note({ kind: 'closed' });
    await unblock();
    const goOn = async () => {
      await fixture.referee.note({ kind: 'open' });
      await testbed.rollouts.resume(fixture.pool, BY);
    };
    return { fixture, goOn };
  },

  async halted() {
    const state = await startFailing({ haltAfterFailures: 1 });
    await state.fixture.untilPhase('Halted');
    await untilStaged(state.fixture, 1);
    return state;
  },

  async 'waiting for approval'() {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { batches: [{ size: 1 }, {}], batchPartition: 0 } });
    await fixture.start();
    await fixture.untilWait('Approval');
    await untilStaged(fixture, 1);
    const goOn = () => {
      expect(fixture.reboots()).toEqual([1, 0]);
      return testbed.rollouts.approve(fixture.pool, BY);
    };
    return { fixture, goOn };
  },

  async aborting() {
    const { fixture, goOn } = await startRebooting();
    await testbed.rollouts.abort(fixture.pool, BY);
    await fixture.untilWait('Aborting');
    await fixture.until(({ counts }) => counts.pending === 1);
    const digests = [testbed.image.digest, testbed.oldImage.digest];
    return { fixture, goOn, expected: { phase: 'Aborted', reboots: [1, 0], digests } };
  },
};
