/** Rollouts that wait for a person or a signal, and what is sent to them. */
import { expect } from 'vitest';
import { POOL_WORKFLOW, TASK_QUEUE } from '../../model/api/names.js';
import { answer, serveInTest } from '../support/http-server.js';
import { manifestWith } from '../support/manifests.js';
import { recordFiles, recordingName, save, useRecorder } from './recorder.js';

const { testbed, record, recordOpenAndClosed, startBlocked } = useRecorder();
const BY = { by: 'on-call', reason: 'CHG-1042' };
const inHours = (hours: number) => new Date(Date.now() + hours * 3_600_000).toISOString();

/** With every node staged or done, so that nothing moves until someone acts. */
async function startWaiting(reason: string, { nodes = 1, rollout = {}, options = {} }) {
  const fixture = await testbed.fixture({ nodes, rollout });
  await fixture.start(options);
  await fixture.until(
    ({ waits, counts }) => waits.some((wait) => wait.reason === reason) && counts.staged + counts.done === nodes,
  );
  return fixture;
}

recordOpenAndClosed('update-spec', 'Succeeded', async () => {
  const fixture = await startWaiting('PausedInSpec', { rollout: { paused: true } });
  const imageOf = (ref) => ({ image: { ref } });
  await expect(fixture.update({}, imageOf(`${testbed.image.repository}:typo`))).rejects.toThrow('refused');
  await fixture.referee.note({ kind: 'retarget' });
  await fixture.update({}, imageOf(testbed.nextImage.ref));
  await fixture.until(async ({ counts }) => {
    const { status } = await fixture.bootcNode(fixture.names[0]);
    return counts.staged === 1 && status.staged?.imageDigest === testbed.nextImage.digest;
  });
  return { fixture, goOn: () => fixture.update({ paused: false }, imageOf(testbed.nextImage.ref)) };
});

recordOpenAndClosed('skip-node', 'Succeeded', async () => {
  const fixture = await testbed.fixture({ nodes: 2 });
  const [first, second] = fixture.names;
  const [, unblock] = await Promise.all([fixture.blockDrainOf(first, 'a'), fixture.blockDrainOf(second, 'b')]);
  const untilBlocked = (node) =>
    fixture.until(({ nodes }) => nodes.some(({ name, wait }) => name === node && wait?.reason === 'DisruptionBudget'));
  await fixture.start();
  await untilBlocked(first);
  await fixture.referee.note({ kind: 'skip', node: first });
  await testbed.rollouts.skipNode(fixture.pool, first, BY);
  await untilBlocked(second);
  return { fixture, goOn: unblock };
});

recordOpenAndClosed('approve', 'Succeeded', async () => {
  const rollout = { batches: [{ size: 1 }, {}], batchPartition: 0 };
  const fixture = await startWaiting('Approval', { nodes: 2, rollout });
  return { fixture, goOn: () => testbed.rollouts.approve(fixture.pool, BY) };
});

recordOpenAndClosed('approve-image', 'Succeeded', async () => {
  const fixture = await testbed.fixture({ nodes: 1 });
  await fixture.start({ needsApproval: true });
  await fixture.untilWait('ImageApproval');
  return { fixture, goOn: () => testbed.rollouts.approve(fixture.pool, { ...BY, digest: testbed.image.digest }) };
});

recordOpenAndClosed('expedite', 'Succeeded', async () => {
  const windows = [{ start: inHours(3).slice(11, 16), length: '1h' }];
  const fixture = await startWaiting('Window', { rollout: { windows } });
  return { fixture, goOn: () => testbed.rollouts.expedite(fixture.pool, inHours(1), BY) };
});

recordOpenAndClosed('gates', 'Succeeded', async () => {
  const fixture = await startWaiting('Gate', { rollout: { gates: ['qa', 'security'] } });
  await testbed.rollouts.request(fixture.pool, { name: 'clearGate', gate: 'qa', ...BY });
  return { fixture, goOn: () => testbed.rollouts.clearGate(fixture.pool, 'security', BY) };
});

recordOpenAndClosed('analysis', 'Succeeded', async ({ onTestFinished }) => {
  let errors = '9';
  const prometheus = (...call) =>
    answer(200, { status: 'success', data: { resultType: 'scalar', result: [0, errors] } })(...call);
  const { url } = await serveInTest(prometheus, undefined, onTestFinished);
  const analysis = [{ name: 'errors', address: url, query: 'errors', max: 5, intervalSeconds: 1 }];
  const rollout = { analysis, batches: [{ size: 1, soakSeconds: 3 }, {}] };
  const fixture = await startWaiting('AnalysisFailed', { nodes: 2, rollout });
  const goOn = () => {
    errors = '1';
    return testbed.rollouts.resume(fixture.pool, BY);
  };
  return { fixture, goOn };
});

recordOpenAndClosed('catch-up', 'Succeeded', async () => {
  // A catch-up passes the gate, since its image has been through it.
  const fixture = await testbed.fixture({ nodes: 1, rollout: { gates: ['qa'] } });
  const unblock = await fixture.blockDrainOf(fixture.names[0]);
  const { repository, digest } = testbed.nextImage;
  await fixture.start({ owner: 'resource', catchUp: true, nextImage: { repository, digest } });
  await fixture.untilNodeWait('DisruptionBudget');
  await testbed.rollouts.approve(fixture.pool, { ...BY, digest });
  await fixture.until(({ nextImage }) => nextImage.isApproved);
  return { fixture, goOn: unblock };
});

recordOpenAndClosed('pause-continued', 'Succeeded', async () => {
  const { fixture, unblock } = await startBlocked({ continueAsNewAfterEvents: 40 });
  await testbed.rollouts.pause(fixture.pool, BY);
  await fixture.until(({ phase, slots }) => phase === 'Paused' && slots.used === 0);
  await fixture.until(async ({ rolloutId }) => (await fixture.handle.describe()).runId !== rolloutId);
  return { fixture, goOn: () => unblock().then(() => testbed.rollouts.resume(fixture.pool, BY)) };
});

record('bad-signals', 'Succeeded', async () => {
  const fixture = await startWaiting('Gate', { rollout: { gates: ['qa'] } });
  const signals = [
    ['pause', 42],
    ['resume', ['now']],
    ['rollback', { by: 7 }],
    ['skipNode'],
    ['skipNode', { node: 'no-such-node' }],
    ['retryNode', null],
    ['clearGate', { gate: 'aq' }],
    ['approve', { batch: -1 }],
    ['expedite', { until: 'tomorrow' }],
    ['report', { rolloutId: 'another' }],
    ['report'],
    ['unpause', {}],
  ] as const;
  for (const [name, ...args] of signals) await fixture.handle.signal(name, ...args);
  await fixture.until(({ notices }) => notices.some(({ message }) => message.includes('unpause')));
  await expect(fixture.handle.executeUpdate('updateSpec', { args: [{ spec: 1 }] })).rejects.toThrow();
  await testbed.rollouts.clearGate(fixture.pool, 'qa');
  return fixture;
});

/** It starts as the `temporal` CLI would, with no validation on the way. */
function recordRefusal(scenario: string, type: string, spec: object) {
  recordFiles([recordingName(scenario)], async () => {
    const args = [manifestWith({ image: { ref: testbed.image.ref }, ...spec }, scenario)];
    const options = { workflowId: `pool/${scenario}`, taskQueue: TASK_QUEUE, args };
    const handle = await testbed.client.workflow.start(POOL_WORKFLOW, options);
    await expect(handle.result()).rejects.toMatchObject({ cause: { type } });
    await save(scenario, testbed, { pool: scenario, rolloutId: handle.firstExecutionRunId });
  });
}

recordRefusal('refused-invalid', 'InvalidSpec', { rollout: { maxUnavailble: 2 } });
recordRefusal('refused-no-members', 'NoMembers', { nodeSelector: { matchLabels: { role: 'nobody' } } });
