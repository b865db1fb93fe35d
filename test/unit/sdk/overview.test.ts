import { expect, test } from 'vitest';
import { renderOverview } from '../../../cli/render/lists.js';
import { overviewOf, overviewOfStatus, withResource } from '../../../starter/overview.js';
import { bootcNodeOn, NEW, nodeView, OLD, pinned } from '../../support/model.js';
import { counts, node, statusWith, VIEW, wait } from '../../support/statuses.js';

test('a pool that is held up by its nodes says by what', () => {
  const blocked = wait('DisruptionBudget', 'Pod shop/db-1 is held by disruption budget shop/db.');
  const nodes = [
    node('a', 'Draining', { wait: blocked }),
    node('b', 'Draining', { wait: blocked }),
    node('c', 'Rebooting', { wait: wait('Rebooting', 'Waiting for it to boot.') }),
  ];
  expect(overviewOfStatus(statusWith({ nodes })).notes).toEqual([`DisruptionBudget on a, b: ${blocked.message}`]);
});

/** Pool `old` rolled two nodes, which pool `workers` has since taken over, rolled and rolled back. */
function temporal() {
  const closed = (pool: string, phase: string) => ({
    ...{ workflowId: `pool/${pool}`, runId: pool, startTime: new Date(0), status: { name: 'COMPLETED' } },
    memo: { outcome: { phase, ref: pinned(NEW), digests: [NEW.digest], counts: counts({ done: 2 }) } },
  });
  const list = () => [closed('old', 'Succeeded'), closed('workers', 'RolledBack')];
  return { call: (action) => action(), client: { workflow: { list } } };
}

test('each node counts once, and a pool that was rolled back shows what its nodes run', async () => {
  const machines = ['a', 'b'].map((name) => ({ name, node: nodeView(name), bootc: bootcNodeOn(name, OLD) }));
  const pools = await overviewOf(temporal(), [], machines);
  expect(pools.map(({ image }) => image)).toEqual([undefined, pinned(OLD)]);
  expect(renderOverview(pools, VIEW)).toContain('2 pools: 2 of 2 nodes done');
});

test('with no cluster to ask, nodes that may be the same are not added up', async () => {
  expect(renderOverview(await overviewOf(temporal()), VIEW)).toContain('2 pools: 0 active, 0 failed');
});

const holding = (type, reason) => ({ type, status: 'True', reason, message: 'Why.' });

test.each([
  ['waits for another pool', [holding('Reconciling', 'Dependency')], undefined, ['Dependency: Why.']],
  ['was rolled back', [holding('Stalled', 'RolledBack')], undefined, ['RolledBack: Why.']],
  [
    'is invalid',
    [holding('Degraded', 'InvalidSpec'), holding('Stalled', 'InvalidSpec')],
    undefined,
    ['InvalidSpec: Why.'],
  ],
  ['is Ready', [holding('Ready', 'AllUpdated')], undefined, []],
  ['has yet to show that its rollout ended', [holding('Reconciling', 'RolloutInProgress')], statusWith({}), []],
])('between rollouts, the notes of a pool that %s', (_, conditions, rollout, notes) => {
  const resource = { metadata: { name: 'workers' }, status: { conditions, rollout } };
  expect(withResource({ pool: 'workers', state: 'Succeeded', notes: [] }, { resource }).notes).toEqual(notes);
});
