/** From the last release to today's code, judged only by what a user can see. One file, since they share one upgrade. */
import { expect, inject } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { API_VERSION } from '../../model/api/names.js';
import { importBuilt } from '../support/build.js';
import { receiver } from '../support/receiver.js';
import { eventually } from '../support/wait.js';
import { STATES } from './states.js';
import {
  expectEnd,
  release,
  releasedCli,
  testbed,
  today,
  todaysCli,
  unstick,
  untilTodayHasWorkedOn,
  upgradeTest,
} from './upgrade.js';

/** It asks no worker, as a query may fail while both run. Temporal backs off after each task that the released one fails. */
const untilClosed = ({ handle }) =>
  eventually(async () => (await handle.describe()).status.name !== 'RUNNING', {
    what: `${handle.workflowId} to close`,
    timeoutMs: 600_000,
  });

/** The parts of a status that an upgrade must keep. Messages may change. */
const keptPartsOf = ({ rolloutId, phase, image, startedAt, counts, slots, batch, pause, waits, nodes }) => ({
  ...{ rolloutId, phase, image, startedAt, counts, slots, batch, pause },
  waits: waits.map(({ reason }) => reason),
  holders: nodes.filter(({ holdsSlot }) => holdsSlot).map(({ name }) => name),
});

/** A released rollout that has nothing to do until its spec changes. */
async function startIdle() {
  const fixture = await testbed.fixture({ nodes: 1, rollout: { paused: true } });
  await fixture.start();
  await fixture.until(({ counts }) => counts.staged === 1);
  return fixture;
}

for (const [state, reach] of Object.entries(STATES)) {
  upgradeTest(`${state}: today's worker takes over once the released one has gone`, async ({ releaseGone }) => {
    const { fixture, goOn, expected } = await reach();
    const before = keptPartsOf(await fixture.status());

    await releaseGone();

    await untilTodayHasWorkedOn(fixture);
    await eventually(async () => {
      expect(keptPartsOf(await today.rollouts.status(fixture.pool))).toEqual(before);
      return true;
    });
    await goOn();
    await expectEnd(fixture, expected);
  });

  upgradeTest(`${state}: the rollout goes on to its end while both workers run`, async ({ bothRun, releaseGone }) => {
    const { fixture, goOn, expected } = await reach();
    await bothRun();
    await untilTodayHasWorkedOn(fixture);
    // The released worker may now meet what today's has recorded.
    await unstick(fixture);

    await goOn();

    await untilClosed(fixture);
    await releaseGone();
    await expectEnd(fixture, expected);
  });
}

upgradeTest('a rollout starts and ends while both workers run', async ({ bothRun, releaseGone }) => {
  const fixture = await testbed.fixture({ nodes: 2, rollout: { gates: ['qa'] } });
  await bothRun();

  await today.rollouts.start(fixture.manifest());
  await untilTodayHasWorkedOn(fixture);
  await testbed.rollouts.clearGate(fixture.pool, 'qa');

  await untilClosed(fixture);
  await releaseGone();
  await expectEnd(fixture);
});

upgradeTest('a rollout that starts while both run outlasts the released worker', async ({ bothRun, releaseGone }) => {
  const fixture = await testbed.fixture({ nodes: 2 });
  const unblock = await fixture.blockDrainOf(fixture.names[0]);
  await bothRun();
  await fixture.start();
  await untilTodayHasWorkedOn(fixture);
  await eventually(() => fixture.isCordoned(fixture.names[0]));

  await releaseGone();

  await unblock();
  await expectEnd(fixture);
});

upgradeTest("an updateSpec is the first that today's worker sees of an idle released run", async ({ releaseGone }) => {
  const fixture = await startIdle();
  await releaseGone();
  await fixture.referee.note({ kind: 'retarget' });
  const manifest = fixture.manifest({ paused: false }, { image: { ref: testbed.nextImage.ref } });

  // Not through the SDK, which sends a query first.
  const answer = await fixture.handle.executeUpdate('updateSpec', { args: [manifest] });

  expect(answer).toEqual({ digest: testbed.nextImage.digest });
  await expectEnd(fixture, { digests: [testbed.nextImage.digest] });
});

upgradeTest('an updateSpec reaches an idle released run while both workers run', async ({ bothRun, releaseGone }) => {
  const fixture = await startIdle();
  await bothRun();
  await unstick(fixture);

  expect(await eventually(() => fixture.update({ paused: false }))).toEqual({ digest: testbed.image.digest });

  await releaseGone();
  await expectEnd(fixture);
});

upgradeTest("the released CLI starts, steers and reads a rollout on today's worker", async ({ releaseGone }) => {
  const rollout = { gates: ['qa'], batches: [{ size: 1 }, {}], batchPartition: 0 };
  const fixture = await testbed.fixture({ rollout });
  const { pool, names } = fixture;
  await releaseGone();

  await releasedCli(['start', '-'], fixture.manifest());
  await fixture.untilWait('Gate');
  expect(await releasedCli(['status', pool])).toContain(`bootc-rollout clear-gate ${pool} qa`);
  expect(await releasedCli(['skip', pool, names[2], '--by', 'on-call'])).toContain(names[2]);
  await releasedCli(['clear-gate', pool, 'qa', '--by', 'security']);
  await fixture.untilWait('Approval');
  await releasedCli(['update', '-'], fixture.manifest({ minReadySeconds: 1 }));
  await releasedCli(['approve', pool]);

  const [updated, old] = [testbed.image.digest, testbed.oldImage.digest];
  await expectEnd(fixture, { reboots: [1, 1, 0], digests: [updated, updated, old] });
  expect(await releasedCli(['status', pool, '--node', names[0]])).toMatch(/Done\n.*Draining.*Rebooting.*Verifying/s);
  const report = JSON.parse(await releasedCli(['report', pool]));
  expect(report.requests.map(({ name }) => name)).toEqual(['start', 'skipNode', 'clearGate', 'updateSpec', 'approve']);
  expect(report.nodes.slice(0, 2)).toMatchObject(names.slice(0, 2).map((name) => ({ name, ending: 'updated' })));
});

upgradeTest("the released SDK pauses, resumes and rolls back on today's worker", async ({ releaseGone }) => {
  const fixture = await testbed.fixture({ nodes: 1, rollout: { gates: ['qa'] } });
  const { pool } = fixture;
  const { rollouts } = testbed;
  await releaseGone();
  await fixture.start();
  await fixture.untilWait('Gate');

  expect(await rollouts.request(pool, { name: 'pause', by: 'on-call' })).toMatchObject({ level: 'info' });
  expect(await rollouts.request(pool, { name: 'clearGate', gate: 'aq' })).toMatchObject({ level: 'warning' });
  await rollouts.clearGate(pool, 'qa');
  expect(await fixture.untilPhase('Paused')).toMatchObject({ pause: { by: 'on-call' } });
  await rollouts.resume(pool);
  await expectEnd(fixture);

  await fixture.referee.note({ kind: 'retarget', rollback: true });
  await rollouts.rollback(pool);
  await expectEnd(fixture, { phase: 'RolledBack', reboots: [2], digests: [testbed.oldImage.digest] });
});

upgradeTest("the released daemon, as a process, serves today's worker", async ({ releaseGone, onTestFinished }) => {
  const fixture = await testbed.fixture({ nodes: 1 });
  const [node] = fixture.fleet.nodes;
  const { name, kubelet } = node;
  const { StandInHost } = await importBuilt(release.folder, 'sandbox/host/stand-in-host.js');
  node.pauseDaemon();
  const host = await StandInHost.create({
    ...{ name, kubeconfig: inject('sandbox').kubeconfig, image: testbed.oldImage.pinned },
    onShutdown: () => kubelet.hostWentDown(),
    onBoot: ({ bootId }) => kubelet.hostBooted(bootId),
  });
  onTestFinished(() => host.stop());
  kubelet.hostBooted(host.machine.bootId);
  host.startDaemon();
  await releaseGone();

  await today.rollouts.start(fixture.manifest());

  // Each command of this daemon starts two processes, which is slow beside the other tests.
  await untilClosed(fixture);
  const onHost = { reboots: () => [host.machine.reboots], digests: () => [host.machine.booted.digest] };
  await expectEnd({ ...fixture, ...onHost });
});

upgradeTest("today's status, report and rollback read an open released run", async ({ releaseGone }) => {
  const { fixture } = await STATES['waiting for approval']();
  const { pool, names } = fixture;
  const { rolloutId } = await fixture.status();
  await releaseGone();

  const status = JSON.parse(await todaysCli(['status', pool, '-o', 'json']));
  expect(status).toMatchObject({ rolloutId, waits: [{ reason: 'Approval' }], counts: { total: 2, done: 1 } });
  const report = JSON.parse(await todaysCli(['report', pool]));
  expect(report.nodes[0]).toMatchObject({ name: names[0], ending: 'updated', imageAfter: testbed.image.pinned });
  await fixture.referee.note({ kind: 'retarget', rollback: true });
  await todaysCli(['rollback', pool]);

  await expectEnd(fixture, { phase: 'RolledBack', reboots: [2, 0], digests: names.map(() => testbed.oldImage.digest) });
});

upgradeTest("today's status, report and rollback read a closed released run", async ({ releaseGone }) => {
  const fixture = await testbed.fixture({ nodes: 1 });
  const { pool, names } = fixture;
  const unblock = await fixture.blockDrainOf(names[0]);
  await fixture.start({ continueAsNewAfterEvents: 40 });
  // Left alone, a rollout this short may end in its first run.
  await fixture.untilNodeWait('DisruptionBudget');
  // The release's report leaves out signals that it does not know, and today's lists them.
  await fixture.forceContinueAsNew('resume');
  await unblock();
  await fixture.finish();
  const { rollouts } = testbed;
  const before = await Promise.all([rollouts.status(pool), rollouts.story(names[0]), rollouts.report(pool)]);
  const [status, story, report] = JSON.parse(JSON.stringify(before));
  expect(report.runIds.length).toBeGreaterThan(1);
  await releaseGone();

  expect(JSON.parse(await todaysCli(['status', pool, '-o', 'json']))).toMatchObject(status);
  expect(JSON.parse(await todaysCli(['status', pool, '--node', names[0], '-o', 'json']))).toMatchObject({ story });
  expect(JSON.parse(await todaysCli(['report', pool]))).toMatchObject(report);
  await fixture.referee.note({ kind: 'retarget', rollback: true });
  await todaysCli(['rollback', pool]);

  await expectEnd(fixture, { phase: 'RolledBack', reboots: [2], digests: [testbed.oldImage.digest] });
});

upgradeTest("today's status and report read a released run that was aborted", async ({ releaseGone }) => {
  const fixture = await startIdle();
  await testbed.rollouts.abort(fixture.pool, { by: 'on-call' });
  const summary = await fixture.finish();
  await releaseGone();

  expect(await today.rollouts.status(fixture.pool)).toMatchObject({ phase: 'Aborted', summary });
  const { state, requests } = await today.rollouts.report(fixture.pool);
  expect([state, requests.at(-1)]).toMatchObject(['Aborted', { name: 'abort', by: 'on-call' }]);
});

upgradeTest('a slot that a released rollout holds counts against a budget', async ({ releaseGone, onTestFinished }) => {
  const { hook, failing } = await receiver(onTestFinished);
  failing.add('/pre-drain');
  const released = await testbed.fixture({ nodes: 1, rollout: { hooks: [hook('pre-drain')] } });
  const later = await testbed.fixture({ nodes: 1 });
  await released.start();
  await released.untilNodeWait('Hook');
  await releaseGone();
  const nodeSelector = { matchExpressions: [{ key: 'pool', operator: 'In', values: [released.pool, later.pool] }] };
  const budget = { apiVersion: API_VERSION, kind: 'BootcDisruptionBudget', metadata: { name: later.pool } };
  await testbed.kube.create(paths.disruptionBudgets(), { ...budget, spec: { maxUnavailable: 1, nodeSelector } });

  await today.rollouts.start(later.manifest());

  await later.until(({ waits }) => waits[0]?.message.includes(`${released.names[0]} (pool ${released.pool})`));
  expect(later.reboots()).toEqual([0]);
  failing.clear();
  await Promise.all([expectEnd(released), expectEnd(later)]);
});
