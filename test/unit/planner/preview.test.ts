import { expect, test } from 'vitest';
import { renderPreview } from '../../../cli/render/preview.js';
import { mergeBlockers } from '../../../model/simulation/findings.js';
import { preview } from '../../../model/simulation/preview.js';
import { budgetView, clusterOf, NEW, nodeView, nodeViews, podView, poolWith, START_MS } from '../../support/model.js';

async function previewOf({ rollout = {}, image = { ...NEW, architectures: { amd64: NEW.digest } }, ...setting }) {
  const cluster = clusterOf({ nodes: nodeViews(2), ...setting });
  const result = await preview({ pool: poolWith(rollout), image, cluster, nodeSeconds: 600, nowMs: START_MS });
  return { ...result, blockers: mergeBlockers(result.blockers) };
}

const pods = [podView('db', 'node-1'), podView('db', 'node-2')];
const one = nodeViews(1);

test.each([
  [
    'a budget that allows nothing',
    { pods, budgets: [budgetView('db', 0)] },
    { DisruptionBudget: ['node-1', 'node-2'] },
    2,
  ],
  [
    'overlapping budgets',
    { pods: [pods[0]], budgets: [budgetView('db'), budgetView('db')] },
    { DisruptionBudget: ['node-1'] },
    2,
  ],
  ['pods that stay', { pods, budgets: [budgetView('db', 0)], rollout: { drain: { skipPods: [{}] } } }, {}, 2],
  [
    'a bare pod without force',
    { pods: [podView('db', 'node-2', { controller: undefined })], rollout: { drain: { force: false } } },
    { DrainRefused: ['node-2'] },
    2,
  ],
  ['blockingPods', { pods: [pods[0]], rollout: { blockingPods: [{}] } }, { BlockingPod: ['node-1'] }, 1],
  [
    'a NotReady node',
    { nodes: [...one, nodeView('down', { ready: false })] },
    { BudgetFull: [], NotReady: ['down'] },
    1,
  ],
  ['a missing architecture', { nodes: [...one, nodeView('arm', { architecture: 'arm64' })] }, { NoImage: ['arm'] }, 1],
  ['no budget', { rollout: { maxUnavailable: 0 } }, { NoBudget: [] }, 2],
  ['short windows', { rollout: { windows: [{ start: '01:00', length: '5m' }] } }, { WindowTooShort: [] }, 2],
  ['a pause and a gate, which are meant', { rollout: { paused: true, gates: ['go'] } }, {}, 2],
  ['nothing to do', { upToDate: ['node-1', 'node-2'], rollout: { maxUnavailable: 0 } }, {}, 0],
])('what blocks with %s', async (_, situation, expected, planned) => {
  const { blockers, batches } = await previewOf(situation);
  expect(Object.fromEntries(blockers.map(({ reason, nodes }) => [reason, nodes]))).toEqual(expected);
  expect(batches.flatMap(({ nodes }) => nodes)).toHaveLength(planned);
});

test('a pool too large to simulate whole has each node once, in batches of the right sizes', async () => {
  const rollout = { maxUnavailable: 10, batches: [{ size: 1 }, { size: '25%' }, {}] };
  const { batches, simulatedNodes } = await previewOf({ nodes: nodeViews(2_000), rollout });
  expect(simulatedNodes).toBeLessThan(2_000);
  expect(batches.map(({ waves }) => waves)).toEqual([1, 50, 150]);
  expect(batches.flatMap(({ nodes }) => nodes)).toEqual(nodeViews(2_000).map(({ name }) => name));
});

test('the whole screen', async () => {
  const result = await previewOf({
    nodes: nodeViews(6),
    upToDate: ['node-6'],
    pods: [...pods, podView('\x1b[2J', 'node-3', { controller: undefined, hasEmptyDir: true })],
    budgets: [budgetView('db', 0)],
    rollout: {
      ...{ maxUnavailable: 2, batches: [{ size: 1, soakSeconds: 600 }, {}], batchPartition: 0, gates: ['go'] },
      windows: [{ start: 'Sat 23:00', length: '30m' }],
    },
  });
  expect(renderPreview(result, { columns: 80, color: false, nowMs: START_MS })).toMatchInlineSnapshot(`
    "Pool      workers
    Image     quay.io/acme/os:stable (sha256:111111111111)
    Nodes     6: 5 to update, 1 up to date; 2 at a time
    Start     2027-01-09T23:00:00Z (in 5d23h)
    Finish    2027-01-16T23:10:00Z (in 12d23h), at 10m a node, if nothing blocked

    Batch 0: 1 node, then a soak of 10m
      node-1

    Batch 1, once approved: 4 nodes
      node-3, node-4, node-2, node-5

    Need nothing
      node-6

    Would wait for
      Gate go has to be cleared.
      Batch 1 needs approval.

    Pods that nothing would bring back
      shop/�[2J-on-node-3 on node-3

    Pods whose emptyDir data would be lost
      shop/�[2J-on-node-3 on node-3

    Would block
      DisruptionBudget on node-1, node-2: Budget shop/db allows no eviction, with
        all its pods healthy."
  `);
});
