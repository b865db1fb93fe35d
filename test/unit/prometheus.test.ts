import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { measure } from '../../adapters/prometheus/index.js';
import { freePort } from '../../sandbox/server.js';
import { answer, hang, serveInTest, streamForEver } from '../support/http-server.js';
import { startPrometheus, type Prometheus } from '../support/prometheus.js';

const NO_NODES = { updated: [], pending: [] };

function read(address, query, bounds: object = { max: 1 }, nodes: object = NO_NODES, signal?: AbortSignal) {
  return measure(undefined, { name: 'errors', address, query, intervalSeconds: 30, ...bounds }, nodes, signal);
}

const unknown = (problem) => ({ kind: 'unknown', problem: expect.stringContaining(problem) });

describe('against a real Prometheus', () => {
  let prometheus: Prometheus;

  beforeAll(async () => {
    prometheus = await startPrometheus();
    await prometheus.set({
      'errors{node="a.lan"}': 1,
      'errors{node="aXlan"}': 2,
      'errors{node="b"}': 4,
      'errors{node="q\\"(\\\\"}': 8,
      errors: 16,
      'ratio{node="a.lan"}': NaN,
      'ratio{node="b"}': 0.5,
    });
  });
  afterAll(() => prometheus?.stop());

  test.each([
    ['errors', { min: 1, max: 20 }, { kind: 'within', value: 1 }],
    ['errors', { max: 16 }, { kind: 'within', value: 16 }],
    ['errors', { max: 3 }, { kind: 'outside', value: 16 }],
    ['errors', { min: 3 }, { kind: 'outside', value: 1 }],
    ['scalar(sum(errors))', { max: 31 }, { kind: 'within', value: 31 }],
    ['1/0', { max: 1 }, { kind: 'outside', value: Number.MAX_VALUE }],
    ['-1/0', { min: 0 }, { kind: 'outside', value: -Number.MAX_VALUE }],
    ['ratio', { max: 0.1 }, { kind: 'outside', value: 0.5 }],
    ['ratio', { max: 1 }, unknown('NaN')],
    ['no_such_metric', { max: 1 }, unknown('no data')],
    ['errors[1m]', { max: 100 }, unknown('instant vector')],
    ['"0"', { max: 1 }, unknown('instant vector')],
    ['sum(', { max: 1 }, unknown('parse error')],
  ])('%s with %j', async (query, bounds, expected) => {
    expect(await read(`${prometheus.address}/`, query, bounds)).toEqual(expected);
  });

  test.each([
    ['a dot as a dot', ['a.lan'], { kind: 'within', value: 1 }],
    ['quotes and brackets as text', ['q"(\\', 'b'], { kind: 'within', value: 12 }],
    ['nothing for no nodes', [], unknown('no data')],
    ['10,000 nodes', ['b', ...Array.from({ length: 9999 }, (_, n) => `node-${n}.lan`)], { kind: 'within', value: 4 }],
  ])('a placeholder matches %s', async (_, updated, expected) => {
    const query = 'sum(errors{node=~"{{updatedNodes}}"})';
    expect(await read(prometheus.address, query, { max: 99 }, { updated, pending: ['aXlan'] })).toEqual(expected);
  });

  test('compares a canary with the rest', async () => {
    const query = 'sum(errors{node=~"{{updatedNodes}}"}) / sum(errors{node=~"{{ pendingNodes }}"})';
    const nodes = { updated: ['b'], pending: ['aXlan'] };
    expect(await read(prometheus.address, query, { max: 1.5 }, nodes)).toEqual({ kind: 'outside', value: 2 });
  });

  test('sees a gauge change', async () => {
    await prometheus.set({ 'errors{node="b"}': 0 });
    expect(await read(prometheus.address, 'errors{node="b"}')).toEqual({ kind: 'within', value: 0 });
  });
});

const partial = { status: 'success', data: { resultType: 'scalar', result: [1, '0'] }, warnings: ['store down'] };
test.each([
  ['answered 503', answer(503, 'down')],
  ['answered 302', answer(302, '', { location: '/login' })],
  ['did not answer as Prometheus does', answer(200, '<html>')],
  ['some data may be missing', answer(200, partial)],
  ['the answer is partial', answer(200, { ...partial, warnings: undefined, isPartial: true })],
  ['over the limit of 8 MiB', streamForEver],
])('unknown: %s', async (problem, handler) => {
  const { url, requests } = await serveInTest(handler);
  expect(await read(`${url}/prefix?tenant=a`, 'up')).toEqual(unknown(problem));
  expect(requests).toMatchObject([{ method: 'POST', url: '/prefix/api/v1/query?tenant=a' }]);
});

test('no Prometheus is unknown', async () => {
  expect(await read(`http://127.0.0.1:${await freePort()}`, 'up')).toEqual(unknown('connection was refused'));
});

test('being cancelled is not a reading', async () => {
  const cancel = new AbortController();
  const { url, server } = await serveInTest(hang);
  server.on('request', () => cancel.abort(new Error('cancelled')));
  await expect(read(url, 'up', { max: 1 }, NO_NODES, cancel.signal)).rejects.toThrow('cancelled');
});
