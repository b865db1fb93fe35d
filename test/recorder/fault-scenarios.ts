/** Rollouts in which a node, a workflow or the API server is lost. */
import { expect } from 'vitest';
import { startSandbox } from '../../sandbox/sandbox.js';
import { registerSearchAttributes } from '../../starter/search-attributes.js';
import { openTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';
import { build, recordFiles, recordingName, save, useRecorder } from './recorder.js';

const { testbed, recordOpenAndClosed } = useRecorder();

/** The only node is down until `bringBack`. */
async function startRebooting() {
  const fixture = await testbed.fixture({ nodes: 1 });
  const [node] = fixture.fleet.nodes;
  node.neverReturn();
  await fixture.start();
  await eventually(() => node.reboots === 1);
  await fixture.untilNodeWait('Rebooting');
  return { fixture, node, child: testbed.client.workflow.getHandle(`node/${node.name}`) };
}

recordOpenAndClosed('aborting', 'Aborted', async () => {
  const { fixture, node } = await startRebooting();
  await testbed.rollouts.abort(fixture.pool, { by: 'on-call' });
  await fixture.untilWait('Aborting');
  return { fixture, goOn: () => node.bringBack() };
});

recordOpenAndClosed('lost-child', 'Succeeded', async () => {
  const { fixture, node, child } = await startRebooting();
  const { runId } = await child.describe();
  await child.terminate();
  await eventually(async () => (await child.describe()).runId !== runId);
  await fixture.untilNodeWait('Rebooting');
  return { fixture, goOn: () => node.bringBack() };
});

recordOpenAndClosed('adopted-failed', 'Succeeded', async () => {
  const fixture = await testbed.fixture({ nodes: 1 });
  const [node] = fixture.fleet.nodes;
  node.comeBackOnOldImage();
  await fixture.start();
  await fixture.untilPhase('Halted');
  await testbed.rollouts.abort(fixture.pool);
  expect(await fixture.finish()).toMatchObject({ leftCordoned: [node.name] });
  await fixture.referee.note({ kind: 'retarget' });
  await fixture.start();
  await fixture.untilPhase('Halted');
  const goOn = async () => {
    node.comeBackOnOldImage(false);
    await fixture.referee.note({ kind: 'retry', node: node.name });
    await testbed.rollouts.retryNode(fixture.pool, node.name);
  };
  return { fixture, goOn };
});

recordOpenAndClosed('adopted-rebooting', 'Succeeded', async () => {
  const { fixture, node, child } = await startRebooting();
  await fixture.handle.terminate();
  await child.terminate();
  await fixture.start();
  await fixture.untilNodeWait('Revoking');
  return { fixture, goOn: () => node.bringBack() };
});

// It kills the API server, so it has a sandbox of its own.
recordFiles(['outage-open', 'outage'].map(recordingName), async ({ onTestFinished }) => {
  const sandbox = await startSandbox();
  onTestFinished(() => sandbox.stop());
  const own = await openTestbed({ sandbox, build });
  onTestFinished(() => own.close());
  await registerSearchAttributes(own.client);
  const fixture = await own.fixture({ nodes: 1 });
  const unblock = await fixture.blockDrainOf(fixture.names[0]);
  const started = await fixture.start();
  await fixture.untilNodeWait('DisruptionBudget');

  await sandbox.apiServer.kill();
  await fixture.untilNodeWait('ClusterUnreachable');
  await fixture.untilWait('ClusterUnreachable');
  await save('outage-open', own, started, { open: true });

  await sandbox.apiServer.start();
  await eventually(unblock);
  expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
  await save('outage', own, started);
});
