import { writeRecording } from '../support/histories.js';
import { answer, serveInTest } from '../support/http-server.js';
import { receiver } from '../support/receiver.js';
import { captureRuns } from './capture.js';
import { build, recordFiles, recordingName, useRecorder } from './recorder.js';

const { testbed, record, startBlocked } = useRecorder();

record('plain', 'Succeeded', async () => {
  const fixture = await testbed.fixture({ nodes: 1 });
  await fixture.start();
  return fixture;
});

record('paused', 'Succeeded', async () => {
  const { fixture, unblock } = await startBlocked();
  await testbed.rollouts.pause(fixture.pool, { by: 'on-call', reason: 'An incident' });
  await fixture.untilPhase('Paused');
  await unblock();
  await testbed.rollouts.resume(fixture.pool, { by: 'on-call' });
  return fixture;
});

record('busy', 'Succeeded', async () => {
  const fixture = await testbed.fixture({ nodes: 12, rollout: { maxUnavailable: 12 } });
  await fixture.start({ continueAsNewAfterEvents: 150 });
  return fixture;
});

record('aborted', 'Aborted', async () => {
  const { fixture } = await startBlocked();
  await testbed.rollouts.abort(fixture.pool, { by: 'on-call' });
  return fixture;
});

record('halted', 'Succeeded', async () => {
  const fixture = await testbed.fixture({ nodes: 1 });
  const [node] = fixture.fleet.nodes;
  node.comeBackOnOldImage();
  await fixture.start();
  await fixture.untilPhase('Halted');
  node.comeBackOnOldImage(false);
  await fixture.referee.note({ kind: 'retry', node: node.name });
  await testbed.rollouts.retryNode(fixture.pool, node.name, { by: 'on-call' });
  return fixture;
});

record('rolled-back', 'RolledBack', async () => {
  const fixture = await testbed.fixture({ nodes: 2, rollout: { batches: [{ size: 1 }, {}], batchPartition: 0 } });
  await fixture.start();
  await fixture.untilWait('Approval');
  await fixture.referee.note({ kind: 'retarget' });
  await testbed.rollouts.rollback(fixture.pool, { by: 'on-call' });
  return fixture;
});

record('continued-as-new', 'Succeeded', async () => {
  const { fixture, unblock } = await startBlocked({ continueAsNewAfterEvents: 80 });
  await fixture.forceContinueAsNew();
  await unblock();
  return fixture;
});

record('batches-hooks-checks', 'Succeeded', async ({ onTestFinished }) => {
  const { url } = await serveInTest(answer(204), undefined, onTestFinished);
  const types = ['initialize-rollout', 'pre-batch-rollout', 'pre-drain', 'post-reboot', 'finalize-rollout', 'event'];
  const checks = { before: 'example.com/storage', after: 'example.com/smoke' };
  const rollout = {
    batches: [{ size: 1, soakSeconds: 1 }, {}],
    hooks: types.map((type) => ({ type, name: type, url })),
    beforeRebootChecks: [checks.before],
    afterRebootChecks: [checks.after],
  };
  const fixture = await testbed.fixture({ nodes: 2, rollout });
  await fixture.start();
  for (const name of fixture.names) {
    for (const check of Object.values(checks)) {
      await fixture.until(({ nodes }) => nodes.some((node) => node.name === name && node.wait.message.includes(check)));
      await fixture.patchNode(name, { metadata: { annotations: { [check]: 'true' } } });
    }
  }
  return fixture;
});

recordFiles([recordingName('quorum-and-hooks')], async ({ onTestFinished, skip }) => {
  skip(build.version === '0.1.0', 'That release has neither.');
  const { hook } = await receiver(onTestFinished);
  const node = { labels: { 'node-role.kubernetes.io/etcd': '' } };
  const fixture = await testbed.fixture({ nodes: 1, rollout: { hooks: [hook('pre-reboot'), hook('release')] } });
  await fixture.patchNode(fixture.names[0], { metadata: node });
  await fixture.start();
  const { rolloutId } = await fixture.status();
  await fixture.finish();
  const { runId } = await testbed.client.workflow.getHandle('cluster/slots').describe();
  const runs = [
    ...(await captureRuns(testbed.client, `pool/${fixture.pool}`, rolloutId)),
    ...(await captureRuns(testbed.client, 'cluster/slots', runId)),
  ];
  writeRecording(recordingName('quorum-and-hooks'), runs);
});
