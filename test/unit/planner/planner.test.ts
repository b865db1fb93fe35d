import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { applyChange } from '../../../model/pool/changes.js';
import { summaryOf } from '../../../model/status/views.js';
import { OPERATOR_STARTUP_TAINT, STARTUP_TAINT, STARTUP_TAINTS, WORKER_POD_LABELS } from '../../../model/api/names.js';
import { plan } from '../../../model/pool/planner/plan.js';
import { pack, unpack } from '../../../model/pool/packing.js';
import { diff } from '../../../model/pool/patch.js';
import * as model from '../../support/model.js';

const { budgetView, nodeView, nodeViews, podView, simulate, NEW, NEWER, OLD, START_MS, pinned } = model;
const numbers = (names: string[]) => names.map((name) => Number(name.split('-')[1]));
const heldBefore = { cordoned: true, ours: { cordon: true, slot: true, checks: false, managed: true } };
const inZone = (name: string, zone: string) => nodeView(name, { labels: { 'topology.kubernetes.io/zone': zone } });

describe('the order of reboots', () => {
  const databases = {
    nodes: nodeViews(4),
    pods: [podView('a', 'node-1'), podView('a', 'node-2'), podView('b', 'node-3'), podView('b', 'node-4')],
    budgets: [budgetView('a'), budgetView('b')],
  };
  const three = { nodes: nodeViews(3) };

  test.each([
    [
      'Name counts node-10 after node-9',
      { nodes: nodeViews(10).slice(7).reverse(), rollout: { order: 'Name' } },
      [8, 9, 10],
    ],
    ['OrderedReady counts down', { nodes: nodeViews(10).slice(7), rollout: { order: 'OrderedReady' } }, [10, 9, 8]],
    [
      'Name lets drains compete for a budget',
      { ...databases, rollout: { order: 'Name', maxUnavailable: 2 } },
      [1, 2, 3, 4],
    ],
    ['Fastest pairs nodes whose drains do not compete', { ...databases, rollout: { maxUnavailable: 2 } }, [1, 3, 2, 4]],
    [
      'Fastest begins with the budget that has most nodes to wait for',
      {
        ...three,
        pods: [podView('a', 'node-1'), podView('b', 'node-2'), podView('b', 'node-3')],
        budgets: databases.budgets,
      },
      [2, 1, 3],
    ],
    [
      'Fastest counts all of the pods that would queue for a larger budget',
      {
        ...three,
        pods: [1, 1, 1, 2, 2, 2, 3].map((node, index) => podView('a', `node-${node}`, { uid: `${index}` })),
        budgets: [budgetView('a', 4)],
        rollout: { maxUnavailable: 2 },
      },
      [1, 3, 2],
    ],
    [
      'Fastest changes round a budget that allows nothing, and does not starve its node',
      { ...three, pods: [podView('a', 'node-1')], budgets: [budgetView('a', 0)] },
      [2, 3, 1],
    ],
    [
      'Fastest prefers pods that have somewhere to go',
      { ...three, pods: [podView('a', 'node-1', { nodeSelector: { disk: 'rare' } })] },
      [2, 3, 1],
    ],
    [
      'Fastest does not wait long for a slow pull',
      { ...three, behaviors: { 'node-1': { stageMs: 30_000 } } },
      [2, 1, 3],
    ],
    [
      "the worker's node goes last",
      { ...three, pods: [podView('w', 'node-1', { labels: WORKER_POD_LABELS })] },
      [2, 3, 1],
    ],
    [
      'zones go one after another',
      {
        nodes: [inZone('n-1', 'b'), inZone('n-2', 'a'), inZone('n-3', 'b'), inZone('n-4', 'a')],
        rollout: { maxUnavailable: 3 },
      },
      [2, 4, 1, 3],
    ],
    ['a node that is up to date is left alone', { ...three, upToDate: ['node-2'] }, [1, 3]],
    [
      'a node that an earlier rollout left out goes first',
      { nodes: [...nodeViews(2), nodeView('node-3', heldBefore)] },
      [3, 1, 2],
    ],
  ])('%s', async (_, situation, expected) => {
    const rollout = simulate(situation);
    expect(await rollout.run()).toBe('Succeeded');
    expect(numbers(rollout.rebooted())).toEqual(expected);
  });
});

describe('staging', () => {
  const startsOf = async (situation) => {
    const starts = [];
    const rollout = simulate({
      nodes: nodeViews(4),
      ...situation,
      onPlan: ({ changes }) => {
        const nodes = numbers(changes.flatMap((change) => (change.kind === 'start' ? [change.node] : [])));
        if (nodes.length > 0) starts.push({ nodes, atMs: rollout.simulation.nowMs - START_MS });
      },
    });
    await rollout.run();
    return starts;
  };

  test('gives the first wave a head start, which a slow drain does not prolong', async () => {
    expect(await startsOf({ rollout: { maxUnavailable: 2 } })).toEqual([
      { nodes: [1, 2], atMs: 0 },
      { nodes: [3, 4], atMs: 4_000 },
    ]);
  });

  test('goes on as soon as the first wave is rebooting', async () => {
    expect(await startsOf({ behaviors: { 'node-1': { stageMs: 500, drainMs: 500 } } })).toEqual([
      { nodes: [1], atMs: 0 },
      { nodes: [2, 3, 4], atMs: 1_000 },
    ]);
  });

  test('has nothing to wait for while no slot can be given', async () => {
    expect(await startsOf({ rollout: { paused: true } })).toEqual([{ nodes: [1, 2, 3, 4], atMs: 0 }]);
  });
});

describe('a standstill says why', () => {
  const controlPlane = { 'node-role.kubernetes.io/control-plane': '' };
  const down = nodeView('node-9', { ready: false });
  const paused = { annotations: { 'bootc.dev/reboot-paused': 'true' } };
  const nodes = nodeViews(2);

  test.each([
    ['no budget', { nodes, rollout: { maxUnavailable: 0 } }, 'Waiting', 'NoBudget', 0],
    ['a NotReady node fills the budget', { nodes: [...nodes, down] }, 'Waiting', 'BudgetFull', 0],
    [
      'a NotReady node is all that is left',
      { nodes: [...nodes, down], rollout: { maxUnavailable: 2 } },
      'Waiting',
      'NodesPutOff',
      2,
    ],
    [
      'OrderedReady, with a NotReady node',
      { nodes: [...nodes, down], rollout: { order: 'OrderedReady' } },
      'Waiting',
      'MemberNotReady',
      0,
    ],
    [
      'a control-plane node outside the pool is down',
      {
        nodes: [
          nodeView('a', { labels: controlPlane }),
          nodeView('b', { ready: false, labels: { ...controlPlane, role: '' } }),
        ],
      },
      'Waiting',
      'ControlPlane',
      0,
    ],
    [
      'OrderedReady does not change past a control-plane node that has to wait',
      {
        nodes: [
          ...nodes,
          nodeView('node-3', { labels: controlPlane }),
          nodeView('b', { ready: false, labels: { ...controlPlane, role: '' } }),
        ],
        rollout: { order: 'OrderedReady' },
      },
      'Waiting',
      'ControlPlane',
      0,
    ],
    [
      'an adopted node waits for a gate',
      { nodes: [nodeView('a', heldBefore)], rollout: { gates: ['go'] } },
      'Waiting',
      'Gate',
      0,
    ],
    [
      'an adopted node is paused',
      { nodes: [nodeView('a', { ...heldBefore, ...paused })] },
      'Waiting',
      'NodesPutOff',
      0,
    ],
    [
      'a failed node holds the only slot',
      { nodes, behaviors: { 'node-1': { fault: 'oldImage' } } },
      'Halted',
      'FailedNodes',
      1,
    ],
    [
      'a hook fails before a drain',
      { nodes, behaviors: { 'node-1': { fault: 'hookFails' } } },
      'Halted',
      'HookFailed',
      0,
    ],
  ])('%s', async (_, situation, phase, reason, reboots) => {
    const rollout = simulate(situation);
    expect([await rollout.run(), rollout.reasons(), rollout.rebooted().length]).toEqual([phase, [reason], reboots]);
  });
});

describe('time', () => {
  const seconds = (rollout: ReturnType<typeof simulate>) => rollout.all('cordon').map(({ seconds }) => seconds);

  test('a drain that fails is tried again after 10 s, 1 min and 5 min, and then only on request', async () => {
    const rollout = simulate({ nodes: nodeViews(1), behaviors: { 'node-1': { fault: 'undrainable' } } });
    expect(await rollout.run()).toBe('Waiting');
    const restored = rollout.all('uncordon').map(({ seconds }) => seconds);
    expect(
      seconds(rollout)
        .slice(1)
        .map((at, index) => at - restored[index]!),
    ).toEqual([10, 60, 300]);
    delete rollout.behaviors['node-1'];
    rollout.ask({ name: 'retryNode', node: 'node-1' });
    expect(await rollout.run()).toBe('Succeeded');
  });

  test('no node starts when the window has less time left than nodes have needed', async () => {
    const rollout = simulate({ nodes: nodeViews(3), rollout: { windows: [{ start: '00:00', length: '150s' }] } });
    await rollout.run(() => rollout.reasons().includes('WindowTooShort'));
    expect(rollout.status()).toMatchObject({ phase: 'Waiting', nextWindow: '2027-01-05T00:00:00.000Z' });
    expect(await rollout.run()).toBe('Succeeded');
    expect(seconds(rollout)).toEqual([1, 61, 86_400]);
  });

  test('a node that recovers after hours does not make every window seem too short', async () => {
    const behaviors = { 'node-1': { fault: 'dead' as const } };
    const rollout = simulate({
      nodes: nodeViews(2),
      behaviors,
      rollout: { windows: [{ start: '00:00', length: '4h' }] },
    });
    rollout.at(86_400, () => {
      delete rollout.behaviors['node-1'];
      rollout.host('node-1').boot({ image: pinned(OLD) });
      rollout.ask({ name: 'retryNode', node: 'node-1' });
    });
    expect(await rollout.run(() => rollout.simulation.nowMs > START_MS + 3 * 86_400_000)).toBe('Succeeded');
  });

  test('expedite lifts windows and soaks until its time, and no longer', async () => {
    const spec = { windows: [{ start: '12:00', length: '4h' }], batches: [{ size: 1, soakSeconds: 3600 }, {}] };
    const rollout = simulate({ nodes: nodeViews(3), rollout: spec });
    rollout.ask({ name: 'expedite', until: '2027-01-04T00:01:50Z' });
    expect(await rollout.run()).toBe('Succeeded');
    expect(seconds(rollout)).toEqual([1, 61, 12 * 3600]);
  });

  test('a pause in mid-drain restores the node', async () => {
    const rollout = simulate({ nodes: nodeViews(2) });
    rollout.at(5, () => rollout.ask({ name: 'pause' }));
    expect([await rollout.run(), rollout.rebooted(), rollout.host('node-1').node.cordoned]).toEqual([
      'Paused',
      [],
      false,
    ]);
  });
});

describe('batches', () => {
  const canary = { batches: [{ size: 1 }, { size: 2 }, {}], batchPartition: 0, maxUnavailable: 5 };

  test('a bare approve releases only the batch that waits, and is refused when none does', async () => {
    const rollout = simulate({ nodes: nodeViews(6), rollout: canary });
    rollout.at(5, () => rollout.ask({ name: 'approve' }));
    expect([await rollout.run(), rollout.reasons(), rollout.rebooted().length]).toEqual(['Waiting', ['Approval'], 1]);
    expect(rollout.state.notices).toMatchObject([{ level: 'warning' }]);
    rollout.ask({ name: 'approve' });
    rollout.ask({ name: 'approve' });
    expect([await rollout.run(), rollout.reasons(), rollout.rebooted().length]).toEqual(['Waiting', ['Approval'], 3]);
  });

  test('a new image starts again from the canary', async () => {
    const rollout = simulate({ nodes: nodeViews(6), rollout: canary });
    rollout.ask({ name: 'approve', batch: 1 });
    await rollout.run();
    rollout.edit({}, NEWER);
    expect([await rollout.run(), numbers(rollout.rebooted())]).toEqual(['Waiting', [1, 2, 3, 1]]);
  });

  test('a canary that cannot be staged makes way for another', async () => {
    const rollout = simulate({
      nodes: nodeViews(3),
      rollout: canary,
      behaviors: { 'node-1': { fault: 'unstageable' } },
    });
    await rollout.run();
    expect(rollout.rebooted()).toEqual(['node-2']);
  });

  test.each([0, 1])('a canary that recovers as it is retried, %i s apart, is still the only one', async (apart) => {
    const rollout = simulate({ nodes: nodeViews(3), rollout: canary, behaviors: { 'node-1': { fault: 'notReady' } } });
    rollout.at(5000, () => rollout.ask({ name: 'retryNode', node: 'node-1' }));
    rollout.at(5000 + apart, () => rollout.host('node-1').change({ ready: true }));
    expect([await rollout.run(), rollout.reasons(), rollout.rebooted()]).toEqual(['Waiting', ['Approval'], ['node-1']]);
  });
});

describe('failure and rollback', () => {
  test('an updated node that relapses halts the rollout until it recovers', async () => {
    const rollout = simulate({ nodes: nodeViews(4), rollout: { haltAfterFailures: 1, countAsUnavailable: [] } });
    rollout.at(65, () => rollout.host('node-1').change({ ready: false }));
    expect([await rollout.run(), rollout.rebooted()]).toEqual(['Halted', ['node-1']]);
    expect(rollout.status().nodes[0]).toMatchObject({ name: 'node-1', wait: { reason: 'Relapsed' } });
    rollout.host('node-1').change({ ready: true });
    expect(await rollout.run()).toBe('Succeeded');
  });

  test('a node that is deleted before it is healthy still counts', async () => {
    const rollout = simulate({ nodes: nodeViews(3), rollout: { haltAfterFailures: 1 } });
    rollout.at(30, () => rollout.simulation.delete('node-1'));
    expect([await rollout.run(), rollout.reasons()]).toEqual(['Halted', ['TooManyFailures']]);
  });

  test('a rollback takes the failed node first, in its own slot', async () => {
    const behaviors = { 'node-3': { fault: 'notReady' as const } };
    const rollout = simulate({ nodes: nodeViews(4), behaviors, rollout: { onFailure: 'Rollback' } });
    expect([await rollout.run(), numbers(rollout.rebooted())]).toEqual(['RolledBack', [1, 2, 3, 3, 1, 2]]);
  });

  test('a catch-up halts instead of rejecting the approved image', async () => {
    const behaviors = { 'node-1': { fault: 'notReady' as const } };
    const options = { catchUp: true, nextImage: NEWER };
    const rollout = simulate({ nodes: nodeViews(2), behaviors, options, rollout: { onFailure: 'Rollback' } });
    expect([await rollout.run(), rollout.state.direction]).toEqual(['Halted', 'forward']);
  });

  test('a rollback ends without a node that never comes back, and names it', async () => {
    const behaviors = { 'node-2': { fault: 'dead' as const } };
    const rollout = simulate({ nodes: nodeViews(3), behaviors, rollout: { maxUnavailable: 2 } });
    rollout.at(65, () => rollout.ask({ name: 'rollback' }));
    expect(await rollout.run()).toBe('RolledBack');
    expect(summaryOf(rollout.state, 'RolledBack', START_MS).unreached).toEqual(['node-2']);
  });

  test('a rollback does not show a node that was only staged as put off', async () => {
    const changes = [];
    const rollout = simulate({ nodes: nodeViews(3), onPlan: (decided) => void changes.push(...decided.changes) });
    rollout.at(30, () => rollout.ask({ name: 'rollback' }));
    expect(await rollout.run()).toBe('RolledBack');
    expect(changes.filter(({ kind }) => kind === 'block')).toEqual([]);
  });

  test('skipping a node that a rollback left cordoned uncordons it', async () => {
    const nodes = [nodeView('node-1', heldBefore), nodeView('node-2', heldBefore), nodeView('node-3')];
    const behaviors = { 'node-1': { fault: 'undrainable' as const, drainMs: 80_000 } };
    const rollout = simulate({ nodes, behaviors });
    rollout.at(100, () => rollout.ask({ name: 'rollback' }));
    expect([await rollout.run(), rollout.state.leftCordoned]).toEqual(['Halted', ['node-1']]);
    rollout.ask({ name: 'skipNode', node: 'node-1' });
    expect([await rollout.run(), rollout.host('node-1').node.cordoned]).toEqual(['RolledBack', false]);
  });

  test('a rollback ends when a node fails on the way back after a drain that had to be tried again', async () => {
    const rollout = simulate({ nodes: nodeViews(2), behaviors: { 'node-1 back': {} } });
    rollout.at(65, () => {
      rollout.behaviors['node-1 back'] = { fault: 'undrainable' };
      rollout.ask({ name: 'rollback' });
    });
    rollout.at(80, () => (rollout.behaviors['node-1 back'] = { fault: 'dead' }));
    expect(await rollout.run()).toBe('RolledBack');
  });
});

describe('the image that the pool runs already', () => {
  test.each([
    ['a catch-up', { options: { catchUp: true } }],
    ['a reboot', { options: { approvedImage: NEW }, spec: { reboot: { id: 'today' } }, upToDate: ['node-1'] }],
  ])('is not rejected when %s fails', async (_, situation) => {
    const behaviors = { 'node-1': { fault: 'dead' as const } };
    const rollout = simulate({ nodes: nodeViews(1), behaviors, rollout: { onFailure: 'Rollback' }, ...situation });
    expect(await rollout.run()).toBe('Halted');
    rollout.ask({ name: 'rollback' });
    expect([await rollout.run(), rollout.status().notices.at(-1).level]).toEqual(['Halted', 'warning']);
  });
});

test('a canary that is skipped and retried does not join the one that replaced it', async () => {
  const rollout = simulate({ nodes: nodeViews(3), rollout: { batches: [{ size: 1 }, {}], batchPartition: 0 } });
  rollout.at(1, () => rollout.ask({ name: 'skipNode', node: 'node-1' }));
  rollout.at(2, () => rollout.ask({ name: 'retryNode', node: 'node-1' }));
  expect([await rollout.run(), rollout.rebooted()]).toEqual(['Waiting', ['node-2']]);
});

test('a dependency holds a node that an earlier rollout left cordoned too', async () => {
  const rollout = simulate({ nodes: [nodeView('node-1', heldBefore)], options: { heldBy: ['base'] } });
  expect([await rollout.run(), rollout.reasons(), rollout.rebooted()]).toEqual(['Waiting', ['Dependency'], []]);
});

test.for([
  ['goes ahead of a dependency, whose control-plane nodes would wait for it', { role: 'base' }, ['node-1']],
  ['waits for a dependency that has no control-plane nodes', {}, []],
])('a control-plane node that was left down %s', async ([, role, rebooted]) => {
  const labels = { 'node-role.kubernetes.io/control-plane': '' };
  const rollout = simulate({
    nodes: [
      nodeView('node-1', { ...heldBefore, labels, ready: false }),
      nodeView('node-2'),
      nodeView('node-3', { labels: { ...labels, ...role } }),
    ],
    options: { heldBy: ['base'] },
  });
  expect([await rollout.run(), rollout.reasons(), rollout.rebooted()]).toEqual(['Waiting', ['Dependency'], rebooted]);
});

describe.each([
  ['as it reboots', 30],
  ['after it has failed', 1_000],
])('a node whose image moves to a mirror %s', (_, seconds) => {
  const mirrored = { ...NEW, repository: 'mirror.lan/os' };

  test('is rebooted again only on a retry, and then from the mirror', async () => {
    const rollout = simulate({
      nodes: nodeViews(1),
      behaviors: { 'node-1': { fault: 'oldImage' } },
      rollout: { haltAfterFailures: 1 },
    });
    rollout.at(seconds, () => rollout.edit({}, mirrored));
    expect([await rollout.run(), rollout.status().nodes[0].phase, rollout.rebooted()]).toEqual([
      'Halted',
      'Failed',
      ['node-1'],
    ]);
    delete rollout.behaviors['node-1'];
    rollout.ask({ name: 'retryNode', node: 'node-1' });
    expect([await rollout.run(), rollout.host('node-1').image]).toEqual(['Succeeded', pinned(mirrored)]);
  });
});

test('a canary whose recovery crosses a retry still fills its batch after the image has moved to a mirror', async () => {
  const rollout = simulate({
    nodes: nodeViews(2),
    behaviors: { 'node-1': { fault: 'dead' } },
    rollout: { rebootTimeoutSeconds: 300, batches: [{ size: 1 }, {}], batchPartition: 0 },
  });
  rollout.at(30, () => rollout.edit({}, { ...NEW, repository: 'mirror.lan/os' }));
  expect(await rollout.run()).toBe('Halted');
  rollout.ask({ name: 'retryNode', node: 'node-1' });
  rollout.host('node-1').boot({ image: pinned(NEW) });
  expect([await rollout.run(), rollout.reasons(), rollout.rebooted()]).toEqual(['Waiting', ['Approval'], ['node-1']]);
});

test('a node that a rollback was giving up on holds its slot again for the next image', async () => {
  const rollout = simulate({
    nodes: [nodeView('node-1', { ...heldBefore, ready: false }), nodeView('node-2')],
    rollout: { rebootTimeoutSeconds: 300, gates: ['never'] },
  });
  rollout.at(10, () => rollout.ask({ name: 'rollback' }));
  rollout.at(20, () => rollout.edit({}, NEWER));
  expect([await rollout.run(), rollout.state.leftCordoned, rollout.status().slots.used]).toEqual(['Waiting', [], 1]);
});

test('a drained node that waits for a peer to be Ready waits no longer once it is down itself', async () => {
  const rollout = simulate({
    nodes: [nodeView('node-1', { ready: false }), nodeView('node-2', heldBefore)],
    rollout: { order: 'OrderedReady' },
  });
  expect([await rollout.run(), rollout.rebooted()]).toEqual(['Waiting', []]);
  rollout.host('node-2').change({ ready: false });
  await rollout.run();
  expect(rollout.rebooted()).toEqual(['node-2']);
});

describe('joiners', () => {
  test('those that join a halted rollout with no other work still go batch by batch', async () => {
    const rollout = simulate({ nodes: nodeViews(1), rollout: { batches: [{ size: 1 }, {}], batchPartition: 0 } });
    rollout.state.halt = { reason: 'AnalysisFailed', message: 'Out of bounds.' };
    await rollout.run();
    rollout.ask({ name: 'skipNode', node: 'node-1' });
    await rollout.run();
    for (const name of ['late-1', 'late-2']) rollout.simulation.add(nodeView(name));
    rollout.ask({ name: 'resume' });
    expect([await rollout.run(), rollout.reasons(), rollout.rebooted()]).toEqual(['Waiting', ['Approval'], ['late-1']]);
  });

  test('an autoscaler cannot keep a rollout open for ever', async () => {
    const rollout = simulate({ nodes: nodeViews(2) });
    for (let n = 1; n <= 100; n++) rollout.at(n * 30, () => rollout.simulation.add(nodeView(`late-${n}`)));
    expect([await rollout.run(), rollout.rebooted().length]).toEqual(['Succeeded', 22]);
  });

  test.each(STARTUP_TAINTS)('a node with the taint %s goes at once, outside the budget', async (key) => {
    const fresh = nodeView('node-9', { taints: [{ key, effect: 'NoSchedule' }] });
    const rollout = simulate({ nodes: [...nodeViews(1), fresh], rollout: { startupTaint: true } });
    expect([await rollout.run(), rollout.all('reboot').map(({ seconds }) => seconds)]).toEqual(['Succeeded', [11, 11]]);
    expect(rollout.host('node-9')).toMatchObject({ image: pinned(NEW), node: { taints: [] } });
  });
});

describe("bootc-operator's startup taint, in a pool without startupTaint", () => {
  const [ours, theirs] = [STARTUP_TAINT, OPERATOR_STARTUP_TAINT].map((key) => ({ key, effect: 'NoSchedule' }));
  const tainted = (name: string, rest = {}) => nodeView(name, { taints: [theirs], ...rest });

  test('a node keeps it while it waits for its slot, and then loses only that taint', async () => {
    const nodes = [tainted('node-1'), tainted('node-2', { taints: [ours, theirs] })];
    const rollout = simulate({ nodes, rollout: { order: 'Name' } });
    const taints = () => nodes.map(({ name }) => rollout.host(name).node.taints);
    await rollout.run(() => rollout.rebooted().length === 2);
    expect(taints()).toEqual([[], [ours, theirs]]);
    expect([await rollout.run(), taints()]).toEqual(['Succeeded', [[], [ours]]]);
  });

  test('a node that runs the image loses it with no slot and no reboot', async () => {
    const rollout = simulate({ nodes: [tainted('node-1')], upToDate: ['node-1'], rollout: { maxUnavailable: 0 } });
    expect([await rollout.run(), rollout.rebooted(), rollout.host('node-1').node.taints]).toEqual([
      'Succeeded',
      [],
      [],
    ]);
  });

  test.each([
    ['that is not Ready', { nodes: [tainted('node-1', { ready: false })], upToDate: ['node-1'] }],
    ['that cannot pull the image', { behaviors: { 'node-1': { fault: 'unstageable' } } }],
    ['that is rebooted on the image that it had', { spec: { reboot: { id: 'today', keepImage: true } } }],
  ])('a node %s keeps it', async (_, situation) => {
    const rollout = simulate({ nodes: [tainted('node-1')], ...situation });
    await rollout.run();
    expect(rollout.host('node-1').node.taints).toEqual([theirs]);
  });

  test.each([
    ['it is lifted by a cleanup', false, [{ kind: 'untaint' }]],
    ['an abort does not wait to lift it', true, []],
  ])('%s', async (_, aborting, cleanups) => {
    const planned = [];
    const onPlan = (decided) => planned.push(...decided.cleanups);
    const rollout = simulate({ nodes: nodeViews(2), upToDate: ['node-1'], rollout: { gates: ['go'] }, onPlan });
    await rollout.run();
    rollout.host('node-1').change({ taints: [theirs] });
    rollout.simulation.post((state) => (state.aborting = aborting));
    await rollout.run();
    expect(planned.filter(({ node }) => node === 'node-1')).toMatchObject(cleanups);
  });

  test('a rollback leaves it, even on a node that runs the rejected image', async () => {
    const nodes = [tainted('node-1'), tainted('node-2', { ready: false })];
    const rollout = simulate({ nodes, upToDate: ['node-2'], rollout: { gates: ['go'] } });
    await rollout.run();
    rollout.host('node-2').change({ ready: true });
    rollout.ask({ name: 'rollback' });
    expect(await rollout.run()).toBe('RolledBack');
    expect(nodes.map(({ name }) => rollout.host(name).node.taints)).toEqual([[theirs], [theirs]]);
  });
});

describe('scale', () => {
  test('1,000 children that cannot start make room for a node that can', async () => {
    const rollout = simulate({ nodes: nodeViews(1_001), rollout: { gates: ['go'], maxStaging: '100%' } });
    await rollout.run();
    expect(Object.keys(rollout.state.children)).toHaveLength(1_000);
    for (const name of Object.keys(rollout.state.children))
      rollout.host(name).change({ annotations: { 'bootc.dev/reboot-paused': 'true' } });
    rollout.ask({ name: 'clearGate', gate: 'go' });
    expect([await rollout.run(), rollout.rebooted()]).toEqual(['Waiting', ['node-1001']]);
  });

  test('at 5,000 nodes with 63-character names, no decision, status or carried state reaches 512 KB', async () => {
    const hash = (text: string) => createHash('sha256').update(text).digest('hex');
    const nodes = Array.from({ length: 5_000 }, (_, n) =>
      nodeView(hash(`${n}`).slice(1), { uid: hash(`u${n}`).slice(28) }),
    );
    const spec = { maxUnavailable: '20%', maxStaging: '100%', batches: [{ size: '99%' }, {}] };
    const sizes: number[] = [];
    const measure = (value: unknown) => void sizes.push(JSON.stringify(value).length);
    let before = {};
    // A large decision is recorded packed. The watch is left out: its fingerprint is a hash only outside the simulation.
    const onPlan = (_, effects) => {
      const patch = { ...diff(before, rollout.state), run: undefined };
      sizes.push(pack({ patch, effects: effects.filter(({ activity }) => activity !== 'watchPool') }).length);
      before = structuredClone(rollout.state);
    };
    const rollout = simulate({ nodes, rollout: spec, onPlan });
    await rollout.run(() => rollout.rebooted().length >= 1_000);
    measure(rollout.status());
    const packed = pack(rollout.state);
    expect(unpack(packed)).toEqual(rollout.state);
    rollout.edit({}, NEWER);
    await rollout.run(() => true);
    expect(Math.max(packed.length, ...sizes)).toBeLessThan(512 * 1024);
  });
});

test('planning changes neither the state nor the cluster, and is the same each time', () => {
  const cluster = model.clusterOf({ nodes: nodeViews(3) });
  const state = model.stateFor({ batches: [{ size: 1 }, {}] }, { skip: ['node-2'] });
  const seen = { cluster, busyDependencies: [], nowMs: START_MS };
  const before = structuredClone([state, cluster.nodes, cluster.bootcNodes]);
  const first = plan(state, seen);
  expect([state, cluster.nodes, cluster.bootcNodes]).toEqual(before);
  expect(plan(state, seen)).toEqual(first);
  for (const change of first.changes) applyChange(state, change, START_MS);
  expect(plan(state, seen).changes).toEqual([]);
  expect(plan(state, { ...seen, busyDependencies: ['masters'] }).status.waits).toMatchObject([
    { reason: 'Dependency' },
  ]);
});
