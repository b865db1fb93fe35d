import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { podTemplate } from '../../sandbox/workloads.js';
import { cli } from '../support/cli.js';
import { serveInTest } from '../support/http-server.js';
import { receiver } from '../support/receiver.js';
import { openTestbed, useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();
const child = (fixture, bed = testbed) => bed.client.workflow.getHandle(`node/${fixture.names[0]}`);

describe.concurrent('a pre-reboot hook', () => {
  test('is asked after the drain, with a new key each time, and its no stops the reboot', async ({
    onTestFinished,
  }) => {
    const { hook, bodies, failing } = await receiver(onTestFinished);
    failing.add('/pre-reboot');
    const fixture = await testbed.fixture({ nodes: 2, rollout: { maxUnavailable: 2, hooks: [hook('pre-reboot')] } });
    const [blocked, free] = fixture.names;
    const unblock = await fixture.blockDrainOf(blocked);
    await fixture.start();

    await eventually(() => bodies().filter(({ nodesOut }) => nodesOut.includes(blocked)).length >= 2);

    expect(new Set(bodies().flatMap(({ nodes }) => nodes))).toEqual(new Set([free]));
    expect(new Set(bodies().map(({ idempotencyKey }) => idempotencyKey)).size).toBe(bodies().length);
    expect(fixture.reboots()).toEqual([0, 0]);
    failing.clear();
    await unblock();
    await fixture.finish();
  });

  test('is asked again when its yes has grown old before the permission', async ({ onTestFinished }) => {
    const bed = await openTestbed();
    onTestFinished(() => bed.close());
    const askedAtMs = [];
    const { url } = await serveInTest(
      (_, response) => (askedAtMs.push(Date.now()), response.end()),
      undefined,
      onTestFinished,
    );
    const rollout = { failureGraceSeconds: 600, hooks: [{ type: 'pre-reboot', name: 'ok', url }] };
    const fixture = await bed.fixture({ nodes: 2, rollout });
    const [first, second] = fixture.names;
    const unblock = await fixture.blockDrainOf(second);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
    // A node under suspicion holds the permit of one that is drained.
    await fixture.fleet.node(first).setReady(false);
    await fixture.untilWait('NodeSuspect');
    await unblock();
    await fixture.until(({ nodes }) => nodes.some(({ phase }) => phase === 'Drained'));
    await eventually(() => Date.now() - askedAtMs[1] > 51_000);

    await fixture.fleet.node(first).setReady(true);

    await fixture.finish();
    expect(askedAtMs).toHaveLength(3);
  });
});

describe.concurrent('a release hook', () => {
  const inDrain = async (fixture) => {
    await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
  };

  test.for([
    ['an update', 'Updated', (fixture) => fixture.start()],
    ['a pause', 'Restored', (fixture) => inDrain(fixture).then(() => testbed.rollouts.pause(fixture.pool))],
    ['an abort', 'Restored', (fixture) => inDrain(fixture).then(() => testbed.rollouts.abort(fixture.pool))],
    [
      'a skip',
      'Skipped',
      (fixture) => inDrain(fixture).then(() => testbed.rollouts.skipNode(fixture.pool, fixture.names[0])),
    ],
    ['a deletion', 'Deleted', (fixture) => inDrain(fixture).then(() => fixture.fleet.remove(fixture.names[0]))],
    ['a terminated pool', 'Restored', (fixture) => inDrain(fixture).then(() => fixture.handle.terminate())],
    [
      'a lost child and an abort',
      'Restored',
      async (fixture) => {
        await inDrain(fixture);
        await child(fixture).terminate();
        await testbed.rollouts.abort(fixture.pool);
      },
    ],
    [
      'a failure and an abort',
      'Failed',
      async (fixture) => {
        fixture.fleet.node(fixture.names[0]).comeBackOnOldImage();
        await fixture.start();
        await fixture.untilPhase('Halted');
        await testbed.rollouts.abort(fixture.pool);
      },
    ],
  ])('after %s is told %s', async ([, outcome, act], { onTestFinished }) => {
    const { hook, bodies } = await receiver(onTestFinished);
    const fixture = await testbed.fixture({ nodes: 1, rollout: { hooks: [hook('pre-drain'), hook('release')] } });
    await act(fixture);
    await eventually(() => bodies('release').length > 0);
    expect(bodies('release')).toMatchObject([{ outcome, nodes: fixture.names, name: fixture.pool }]);
  });

  test("is called after its worker's death, and by the next rollout when every workflow was lost before the cordon", async ({
    onTestFinished,
  }) => {
    const bed = await openTestbed();
    onTestFinished(() => bed.close());
    const { hook, bodies, failing } = await receiver(onTestFinished);
    const hooks = [hook('pre-drain', 'set'), hook('pre-drain', 'wait'), hook('release')];
    failing.add('/wait').add('/release');
    const fixture = await bed.fixture({ nodes: 1, rollout: { hooks } });
    await fixture.start();
    await fixture.untilNodeWait('Hook');
    await bed.workers[0].kill();
    await Promise.all([fixture.handle.terminate(), child(fixture, bed).terminate()]);
    await bed.startWorker();

    await bed.rollouts.start(fixture.manifest({ paused: true }));
    await eventually(() => bodies('release').length > 0);
    await bed.workers[1].kill();
    failing.delete('/release');
    const calls = bodies('release').length;
    await bed.startWorker();

    await eventually(() => bodies('release').length > calls);
    expect(new Set(bodies('release').map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
  });

  test('that keeps failing is given up, and named in the summary', async ({ onTestFinished }) => {
    const { hook, bodies, failing } = await receiver(onTestFinished);
    failing.add('/broken');
    const fixture = await testbed.fixture({
      nodes: 1,
      rollout: { hooks: [hook('release', 'broken', { onFailure: 'Halt' }), hook('release')] },
    });
    await fixture.start();

    const { phase, failedHooks, message } = await fixture.finish();

    expect([phase, bodies('broken').length > 1, bodies('release').length]).toEqual(['Succeeded', true, 1]);
    expect(failedHooks).toEqual([
      { node: fixture.names[0], message: expect.stringContaining('release hook broken failed') },
    ]);
    expect(message).toContain(`A release hook was given up for: ${fixture.names[0]}.`);
  });

  test('is called by `release`, which says which it could not call', async ({ onTestFinished }) => {
    const { hook, bodies, failing } = await receiver(onTestFinished);
    failing.add('/broken');
    const fixture = await testbed.fixture({
      nodes: 1,
      rollout: { hooks: [hook('release', 'broken'), hook('release')] },
    });
    await inDrain(fixture);
    const dryRun = await cli(['release', fixture.pool, '--dry-run'], { env: { TEMPORAL_NAMESPACE: 'default' } });
    expect(dryRun.stdout).toContain('so no release hook is called');

    const { stdout } = await cli(['release', fixture.pool], { env: testbed.env });

    expect(stdout).toContain('The release hook broken failed: it answered 500');
    expect(bodies('release')[0]).toMatchObject({ outcome: 'Restored', nodes: fixture.names });
    await fixture.handle.terminate();
  });
});

describe.concurrent('a Job hook', () => {
  async function withCronJob(hooksOf, { suspend = true, nodes = 1 } = {}) {
    const fixture = await testbed.fixture({ nodes });
    const { kube } = testbed;
    const template = podTemplate({
      name: 'task',
      nodeSelector: fixture.selector,
      podSpec: { restartPolicy: 'Never' },
      tolerations: [{ operator: 'Exists' }],
    });
    const jobTemplate = { spec: { backoffLimit: 0, template } };
    await kube.create(paths.cronJobs(fixture.pool), {
      metadata: { name: 'task' },
      spec: { schedule: '0 0 1 1 *', suspend, jobTemplate },
    });
    const job = { namespace: fixture.pool, cronJob: 'task' };
    await testbed.rollouts.start(fixture.manifest({ hooks: hooksOf(job) }));
    const running = () =>
      eventually(async () =>
        (await fixture.pods()).find(
          ({ status, metadata }) => status.phase === 'Running' && !metadata.deletionTimestamp,
        ),
      );
    return {
      ...fixture,
      running,
      jobs: async () => (await kube.list(paths.jobs(fixture.pool))).items,
      /** The sandbox's pods run nothing, so this ends one as its kubelet would. */
      async end(phase: string) {
        const pod = await running();
        await kube.patch(`${paths.pods(fixture.pool, pod.metadata.name)}/status`, { status: { phase } });
        return pod;
      },
    };
  }
  const envOf = ({ spec }) => Object.fromEntries(spec.containers[0].env.map(({ name, value }) => [name, value]));

  test('runs once on the cordoned node although its workflow is lost, is told of the node, and is cleaned up', async () => {
    const fixture = await withCronJob((job) => [
      {
        type: 'post-reboot',
        name: 'burn-in',
        job: { ...job, onNode: true },
        timeoutSeconds: 36_000,
        metadata: { text: '$(HOME)' },
      },
      { type: 'release', name: 'undo', job },
    ]);
    const [name] = fixture.names;
    await fixture.untilNodeWait('HookRunning');
    const { runId } = await child(fixture).describe();
    await child(fixture).terminate();
    await eventually(
      async () =>
        (await child(fixture).describe()).runId !== runId &&
        (await child(fixture).query('status')).wait.reason === 'HookRunning',
    );
    expect(await fixture.jobs()).toMatchObject([
      { spec: { activeDeadlineSeconds: 36_000, ttlSecondsAfterFinished: 86_400 } },
    ]);
    expect(await fixture.isCordoned(name)).toBe(true);

    const burnIn = await fixture.end('Succeeded');
    const undo = await fixture.end('Succeeded');

    expect(burnIn.spec.nodeName).toBe(name);
    expect(envOf(burnIn)).toMatchObject({
      BOOTC_ROLLOUT_NODE: name,
      BOOTC_ROLLOUT_POOL: fixture.pool,
      BOOTC_ROLLOUT_IMAGE: testbed.image.pinned,
    });
    expect(envOf(burnIn).BOOTC_ROLLOUT_BODY).toContain('$$(HOME)');
    expect(envOf(undo).BOOTC_ROLLOUT_OUTCOME).toBe('Updated');
    await fixture.finish();
    await eventually(async () => (await fixture.jobs()).length === 0);
  });

  test('that fails is run again under a new name, and one that runs is stopped before the release hook', async ({
    onTestFinished,
  }) => {
    const podsAtRelease = [];
    const note = async (_, response) => response.end(`${podsAtRelease.push(await fixture.pods())}`);
    const { url } = await serveInTest(note, undefined, onTestFinished);
    const fixture = await withCronJob((job) => [
      { type: 'pre-drain', name: 'prepare', job },
      { type: 'release', name: 'undo', url },
    ]);
    await fixture.end('Failed');
    expect((await fixture.untilNodeWait('Hook')).wait.message).toContain('backoff limit');
    await fixture.running();
    expect((await fixture.jobs()).map(({ metadata }) => metadata.name.at(-1))).toEqual(['0', '1']);

    await testbed.rollouts.pause(fixture.pool);

    expect(await eventually(() => podsAtRelease[0])).toMatchObject([{ status: { phase: 'Failed' } }]);
    expect(await fixture.jobs()).toHaveLength(1);
    await testbed.rollouts.abort(fixture.pool);
    await fixture.finish();
  });

  test('is stopped when its node is rolled back', async () => {
    const fixture = await withCronJob((job) => [
      { type: 'post-reboot', name: 'burn-in', job: { ...job, onNode: true } },
    ]);
    await fixture.running();
    const [{ metadata }] = await fixture.jobs();
    await fixture.referee.note({ kind: 'retarget', rollback: true });
    await testbed.rollouts.rollback(fixture.pool);

    await eventually(
      async () => (await fixture.jobs()).map((job) => job.metadata.uid === metadata.uid).join() === 'false',
    );
    await fixture.end('Succeeded');
    expect(await fixture.finish()).toMatchObject({ phase: 'RolledBack' });
  });

  test('that halts a rollout is run again by resume, and an abort waits for the last', async () => {
    const fixture = await withCronJob((job) => [
      { type: 'initialize-rollout', name: 'check', job, onFailure: 'Halt' },
      { type: 'finalize-rollout', name: 'tidy', job },
    ]);
    await fixture.end('Failed');
    await fixture.untilPhase('Halted');
    await testbed.rollouts.resume(fixture.pool);
    await fixture.end('Succeeded');
    await fixture.until(({ waits }) => waits[0]?.message.includes('tidy is running'));
    await fixture.running();
    await testbed.rollouts.abort(fixture.pool);

    await eventually(
      async () => (await fixture.jobs()).length === 4 && (await fixture.status()).waits[0].reason === 'HookRunning',
    );
    await Promise.race([fixture.finish(), fixture.end('Succeeded').then(() => fixture.end('Succeeded'))]);
    expect(await fixture.finish()).toMatchObject({ phase: 'Aborted' });
  });

  test('whose CronJob is not suspended is not run, and status says so', async () => {
    const fixture = await withCronJob((job) => [{ type: 'pre-drain', name: 'prepare', job, onFailure: 'Halt' }], {
      suspend: false,
    });
    expect((await fixture.untilNodeWait('Hook')).wait.message).toContain('must have suspend: true');
    expect(await fixture.jobs()).toEqual([]);
    await testbed.rollouts.abort(fixture.pool);
    await fixture.finish();
  });
});
