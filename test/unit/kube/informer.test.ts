import { describe, expect, onTestFinished, test } from 'vitest';
import { Informer } from '../../../adapters/kube/informer.js';
import { answer } from '../../support/http-server.js';
import { listAt, mockApi, objectAt, throttle } from '../../support/mock-api.js';
import { eventually } from '../../support/wait.js';

/** An informer that has listed `a` at version 5, and has then been told of `b` at 6. */
async function watching() {
  const etcd = { list: listAt(5, [objectAt('a', 5)]) };
  const api = await mockApi((...call) => etcd.list(...call));
  const informer = new Informer(api.kube, { path: '/nodes', keep: ({ metadata }) => metadata.name });
  onTestFinished(() => informer.stop());
  const watch = (index: number) => eventually(() => api.watches[index]);
  const first = await watch(0);
  first.send({ type: 'ADDED', object: objectAt('b', 6) });
  etcd.list = listAt(6, [objectAt('a', 5), objectAt('b', 6)]);
  await eventually(() => informer.get('b'));
  return { ...api, etcd, informer, first, watch };
}

const failure = (code: number, details = {}) => ({ type: 'ERROR', object: { code, details } });

describe('a watch', () => {
  test.each([
    ['is cut off', ({ response }) => response.destroy()],
    ['is throttled', ({ send }) => send(failure(429))],
  ])('that %s resumes with no new list, and is trusted once it has caught up', async (_, breakIt) => {
    const { informer, first, watch, lists } = await watching();
    breakIt(first);

    const resumed = await watch(1);
    expect(resumed.query).toMatchObject({ resourceVersion: '6', timeoutSeconds: '1' });
    expect(informer.error).toBeDefined();
    resumed.send({ type: 'DELETED', object: objectAt('a', 7) });
    resumed.response.end();

    expect((await watch(2)).query).toMatchObject({ resourceVersion: '7', timeoutSeconds: '30' });
    expect([informer.values(), informer.error, lists()]).toEqual([['b'], undefined, 1]);
  });

  test('that is refused with Retry-After is opened again, and is no outage', async () => {
    const { informer, first, watch, lists } = await watching();
    first.response.end();
    throttle()(undefined, (await watch(1)).response);
    await watch(2);
    expect([informer.error, lists()]).toEqual([undefined, 1]);
  });

  test.each([
    ['has expired', ({ send }) => send(failure(410))],
    ['is ahead of the server', ({ send }) => send(failure(504, { causes: [{ reason: 'ResourceVersionTooLarge' }] }))],
    ['is forbidden', ({ response }) => answer(403)(undefined, response)],
  ])('that %s on resuming brings a new list', async (_, refuse) => {
    const { informer, etcd, first, watch } = await watching();
    etcd.list = listAt(9, [objectAt('c', 9)]);
    first.response.destroy();
    refuse(await watch(1));

    expect((await watch(2)).query.resourceVersion).toBe('9');
    expect([informer.values(), informer.error]).toEqual([['c'], undefined]);
  });

  test('does not resume after etcd was restored from a backup', async () => {
    const { informer, etcd, first, watch } = await watching();
    etcd.list = listAt(3, [objectAt('old', 2)]);
    first.response.destroy();

    expect((await watch(1)).query.resourceVersion).toBe('3');
    expect(informer.values()).toEqual(['old']);
  });
});
