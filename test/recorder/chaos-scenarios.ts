/** A few seeds of the build's own chaos run. Each recording has every rollout of its seed's pool. */
import { expect } from 'vitest';
import { importBuilt } from '../support/build.js';
import { writeRecording } from '../support/histories.js';
import { captureRuns } from './capture.js';
import { build, isKept, recordFiles, recordingName } from './recorder.js';

const SEEDS = [4, 5, 6, 33];
const sharedFaults = () => [
  ['worker killed', 'API server killed'],
  ['watch ends with 410', 'Temporal killed'],
];
const nameOf = (seed: number) => recordingName(`chaos-${seed}`);

recordFiles(SEEDS.map(nameOf), async ({ onTestFinished }) => {
  const load = (name: string) => importBuilt(build.folder, `bench/chaos/${name}.js`);
  const [{ ChaosEnvironment }, { runChaos }, { poolName }] = await Promise.all(
    ['environment', 'run', 'fault-points'].map(load),
  );
  const env = await ChaosEnvironment.start();
  onTestFinished(() => env.stop());
  const seeds = SEEDS.filter((seed) => !isKept(nameOf(seed)));

  const { problems, results } = await runChaos(env, { seeds, sharedFaults });

  expect([...problems, ...results.flatMap((result) => result.problems)]).toEqual([]);
  const client = env.services.temporal;
  for (const seed of seeds) {
    const workflowId = `pool/${poolName(seed)}`;
    const firstRunIds = new Set<string>();
    for await (const { runId } of client.workflow.list({ query: `WorkflowId = '${workflowId}'` })) {
      const { raw } = await client.workflow.getHandle(workflowId, runId).describe();
      firstRunIds.add(raw.workflowExecutionInfo.firstRunId);
    }
    const rollouts = [...firstRunIds].reverse().map((runId) => captureRuns(client, workflowId, runId));
    writeRecording(nameOf(seed), (await Promise.all(rollouts)).flat());
  }
});
