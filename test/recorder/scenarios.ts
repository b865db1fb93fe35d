import { existsSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { version } from '../../package.json';
import { registerSearchAttributes } from '../../starter/search-attributes.js';
import { recordingPath, writeRecording } from '../support/histories.js';
import { answer, serveInTest } from '../support/http-server.js';
import { useTheatre } from '../support/scene.js';
import { eventually } from '../support/wait.js';
import { captureRuns } from './capture.js';

const theatre = useTheatre();
beforeAll(() => registerSearchAttributes(theatre.client));

/** `play` starts a rollout, steers it towards its end and returns its scene. */
function record(scenario: string, endsAs: string, play) {
  const name = `${version}/${scenario}.json`;
  test.concurrent(name, async (context) => {
    const isKept = existsSync(recordingPath(name)) && !process.env.OVERWRITE_HISTORIES;
    context.skip(isKept, 'Kept. If this version is not released, replace it with: -- --update');
    const scene = await play(context);
    const { rolloutId } = await scene.status();
    expect(await scene.finish()).toMatchObject({ phase: endsAs });
    writeRecording(name, await captureRuns(theatre.client, scene.handle.workflowId, rolloutId));
  });
}

async function startBlocked(options?: object) {
  const scene = await theatre.scene({ nodes: 1 });
  const unblock = await scene.blockDrainOf(scene.names[0]);
  await scene.start(options);
  await scene.untilNodeWait('DisruptionBudget');
  return { scene, unblock };
}

record('plain', 'Succeeded', async () => {
  const scene = await theatre.scene({ nodes: 1 });
  await scene.start();
  return scene;
});

record('paused', 'Succeeded', async () => {
  const { scene, unblock } = await startBlocked();
  await theatre.rollouts.pause(scene.pool, { by: 'on-call', reason: 'An incident' });
  await scene.untilPhase('Paused');
  await unblock();
  await theatre.rollouts.resume(scene.pool, { by: 'on-call' });
  return scene;
});

record('busy', 'Succeeded', async () => {
  const scene = await theatre.scene({ nodes: 12, rollout: { maxUnavailable: 12 } });
  await scene.start({ continueAsNewAfterEvents: 150 });
  return scene;
});

record('aborted', 'Aborted', async () => {
  const { scene } = await startBlocked();
  await theatre.rollouts.abort(scene.pool, { by: 'on-call' });
  return scene;
});

record('halted', 'Succeeded', async () => {
  const scene = await theatre.scene({ nodes: 1 });
  const [node] = scene.fleet.nodes;
  node.comeBackOnOldImage();
  await scene.start();
  await scene.untilPhase('Halted');
  node.comeBackOnOldImage(false);
  await scene.referee.note({ kind: 'retry', node: node.name });
  await theatre.rollouts.retryNode(scene.pool, node.name, { by: 'on-call' });
  return scene;
});

record('rolled-back', 'RolledBack', async () => {
  const scene = await theatre.scene({ nodes: 2, rollout: { batches: [{ size: 1 }, {}], batchPartition: 0 } });
  await scene.start();
  await scene.untilWait('Approval');
  await scene.referee.note({ kind: 'retarget' });
  await theatre.rollouts.rollback(scene.pool, { by: 'on-call' });
  return scene;
});

record('continued-as-new', 'Succeeded', async () => {
  const { scene, unblock } = await startBlocked({ continueAsNewAfterEvents: 80 });
  const { rolloutId } = await scene.status();
  await eventually(async () => {
    await scene.handle.signal('filler');
    return (await scene.handle.describe()).runId !== rolloutId;
  });
  await unblock();
  return scene;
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
  const scene = await theatre.scene({ nodes: 2, rollout });
  await scene.start();
  for (const name of scene.names) {
    for (const check of Object.values(checks)) {
      await scene.until(({ nodes }) => nodes.some((node) => node.name === name && node.wait.message.includes(check)));
      await scene.patchNode(name, { metadata: { annotations: { [check]: 'true' } } });
    }
  }
  return scene;
});
