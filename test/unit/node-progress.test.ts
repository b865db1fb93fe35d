import { expect, test } from 'vitest';
import { NodeSteps } from '../../model/node/steps.js';
import { NEW, pinned, poolWith } from '../support/model.js';

test('a wait whose message differs with each try is reported ever more seldom, down to once an hour', async () => {
  const delaysInSeconds = [];
  const stage = async ({ progress }) => {
    delaysInSeconds.push(progress.afterMs / 1000);
    const cause = {
      reason: 'ClusterUnreachable',
      message: `read tcp 127.0.0.1:${40_000 + delaysInSeconds.length}: reset`,
    };
    return delaysInSeconds.length < 22 ? { kind: 'progress', cause, memory: {} } : { kind: 'done', result: 'staged' };
  };
  const runtime = { now: () => 0, call: (_, start) => start({ stage }), report: async () => true, show() {} };
  const input = {
    node: { name: 'a', rollout: { id: 'first', pool: 'workers' } },
    firstOrders: { goal: 1, target: { image: pinned(NEW), digests: [NEW] }, settings: poolWith().spec.rollout },
  };

  await new NodeSteps(input, runtime).stage();

  expect(delaysInSeconds).toEqual([...Array(11).fill(10), 20, 40, 80, 160, 320, 640, 1280, 2560, 3600, 3600, 3600]);
});
