import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { serveInTest } from '../support/http-server.js';
import { useTheatre } from '../support/scene.js';
import { eventually } from '../support/wait.js';

const theatre = useTheatre({ workerEnv: { LOG_LEVEL: 'debug' } });

/** Answers 204, or 500 for the paths in `failing`. */
async function receiver(onTestFinished) {
  const failing = new Set<string>();
  const { url, requests } = await serveInTest(
    ({ url }, response) => response.writeHead(failing.has(url) ? 500 : 204).end(),
    undefined,
    onTestFinished,
  );
  return {
    url,
    failing,
    requests,
    hook: (type: string, name = type, more = {}) => ({ type, name, url: `${url}/${name}`, ...more }),
    bodies: (name?: string) =>
      requests.filter((request) => !name || request.url === `/${name}`).map(({ body }) => JSON.parse(body)),
  };
}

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
    const scene = await theatre.scene({ nodes: 2, rollout: { hooks: types.map((type) => hook(type)), batches } });
    await scene.start();

    await scene.finish();

    const [a, b] = scene.names;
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
      { name: scene.pool, namespace: '', metadata: { team: 'sre' }, image: theatre.image.pinned },
    ]);
    expect(new Set(bodies().map(({ idempotencyKey }) => idempotencyKey)).size).toBe(11);
  });

  test.for(['pre-batch-rollout', 'pre-drain'])(
    'a failing %s hook holds the rollout and is retried with one key',
    async (type, { onTestFinished }) => {
      const { hook, bodies, failing } = await receiver(onTestFinished);
      failing.add(`/${type}`);
      const scene = await theatre.scene({ nodes: 1, rollout: { hooks: [hook(type)] } });
      await scene.referee.note({ kind: 'closed' });
      await scene.start();

      await scene.until(({ waits, nodes }) =>
        [...waits, nodes[0]?.wait].some((wait) => wait?.reason === 'Hook' && wait.message.includes('500')),
      );
      expect(scene.referee.cordonOrder()).toEqual([]);

      await scene.referee.note({ kind: 'open' });
      failing.clear();
      await scene.finish();
      expect(bodies().length).toBeGreaterThan(1);
      expect(new Set(bodies().map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
    },
  );

  test.for(['post-batch-rollout', 'pre-drain', 'post-reboot'])(
    'a failing %s hook can halt it until a resume',
    async (type, { onTestFinished }) => {
      const { hook, failing } = await receiver(onTestFinished);
      failing.add(`/${type}`);
      const scene = await theatre.scene({
        nodes: 2,
        rollout: { hooks: [hook(type, type, { onFailure: 'Halt' })], batches: [{ size: 1 }, {}] },
      });
      await scene.start();

      expect((await scene.untilPhase('Halted')).waits[0]).toMatchObject({ reason: 'HookFailed' });
      expect(scene.reboots()[1]).toBe(0);

      failing.clear();
      await theatre.rollouts.resume(scene.pool);
      await scene.finish();
      expect(scene.reboots()).toEqual([1, 1]);
    },
  );

  test('an abort ends while a post-reboot hook has a node failed, and leaves that node cordoned', async ({
    onTestFinished,
  }) => {
    const { hook, failing, requests } = await receiver(onTestFinished);
    failing.add('/smoke');
    const scene = await theatre.scene({
      nodes: 1,
      rollout: { hooks: [hook('post-reboot', 'smoke', { onFailure: 'Halt' })] },
    });
    await scene.start();
    await eventually(() => requests.length >= 2);

    await theatre.rollouts.abort(scene.pool);

    expect(await scene.finish()).toMatchObject({ phase: 'Aborted', leftCordoned: scene.names });
  });

  test('a node that leaves with its hook failing must still pass it, for the image that it runs', async ({
    onTestFinished,
  }) => {
    const { hook, failing, bodies } = await receiver(onTestFinished);
    failing.add('/smoke');
    const hooks = [hook('post-reboot', 'smoke', { onFailure: 'Halt' })];
    const scene = await theatre.scene({ nodes: 2, rollout: { hooks } });
    const [name] = scene.names;
    await scene.start();
    await scene.untilPhase('Halted');
    await scene.update({ hooks, gates: ['never'] }, { image: { ref: theatre.nextImage.ref } });
    await scene.until(({ nodes }) => nodes.some((node) => node.name === name && node.phase === 'Drained'));
    const keysBefore = new Set(bodies().map(({ idempotencyKey }) => idempotencyKey));

    await scene.patchNode(name, { metadata: { labels: { pool: 'other' } } });

    const call = await eventually(() => bodies().find(({ idempotencyKey }) => !keysBefore.has(idempotencyKey)));
    expect([call.nodes, call.image, await scene.isCordoned(name)]).toEqual([[name], theatre.image.pinned, true]);
    failing.clear();
    await eventually(async () => !(await scene.isCordoned(name)));
    await theatre.rollouts.abort(scene.pool);
    await scene.finish();
  });

  test('events tell of a stall, with its cause, and of success', async ({ onTestFinished }) => {
    const { hook, bodies } = await receiver(onTestFinished);
    const scene = await theatre.scene({ nodes: 1, rollout: { hooks: [hook('event')] } });
    await scene.fleet.nodes[0].setReady(false);
    await scene.start({ stallAfterSeconds: 2 });

    const stalled = await eventually(() => bodies().find(({ event }) => event === 'Stalled'));
    await scene.fleet.nodes[0].setReady(true);
    await scene.finish();

    expect(stalled.text).toContain(`cannot start: ${scene.names[0]}`);
    expect((await eventually(() => bodies().find(({ event }) => event === 'Done'))).text).toContain('1 of 1 node');
  });

  test('finalize runs on an abort and on a refusal, and cannot hold either up', async ({ onTestFinished }) => {
    const { hook, bodies, failing } = await receiver(onTestFinished);
    failing.add('/finalize-rollout');
    const scene = await theatre.scene({ nodes: 1, rollout: { paused: true, hooks: [hook('finalize-rollout')] } });
    await scene.start();
    await scene.untilPhase('Paused');
    await theatre.rollouts.abort(scene.pool);
    await scene.finish();

    await theatre.rollouts.start(scene.manifest({}, { image: { ref: `${theatre.image.repository}:typo` } }));
    await expect(scene.handle.result()).rejects.toThrow();

    expect([...new Set(bodies().map(({ phase }) => phase))]).toEqual(['rolloutAbandoning', 'rolloutFailing']);
  });

  test('events tell of the start, an approval, a halt and the end, and a dead receiver blocks nothing', async ({
    onTestFinished,
  }) => {
    const { hook, bodies, failing } = await receiver(onTestFinished);
    failing.add('/dead');
    const rollout = { hooks: [hook('event'), hook('event', 'dead')], batches: [{ size: 1 }, {}], batchPartition: 0 };
    const scene = await theatre.scene({ nodes: 2, rollout });
    scene.fleet.nodes[1].comeBackOnOldImage();
    await scene.start();
    await eventually(() => bodies('event').length === 2);
    await theatre.rollouts.approve(scene.pool);
    await eventually(() => bodies('event').length === 3);
    await scene.referee.note({ kind: 'retarget' });
    await theatre.rollouts.rollback(scene.pool);

    await scene.finish();

    expect(
      bodies('event')
        .map(({ event }) => event)
        .sort(),
    ).toEqual(['Halted', 'RolledBack', 'Started', 'WaitingForApproval']);
    expect(bodies('event').map(({ text }) => text)).toContain(`Pool ${scene.pool}: Batch 1 needs approval.`);
  });

  test('a secret reaches the hook and the node, and no history, log, event or status', async ({ onTestFinished }) => {
    const { url, requests, failing } = await receiver(onTestFinished);
    const planted = ['planted-path-5f1c', 'planted-token-9b2e', 'planted-password-77aa'];
    const auth = Buffer.from(`robot:${planted[2]}`).toString('base64');
    const secrets = [...planted, auth];
    const scene = await theatre.scene({
      nodes: 1,
      referee: { secrets },
      node: { images: { [theatre.image.digest]: { credentials: `robot:${planted[2]}` } } },
    });
    const secret = async (name, stringData) => {
      await theatre.kube.create(paths.secrets(scene.pool), { metadata: { name }, stringData });
      return { name, namespace: scene.pool };
    };
    const urlFrom = { ...(await secret('url', { url: `${url}/${planted[0]}` })), key: 'url' };
    const headersFrom = await secret('headers', { Authorization: `Bearer ${planted[1]}` });
    const pullSecretRef = await secret('pull', {
      '.dockerconfigjson': JSON.stringify({ auths: { [theatre.registry.address]: { auth } } }),
    });
    const hooks = ['pre-batch-rollout', 'post-reboot', 'event'].map((type) => ({
      type,
      name: type,
      urlFrom,
      headersFrom,
    }));
    failing.add(`/${planted[0]}`);
    await theatre.rollouts.start(scene.manifest({ hooks }, { pullSecretRef }));
    const failingStatus = await scene.until((status) => status.waits[0]?.message.includes('500') && status);
    failing.clear();
    await scene.until(({ summary }) => summary);

    const historyOf = async (id) => {
      const { events } = await theatre.client.workflow.getHandle(id).fetchHistory();
      const decode = (_, value) => (value?.type === 'Buffer' ? Buffer.from(value.data).toString() : value);
      return JSON.stringify(structuredClone(events), (key, value) =>
        value instanceof Uint8Array ? Buffer.from(value).toString() : decode(key, value),
      );
    };
    const texts = {
      pool: await historyOf(`pool/${scene.pool}`),
      node: await historyOf(`node/${scene.names[0]}`),
      log: theatre.workers[0].log.join('\n'),
      events: JSON.stringify((await theatre.kube.list(paths.events())).items),
      status: JSON.stringify([failingStatus, await scene.status()]),
    };
    for (const [source, text] of Object.entries(texts)) {
      expect(text, source).toContain(scene.pool);
      await scene.referee.note({ kind: 'text', source, text });
    }
    expect(texts.pool).toContain('urlFrom');
    expect(requests.at(-1)).toMatchObject({
      url: `/${planted[0]}`,
      headers: { authorization: `Bearer ${planted[1]}` },
    });
    await scene.finish();
    expect(scene.digests()).toEqual([theatre.image.digest]);
  });
});
