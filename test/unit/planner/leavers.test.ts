/** Nodes that leave the pool after their permission. */
import { describe, expect, test } from 'vitest';
import { nodeRemedies, poolRemedies } from '../../../model/status/remedies.js';
import { summaryOf } from '../../../model/status/views.js';
import { NEW, NEWER, nodeView, nodeViews, pinned, simulate } from '../../support/model.js';

function failing(rollout = {}, { nodes = nodeViews(3) } = {}) {
  return simulate({
    nodes,
    behaviors: { 'node-1': { fault: 'dead' } },
    rollout: { rebootTimeoutSeconds: 300, ...rollout },
  });
}

function setRole(rollout, role) {
  const host = rollout.host('node-1');
  host.change({ labels: { ...host.node.labels, role } });
}

const inZone = (name, zone) => nodeView(name, { labels: { 'topology.kubernetes.io/zone': zone } });

describe.each([
  ['before', 30],
  ['after', 1_000],
])('a node that leaves %s it fails', (_, seconds) => {
  function leaving(...args) {
    const rollout = failing(...args);
    rollout.at(seconds, () => setRole(rollout, 'other'));
    return rollout;
  }

  test('keeps its slot, and is not retried, until a skip uncordons it', async () => {
    const rollout = leaving();
    expect([await rollout.run(), rollout.reasons()]).toEqual(['Halted', ['FailedNodes']]);
    const status = rollout.status();
    const [[wait], [node]] = [status.waits, status.nodes];
    for (const remedies of [poolRemedies(wait, status), nodeRemedies(node.wait, 'workers', node)]) {
      expect(remedies).toContain('bootc-rollout skip workers node-1');
      expect(remedies).not.toContain('bootc-rollout retry workers node-1');
    }
    rollout.ask({ name: 'retryNode', node: 'node-1' });
    expect([await rollout.run(), rollout.rebooted()]).toEqual(['Halted', ['node-1']]);
    expect(rollout.status().notices.at(-1).message).toContain('node-1 has left the pool');
    rollout.ask({ name: 'skipNode', node: 'node-1' });
    expect([await rollout.run(), rollout.host('node-1').node.cordoned]).toEqual(['Succeeded', false]);
  });

  test('is released when it recovers', async () => {
    const rollout = leaving();
    await rollout.run();
    rollout.host('node-1').boot({ image: pinned(NEW) });
    expect([await rollout.run(), rollout.host('node-1').node.cordoned]).toEqual(['Succeeded', false]);
  });

  test('counts toward the halt', async () => {
    const rollout = leaving({ haltAfterFailures: 1, maxUnavailable: 2, batches: [{ size: 1 }, {}] });
    expect([await rollout.run(), rollout.reasons()]).toEqual(['Halted', ['TooManyFailures']]);
  });

  test('is left cordoned by a rollout that has room to finish', async () => {
    const rollout = leaving({ maxUnavailable: 2 });
    expect([await rollout.run(), rollout.state.leftCordoned]).toEqual(['Succeeded', ['node-1']]);
  });

  test('holds its zone, also against a new image', async () => {
    const rollout = leaving({ maxUnavailable: 2 }, { nodes: [inZone('node-1', 'a'), inZone('node-2', 'b')] });
    expect(await rollout.run()).toBe('Halted');
    rollout.edit({}, NEWER);
    expect([await rollout.run(), rollout.reasons(), rollout.rebooted()]).toEqual([
      'Waiting',
      ['BudgetFull'],
      ['node-1'],
    ]);
  });

  test('is named by a rollback', async () => {
    const rollout = leaving();
    await rollout.run();
    rollout.ask({ name: 'rollback' });
    expect(summaryOf(rollout.state, await rollout.run(), 0)).toMatchObject({
      phase: 'RolledBack',
      unreached: ['node-1'],
      leftCordoned: ['node-1'],
    });
  });

  test('does not hold up a new image if it is healthy on the old one', async () => {
    const rollout = leaving();
    rollout.behaviors['node-1'] = { fault: 'oldImage' };
    expect(await rollout.run()).toBe('Halted');
    rollout.edit({}, NEWER);
    expect([await rollout.run(), rollout.host('node-1').node.cordoned]).toEqual(['Succeeded', false]);
  });

  test.each([1, 1_000])('is not rebooted again when it rejoins %i s later', async (later) => {
    const rollout = leaving();
    rollout.at(seconds + later, () => setRole(rollout, 'worker'));
    rollout.at(5_000, () => rollout.host('node-1').boot({ image: rollout.host('node-2').image }));
    expect([await rollout.run(), rollout.rebooted()]).toEqual(['Halted', ['node-1']]);
  });
});

test('one that an earlier rollout left behind says nothing about the new image', async () => {
  const held = { cordoned: true, ready: false, ours: { cordon: true, slot: false, checks: false, managed: true } };
  const settings = { rebootTimeoutSeconds: 300, maxUnavailable: 2, haltAfterFailures: 1, onFailure: 'Rollback' };
  const rollout = simulate({
    nodes: [nodeView('node-1', held), nodeView('node-2')],
    behaviors: { 'node-2': { drainMs: 600_000 } },
    rollout: settings,
  });
  setRole(rollout, 'other');
  expect([await rollout.run(), rollout.state.leftCordoned]).toEqual(['Succeeded', ['node-1']]);
});

test('one that failed to stage a second image is released once it is healthy on the first', async () => {
  const rollout = failing();
  rollout.at(500, () => rollout.edit({}, NEWER));
  rollout.at(1_000, () => setRole(rollout, 'other'));
  rollout.at(2_000, () => rollout.host('node-1').boot({ image: pinned(NEW) }));
  expect(await rollout.run()).toBe('Succeeded');
  expect(rollout.host('node-1')).toMatchObject({ image: pinned(NEW), node: { cordoned: false } });
});

test('one that leaves as it stages a second image is not charged to it', async () => {
  const rollout = failing();
  rollout.behaviors['node-1'] = { fault: 'oldImage' };
  expect(await rollout.run()).toBe('Halted');
  rollout.behaviors['node-1'] = { stageMs: 100_000 };
  rollout.edit({ onFailure: 'Rollback' }, NEWER);
  rollout.simulation.after(50_000, () => setRole(rollout, 'other'));
  expect([await rollout.run(), rollout.host('node-1').node.cordoned]).toEqual(['Succeeded', false]);
});

test('nor is one whose retry crossed the edit', async () => {
  const rollout = failing();
  rollout.behaviors['node-1'] = { fault: 'oldImage' };
  expect(await rollout.run()).toBe('Halted');
  rollout.behaviors['node-1'] = { stageMs: 100_000 };
  rollout.edit({}, NEWER);
  rollout.ask({ name: 'retryNode', node: 'node-1' });
  rollout.simulation.after(50_000, () => setRole(rollout, 'other'));
  expect([await rollout.run(), rollout.state.failures]).toEqual(['Succeeded', []]);
});

describe('a node that is still down from the first image does not count against the second', () => {
  function retargeted() {
    const rollout = failing({ onFailure: 'Rollback', haltAfterFailures: 1 });
    rollout.at(100, () => rollout.edit({}, NEWER));
    return rollout;
  }

  test('when it leaves, and is released once it is healthy on the first', async () => {
    const rollout = retargeted();
    rollout.at(101, () => setRole(rollout, 'other'));
    rollout.at(2_000, () => rollout.host('node-1').boot({ image: pinned(NEW) }));
    expect([await rollout.run(), rollout.host('node-1').node.cordoned]).toEqual(['Succeeded', false]);
  });

  test('when it is deleted', async () => {
    const rollout = retargeted();
    rollout.at(101, () => rollout.simulation.delete('node-1'));
    expect([await rollout.run(), rollout.state.failures]).toEqual(['Succeeded', []]);
  });
});

describe('a node that an earlier rollout left unhealthy', () => {
  function adopting(setting = {}) {
    const ours = { cordon: true, slot: true, checks: false, managed: true };
    return simulate({
      nodes: [nodeView('node-1', { cordoned: true, ready: false, ours }), nodeView('node-2')],
      behaviors: { 'node-1': { stageMs: 100_000 } },
      rollout: { rebootTimeoutSeconds: 300, haltAfterFailures: 1 },
      ...setting,
    });
  }

  test.each([
    ['leaves', (rollout) => setRole(rollout, 'other')],
    ['is deleted', (rollout) => rollout.simulation.delete('node-1')],
  ])('does not count against an image that it never ran when it %s', async (_, happen) => {
    const rollout = adopting();
    rollout.at(20, () => happen(rollout));
    await rollout.run();
    expect(rollout.state.failures).toEqual([]);
  });

  test('counts against the image that it runs', async () => {
    const rollout = adopting({ upToDate: ['node-1'] });
    expect([await rollout.run(), rollout.state.failures]).toMatchObject(['Halted', [{ node: 'node-1' }]]);
  });
});
