/** What a hub makes of pools that do not simply follow it. */
import { expect, test } from 'vitest';
import { A, alter, B, HOUR, OLD, stage, world } from './world.js';

const TWO = { stages: [stage('canary'), stage('prod')] };
const ONE = { stages: [stage('prod')] };
const RESOURCE = { options: { owner: 'resource' } };
const messageOf = (fleet, cluster: string) => fleet.status().clusters.find(({ name }) => name === cluster).message;

/** Changes what the pool says of its promotion. */
const publish = (pool, changes: object) =>
  alter(pool, ({ promotion }) => promotion && Object.assign(promotion, changes));

test('a pool that halted behind another takes the next image after it', () => {
  const fleet = world({ 'prod-1': [{ name: 'first' }, { failsOn: (digest) => digest === A }] }, ONE);
  fleet.pool('prod-1', 1).behavior.dependsOn = [fleet.pool('prod-1')];
  expect(fleet.run()).toBe('Halted');
  fleet.edit({}, B);
  expect([fleet.run(), fleet.images()]).toEqual(['Succeeded', [B]]);
});

test('onFailure: Rollback leaves an image that the clusters ran before the fleet took them over', () => {
  const fleet = world({ 'canary-1': { digest: A }, 'prod-1': { digest: A } }, { ...TWO, onFailure: 'Rollback' });
  publish(fleet.pool('canary-1'), { unhealthy: 'NotReady: node-1.' });
  expect([fleet.run(), fleet.reasons(), fleet.pool('prod-1').rejected.size]).toEqual([
    'Halted',
    ['TooManyFailures'],
    0,
  ]);
});

test('onFailure: Rollback leaves an earlier image to which the tag was moved back', () => {
  const spec = {
    stages: [stage('canary', { soakSeconds: HOUR }), stage('edge'), stage('prod')],
    onFailure: 'Rollback',
  };
  const fleet = world({ 'canary-1': {}, 'edge-1': {}, 'prod-1': {} }, spec, RESOURCE);
  fleet.run();
  fleet.edit({}, B);
  fleet.run(HOUR / 2);
  fleet.ask('abort');
  fleet.pool('canary-1').behavior.failsOn = () => true;
  fleet.edit({}, A);
  expect([fleet.run(), fleet.images()]).toEqual(['Halted', ['mixed', A, A]]);
});

test('onFailure: Rollback still applies once a pool has finished after its slot was taken back', () => {
  const fleet = world({ 'prod-1': {}, 'prod-2': { failsOn: () => true } }, { ...ONE, onFailure: 'Rollback' });
  fleet.run(90);
  fleet.ask('skipCluster', { cluster: 'prod-1' });
  expect([fleet.run(), fleet.images()]).toEqual(['RolledBack', [OLD, OLD]]);
});

test('a pool that halts while it only pulls the image has failed, and a newer image replaces that one', () => {
  const closed = { freezes: [{ from: '2000-01-01T00:00:00Z', to: '2099-01-01T00:00:00Z' }] };
  const fleet = world({ 'canary-1': closed, 'prod-1': {} }, TWO);
  fleet.run(HOUR);
  fleet.pool('canary-1').rollout.isHalted = true;
  fleet.pool('canary-1').step();
  expect([fleet.run(HOUR), fleet.status().stages[0].slots.used]).toEqual(['Halted', 0]);
  fleet.edit({}, B);
  expect([fleet.run(HOUR), fleet.status().image.digest]).toEqual(['Waiting', B]);
});

test('a canary that rolled the image back, and was retried there, is not done until it runs it again', () => {
  const fleet = world(
    { 'canary-1': {}, 'prod-1': {} },
    { stages: [stage('canary', { soakSeconds: HOUR }), stage('prod')] },
  );
  const canary = fleet.pool('canary-1');
  fleet.run(HOUR / 2);
  canary.rollBack(A);
  canary.step();
  expect([fleet.run(HOUR), fleet.images()]).toEqual(['Halted', [OLD, OLD]]);
  canary.behavior.waveMs = 10 * HOUR * 1000;
  canary.retry();
  fleet.run(2 * HOUR);
  expect([fleet.phases()['canary-1'], fleet.images()]).toEqual(['Rolling', ['mixed', OLD]]);
});

test('a canary whose nodes were all rolled back by hand, and so skipped, lets no later stage go', () => {
  const fleet = world(
    { 'canary-1': {}, 'prod-1': {} },
    { stages: [stage('canary', { soakSeconds: HOUR }), stage('prod')] },
  );
  fleet.run(HOUR / 2);
  publish(fleet.pool('canary-1'), { bootedCount: 0 });
  expect([fleet.run(), fleet.reasons(), fleet.images()[1]]).toEqual(['Waiting', ['NoEvidence'], OLD]);
});

test('a rollback that a cluster has paused says so', () => {
  const fleet = world({ 'prod-1': { waves: 9 } }, ONE);
  fleet.run(100);
  fleet.pool('prod-1').pause = { by: 'alice' };
  fleet.ask('rollback');
  expect([fleet.run(), messageOf(fleet, 'prod-1')]).toEqual([
    'RollingBack',
    'Pool workers: It is rolling the image back. Paused.',
  ]);
});

test("another fleet's pause is the cluster's own, and takes no slot", () => {
  const fleet = world({ 'prod-1': {}, 'prod-2': {} }, ONE);
  fleet.pool('prod-1').pause = { fleet: 'former' };
  expect([fleet.run(), fleet.images(), fleet.phases()['prod-1']]).toEqual(['Waiting', [OLD, A], 'Waiting']);
});
