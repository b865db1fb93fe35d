import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Informer } from '../../../adapters/kube/informer.js';
import { answer } from '../../support/http-server.js';
import { listAt, mockApi, objectAt, queryOf, throttle } from '../../support/mock-api.js';
import { eventually } from '../../support/wait.js';

/** An informer that has listed `a` at version 5, and has then been told of `b` at 6. */
async function watching(keep = ({ metadata }) => metadata.name) {
  const etcd = { list: listAt(5, [objectAt('a', 5)]) };
  const api = await mockApi((...call) => etcd.list(...call));
  const informer = new Informer(api.kube, { path: '/nodes', keep });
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

describe('catching up with etcd', () => {
  test('costs one list and keeps the watch, if only other kinds have changed', async () => {
    const { informer, etcd, requests } = await watching();
    etcd.list = listAt(90, [objectAt('a', 5), objectAt('b', 6)]);
    requests.length = 0;
    await informer.syncWithEtcd();
    expect(requests.map(({ url }) => url)).toEqual(['/nodes?limit=500']);
  });

  test.each([
    ['a change', [objectAt('a', 5), objectAt('b', 7)], ['a@5', 'b@7']],
    ['a deletion', [objectAt('b', 6)], ['b@6']],
  ])('finds %s that the API server hides', async (_, items, expected) => {
    const { informer, etcd } = await watching(({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`);
    etcd.list = (...call) => (queryOf(call[0]).resourceVersion ? listAt(6) : listAt(90, items))(...call);
    await informer.sync();
    expect(informer.values()).toEqual(['a@5', 'b@6']);
    await informer.syncWithEtcd();
    expect(informer.values()).toEqual(expected);
  });

  test('costs a large collection no list, if its watch has passed that version', async () => {
    const { informer, etcd, first, lists } = await watching();
    for (let version = 7; version <= 200; version++)
      first.send({ type: 'ADDED', object: objectAt(`n${version}`, version) });
    await eventually(() => informer.get('n200'));
    etcd.list = listAt(199);
    await informer.syncWithEtcd();
    expect(lists()).toBe(1);

    etcd.list = listAt(300, [objectAt('c', 250)]);
    await informer.syncWithEtcd();
    expect(informer.values()).toEqual(['c']);
  });
});

describe('catching up with a large collection that is quiet', () => {
  /** The server's version has moved on to 300. */
  async function quiet() {
    const setting = await watching();
    const { informer, etcd, first } = setting;
    for (let version = 7; version <= 200; version++)
      first.send({ type: 'ADDED', object: objectAt(`n${version}`, version) });
    await eventually(() => informer.get('n200'));
    etcd.list = listAt(300, [objectAt('c', 250)]);
    const now = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 60_000);
    onTestFinished(() => now.mockRestore());
    const synced = informer.syncIfQuiet();
    return { ...setting, synced, second: await setting.watch(1) };
  }

  test('costs a short watch and no list, if nothing was missed', async () => {
    const { informer, second, synced, lists } = await quiet();
    expect(second.query).toMatchObject({ resourceVersion: '200', timeoutSeconds: '1' });
    second.send({ type: 'BOOKMARK', object: objectAt('', 300) });
    second.response.end();
    await synced;
    expect([informer.size, lists()]).toEqual([196, 1]);
  });

  test('finds a change that its own watch has missed', async () => {
    const { informer, second, synced } = await quiet();
    second.send({ type: 'ADDED', object: objectAt('c', 250) });
    await synced;
    expect(informer.values()).toEqual(['c']);
  });
});
