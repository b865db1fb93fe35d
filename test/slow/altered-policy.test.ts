/** Policy is not replayed: histories that this build records must replay against a build that decides otherwise. */
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { beforeAll, expect, test } from 'vitest';
import { temporaryFolder } from '../../sandbox/leftovers.js';
import { inPackage } from '../../sandbox/package.js';
import { captureRuns } from '../recorder/capture.js';
import { useTestbed } from '../support/testbed.js';

const logger = new DefaultLogger('ERROR');
Runtime.install({ logger });
const testbed = useTestbed();
let runs;

const throwing = (name: string) => [new RegExp(`function ${name}\\(.*\\) \\{`), '$& throw new Error("altered");'];

/** A file of the build, and a text in it with its replacement. */
const POLICY = [
  ['model/pool/reconcile.js', ...throwing('reconcile')],
  ['model/pool/planner/plan.js', ...throwing('plan')],
  ['model/pool/reports.js', ...throwing('applyReport')],
  ['model/pool/requests.js', ...throwing('applyRequest')],
  ['model/pool/requests.js', ...throwing('applySpec')],
  ['model/pool/changes.js', ...throwing('applyChange')],
  ['model/status/views.js', ...throwing('statusOf')],
  ['model/status/details.js', ...throwing('nodeDetails')],
  ['model/pool/evidence.js', "'OldImage',", ''],
  ['model/api/schema/rollout.js', 'seconds(1).default(1800)', 'seconds(7200).default(1)'],
  ['model/api/schema/request.js', 'pause: attribution', 'pause: z.never()'],
  ['model/status/ordinary-waits.js', 'Pulling the image.', 'Downloading.'],
  ['model/status/views.js', 'Waiting for its turn to stage.', 'In the queue.'],
  ['model/node/steps.js', "what: 'healthy'", "what: 'back'"],
  ['model/node/lifecycle.js', 'await node.cordon();', "if (node.runtime.patched('twice')) await node.cordon(); $&"],
];

/** The error of each run's replay, if any, against the build with these changes. */
async function replayWith(changes) {
  const { path, remove } = await temporaryFolder(join(tmpdir(), 'bootc-rollout-altered-'));
  try {
    for (const folder of ['model', 'workflows'])
      cpSync(inPackage(`dist/${folder}`), join(path, folder), { recursive: true });
    symlinkSync(inPackage('node_modules'), join(path, 'node_modules'));
    for (const [file, text, replacement] of changes) {
      const code = readFileSync(join(path, file), 'utf8');
      expect(code, file).toMatch(text);
      writeFileSync(join(path, file), code.replace(text, replacement));
    }
    const workflowBundle = await bundleWorkflowCode({ workflowsPath: join(path, 'workflows/index.js'), logger });
    const errors = [];
    for await (const { error } of Worker.runReplayHistories({ workflowBundle }, runs)) errors.push(error?.name);
    return errors;
  } finally {
    await remove();
  }
}

// One rollout with a failure, a pause, an edit, a retry, a continue-as-new and a rollback.
beforeAll(async () => {
  const fixture = await testbed.fixture({ nodes: 2, rollout: { batches: [{ size: 1 }, {}], batchPartition: 0 } });
  const { rollouts } = testbed;
  const { pool, referee, fleet } = fixture;
  const [first] = fleet.nodes;
  first.comeBackOnOldImage();
  const { rolloutId } = await fixture.start({ continueAsNewAfterEvents: 120 });
  await fixture.untilPhase('Halted');
  await rollouts.pause(pool);
  await fixture.update({ maxStaging: 1 });
  await rollouts.resume(pool);
  first.comeBackOnOldImage(false);
  await referee.note({ kind: 'retry', node: first.name });
  await rollouts.retryNode(pool, first.name);
  await fixture.untilWait('Approval');
  await fixture.forceContinueAsNew();
  await referee.note({ kind: 'retarget' });
  await rollouts.rollback(pool);
  expect(await fixture.finish()).toMatchObject({ phase: 'RolledBack' });
  runs = await captureRuns(testbed.client, fixture.handle.workflowId, rolloutId);
});

test('histories replay after the reducers, the planner, a default and some messages have changed, and a step is patched in', async () => {
  expect(runs.filter(({ workflowId }) => workflowId.startsWith('pool/')).length).toBeGreaterThan(1);
  expect(await replayWith(POLICY)).toEqual(runs.map(() => undefined));
});

test('they do not after a step has been dropped from the lifecycle', async () => {
  const errors = await replayWith([['model/node/lifecycle.js', 'await node.cordon();', '']]);

  expect(errors).toContain('DeterminismViolationError');
});
