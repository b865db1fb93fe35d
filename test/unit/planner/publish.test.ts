import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { timeOrFromNow } from '../../../cli/times.js';
import { factsAbout } from '../../../model/pool/planner/facts.js';
import { reconcile } from '../../../model/pool/reconcile.js';
import { timestamp } from '../../../model/status/status.js';
import { statusOf } from '../../../model/status/views.js';
import { clipCause } from '../../../model/text/text.js';
import { clusterOf, NEWER, nodeViews, pinned, podView, poolWith } from '../../support/model.js';
import { simulate, START_MS, stateFor } from '../../support/model.js';

const signal = (name: string, payload?: unknown) => ({ kind: 'signal', name, payload });
const announcementsIn = (effects) =>
  effects.filter(({ activity }) => activity === 'announceEvent').map(({ args }) => args[0]);

async function decide(state, events, cluster = clusterOf({ nodes: nodeViews(1) }), nowMs = START_MS) {
  const fingerprintOf = (interest) => factsAbout(interest, cluster, nowMs).join('\n');
  const seen = { cluster, busyDependencies: [], fingerprintOf };
  return (await reconcile(state, { events, nowMs, isHistoryLong: false }, () => seen)).effects;
}

test('a resume under a pause in the spec is refused only if it has lifted nothing', async () => {
  const state = stateFor({ paused: true });
  await decide(state, [signal('pause'), signal('resume'), signal('resume')]);

  expect(state.pause).toBeUndefined();
  expect(Object.values(state.requests.records).slice(-2)).toMatchObject([
    { result: 'Accepted', message: 'resume: the pause is lifted, but spec.rollout.paused still holds the rollout.' },
    { result: 'Refused', message: 'resume was refused: spec.rollout.paused still holds the rollout.' },
  ]);
});

describe('event hooks', () => {
  const hooks = [{ type: 'event', name: 'chat', url: 'https://chat.example' }];
  const told = async (state, ...events) =>
    announcementsIn(await decide(state, events)).map(({ event, message, hooks }) => [event, message, hooks.length]);

  test('hear of a pause, a resume and an expedite once, and not of a refusal', async () => {
    const state = stateFor({ hooks });
    expect(await told(state, signal('pause', { by: 'oncall', reason: 'incident' }))).toEqual([
      ['Paused', 'pause by oncall (incident): no more reboots will be permitted.', 1],
    ]);
    expect(await told(state, signal('expedite', { until: timestamp(0) }))).toEqual([]);
    const both = await told(state, signal('resume'), signal('expedite', { until: timestamp(START_MS + 1000) }));
    expect(both.map(([event]) => event)).toEqual(['Resumed', 'Expedited']);
    expect(await told(state)).toEqual([]);
  });

  test('hear of a new image, and of a pause in the spec', async () => {
    const state = stateFor({ hooks });
    const manifest = poolWith({ hooks, paused: true }, { image: { ref: pinned(NEWER) } });
    const effects = await decide(state, [{ kind: 'update', id: 1, manifest }]);
    const { id } = effects.find(({ activity }) => activity === 'verifyPool');
    expect(await told(state, { kind: 'ended', id, result: NEWER })).toEqual([
      ['Paused', 'spec.rollout.paused is now true.', 1],
      ['ImageChanged', `The target is now ${pinned(NEWER)}.`, 1],
    ]);
  });
});

describe('failures and halts', () => {
  function watched(situation) {
    const announced = [];
    const rollout = simulate({ ...situation, onPlan: (_, effects) => announced.push(...announcementsIn(effects)) });
    return { ...rollout, announced };
  }

  test('each is announced with its cause, also the second time', async () => {
    const { run, ask, announced } = watched({ nodes: nodeViews(1), behaviors: { 'node-1': { fault: 'oldImage' } } });
    expect(await run()).toBe('Halted');
    ask({ name: 'retryNode', node: 'node-1' });
    expect(await run()).toBe('Halted');

    expect(announced.map(({ event }) => event)).toEqual(['NodeFailed', 'Halted', 'NodeFailed', 'Halted']);
    for (const { message, failures } of announced) {
      expect(failures).toMatchObject([{ node: 'node-1', reason: 'OldImage' }]);
      expect(message).toContain(`node-1: ${failures[0].message}`);
    }
  });

  test('a resume does not claim to lift a halt by failed nodes', async () => {
    const { run, ask, status } = watched({ nodes: nodeViews(1), behaviors: { 'node-1': { fault: 'oldImage' } } });
    await run();
    ask({ name: 'resume' });
    expect(await run()).toBe('Halted');
    expect(status().notices.at(-1).message).toContain('it stays halted. Failed nodes hold every slot: node-1.');
  });

  test('a halt that rolls back at once still has its cause', async () => {
    const batches = [{ size: 1, soakSeconds: 600 }, {}];
    const { run, at, host, announced } = watched({ nodes: nodeViews(2), rollout: { batches, onFailure: 'Rollback' } });
    at(100, () => host('node-1').change({ ready: false }));
    await run(() => announced.length > 0);
    expect(announced[0].message).toMatch(/^Halted, and rolling back.* node-1: It was updated, and now is NotReady/);
  });
});

test('an approver is shown the size of the batch, and no finish', async () => {
  const batches = [{ size: 1 }, { size: '30%' }, {}];
  const { run, ask, status } = simulate({
    nodes: nodeViews(10),
    rollout: { batches, batchPartition: 0 },
    options: { needsApproval: true },
  });
  await run();
  expect(status().batch).toEqual({ index: 0, count: 3, size: 1 });
  ask({ name: 'approve' });
  await run();
  expect(status()).toMatchObject({ batch: { index: 1, size: 3 }, counts: { done: 1 }, estimatedFinish: undefined });
});

test('an expedite can be ended, and the freeze then holds again', async () => {
  const nowMs = Date.now();
  const state = stateFor({ freezes: [{ from: timestamp(0), to: timestamp(nowMs + 1e12) }] });
  const expedite = async (until: string) => {
    await decide(state, [signal('expedite', { until: timeOrFromNow(until) })], undefined, nowMs);
    const { notices, waits, expeditedUntil } = statusOf(state);
    return [notices.at(-1).message, waits.map(({ reason }) => reason), expeditedUntil !== undefined];
  };
  expect(await expedite('8760h')).toEqual([expect.stringContaining('about 8760 hours to go'), [], true]);
  expect(await expedite('now')).toEqual([expect.stringContaining('has ended'), ['Freeze'], false]);
  expect(await expedite('now')).toEqual([expect.stringContaining('was refused'), ['Freeze'], false]);
});

test('the status names the pod that blocks now, and pods that come and go cost few plans', async () => {
  const state = stateFor({ blockingPods: [{}] });
  const clusterAt = (second: number) =>
    clusterOf({ nodes: nodeViews(1), pods: [podView(`job-${Math.min(second, 3000)}`, 'node-1')] });
  const named = [];
  let watch;
  for (let second = 0; second < 3600; second++) {
    const [cluster, nowMs] = [clusterAt(second), START_MS + second * 1000];
    const { timer } = state.run.operations;
    const hasChanged = !watch || factsAbout(watch.args[1], cluster, nowMs).join('\n') !== watch.args[2];
    const ended = [hasChanged && watch, timer?.key <= nowMs && timer].filter(Boolean);
    if (!hasChanged && ended.length === 0) continue;
    const effects = await decide(
      state,
      ended.map(({ id }) => ({ kind: 'ended', id })),
      cluster,
      nowMs,
    );
    watch = effects.find(({ activity }) => activity === 'watchPool') ?? watch;
    named.push(/job-\d+/.exec(statusOf(state).nodes[0].wait.message)[0]);
  }
  expect([named[0], named[1], named.at(-1)]).toEqual(['job-0', 'job-1', 'job-3000']);
  expect(named.length).toBeLessThan(25);
});

test('a cause that is too long keeps its beginning and its end', () => {
  fc.assert(
    fc.property(
      fc.string({ unit: 'grapheme', maxLength: 200 }),
      fc.integer({ min: 60, max: 100 }),
      (middle, length) => {
        const clipped = clipCause(`Finalizing: ${middle}: No space left on device`, length);
        expect(clipped).toMatch(/^Finalizing: \P{Cs}*: No space left on device$/u);
        expect(clipped.length).toBeLessThanOrEqual(length);
      },
    ),
  );
});
