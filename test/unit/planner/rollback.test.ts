import { expect, test } from 'vitest';
import { targetAt } from '../../../model/node/predicates.js';
import { poolRemedies } from '../../../model/status/remedies.js';
import { bootcNodeOn, image, NEW, nodeView, nodeViews, OLD, pinned, simulate } from '../../support/model.js';

const OLDER = image('9');
const imagesOf = ({ simulation }) => [...simulation.hosts.values()].map((host) => host.image);
const allOn = (wanted, count) => Array(count).fill(pinned(wanted));

test('nodes that an earlier rollout updated go back to their rollback entries', async () => {
  const run = simulate({ nodes: nodeViews(6) });
  for (const name of ['node-1', 'node-2']) run.host(name).enrol('workers', targetAt(pinned(NEW)));
  for (const name of ['node-1', 'node-2']) run.host(name).boot({ image: pinned(NEW) });
  run.at(125, () => run.ask({ name: 'rollback' }));
  expect(await run.run()).toBe('RolledBack');
  expect(imagesOf(run)).toEqual(allOn(OLD, 6));
  expect(run.state.result?.differences).toEqual([]);
});

test('a joiner goes to the image of the pool, not to the one that it came with', async () => {
  const run = simulate({ nodes: nodeViews(2), rollout: { batches: [{ soakSeconds: 600 }] } });
  run.at(20, () => run.simulation.add(nodeView('joiner'), bootcNodeOn('joiner', OLDER)));
  run.at(400, () => run.ask({ name: 'rollback' }));
  expect(await run.run()).toBe('RolledBack');
  expect(run.rebooted().filter((name) => name === 'joiner')).toHaveLength(2);
  expect(imagesOf(run)).toEqual(allOn(OLD, 3));
});

test('with no earlier image known, it halts until one is named', async () => {
  const run = simulate({ nodes: nodeViews(2), upToDate: ['node-1', 'node-2'] });
  run.ask({ name: 'rollback' });
  expect(await run.run()).toBe('Halted');
  expect(run.status().nodes.map(({ wait }) => wait?.reason)).toEqual(['NoPreviousImage', 'NoPreviousImage']);

  run.ask({ name: 'rollback', to: OLDER.digest });
  expect(await run.run()).toBe('RolledBack');
  expect(imagesOf(run)).toEqual(allOn(OLDER, 2));
});

test('the rejected image is refused as the way back', async () => {
  const run = simulate({ nodes: nodeViews(1) });
  run.ask({ name: 'rollback', to: NEW.digest });
  expect(await run.run()).toBe('Succeeded');
});

test('a dead node is counted and named, with rollback as the remedy', async () => {
  const run = simulate({
    nodes: nodeViews(4),
    behaviors: { 'node-2': { fault: 'dead' } },
    rollout: { maxUnavailable: 2, rebootTimeoutSeconds: 100, haltAfterFailures: 1, onFailure: 'Rollback' },
  });
  expect(await run.run()).toBe('RolledBack');
  expect(run.state.result).toMatchObject({
    counts: { failed: 1 },
    differences: [{ nodes: ['node-2'], command: 'bootc-rollout rollback workers' }],
  });
});

test('when dead nodes hold every slot, it halts with the commands that free them', async () => {
  const run = simulate({
    nodes: nodeViews(3),
    behaviors: { 'node-2': { fault: 'dead' } },
    rollout: { rebootTimeoutSeconds: 100, onFailure: 'Rollback' },
  });
  expect(await run.run()).toBe('Halted');
  const status = run.status();
  expect(status.waits[0].reason).toBe('FailedNodes');
  expect(poolRemedies(status.waits[0], status)).toContain('bootc-rollout skip workers node-2');
  expect(run.host('node-1').image).toBe(pinned(NEW));

  run.ask({ name: 'skipNode', node: 'node-2' });
  expect(await run.run()).toBe('RolledBack');
  expect(run.host('node-1').image).toBe(pinned(OLD));
});

test('an image that most of the pool ran before is not rejected unasked', async () => {
  const run = simulate({
    nodes: nodeViews(3),
    upToDate: ['node-1', 'node-2'],
    behaviors: { 'node-3': { fault: 'oldImage' } },
    rollout: { onFailure: 'Rollback' },
  });
  expect(await run.run()).toBe('Halted');
  expect(run.state.direction).toBe('forward');
});

test('so it does when nodes that it never touched are down, but not for a moment of that', async () => {
  const run = simulate({ nodes: nodeViews(3), rollout: { batches: [{ size: 1, soakSeconds: 600 }, {}] } });
  run.at(100, () => run.host('node-3').change({ ready: false }));
  run.at(100, () => run.ask({ name: 'rollback' }));
  expect(await run.run(() => run.state.direction === 'back')).toBe('Waiting');
  expect(await run.run()).toBe('Halted');
  const status = run.status();
  expect(status.waits[0].reason).toBe('RollbackBlocked');
  expect(poolRemedies(status.waits[0], status)).toContain('bootc-rollout skip workers node-3');
});

test('a host that was deleted in its reboot goes back, though it has no BootcNode when the rollback begins', async () => {
  const run = simulate({ nodes: nodeViews(2) });
  run.at(30, () => run.simulation.delete('node-1'));
  run.at(40, () => {
    run.simulation.add(nodeView('node-1', { uid: 'registered-again' }));
    run.host('node-1').image = pinned(NEW);
    run.ask({ name: 'rollback' });
  });
  expect(await run.run()).toBe('RolledBack');
  expect(imagesOf(run)).toEqual(allOn(OLD, 2));
});

test('a skipped node that stays on the rejected image is named as that', async () => {
  const run = simulate({ nodes: nodeViews(2), rollout: { batches: [{ size: 1, soakSeconds: 600 }, {}] } });
  run.at(100, () => run.ask({ name: 'skipNode', node: 'node-1' }));
  run.at(100, () => run.ask({ name: 'rollback' }));
  expect(await run.run()).toBe('RolledBack');
  expect(run.state.result?.message).toContain('still on that image, which another rollback would mend: node-1.');
});

test.each([true, false])('its answer names a pause that holds it: %s', async (isPaused) => {
  const run = simulate({ nodes: nodeViews(2) });
  if (isPaused) run.at(100, () => run.ask({ name: 'pause' }));
  run.at(101, () => run.ask({ name: 'rollback' }));

  expect(await run.run()).toBe(isPaused ? 'Paused' : 'RolledBack');
  expect(run.status().requests.at(-1).message.includes('until the pause is lifted')).toBe(isPaused);
});
