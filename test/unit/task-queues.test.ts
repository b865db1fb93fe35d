import { Worker } from '@temporalio/worker';
import { afterEach, expect, test, vi } from 'vitest';
import { pollTaskQueues } from '../../worker/task-queues.js';

afterEach(() => vi.restoreAllMocks());

/** Stands in for the SDK's workers, which cannot be made to fail one at a time. */
function poll({ refused = undefined } = {}) {
  const workers = {};
  vi.spyOn(Worker, 'create').mockImplementation(async ({ taskQueue }) => {
    if (taskQueue === refused) throw new Error('refused');
    let state = 'INITIALIZED';
    const worker = (workers[taskQueue] = { getState: () => state });
    worker.run = () =>
      new Promise((resolve, reject) => {
        state = 'RUNNING';
        worker.shutdown = () => ((state = 'STOPPED'), resolve());
        worker.fail = (error) => ((state = 'FAILED'), reject(error));
      });
    return worker;
  });
  let onStarted;
  const started = new Promise((resolve) => (onStarted = resolve));
  return { workers, started, ended: pollTaskQueues({}, onStarted) };
}

const QUEUES = [
  ['bootc-rollout', 'bootc-rollout-nodes'],
  ['bootc-rollout-nodes', 'bootc-rollout'],
];

test.each(QUEUES)('when the worker of %s fails, that of %s stops and the error is passed on', async (one, other) => {
  const { workers, started, ended } = poll();
  const isPolling = await started;
  expect(isPolling()).toBe(true);

  workers[one].fail(new Error('fatal'));

  expect(isPolling()).toBe(false);
  await expect(ended).rejects.toThrow('fatal');
  expect(workers[other].getState()).toBe('STOPPED');
});

test.each(QUEUES)('when the worker of %s cannot be created, that of %s is not left behind', async (refused, other) => {
  const { workers, ended } = poll({ refused });

  await expect(ended).rejects.toThrow('refused');
  expect(workers[other].getState()).toBe('STOPPED');
});
