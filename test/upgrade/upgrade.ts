import { afterAll, beforeAll, expect, inject, test, type TestContext } from 'vitest';
import { stringify } from 'yaml';
import { startWorkerProcess, type WorkerProcess } from '../../sandbox/worker-process.js';
import { Rollouts } from '../../starter/index.js';
import { releasedBuild } from '../support/build.js';
import { cli } from '../support/cli.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';
import { Barrier } from './barrier.js';

export const release = await releasedBuild();

/** Its worker, its SDK (`testbed.rollouts`) and its nodes' daemons are the release's. */
export const testbed = useTestbed({ build: release });

export const today = {} as { rollouts: Rollouts; worker: WorkerProcess };
beforeAll(async () => void (today.rollouts = await Rollouts.connect({ ...inject('sandbox'), env: testbed.env })));
afterAll(() => Promise.all([today.worker?.kill(), today.rollouts?.close()]));

const stages = [
  new Barrier(async () => void (today.worker = await startWorkerProcess(testbed.env))),
  new Barrier(() => testbed.workers[0].stop()),
];

export interface Upgrade extends Pick<TestContext, 'onTestFinished'> {
  /** Resolves once today's worker runs beside the released one. */
  bothRun(): Promise<void>;
  /** Resolves once today's worker runs alone. */
  releaseGone(): Promise<void>;
}

/** A test that begins with only the released worker. All of them run at once, through the same upgrade. */
export function upgradeTest(name: string, play: (upgrade: Upgrade) => Promise<void>) {
  test.concurrent(name, async ({ task, onTestFinished }) => {
    // The list, and not the tests as they start, so that the first to arrive is not taken for the last.
    const tests = task.file.tasks.filter(({ mode }) => mode === 'run');
    const reach = async (count: number) =>
      void (await Promise.all(stages.slice(0, count).map((stage) => stage.arrive(task, tests.length))));
    try {
      await play({ bothRun: () => reach(1), releaseGone: () => reach(2), onTestFinished });
    } finally {
      await reach(2);
    }
  });
}

/** Sticky queues would keep each run on the worker that has it. After this, its next task goes to either. */
export function unstick({ handle: { workflowId } }) {
  const { namespace } = testbed.client.options;
  return testbed.client.workflowService.resetStickyTaskQueue({ namespace, execution: { workflowId } });
}

/** While both run, makes workflow tasks for the pool until today's worker has completed one. */
export async function untilTodayHasWorkedOn(fixture) {
  const isTodays = (event) => event.workflowTaskCompletedEventAttributes?.identity.startsWith(`${today.worker.pid}@`);
  const check = async () => {
    if ((await fixture.handle.describe()).raw.pendingWorkflowTask) return false;
    if ((await fixture.handle.fetchHistory()).events.some(isTodays)) return true;
    await unstick(fixture);
    // An unknown signal adds a notice and changes nothing else.
    await fixture.handle.signal('filler');
  };
  await eventually(check, { what: `today's worker to complete a task of ${fixture.pool}` });
}

function cliOf(build?: string) {
  return async (args: string[], manifest?: object) => {
    const { code, stdout, stderr } = await cli(args, {
      build,
      env: testbed.env,
      input: manifest && stringify(manifest),
    });
    expect({ args, code, stderr }, stdout).toEqual({
      args,
      code: 0,
      stderr: expect.stringMatching(/^(Acting on cluster .*\n)?$/),
    });
    return stdout;
  };
}

/** Each must succeed, and resolves with what it printed. */
export const [releasedCli, todaysCli] = [cliOf(release.folder), cliOf()];

interface Expected {
  phase?: string;
  /** For each node. By default one each. */
  reboots?: number[];
  /** By default the testbed's new image, on every node. */
  digests?: string[];
  /** The nodes that the test itself made fail. */
  failed?: string[];
}

/** Waits for the end. No rule is broken, no node has rebooted once too often, and none has failed on the way. */
export async function expectEnd(fixture, expected: Expected = {}) {
  const each = <T>(value: T) => fixture.fleet.nodes.map(() => value);
  const { phase = 'Succeeded', reboots = each(1), digests = each(testbed.image.digest), failed = [] } = expected;
  expect(await fixture.finish()).toMatchObject({ phase, leftCordoned: [] });
  expect({ reboots: fixture.reboots(), digests: fixture.digests() }).toEqual({ reboots, digests });
  const { nodes } = await today.rollouts.report(fixture.pool);
  const everFailed = nodes.filter(({ spans }) => spans.some((span) => span.phase === 'Failed'));
  expect(everFailed.map(({ name }) => name)).toEqual(failed);
}
