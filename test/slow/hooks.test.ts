import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { receiver } from '../support/receiver.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed({ workerEnv: { LOG_LEVEL: 'debug' } });

describe.concurrent('hooks', () => {
  test("are called in order, the rollout's before the batch's, with KubeVela's payload and ours", async ({
    onTestFinished,
  }) => {
    const { hook, bodies } = await receiver(onTestFinished);
    const types = [
      'initialize-rollout',
      'pre-batch-rollout',
      'pre-drain',
      'post-reboot',
      'post-batch-rollout',
      'finalize-rollout',
    ];
    const batches = [{ size: 1, hooks: [hook('pre-batch-rollout', 'canary', { metadata: { team: 'sre' } })] }, {}];
    const fixture = await testbed.fixture({ nodes: 2, rollout: { hooks: types.map((type) => hook(type)), batches } });
    await fixture.start();

    await fixture.finish();

    const [a, b] = fixture.names;
    expect(bodies().map(({ hook, phase, batch, nodes }) => [hook, phase, batch, nodes])).toEqual([
      ['initialize-rollout', 'initializing', undefined, [a, b]],
      ['pre-batch-rollout', 'batchInitializing', 0, [a]],
      ['canary', 'batchInitializing', 0, [a]],
      ['pre-drain', 'nodeDraining', undefined, [a]],
      ['post-reboot', 'nodeRebooted', undefined, [a]],
      ['post-batch-rollout', 'batchFinalizing', 0, [a]],
      ['pre-batch-rollout', 'batchInitializing', 1, [b]],
      ['pre-drain', 'nodeDraining', undefined, [b]],
      ['post-reboot', 'nodeRebooted', undefined, [b]],
      ['post-batch-rollout', 'batchFinalizing', 1, [b]],
      ['finalize-rollout', 'finalising', undefined, [a, b]],
    ]);
    expect(bodies('canary')).toMatchObject([
      { name: fixture.pool, namespace: '', metadata: { team: 'sre' }, image: testbed.image.pinned },
    ]);
    expect(new Set(bodies().map(({ idempotencyKey }) => idempotencyKey)).size).toBe(11);
  });

  test('do not prepare a node whose rollout has just been terminated', async ({ onTestFinished }) => {
    const { hook, bodies } = await receiver(onTestFinished);
    const rollout = { hooks: [hook('pre-drain')], beforeRebootChecks: ['a.io/b'] };
    const fixture = await testbed.fixture({ nodes: 1, rollout });
    const [name] = fixture.names;
    await fixture.start();
    await fixture.untilNodeWait('Checks');

    await fixture.handle.terminate();
    await fixture.patchNode(name, { metadata: { annotations: { 'a.io/b': 'true' } } });

    expect(await testbed.client.workflow.getHandle(`node/${name}`).result()).toEqual({ kind: 'returned' });
    expect(bodies()).toEqual([]);
  });

  test.for(['pre-batch-rollout', 'pre-drain'])(
    'a failing %s hook holds the rollout and is retried with one key',
    async (type, { onTestFinished }) => {
      const { hook, bodies, failing } = await receiver(onTestFinished);
      failing.add(`/${type}`);
      const fixture = await testbed.fixture({ nodes: 1, rollout: { hooks: [hook(type)] } });
      await fixture.referee.note({ kind: 'closed' });
      await fixture.start();

      await fixture.until(({ waits, nodes }) =>
        [...waits, nodes[0]?.wait].some((wait) => wait?.reason === 'Hook' && wait.message.includes('500')),
      );
      expect(fixture.referee.cordonOrder()).toEqual([]);

      await fixture.referee.note({ kind: 'open' });
      failing.clear();
      await fixture.finish();
      expect(bodies().length).toBeGreaterThan(1);
      expect(new Set(bodies().map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
    },
  );

  test.for(['post-batch-rollout', 'pre-drain', 'post-reboot'])(
    'a failing %s hook can halt it until a resume',
    async (type, { onTestFinished }) => {
      const { hook, failing } = await receiver(onTestFinished);
      failing.add(`/${type}`);
      const fixture = await testbed.fixture({
        nodes: 2,
        rollout: { hooks: [hook(type, type, { onFailure: 'Halt' })], batches: [{ size: 1 }, {}] },
      });
      await fixture.start();

      expect((await fixture.untilPhase('Halted')).waits[0]).toMatchObject({ reason: 'HookFailed' });
      expect(fixture.reboots()[1]).toBe(0);

      failing.clear();
      await testbed.rollouts.resume(fixture.pool);
      await fixture.finish();
      expect(fixture.reboots()).toEqual([1, 1]);
    },
  );

  test('an abort ends while a post-reboot hook has a node failed, and leaves that node cordoned', async ({
    onTestFinished,
  }) => {
    const { hook, failing, requests } = await receiver(onTestFinished);
    failing.add('/smoke');
    const fixture = await testbed.fixture({
      nodes: 1,
      rollout: { hooks: [hook('post-reboot', 'smoke', { onFailure: 'Halt' })] },
    });
    await fixture.start();
    await eventually(() => requests.length >= 2);

    await testbed.rollouts.abort(fixture.pool);

    expect(await fixture.finish()).toMatchObject({ phase: 'Aborted', leftCordoned: fixture.names });
  });

  test('a node that leaves with its hook failing must still pass it, for the image that it runs', async ({
    onTestFinished,
  }) => {
    const { hook, failing, bodies } = await receiver(onTestFinished);
    failing.add('/smoke');
    const hooks = [hook('post-reboot', 'smoke', { onFailure: 'Halt' })];
    const fixture = await testbed.fixture({ nodes: 2, rollout: { hooks } });
    const [name] = fixture.names;
    await fixture.start();
    await fixture.untilPhase('Halted');
    await fixture.update({ hooks, gates: ['never'] }, { image: { ref: testbed.nextImage.ref } });
    await fixture.until(({ nodes }) => nodes.some((node) => node.name === name && node.phase === 'Drained'));
    const keysBefore = new Set(bodies().map(({ idempotencyKey }) => idempotencyKey));

    await fixture.patchNode(name, { metadata: { labels: { pool: 'other' } } });

    const call = await eventually(() => bodies().find(({ idempotencyKey }) => !keysBefore.has(idempotencyKey)));
    expect([call.nodes, call.image, await fixture.isCordoned(name)]).toEqual([[name], testbed.image.pinned, true]);
    failing.clear();
    await eventually(async () => !(await fixture.isCordoned(name)));
    await testbed.rollouts.abort(fixture.pool);
    await fixture.finish();
  });

  test('events tell of a stall, with its cause, and of success', async ({ onTestFinished }) => {
    const { hook, bodies } = await receiver(onTestFinished);
    const fixture = await testbed.fixture({ nodes: 1, rollout: { hooks: [hook('event')] } });
    await fixture.fleet.nodes[0].setReady(false);
    await fixture.start({ stallAfterSeconds: 2 });

    const stalled = await eventually(() => bodies().find(({ event }) => event === 'Stalled'));
    await fixture.fleet.nodes[0].setReady(true);
    await fixture.finish();

    expect(stalled.text).toContain(`cannot start: ${fixture.names[0]}`);
    expect((await eventually(() => bodies().find(({ event }) => event === 'Done'))).text).toContain('1 of 1 node');
  });

  test('finalize runs on an abort and on a refusal, and cannot hold either up', async ({ onTestFinished }) => {
    const { hook, bodies, failing } = await receiver(onTestFinished);
    failing.add('/finalize-rollout');
    const fixture = await testbed.fixture({ nodes: 1, rollout: { paused: true, hooks: [hook('finalize-rollout')] } });
    await fixture.start();
    await fixture.untilPhase('Paused');
    await testbed.rollouts.abort(fixture.pool);
    await fixture.finish();

    await testbed.rollouts.start(fixture.manifest({}, { image: { ref: `${testbed.image.repository}:typo` } }));
    await expect(fixture.handle.result()).rejects.toThrow();

    expect([...new Set(bodies().map(({ phase }) => phase))]).toEqual(['rolloutAbandoning', 'rolloutFailing']);
  });

  test('events tell of the start, an approval, a halt and the end, and a dead receiver blocks nothing', async ({
    onTestFinished,
  }) => {
    const { hook, bodies, failing } = await receiver(onTestFinished);
    failing.add('/dead');
    const rollout = { hooks: [hook('event'), hook('event', 'dead')], batches: [{ size: 1 }, {}], batchPartition: 0 };
    const fixture = await testbed.fixture({ nodes: 2, rollout });
    fixture.fleet.nodes[1].comeBackOnOldImage();
    await fixture.start();
    await eventually(() => bodies('event').length === 2);
    await testbed.rollouts.approve(fixture.pool);
    await eventually(() => bodies('event').length === 3);
    await fixture.referee.note({ kind: 'retarget' });
    await testbed.rollouts.rollback(fixture.pool);

    await fixture.finish();

    expect(
      bodies('event')
        .map(({ event }) => event)
        .sort(),
    ).toEqual(['Halted', 'RolledBack', 'Started', 'WaitingForApproval']);
    expect(bodies('event').map(({ text }) => text)).toContainEqual(
      expect.stringMatching(`^Pool ${fixture.pool}: Batch 1 needs approval\\. .*Cluster: `),
    );
  });

  test('a secret reaches the hook and the node, and no history, log, event or status', async ({ onTestFinished }) => {
    const { url, requests, failing } = await receiver(onTestFinished);
    const planted = ['planted-path-5f1c', 'planted-token-9b2e', 'planted-password-77aa'];
    const auth = Buffer.from(`robot:${planted[2]}`).toString('base64');
    const secrets = [...planted, auth];
    const fixture = await testbed.fixture({
      nodes: 1,
      referee: { secrets },
      node: { images: { [testbed.image.digest]: { credentials: `robot:${planted[2]}` } } },
    });
    const secret = async (name, stringData) => {
      await testbed.kube.create(paths.secrets(fixture.pool), { metadata: { name }, stringData });
      return { name, namespace: fixture.pool };
    };
    const urlFrom = { ...(await secret('url', { url: `${url}/${planted[0]}` })), key: 'url' };
    const headersFrom = await secret('headers', { Authorization: `Bearer ${planted[1]}` });
    const pullSecretRef = await secret('pull', {
      '.dockerconfigjson': JSON.stringify({ auths: { [testbed.registry.address]: { auth } } }),
    });
    const hooks = ['pre-batch-rollout', 'post-reboot', 'event'].map((type) => ({
      type,
      name: type,
      urlFrom,
      headersFrom,
    }));
    failing.add(`/${planted[0]}`);
    await testbed.rollouts.start(fixture.manifest({ hooks }, { pullSecretRef }));
    const failingStatus = await fixture.until((status) => status.waits[0]?.message.includes('500') && status);
    failing.clear();
    await fixture.until(({ summary }) => summary);

    const historyOf = async (id) => {
      const { events } = await testbed.client.workflow.getHandle(id).fetchHistory();
      const decode = (_, value) => (value?.type === 'Buffer' ? Buffer.from(value.data).toString() : value);
      return JSON.stringify(structuredClone(events), (key, value) =>
        value instanceof Uint8Array ? Buffer.from(value).toString() : decode(key, value),
      );
    };
    const texts = {
      pool: await historyOf(`pool/${fixture.pool}`),
      node: await historyOf(`node/${fixture.names[0]}`),
      log: testbed.workers[0].log.join('\n'),
      events: JSON.stringify((await testbed.kube.list(paths.events())).items),
      status: JSON.stringify([failingStatus, await fixture.status()]),
    };
    for (const [source, text] of Object.entries(texts)) {
      expect(text, source).toContain(fixture.pool);
      await fixture.referee.note({ kind: 'text', source, text });
    }
    expect(texts.pool).toContain('urlFrom');
    expect(requests.at(-1)).toMatchObject({
      url: `/${planted[0]}`,
      headers: { authorization: `Bearer ${planted[1]}` },
    });
    await fixture.finish();
    expect(fixture.digests()).toEqual([testbed.image.digest]);
  });
});
