import { expect, test } from 'vitest';
import { workerIdentity } from '../../../adapters/worker-identity.js';
import { checkWorker } from '../../../starter/doctor/worker.js';
import { Gateway } from '../../../starter/gateway.js';
import { Rollouts } from '../../../starter/index.js';

const WORKER = workerIdentity({ name: 'prod', uid: 'u' });

/** A Temporal with no rollouts, whose queues have these pollers, and where no query is answered. */
function temporalWith(pollers: Record<string, string[]>) {
  const lastAccessTime = { seconds: Date.now() / 1000 };
  return {
    options: { namespace: 'default' },
    withDeadline: (_, action) => action(),
    workflow: {
      list: () => [],
      getHandle: () => ({
        describe: async () => ({ taskQueue: 'bootc-rollout-nodes' }),
        query: () => Promise.reject(new Error('no poller seen for task queue recently')),
      }),
    },
    workflowService: {
      describeTaskQueue: async ({ taskQueue }) => ({
        pollers: (pollers[taskQueue.name] ?? []).map((identity) => ({ identity, lastAccessTime })),
      }),
      getWorkflowExecutionHistoryReverse: async () => ({}),
    },
  };
}

test.each([
  ['both queues', { 'bootc-rollout': [WORKER], 'bootc-rollout-nodes': [WORKER] }, 'ok', '1 worker polled'],
  ["the pools' queue alone", { 'bootc-rollout': [WORKER] }, 'failed', 'task queue bootc-rollout-nodes,'],
  ["the nodes' queue alone", { 'bootc-rollout-nodes': [WORKER] }, 'failed', 'task queue bootc-rollout.'],
  ['the one queue of 0.1.0', { 'bootc-rollout': ['7@host'] }, 'ok', '1 worker polled'],
])('doctor, with a worker on %s', async (_, pollers, state, message) => {
  const results = await checkWorker(new Gateway(temporalWith(pollers)));
  expect(results).toMatchObject([{ state, message: expect.stringContaining(message) }]);
});

test("a node that does not answer is blamed on its own task queue, and not on its pool's", async () => {
  const rollouts = new Rollouts(temporalWith({ 'bootc-rollout': [WORKER] }));
  await expect(rollouts.story('a')).rejects.toThrow('No worker is polling the task queue bootc-rollout-nodes in');
});
