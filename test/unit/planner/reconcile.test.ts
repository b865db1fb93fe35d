import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { applyPatch, diff } from '../../../model/pool/patch.js';
import { reconcile } from '../../../model/pool/reconcile.js';
import { clusterOf, NEW, nodeView, nodeViews, pinned, START_MS, stateFor } from '../../support/model.js';

const signal = (name: string, payload?: unknown) => ({ kind: 'signal', name, payload });
const seeing = (cluster) => ({ cluster, busyDependencies: [], fingerprintOf: () => '' });
const decide = (state, events, seen) => reconcile(state, { events, nowMs: START_MS, isHistoryLong: false }, () => seen);
const reasonsOf = (state) => state.status.waits.map(({ reason }) => reason);

describe('a pause and an abort land, and no order goes out', () => {
  test.each([
    ['ClusterUnreachable', { outage: 'No answer.' }, ['awaitCluster']],
    ['PlannerFailed', seeing({ nodes: null }), ['exportMetrics', 'timer']],
  ])('while the pool waits for %s', async (reason, seen, operations) => {
    const state = stateFor();
    // With no child left, an abort would end at once.
    state.children.a = { dismissal: 'abort', sequence: 1, delivered: 1, ticket: 1 };
    const { effects } = await decide(state, [signal('pause', { by: 'on-call' }), { kind: 'cancelled' }], seen);

    expect([state.pause.by, state.aborting, reasonsOf(state)]).toEqual(['on-call', true, [reason]]);
    expect(effects.map(({ kind, activity }) => activity ?? kind)).toEqual(operations);
  });
});

test('a report that cannot be applied leaves a notice, and the pause behind it lands', async () => {
  const state = stateFor();
  const seen = seeing(clusterOf({ nodes: nodeViews(1) }));
  await decide(state, [], seen);
  const report = { rolloutId: state.rollout.id, node: 'node-1', ticket: 1, end: {} };

  await decide(state, [signal('report', report), signal('pause')], seen);

  expect(state.notices.map(({ level }) => level)).toEqual(['warning', 'info']);
  expect(reasonsOf(state)).toEqual(['Paused']);
});

test('the next hook is called while the cluster cannot be seen', async () => {
  const state = stateFor({
    hooks: ['a', 'b'].map((name) => ({ type: 'initialize-rollout', name, url: 'http://ops' })),
  });
  const hookIn = ({ effects }) => effects.find(({ activity }) => activity === 'callPoolHook');
  const { id } = hookIn(await decide(state, [], seeing(clusterOf({ nodes: nodeViews(1) }))));

  const next = await decide(state, [{ kind: 'ended', id, result: { kind: 'passed' } }], { outage: 'No answer.' });

  expect(hookIn(next).summary).toBe('initialize-rollout hook b');
});

test('an approval that names the digest waits until the image is resolved', async () => {
  const state = { ...stateFor({}, { needsApproval: true }), image: undefined };
  const seen = seeing(clusterOf({ nodes: nodeViews(1) }));
  const { effects } = await decide(state, [{ kind: 'started' }, signal('approve', { digest: NEW.digest })], seen);
  const results = { verifyCluster: { clusterUid: 'cluster', searchable: false }, verifyPool: NEW };

  await decide(
    state,
    effects.map(({ id, activity }) => ({ kind: 'ended', id, result: results[activity] })),
    seen,
  );

  expect([state.consent.image, state.status.phase]).toEqual([true, 'Rolling']);
});

describe('with an API server that is behind', () => {
  /** Node a has reported this phase. The view shows b as Ready, and `confirmed` is what etcd says. */
  async function decideAt(phase: string, confirmed: object, labels = {}) {
    const state = stateFor({ maxUnavailable: 1, order: 'Name' });
    const view = (ready: boolean) => {
      const cluster = clusterOf({ nodes: [nodeView('a', { labels }), nodeView('b', { labels, ready })] });
      const bootc = cluster.bootcNodes.get('a');
      bootc.spec.desiredImage = pinned(NEW);
      bootc.status.staged = { image: pinned(NEW), imageDigest: NEW.digest };
      bootc.status.conditions = [{ type: 'Idle', status: 'False', reason: 'Staged' }];
      return seeing(cluster);
    };
    const confirm = vi.fn(async () => ('ready' in confirmed ? view(confirmed.ready) : confirmed));
    await decide(state, [], view(false));
    Object.assign(state.children.a, { phase, slot: phase === 'Drained' });
    await decide(state, [], { ...view(true), confirm });
    const { slot, permit } = state.children.a;
    return { slot, isPermitted: permit !== undefined, reads: confirm.mock.calls.length };
  }
  const CONTROL_PLANE = { 'node-role.kubernetes.io/control-plane': '' };

  test.each([
    ['a slot is granted if etcd agrees', 'Staged', { ready: true }, {}, { slot: true, reads: 1 }],
    ['none is granted if another node is down', 'Staged', { ready: false }, {}, { slot: false }],
    ['none is granted if etcd does not answer', 'Staged', { outage: 'Slow.' }, {}, { slot: false }],
    ["a worker's permit costs no read", 'Drained', { ready: false }, {}, { isPermitted: true, reads: 0 }],
    [
      'a control-plane node gets none if a peer is down',
      'Drained',
      { ready: false },
      CONTROL_PLANE,
      { isPermitted: false },
    ],
  ])('%s', async (_, phase, confirmed, labels, expected) => {
    expect(await decideAt(phase, confirmed, labels)).toMatchObject(expected);
  });

  test('a rollout succeeds only on a view that is confirmed', async () => {
    const state = stateFor({});
    const seen = seeing(clusterOf({ nodes: [nodeView('a')], upToDate: ['a'] }));

    await decide(state, [], { ...seen, confirm: async () => ({ outage: 'Slow.' }) });
    expect(state.closing).toBeUndefined();

    await decide(state, [], { ...seen, confirm: async () => seen });
    expect(state.closing).toMatchObject({ phase: 'Succeeded' });
  });
});

test('a patch turns the state before into the state after', () => {
  const key = fc.constantFrom('a', 'b', 'constructor', 'toString');
  const { mapping } = fc.letrec((tie) => ({
    value: fc.oneof({ depthSize: 'small' }, fc.nat(2), fc.constant(undefined), fc.array(fc.nat(1)), tie('mapping')),
    mapping: fc.dictionary(key, tie('value'), { noNullPrototype: true }),
  }));
  const asJson = (value) => JSON.parse(JSON.stringify(value));

  fc.assert(
    fc.property(mapping, mapping, (before, after) => {
      const state = asJson(before);
      applyPatch(state, asJson(diff(state, after) ?? {}));
      expect(state).toEqual(asJson(after));
      expect(diff(state, after)).toBeUndefined();
    }),
    { seed: 1, numRuns: 2_000 },
  );
});

test('reports gather for as long as the size of the cluster calls for, however few of its nodes the pool has', async () => {
  const nodes = nodeViews(5_000).map((node, index) => (index < 5 ? node : { ...node, labels: {} }));
  const state = stateFor();
  const seen = seeing(clusterOf({ nodes }));
  await decide(state, [], seen);

  const { next } = await decide(state, [], seen);

  expect(Object.keys(state.members)).toHaveLength(5);
  expect(next).toEqual({ kind: 'wait', batchMs: 2_000 });
});
