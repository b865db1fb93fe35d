import { describe, expect, test } from 'vitest';
import { viewOfPool } from '../../../model/fleet/observation.js';
import { memoryOf } from '../../../model/fleet/promotions.js';
import { A, alter, B, C, HOUR, OLD, stage, world } from './world.js';

const THREE = { 'canary-1': {}, 'prod-1': {}, 'prod-2': {} };
const staged = (canary = {}, prod = {}, more = {}) => ({
  stages: [stage('canary', canary), stage('prod', prod)],
  ...more,
});
const badOn = (bad: string) => ({ failsOn: (digest) => digest === bad });
const RESOURCE = { options: { owner: 'resource' } };
const window = (start: string, length = '2h') => ({ windows: [{ start, length, timeZone: 'UTC' }] });
const until = (fleet, cluster: string, phase: string) => fleet.run(48 * HOUR, () => fleet.phases()[cluster] === phase);

const turnUnhealthy = (pool) => alter(pool, ({ promotion }) => (promotion.unhealthy = 'NotReady: node-1.'));

describe('stages', () => {
  test('go in order, with their soak and their slots, and the workflow then closes', () => {
    const fleet = world(THREE, staged({ soakSeconds: HOUR }));
    expect([fleet.run(HOUR / 2), fleet.reasons(), fleet.images()]).toEqual(['Waiting', ['Soak'], [A, OLD, OLD]]);
    until(fleet, 'prod-1', 'Rolling');
    expect([fleet.seconds() > HOUR + 120, fleet.phases()['prod-2']]).toEqual([true, 'Queued']);
    expect([fleet.run(), fleet.images(), fleet.simulation.exit]).toEqual([
      'Succeeded',
      [A, A, A],
      { kind: 'complete' },
    ]);
  });

  test('the next one pulls the image ahead of time, and the one after it does not', () => {
    const fleet = world(
      { 'a-1': {}, 'b-1': {}, 'c-1': {} },
      { stages: [stage('a', { soakSeconds: HOUR }), stage('b'), stage('c')] },
    );
    fleet.run(HOUR / 2);
    const told = (name) =>
      fleet.requests.filter(({ cluster }) => cluster.name === name).map(({ stageOnly }) => stageOnly);
    expect([told('a-1'), told('b-1'), told('c-1')]).toEqual([[true, false], [true], []]);
  });

  test('an approval is for one digest and one stage', () => {
    const fleet = world(THREE, staged({ approval: 'Manual' }, { approval: 'Manual' }));
    expect([fleet.run(), fleet.reasons()]).toEqual(['Waiting', ['Approval']]);
    expect(fleet.ask('approve', { digest: B })).toMatchObject({ result: 'Refused' });
    expect([fleet.ask('approve', { digest: A }).result, fleet.ask('approve').result]).toEqual(['Accepted', 'Refused']);
    expect([fleet.run(), fleet.images()]).toEqual(['Waiting', [A, OLD, OLD]]);
  });

  test.each([
    ['has no cluster', { 'prod-1': {} }],
    ['has no node', { 'canary-1': { waves: 0 }, 'prod-1': {} }],
  ])('one that %s proves nothing', (_, clusters) => {
    const fleet = world(clusters, staged());
    expect([fleet.run(), fleet.reasons(), fleet.images().at(-1)]).toEqual(['Waiting', ['NoEvidence'], OLD]);
    fleet.edit({ stages: [stage('prod')] });
    expect([fleet.run(), fleet.images().at(-1)]).toEqual(['Succeeded', A]);
  });

  test('a Ready status that answers another request does not count', () => {
    const fleet = world(THREE, staged());
    alter(
      fleet.pool('canary-1'),
      ({ promotion }) => promotion && !promotion.stageOnly && (promotion.requestUid = 'earlier'),
    );
    fleet.run(HOUR);
    expect([fleet.images(), fleet.status().stages[0].done]).toEqual([[A, OLD, OLD], 0]);
  });

  test('a canary whose controller died during the soak does not let the next stage go', () => {
    const fleet = world(THREE, staged({ soakSeconds: HOUR }));
    until(fleet, 'canary-1', 'Done');
    fleet.pool('canary-1').ask = () => ({ result: 'Unanswered', message: 'No answer.' });
    expect([fleet.run(), fleet.reasons(), fleet.images()]).toEqual(['Halted', ['ClusterSilent'], [A, OLD, OLD]]);
  });

  test('hooks and analysis run around each, and a failure halts until resume', () => {
    const hook = (type) => ({ type, name: type, url: 'https://ops.example/hook' });
    const analysis = [
      { name: 'errors', address: 'https://prometheus.example', query: 'up{c=~"{{updatedClusters}}"}', min: 1 },
    ];
    const calls = [];
    let isBad = true;
    const failureOf = (activity, [job]) => {
      calls.push(
        activity === 'runAnalysis'
          ? `analysis ${job.nodes.updated}`
          : `${job.hook.type} ${job.details.stage ?? ''}`.trim(),
      );
      return activity === 'runAnalysis' && isBad ? { reason: 'AnalysisFailed', message: 'It read 0.' } : undefined;
    };
    const hooks = ['initialize-rollout', 'pre-batch-rollout', 'finalize-rollout'].map(hook);
    const fleet = world(THREE, staged({ analysis, hooks: [hook('post-batch-rollout')] }, {}, { hooks }), {
      script: { failureOf },
    });
    expect([fleet.run(), fleet.reasons(), fleet.images()]).toEqual(['Halted', ['AnalysisFailed'], [A, OLD, OLD]]);
    isBad = false;
    fleet.ask('resume');
    expect(fleet.run()).toBe('Succeeded');
    expect(calls).toEqual([
      ...['initialize-rollout', 'pre-batch-rollout canary', 'analysis canary-1', 'analysis canary-1'],
      ...['post-batch-rollout canary', 'pre-batch-rollout prod', 'finalize-rollout'],
    ]);
  });

  test('two names for one cluster get nothing', () => {
    const fleet = world(THREE, staged());
    fleet.simulation.clusters.get('prod-1').uid = 'canary-1';
    expect([fleet.run(), fleet.images()]).toEqual(['Waiting', [OLD, OLD, OLD]]);
    expect(fleet.status().waits[0].message).toContain('It is the same cluster as prod-1');
  });

  test('the pools of a cluster keep their own order', () => {
    const fleet = world({ 'prod-1': [{ name: 'control-plane' }, {}] }, { stages: [stage('prod')] });
    fleet.pool('prod-1', 1).behavior.dependsOn = [fleet.pool('prod-1')];
    fleet.run(HOUR, () => fleet.pool('prod-1', 1).isBusy);
    expect([fleet.pool('prod-1').isReady, fleet.run()]).toEqual([true, 'Succeeded']);
  });
});

describe('a cluster that is not there', () => {
  test('holds no slot before its turn, and catches up after the end', () => {
    const fleet = world(THREE, staged({}, { minUpdated: '50%' }));
    fleet.setOnline('prod-1', false);
    expect([fleet.run(), fleet.images(), fleet.status().summary.behind]).toEqual([
      'Succeeded',
      [A, OLD, A],
      ['prod-1'],
    ]);
    expect(fleet.simulation.exit).toBeUndefined();
    fleet.setOnline('prod-1', true);
    expect([fleet.run(), fleet.images(), fleet.simulation.exit]).toEqual([
      'Succeeded',
      [A, A, A],
      { kind: 'complete' },
    ]);
  });

  test('catches up on the newest image of its stage, and never on a rejected one', () => {
    const fleet = world(THREE, staged({}, { minUpdated: 1 }));
    fleet.setOnline('prod-1', false);
    for (const digest of [B, C]) {
      fleet.run();
      fleet.edit({}, digest);
    }
    fleet.run();
    fleet.ask('rollback');
    expect([fleet.run(), fleet.images()]).toEqual(['RolledBack', [B, OLD, B]]);
    fleet.setOnline('prod-1', true);
    fleet.run();
    const digests = fleet.requests.filter(({ cluster }) => cluster.name === 'prod-1').map(({ digest }) => digest);
    expect([fleet.images(), new Set(digests)]).toEqual([[B, B, B], new Set([B])]);
  });

  test('keeps its slot once it has begun, halts in time, and starts no rollback', () => {
    const fleet = world(THREE, staged({}, { minUpdated: 1 }, { onFailure: 'Rollback' }));
    until(fleet, 'prod-1', 'Rolling');
    fleet.run(5);
    fleet.setOnline('prod-1', false);
    expect([fleet.run(HOUR - 10), fleet.reasons(), fleet.images()[2]]).toEqual(['Waiting', ['ClusterOffline'], OLD]);
    expect([fleet.run(), fleet.reasons(), fleet.images()[0]]).toEqual(['Halted', ['ClusterSilent'], A]);
    fleet.setOnline('prod-1', true);
    expect([fleet.run(), fleet.images()]).toEqual(['Succeeded', [A, A, A]]);
  });

  test('can be skipped, and be given the same image later', () => {
    const fleet = world(THREE, staged(), RESOURCE);
    fleet.setOnline('prod-1', false);
    expect([fleet.run(), fleet.reasons()]).toEqual(['Waiting', ['MinUpdated']]);
    fleet.ask('skipCluster', { cluster: 'prod-1' });
    fleet.setOnline('prod-1', true);
    expect([fleet.run(), fleet.images(), fleet.status().summary.skipped]).toEqual([
      'Succeeded',
      [A, OLD, A],
      ['prod-1'],
    ]);
    fleet.ask('retryCluster', { cluster: 'prod-1' });
    expect([fleet.run(), fleet.images()]).toEqual(['Succeeded', [A, A, A]]);
  });

  test('holds no slot while it waits for its window, and needs one when that opens', () => {
    const slow = { ...window('Mon-Sun 03:00', '1h'), waves: 3, waveMs: 25 * 60_000 };
    const fleet = world({ 'prod-1': slow, 'prod-2': slow, 'prod-3': {} }, { stages: [stage('prod')] });
    fleet.run(HOUR);
    expect([fleet.images(), fleet.status().stages[0].slots.used]).toEqual([[OLD, OLD, A], 0]);
    let together = 0;
    const pools = [fleet.pool('prod-1'), fleet.pool('prod-2')];
    const phase = fleet.run(96 * HOUR, () => void (together += Number(pools.every(({ isBusy }) => isBusy))));
    expect([phase, together]).toEqual(['Succeeded', 0]);
  });

  test.each([
    ['a soak', staged({ soakSeconds: 20 * 24 * HOUR })],
    ['an approval', staged({}, { approval: 'Manual' })],
    ['an offline cluster', staged()],
  ])('a wait for %s adds nothing to the history', (_, spec) => {
    const fleet = world(THREE, spec);
    fleet.setOnline('prod-1', false);
    fleet.run(HOUR);
    const before = fleet.passes();
    expect([fleet.run(10 * 24 * HOUR), fleet.passes()]).toEqual(['Waiting', before]);
  });
});

describe('evidence', () => {
  test('a bad image stops at the canary', () => {
    const fleet = world({ ...THREE, 'canary-1': badOn(A) }, staged());
    expect([fleet.run(), fleet.reasons(), fleet.images()]).toEqual([
      'Halted',
      ['TooManyFailures'],
      ['mixed', OLD, OLD],
    ]);
    expect(fleet.ask('resume')).toMatchObject({ result: 'Refused' });
  });

  test('with onFailure: Rollback it is also rejected, and withdrawn from the clusters that only pulled it', () => {
    const fleet = world({ ...THREE, 'canary-1': badOn(A) }, staged({}, {}, { onFailure: 'Rollback' }));
    expect([fleet.run(), fleet.images()]).toEqual(['RolledBack', [OLD, OLD, OLD]]);
    expect([fleet.pool('prod-1').rollout, fleet.report().halts.length]).toEqual([undefined, 1]);
  });

  test('a canary that turns bad pauses the clusters under way, until it is healthy again', () => {
    const fleet = world({ ...THREE, 'prod-1': { waves: 10 } }, staged({}, {}, { haltAfterFailures: 5 }));
    until(fleet, 'prod-1', 'Rolling');
    turnUnhealthy(fleet.pool('canary-1'));
    expect([fleet.run(60), fleet.reasons()]).toEqual(['Rolling', ['ClusterSuspect', 'MinUpdated']]);
    expect([fleet.run(), fleet.reasons(), fleet.images()]).toEqual([
      'Halted',
      ['EvidenceWithdrawn'],
      [A, 'mixed', OLD],
    ]);
    expect(fleet.pool('prod-1').pause).toEqual({ fleet: 'os' });
    alter(fleet.pool('canary-1'));
    expect([fleet.run(), fleet.images()]).toEqual(['Succeeded', [A, A, A]]);
  });

  test('a failure during a soak starts the soak again', () => {
    const fleet = world(THREE, staged({ soakSeconds: 2 * HOUR }));
    fleet.run(HOUR);
    turnUnhealthy(fleet.pool('canary-1'));
    fleet.run(600);
    alter(fleet.pool('canary-1'));
    expect([fleet.run(1.5 * HOUR), fleet.reasons()]).toEqual(['Waiting', ['Soak']]);
  });

  test('once a promotion has succeeded, only a person rolls it back', () => {
    const fleet = world(THREE, staged({}, {}, { onFailure: 'Rollback' }), RESOURCE);
    fleet.run();
    turnUnhealthy(fleet.pool('prod-2'));
    expect([fleet.run(), fleet.images()]).toEqual(['Halted', [A, A, A]]);
  });

  test('a rollback returns every cluster, one that was skipped or offline too', () => {
    const fleet = world(THREE, staged(), RESOURCE);
    fleet.run();
    fleet.ask('skipCluster', { cluster: 'prod-1' });
    fleet.setOnline('prod-2', false);
    fleet.ask('rollback', { digest: A });
    expect([fleet.run(600), fleet.reasons()]).toEqual(['RollingBack', ['ClusterOffline']]);
    expect([fleet.run(), fleet.status().summary.behind, fleet.images()]).toEqual([
      'RolledBack',
      ['prod-2'],
      [OLD, OLD, A],
    ]);
    fleet.setOnline('prod-2', true);
    expect([fleet.run(), fleet.status().summary.behind, fleet.images()]).toEqual(['RolledBack', [], [OLD, OLD, OLD]]);
  });

  test('after a rollback each pool is Ready again on the image before, and the rejected one is never taken again', () => {
    const fleet = world(THREE, staged(), RESOURCE);
    fleet.run();
    fleet.edit({}, B);
    fleet.run();
    fleet.ask('rollback');
    fleet.run();
    expect(Object.keys(THREE).map((name) => viewOfPool(fleet.pool(name).resource()).state)).toEqual(
      Array(3).fill('Ready'),
    );
    for (const digest of [C, B]) {
      fleet.edit({}, digest);
      fleet.run();
    }
    expect(fleet.images()).toEqual([C, C, C]);
  });

  test("a cluster's own abort and rejection stand", () => {
    const fleet = world({ ...THREE, 'prod-3': {} }, staged({}, { minUpdated: 1 }));
    fleet.pool('prod-1').isAborted = true;
    fleet.pool('prod-2').rejected.add(A);
    expect([fleet.run(), fleet.images(), fleet.status().summary.behind]).toEqual([
      'Succeeded',
      [A, OLD, OLD, A],
      ['prod-1', 'prod-2'],
    ]);
    expect(fleet.status().clusters[0].message).toBe('The rollout was aborted.');
    expect(fleet.requests.length).toBeLessThan(100);
  });
});

describe('a newer image', () => {
  test('waits behind a promotion that is going well, and only the newest is kept', () => {
    const fleet = world(THREE, staged({ soakSeconds: 10 * HOUR }));
    for (const digest of [B, C]) {
      fleet.run(HOUR);
      fleet.edit({}, digest);
    }
    fleet.run(HOUR);
    expect(fleet.status()).toMatchObject({ image: { digest: A }, nextImage: { digest: C } });
    fleet.run(48 * HOUR);
    expect([fleet.images(), fleet.status().previous.phase]).toEqual([[C, C, C], 'Succeeded']);
    expect(fleet.requests.filter(({ digest }) => digest === B)).toEqual([]);
  });

  test('replaces one that is halted, which no further node then takes', () => {
    const fleet = world(
      { ...THREE, 'prod-1': badOn(A), 'prod-2': { waves: 10 } },
      staged({ soakSeconds: HOUR }, { maxConcurrent: 2 }),
    );
    expect(fleet.run()).toBe('Halted');
    const before = [...fleet.pool('prod-2').images];
    fleet.edit({}, B);
    fleet.run(HOUR / 2);
    expect(fleet.pool('prod-2').images).toEqual(before);
    expect([fleet.run(), fleet.images(), fleet.status().previous.phase]).toEqual(['Succeeded', [B, B, B], 'Aborted']);
  });

  test('goes at once after an abort, and resume takes an aborted one up again', () => {
    const fleet = world(THREE, staged({}, { approval: 'Manual' }), RESOURCE);
    fleet.run();
    fleet.ask('abort');
    expect(fleet.run()).toBe('Aborted');
    fleet.ask('resume');
    expect([fleet.run(), fleet.reasons()]).toEqual(['Waiting', ['Approval']]);
    fleet.edit({}, B);
    fleet.run();
    fleet.ask('abort');
    expect([fleet.run(), fleet.images()]).toEqual(['Waiting', [B, OLD, OLD]]);
  });
});

describe('the workflow', () => {
  test('pauses the clusters under way, and lifts only its own pause', () => {
    const fleet = world(
      { 'prod-1': { waves: 9 }, 'prod-2': { waves: 9 } },
      { stages: [stage('prod', { maxConcurrent: 2 })] },
    );
    fleet.run(100);
    fleet.ask('pause');
    expect([fleet.run(), fleet.images()]).toEqual(['Paused', ['mixed', 'mixed']]);
    fleet.pool('prod-2').pause = { by: 'alice' };
    fleet.pool('prod-2').step();
    fleet.ask('resume');
    expect([fleet.run(), fleet.images(), fleet.pool('prod-2').pause]).toEqual([
      'Waiting',
      [A, 'mixed'],
      { by: 'alice' },
    ]);
  });

  test('stops the clusters under way before it ends as cancelled', () => {
    const fleet = world({ 'prod-1': { waves: 9 } }, { stages: [stage('prod')] });
    fleet.run(100);
    fleet.simulation.deliver({ kind: 'cancelled' });
    expect([fleet.run(), fleet.simulation.exit]).toEqual(['Aborted', { kind: 'cancel' }]);
    expect(viewOfPool(fleet.pool('prod-1').resource()).rollout).toMatchObject({ awaitsFleet: true, isBusy: false });
  });

  test('takes up from the memory of the last one, with no second soak', () => {
    const first = world(THREE, staged({ soakSeconds: HOUR }));
    until(first, 'prod-1', 'Rolling');
    const memory = memoryOf(first.simulation.state);
    const second = world({ ...THREE, 'canary-1': { digest: A } }, staged({ soakSeconds: HOUR }), {
      options: { owner: 'resource', memory },
    });
    expect([second.run(600), second.images()]).toEqual(['Succeeded', [A, A, A]]);
  });

  test.each([
    ['nonsense', {}, 'no such action'],
    ['skipCluster', { cluster: 'constructor' }, 'no stage has a cluster constructor'],
    ['rollback', 'now', 'expected object'],
    ['approve', { batch: 1 }, 'batch'],
  ])('refuses %s with %j', (name, payload, problem) => {
    const fleet = world(THREE, staged({ approval: 'Manual' }));
    fleet.run();
    expect(fleet.ask(name, payload)).toMatchObject({ result: 'Refused', message: expect.stringContaining(problem) });
  });
});
