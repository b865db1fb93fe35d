import { expect, test } from 'vitest';
import { reconcile } from '../../../model/pool/reconcile.js';
import { nodeViews, podView, simulate, START_MS } from '../../support/model.js';

// With a hook, the plan that ends the soak grants no slot.
const HOOK = { type: 'post-batch-rollout', name: 'next', url: 'http://ops' };
const CANARY = [{ size: 1, soakSeconds: 600, hooks: [HOOK] }, {}];
const podsWith = (crashes: boolean) => (node: string) => [
  podView('web', node, crashes && node === 'node-1' ? { ready: false, containers: 'crashing' } : {}),
];

/** Updates a canary, whose pod then crashes or not. The next plan comes much later, and `confirm` finds `isCrashing`. */
async function stateAfter(rollout: object, crashed: boolean, isCrashing: boolean, isSlowAtFirst = false) {
  const run = simulate({
    nodes: nodeViews(5),
    podsOn: (node) => (run.host(node)?.node.cordoned ? [] : podsWith(crashed && run.rebooted().length > 0)(node)),
    rollout: { batches: CANARY, ...rollout },
  });
  await run.run(() => run.reasons().includes(crashed ? 'WorkloadSuspect' : 'Soak'));
  const seeing = (crashes: boolean) => ({
    cluster: { ...run.simulation.cluster, podsOn: podsWith(crashes) },
    busyDependencies: [],
    fingerprintOf: () => '',
  });
  const input = { events: [], nowMs: START_MS + 3_600_000, isHistoryLong: false };
  const decide = (confirmed) =>
    reconcile(run.state, input, () => ({ ...seeing(crashed), confirm: async () => confirmed }));
  if (isSlowAtFirst) await decide({ outage: 'Slow.' });
  await decide(seeing(isCrashing));
  return run.state;
}

test.each([true, false])('a halt needs a crash that is confirmed: %s', async (isCrashing) => {
  const { halt } = await stateAfter({}, true, isCrashing);
  expect(halt?.reason).toBe(isCrashing ? 'WorkloadFailed' : undefined);
});

test.each([true, false])('an automatic rollback needs a crash that is confirmed: %s', async (isCrashing) => {
  const { notices } = await stateAfter({ onFailure: 'Rollback' }, true, isCrashing);
  expect(notices.some(({ message }) => message.startsWith('Rolling back'))).toBe(isCrashing);
});

test.each([true, false])('a batch does not pass over a crash that the cache had missed: %s', async (isCrashing) => {
  const { flow } = await stateAfter({}, false, isCrashing);
  expect(flow.phase).toBe(isCrashing ? 'soak' : 'postHooks');
});

test('a confirmation that is slow does not start the grace again', async () => {
  expect((await stateAfter({}, true, true, true)).halt?.reason).toBe('WorkloadFailed');
});
