import { describe, expect, test } from 'vitest';
import { POOL_LABEL } from '../../../model/api/names.js';
import { findDeadlock } from '../../../model/kube/deadlock.js';
import { plan } from '../../../model/pool/planner/plan.js';
import { reconcile } from '../../../model/pool/reconcile.js';
import { preview } from '../../../model/simulation/preview.js';
import * as model from '../../support/model.js';

const { budgetView, clusterOf, nodeView, nodeViews, podView, simulate, NEW, NEWER, START_MS } = model;
const OUT = { cordoned: true, ours: { cordon: true, slot: true, checks: false, canary: false, managed: true } };
const host = (name: string) => ({ 'kubernetes.io/hostname': name });
const named = (name: string, rest = {}) => nodeView(name, { labels: host(name), ...rest });
const unschedulable = (app: string, node: string) =>
  podView(app, node, { node: undefined, ready: false, pending: true, unschedulable: true, nodeSelector: host(node) });

describe('a deadlock', () => {
  const nodes = ['a', 'b', 'c'].map((name) => named(name, OUT));
  const budgets = ['x', 'y', 'z'].map((app) => budgetView(app, 0));
  const givingWay = (...pods) =>
    ['a', 'b', 'c'].filter((name) => findDeadlock(clusterOf({ nodes, budgets, pods }), name));

  test.each([
    ['of two', [podView('x', 'a'), unschedulable('x', 'b'), podView('y', 'b'), unschedulable('y', 'a')], ['b']],
    [
      'of three',
      [
        podView('x', 'a'),
        unschedulable('x', 'b'),
        podView('y', 'b'),
        unschedulable('y', 'c'),
        podView('z', 'c'),
        unschedulable('z', 'a'),
      ],
      ['c'],
    ],
    ['of one with itself', [podView('x', 'a'), unschedulable('x', 'a')], ['a']],
    [
      'that a third waits for',
      [podView('x', 'a'), unschedulable('x', 'b'), podView('y', 'b'), unschedulable('y', 'a'), podView('x', 'c')],
      ['b'],
    ],
    ['is none while the awaited node goes on', [podView('x', 'b'), unschedulable('x', 'a')], []],
    ['is none if the missing pod needs no node of ours', [podView('x', 'a'), unschedulable('x', 'elsewhere')], []],
  ])('%s', (_, pods, expected) => expect(givingWay(...pods)).toEqual(expected));

  test('of one with itself may pass if another cordoned node could take the pod', () => {
    const pods = [podView('x', 'a'), { ...unschedulable('x', 'a'), nodeSelector: undefined }];
    expect(findDeadlock(clusterOf({ nodes, budgets, pods }), 'a')).toMatchObject({ nodes: ['a'], mayPass: true });
  });
});

describe('nodes that share a budget', () => {
  const nodes = ['node-1', 'node-2'].map((name) => named(name));
  const wentTogether = async (fields, { allowed = 1, drain = {} } = {}) => {
    const pods = nodes.map(({ name }) => podView('db', name, fields(name)));
    const rollout = simulate({
      nodes,
      pods,
      budgets: [budgetView('db', allowed)],
      rollout: { maxUnavailable: 2, drain },
    });
    expect(await rollout.run()).toBe('Succeeded');
    const [first, second] = rollout.all('reboot');
    return first.seconds === second.seconds;
  };

  test.each([
    ['pods that can move', () => ({}), {}, true],
    ['pods that are pinned', (name) => ({ nodeSelector: host(name) }), {}, false],
    ['pods that avoid their peers', () => ({ avoidsPeers: true }), {}, false],
    ['pods that tolerate the cordon', () => ({ ignoresCordon: true }), {}, false],
    ['pods that stay', () => ({}), { drain: { skipPods: [{}] } }, false],
    ['pods that stay, under a budget that allows none', () => ({}), { allowed: 0, drain: { skipPods: [{}] } }, false],
    ['pinned pods, under a budget with room for both', (name) => ({ nodeSelector: host(name) }), { allowed: 2 }, true],
  ])('whether they go together with %s', async (_, fields, options, expected) => {
    expect(await wentTogether(fields, options)).toBe(expected);
  });

  test.each([1, 2])('get %d permits if pods land on them after their grant, and so many may go', async (allowed) => {
    const { run, state, simulation } = simulate({ nodes, rollout: { maxUnavailable: 2 } });
    await run(() => Object.values(state.children).filter(({ slot }) => slot).length === 2);
    for (const child of Object.values(state.children)) child.phase = 'Drained';
    const pods = nodes.map(({ name }) => podView('db', name, { ignoresCordon: true }));
    const cluster = clusterOf({ nodes, pods, budgets: [budgetView('db', allowed)] });

    const { changes } = plan(state, { cluster, busyDependencies: [], nowMs: simulation.nowMs });

    expect(changes.filter(({ kind }) => kind === 'permit')).toHaveLength(allowed);
  });

  test.each([
    ['a', 'dismiss'],
    ['z', 'permit'],
  ])("meet another pool's node %s, which was taken out at the same moment: %s", async (name, kind) => {
    const { run, state, simulation } = simulate({ nodes: [nodes[0]] });
    await run(() => state.children['node-1']?.slot);
    state.children['node-1'].phase = 'Drained';
    const pods = ['node-1', name].map((each) => podView('db', each, { ignoresCordon: true }));
    const foreign = nodeView(name, { ...OUT, labels: { role: 'storage' } });
    const cluster = clusterOf({ nodes: [nodes[0], foreign], pods, budgets: [budgetView('db')] });
    const metadata = { name, labels: { [POOL_LABEL]: 'storage' } };
    const bootcNodes = new Map([[name, { ...simulation.hosts.get('node-1').bootc, metadata }]]);

    const { changes } = plan(state, {
      cluster: { ...cluster, bootcNodes },
      busyDependencies: [],
      nowMs: simulation.nowMs,
    });

    expect(changes).toContainEqual(expect.objectContaining({ kind, child: 'node-1' }));
  });

  test("wait for another pool's node, and go on when it is back", async () => {
    const foreign = nodeView('other', { ...OUT, labels: { role: 'storage' } });
    const pods = ['node-1', 'other'].map((name) => podView('db', name, { avoidsPeers: true }));
    const rollout = simulate({ nodes: [nodes[0], foreign], pods, budgets: [budgetView('db')] });
    await rollout.run();
    expect(rollout.reasons()).toEqual(['SharedBudget']);

    rollout.host('other').setCordon(false);
    expect(await rollout.run()).toBe('Succeeded');
  });
});

test.each([
  ['WouldStrand', '', []],
  ['DrainDeadlock', '', []],
  ['WouldStrand', ', although another pool keeps a node out', [nodeView('other', { ...OUT, labels: { role: 'b' } })]],
])('nodes that were put off with %s are tried again one at a time%s', async (reason, _, others) => {
  const rollout = simulate({ nodes: [...nodeViews(2), ...others], rollout: { maxUnavailable: 2 } });
  await rollout.run(() => Object.keys(rollout.state.members).length === 2);
  const wait = { reason, message: 'It needs the other.', since: new Date(START_MS).toISOString() };
  for (const member of Object.values(rollout.state.members))
    member.backOff = { wait, tries: 1, retryAtMs: START_MS + 10_000 };

  expect(await rollout.run()).toBe('Succeeded');

  expect(rollout.all('cordon')[1].seconds).toBeGreaterThanOrEqual(rollout.all('uncordon')[0].seconds);
});

test('control-plane nodes pull one at a time', async () => {
  const nodes = ['a', 'b', 'c'].map((name) =>
    nodeView(name, { labels: { 'node-role.kubernetes.io/control-plane': '' } }),
  );
  let most = 0;
  const onPlan = () => {
    most = Math.max(most, Object.values(rollout.state.children).filter(({ phase }) => phase === 'Staging').length);
  };
  const rollout = simulate({ nodes, rollout: { paused: true }, onPlan });
  await rollout.run();
  expect([most, rollout.status().counts.staged]).toEqual([1, 3]);
});

test('a newer image goes first to the nodes that are furthest behind', async () => {
  const rollout = simulate({ nodes: nodeViews(4), rollout: { order: 'Name' } });
  await rollout.run(() => rollout.status().counts.done === 2);
  rollout.edit({}, NEWER);
  await rollout.run();
  expect(rollout.rebooted().slice(2)).toEqual(['node-3', 'node-4', 'node-1', 'node-2']);
});

test('plan takes a closed budget that an operator keeps for a wait', async () => {
  const budgets = [{ ...budgetView('db', 0), hasOperator: true }];
  const cluster = clusterOf({ nodes: nodeViews(1), pods: [podView('db', 'node-1')], budgets });
  const image = { ...NEW, architectures: { amd64: NEW.digest } };
  const { blockers, waits } = await preview({
    pool: model.poolWith(),
    image,
    cluster,
    nodeSeconds: 600,
    nowMs: START_MS,
  });
  expect([blockers, waits]).toMatchObject([[], [{ reason: 'DisruptionBudget' }]]);
});

describe('when the planner throws', () => {
  const broken = () => ({ cluster: { nodes: null }, busyDependencies: [], fingerprintOf: () => '' });
  const decide = (state, event) => reconcile(state, { events: [event], nowMs: START_MS, isHistoryLong: false }, broken);

  test.each([
    ['a pause', { kind: 'signal', name: 'pause' }, 'yield'],
    ['an abort', { kind: 'cancelled' }, 'abort'],
  ])('%s still restores a node that is draining', async (_, event, dismissal) => {
    const rollout = simulate({ nodes: nodeViews(1) });
    await rollout.run(() => rollout.state.children['node-1']?.phase === 'Draining');
    const { effects } = await decide(rollout.state, event);
    expect(effects.find(({ kind }) => kind === 'dispatch').deliveries).toMatchObject([{ orders: { dismissal } }]);
  });

  test('an abort ends', async () => {
    const state = model.stateFor();
    await decide(state, { kind: 'cancelled' });
    expect(state.result.phase).toBe('Aborted');
  });
});
