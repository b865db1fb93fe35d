import { describe, expect, test } from 'vitest';
import { applyChange } from '../../../model/pool/changes.js';
import { applyReport } from '../../../model/pool/reports.js';
import {
  bootcNodeOn,
  NEW,
  NEWER,
  nodeView,
  nodeViews,
  OLD,
  pinned,
  podView,
  simulate,
  START_MS,
} from '../../support/model.js';

const CANARY = [{ size: 1, soakSeconds: 600 }, {}];
const CRASHING = { ready: false, containers: 'crashing' } as const;
const secondsOf = ({ simulation }) => (simulation.nowMs - START_MS) / 1000;
const until = (run, seconds) => {
  run.at(seconds, () => {});
  return run.run(() => secondsOf(run) >= seconds);
};
const messages = (run) => run.state.status.waits.map(({ message }) => message).join(' ');

/** One pod of `web` on each node that is in service. `healthOn` says how it differs from a Ready one. */
function withWorkload(healthOn: (isUpdated: boolean, node: string) => object | undefined, situation = {}) {
  const run = simulate({
    nodes: nodeViews(5),
    podsOn: (node) => {
      const host = run.host(node);
      return !host || host.node.cordoned ? [] : [podView('web', node, healthOn(host.image === pinned(NEW), node))];
    },
    ...situation,
  });
  return run;
}

describe('an updated node', () => {
  test('that dies in its soak holds the pool, and halts it after the grace', async () => {
    const run = simulate({ nodes: nodeViews(20), rollout: { maxUnavailable: 4, batches: CANARY } });
    run.at(600, () => run.host('node-1').change({ ready: false }));
    await until(run, 719);
    expect(run.reasons()).toContain('NodeSuspect');

    expect(await run.run()).toBe('Halted');
    expect(secondsOf(run)).toBe(720);
    expect(run.rebooted()).toEqual(['node-1']);
    expect(run.status().nodes).toContainEqual(
      expect.objectContaining({ wait: expect.objectContaining({ reason: 'Relapsed' }) }),
    );
  });

  test('that fails and recovers has its whole soak again', async () => {
    const run = simulate({ nodes: nodeViews(3), rollout: { batches: CANARY } });
    run.at(300, () => run.host('node-1').change({ ready: false }));
    run.at(510, () => run.host('node-1').change({ ready: true }));
    expect(await run.run()).toBe('Succeeded');
    expect(run.all('cordon')[1].seconds).toBe(1110);
  });

  test('that is NotReady for a second rolls nothing back', async () => {
    const run = simulate({ nodes: nodeViews(40), rollout: { maxUnavailable: 4, onFailure: 'Rollback' } });
    for (const [seconds, ready] of [
      [540, false],
      [541, true],
    ] as const)
      run.at(seconds, () => ['node-1', 'node-2'].forEach((name) => run.host(name).change({ ready })));
    expect(await run.run()).toBe('Succeeded');
    expect(run.rebooted()).toHaveLength(40);
  });

  test('is not blamed for an outage, however long', async () => {
    const run = simulate({ nodes: nodeViews(6), rollout: { batches: CANARY, onFailure: 'Rollback' } });
    const setAll = (ready) => () => run.simulation.hosts.forEach((host) => host.change({ ready }));
    run.at(100, setAll(false));
    run.at(5_000, setAll(true));
    expect(await run.run()).toBe('Succeeded');
    expect(run.rebooted()).toHaveLength(6);
  });

  test.each([
    ['one zone', 12, ['node-1', 'node-2', 'node-11', 'node-12'], [{ size: 6, soakSeconds: 600 }, {}]],
    ['a cluster that is wholly updated', 3, ['node-1', 'node-2', 'node-3'], [{ soakSeconds: 600 }]],
  ])('is not blamed for an outage of %s, which halts the pool while it lasts', async (_, count, down, batches) => {
    const run = simulate({ nodes: nodeViews(count), rollout: { batches, order: 'Name', onFailure: 'Rollback' } });
    await run.run(() => run.reasons().includes('Soak'));
    for (const name of down) run.host(name).change({ ready: false });
    expect(await run.run()).toBe('Halted');
    expect(run.status().nodes[0].wait?.message).toContain('may be an outage');
    for (const name of down) run.host(name).change({ ready: true });
    expect(await run.run()).toBe('Succeeded');
  });

  test('of an earlier batch halts the batch that is under way when it fails', async () => {
    const run = simulate({ nodes: nodeViews(12), rollout: { maxUnavailable: 2, batches: [{ size: 1 }, {}] } });
    run.at(100, () => run.host('node-1').change({ ready: false }));
    expect(await run.run()).toBe('Halted');
    expect(run.rebooted()).toHaveLength(3);
  });

  test.each([
    ['deletes', (run, name) => run.simulation.delete(name)],
    ['taints', (run, name) => run.host(name).change({ retiring: true })],
  ])('that dies halts the pool, although auto-repair %s each canary within the grace', async (_, remove) => {
    const run = simulate({
      nodes: nodeViews(8),
      rollout: { maxUnavailable: 8, batches: CANARY, onFailure: 'Rollback' },
    });
    for (const { name } of nodeViews(8)) {
      if ((await run.run(() => run.reasons().includes('Soak'))) === 'Halted') break;
      run.host(name).change({ ready: false });
      await until(run, secondsOf(run) + 40);
      remove(run, name);
      await until(run, secondsOf(run) + 1);
    }
    expect([run.reasons()[0], run.rebooted()]).toEqual(['NodesLost', ['node-1', 'node-2']]);
  });

  test('is not blamed for being preempted, and another becomes the canary', async () => {
    const run = simulate({ nodes: nodeViews(4), rollout: { batches: CANARY, onFailure: 'Rollback' } });
    run.at(100, () => run.host('node-1').change({ retiring: true, ready: false }));
    run.at(400, () => run.simulation.delete('node-1'));
    expect(await run.run()).toBe('Succeeded');
    const [, second, third] = run.all('reboot');
    expect(third.seconds - second.seconds).toBeGreaterThan(600);
  });

  test('is kept from autoscalers until its batch passes, and is replaced if it goes', async () => {
    const run = simulate({ nodes: nodeViews(4), rollout: { batches: CANARY } });
    await until(run, 100);
    expect(run.host('node-1').node.ours.canary).toBe(true);
    run.simulation.delete('node-1');
    await until(run, 700);
    expect(run.rebooted()).toEqual(['node-1', 'node-2']);

    expect(await run.run()).toBe('Succeeded');
    expect([...run.simulation.hosts.values()].filter(({ node }) => node.ours.canary)).toEqual([]);
  });

  test('that its host rolls back counts against the image', async () => {
    const run = simulate({ nodes: nodeViews(4), rollout: { batches: CANARY, haltAfterFailures: 1 } });
    run.at(100, () => {
      run.behaviors['node-1'] = { stageMs: 1_000_000 };
      run.host('node-1').boot({ image: pinned(OLD) });
    });
    expect(await run.run()).toBe('Halted');
    expect(run.rebooted()).toEqual(['node-1']);
  });

  test('holds no newer image while it is suspect', async () => {
    const run = simulate({ nodes: nodeViews(3), rollout: { batches: CANARY, maxUnavailable: 2 } });
    run.at(100, () => run.host('node-1').change({ ready: false }));
    run.at(110, () => run.edit({}, NEWER));
    await until(run, 200);
    expect(run.reasons()).not.toContain('NodeSuspect');
    expect([...run.simulation.hosts.values()].map(({ image }) => image)).toContain(pinned(NEWER));
  });
});

test('Nodes that a cloud controller deletes in their reboot, and that return healthy, are no failures', async () => {
  const run = simulate({ nodes: nodeViews(6), rollout: { maxUnavailable: 2, onFailure: 'Rollback' } });
  for (const name of ['node-1', 'node-2']) {
    run.at(30, () => run.simulation.delete(name));
    run.at(70, () => run.simulation.add(nodeView(name, { uid: `again-${name}` }), bootcNodeOn(name, NEW)));
  }
  await until(run, 69);
  expect(run.rebooted()).toHaveLength(2);
  expect(await run.run()).toBe('Succeeded');
  expect(run.state.result?.counts).toMatchObject({ done: 6, failed: 0 });
});

test('a replacement for a node that was deleted in its reboot neither clears nor hides the failure', async () => {
  const run = simulate({ nodes: nodeViews(3), rollout: { haltAfterFailures: 1 } });
  run.at(30, () => run.simulation.delete('node-1'));
  run.at(70, () => run.simulation.add(nodeView('node-1', { uid: 'another' }), bootcNodeOn('node-1', OLD)));
  expect(await run.run()).toBe('Halted');
  expect(run.status().nodes).toMatchObject([{ name: 'node-1', phase: 'Failed', wait: { reason: 'Deleted' } }]);
});

describe('a node that is deleted in its reboot, when its workflow no longer knows of the permit', () => {
  test.each([0, 1, 10])('halts the pool %i s after the workflow was terminated', async (seconds) => {
    const run = simulate({ nodes: nodeViews(3), rollout: { haltAfterFailures: 1 } });
    run.at(30, () => run.simulation.terminate('node-1'));
    run.at(30 + seconds, () => run.simulation.delete('node-1'));
    expect(await run.run()).toBe('Halted');
    expect([run.reasons(), run.rebooted()]).toEqual([['TooManyFailures'], ['node-1']]);
  });

  /** Node 1 reboots, and `report` speaks for a workflow of it that remembers nothing. */
  async function inReboot() {
    const run = simulate({ nodes: nodeViews(3) });
    await until(run, 30);
    const child = run.state.children['node-1'];
    const { ticket, goal, wait, reported: sequence } = child;
    const blank = { rolloutId: run.state.rollout.id, node: 'node-1', ticket, goal, wait, sequence, unverified: false };
    const report = (more: object) => applyReport(run.state, { ...blank, ...more }, START_MS);
    const forget = () => applyChange(run.state, { kind: 'forget', member: 'node-1', deleted: true }, START_MS);
    const failures = () => run.state.failures.map(({ wait, isInconclusive }) => [wait.reason, isInconclusive]);
    return { child, report, forget, failures };
  }

  test('counts against the image if the workflow finds it gone', async () => {
    const { report, failures } = await inReboot();
    report({ end: { ending: { kind: 'gone' } } });
    expect(failures()).toEqual([['Deleted', undefined]]);
  });

  test('counts against the image if the workflow is dismissed first', async () => {
    const { report, forget, failures } = await inReboot();
    forget();
    report({ end: { ending: { kind: 'returned' } } });
    expect(failures()).toEqual([['Deleted', undefined]]);
  });

  test('counts after its successor has reported an outage', async () => {
    const { report, forget, failures } = await inReboot();
    report({ phase: 'Staging', wait: { reason: 'ClusterUnreachable', message: 'No answer.' } });
    forget();
    expect(failures()).toEqual([['Deleted', undefined]]);
  });

  test('rejects no image if the permit is not known to have been used', async () => {
    const { child, forget, failures } = await inReboot();
    delete child.attempted;
    forget();
    expect(failures()).toEqual([['Deleted', true]]);
  });

  test('does not count once it has been healthy, and is being released', async () => {
    const { child, report, forget, failures } = await inReboot();
    report({ phase: 'Releasing', unverified: true, attempted: child.attempted });
    forget();
    expect(failures()).toEqual([]);
  });
});

test('a Node that registers again and is never healthy halts the pool whose budget it fills', async () => {
  const run = simulate({ nodes: nodeViews(3) });
  run.at(30, () => run.simulation.delete('node-1'));
  run.at(70, () => run.simulation.add(nodeView('node-1', { uid: 'again', ready: false })));
  expect(await run.run()).toBe('Halted');
});

test('a node that an autoscaler is removing gets no slot', async () => {
  const run = simulate({ nodes: [nodeView('leaving', { retiring: true }), ...nodeViews(2)] });
  run.at(1_000, () => run.simulation.delete('leaving'));
  expect(await run.run()).toBe('Succeeded');
  expect(run.all('cordon').map(({ node }) => node)).toEqual(['node-1', 'node-2']);
});

test('haltAfterFailures may be a share of the pool', async () => {
  const behaviors = Object.fromEntries(nodeViews(20).map(({ name }) => [name, { fault: 'oldImage' }]));
  const run = simulate({ nodes: nodeViews(20), behaviors, rollout: { maxUnavailable: 4, haltAfterFailures: '20%' } });
  expect(await run.run()).toBe('Halted');
  expect(messages(run)).toContain('4 nodes failed on this image');
});

describe('a workload', () => {
  const crashesOnNew = (isUpdated) => (isUpdated ? CRASHING : undefined);

  test('that crashes only on updated nodes stops the pool at once, and halts it by name', async () => {
    const run = withWorkload(crashesOnNew);
    await until(run, 100);
    expect(run.reasons()).toEqual(['WorkloadSuspect']);

    expect(await run.run()).toBe('Halted');
    expect(run.reasons()).toEqual(['WorkloadFailed']);
    expect(messages(run)).toMatch(/shop\/ReplicaSet\/web crash on updated nodes: node-1\./);
    expect(run.rebooted()).toEqual(['node-1']);
  });

  test('rejects the image under onFailure: Rollback', async () => {
    const run = withWorkload(crashesOnNew, { rollout: { onFailure: 'Rollback' } });
    expect(await run.run()).toBe('RolledBack');
    expect(run.rebooted()).toEqual(['node-1', 'node-1']);
  });

  test('whose containers are never created halts, and rejects nothing', async () => {
    const stuck = { ready: false, containers: 'creating', readySinceMs: START_MS };
    const run = withWorkload((isUpdated) => (isUpdated ? stuck : undefined), { rollout: { onFailure: 'Rollback' } });
    expect(await run.run()).toBe('Halted');
    expect(messages(run)).toContain('do not start');
  });

  test('that is Ready for a moment after each back-off does not pass its batch then', async () => {
    const looping = () => {
      const { nowMs } = run.simulation;
      const sinceMs = nowMs - (nowMs % 50_000);
      if (nowMs < sinceMs + 5_000) return { readySinceMs: sinceMs, crashedAtMs: sinceMs - 45_000 };
      return { ...CRASHING, readySinceMs: sinceMs + 5_000, crashedAtMs: sinceMs + 5_000 };
    };
    const rollout = { batches: [{ size: 1, soakSeconds: 30 }, {}] };
    const run = withWorkload((isUpdated) => (isUpdated ? looping() : undefined), { rollout });
    for (let seconds = 0; seconds < 400; seconds += 5) run.at(seconds, () => {});
    await run.run(() => run.state.direction === 'back' || run.state.status.phase === 'Halted');
    expect([run.reasons(), run.rebooted()]).toEqual([['WorkloadFailed'], ['node-1']]);
  });

  test('stays suspect while the successor of its crashing pod starts', async () => {
    let health = CRASHING;
    const run = withWorkload((isUpdated) => (isUpdated ? health : undefined));
    run.at(80, () => (health = { ready: false, readySinceMs: run.simulation.nowMs }));
    run.at(82, () => (health = undefined));
    expect(await run.run()).toBe('Succeeded');
    expect(run.all('cordon')[1].seconds).toBe(82);
  });

  test('whose time to start is not known rejects nothing by being slow', async () => {
    const slow = { ready: false, readySinceMs: START_MS };
    const run = withWorkload((isUpdated) => (isUpdated ? slow : undefined), { rollout: { onFailure: 'Rollback' } });
    expect(await run.run()).toBe('Halted');
    expect(run.state.direction).toBe('forward');
  });

  test('on nodes that had the image already is not counted for the canary', async () => {
    const situation = { nodes: nodeViews(3), upToDate: ['node-3'], pods: [podView('web', 'node-3')] };
    const run = simulate({ ...situation, rollout: { batches: CANARY } });
    await until(run, 100);
    expect(messages(run)).toContain('0 workload pods ran on the 1 updated node');
  });

  test('is dismissed by resume', async () => {
    const run = withWorkload(crashesOnNew);
    await run.run();
    run.ask({ name: 'resume' });
    expect(await run.run()).toBe('Succeeded');
  });

  test('is not dismissed by the resume that lifts a halt by a hook', async () => {
    const run = withWorkload(crashesOnNew);
    await until(run, 100);
    run.simulation.post(
      (state) => (state.halt = { reason: 'HookFailed', message: 'It said 409.', isInconclusive: true }),
    );
    await until(run, 101);
    expect(run.reasons()).toEqual(['HookFailed', 'WorkloadSuspect']);

    run.ask({ name: 'resume' });
    expect(await run.run()).toBe('Halted');
    expect([run.reasons(), run.rebooted()]).toEqual([['WorkloadFailed'], ['node-1']]);
  });

  test.each([
    ['crashes on old nodes too', () => CRASHING],
    [
      'is a Job',
      (isUpdated) => isUpdated && { ...CRASHING, controller: { apiVersion: 'batch/v1', kind: 'Job', name: 'web' } },
    ],
    ['has no controller', (isUpdated) => isUpdated && { ...CRASHING, controller: undefined }],
    ['has a bad new release', (isUpdated) => isUpdated && { ...CRASHING, labels: { 'controller-revision-hash': 'b' } }],
    ['is only starting', (isUpdated) => isUpdated && { ready: false, readySinceMs: Infinity }],
  ])('that %s costs no time', async (_, healthOn) => {
    const [run, plain] = [withWorkload(healthOn), withWorkload(() => undefined)];
    expect([await run.run(), await plain.run()]).toEqual(['Succeeded', 'Succeeded']);
    expect(secondsOf(run)).toBe(secondsOf(plain));
  });

  test('is counted in the soak, which says when there is none', async () => {
    const [loaded, empty] = [
      withWorkload(() => undefined, { rollout: { batches: CANARY } }),
      simulate({ nodes: nodeViews(2), rollout: { batches: CANARY } }),
    ];
    await Promise.all([until(loaded, 100), until(empty, 100)]);
    expect(messages(loaded)).toContain('1 workload pod ran on the 1 updated node.');
    expect(messages(empty)).toContain('0 workload pods ran on the 1 updated node, so it says nothing');
  });
});

describe('an image that waits for people', () => {
  test.each([
    ['scaled to zero', (run, name) => run.simulation.delete(name)],
    ['wholly skipped', (run, node) => run.ask({ name: 'skipNode', node })],
  ])('still waits when the pool is %s and a node joins', async (_, remove) => {
    const run = simulate({ nodes: nodeViews(2), options: { needsApproval: true }, rollout: { gates: ['qa'] } });
    run.at(10, () => ['node-1', 'node-2'].forEach((name) => remove(run, name)));
    run.at(100, () => run.simulation.add(nodeView('joiner'), bootcNodeOn('joiner', OLD)));
    expect(await run.run()).toBe('Waiting');
    expect(run.reasons()).toEqual(['ImageApproval', 'Gate']);
    expect(run.rebooted()).toEqual([]);
  });
});

test('a halt that comes during a pause is announced, and outlasts the resume of that pause', async () => {
  const announced = [];
  const run = simulate({
    nodes: nodeViews(3),
    rollout: { batches: CANARY },
    onPlan: (_, effects) => announced.push(JSON.stringify(effects)),
  });
  run.at(100, () => run.ask({ name: 'pause' }));
  run.at(110, () =>
    run.simulation.post((state) => (state.halt = { reason: 'AnalysisFailed', message: 'Too many errors.' })),
  );
  await run.run();
  expect(announced.join()).toContain('"Halted"');

  run.ask({ name: 'resume' });
  expect(await run.run()).toBe('Halted');
  run.ask({ name: 'resume' });
  expect(await run.run()).toBe('Succeeded');
});
