import { describe, expect, test } from 'vitest';
import { LivenessCheck } from '../../sandbox/referee/liveness.js';

const wait = { reason: 'Window', message: 'No window is open.', since: '' };
const waiting = { phase: 'Waiting', waits: [wait], nodes: [] };

/** Looks every 3 s. */
async function problemsOf({ looks = 10, status = () => waiting, world = () => 0, events = () => ({ run: 40 }) }) {
  const check = new LivenessCheck();
  for (let look = 0; look < looks; look++)
    await check.add({
      atMs: look * 3_000,
      status: status(look),
      world: world(look),
      countEvents: async () => events(look),
    });
  return [...check.problems];
}

describe('the check of rule 14', () => {
  test('passes a wait that has a reason and adds no history', async () => {
    expect(await problemsOf({})).toEqual([]);
  });

  test('fails a pool or a node that waits in silence', async () => {
    expect(await problemsOf({ status: () => ({ ...waiting, waits: [] }) })).toEqual([
      expect.stringContaining('The pool is'),
    ]);
    const nodes = [{ name: 'a', phase: 'Draining' }];
    expect(await problemsOf({ status: () => ({ ...waiting, nodes }) })).toEqual([
      expect.stringContaining('a is Draining'),
    ]);
  });

  test('passes one burst of events', async () => {
    expect(await problemsOf({ events: (look) => ({ run: look < 5 ? 40 : 140 }) })).toEqual([]);
  });

  test('fails a history that grows, unless something happens', async () => {
    const events = (look) => ({ run: look * 12 });
    expect(await problemsOf({ events })).toContainEqual(expect.stringContaining('while nothing happened'));
    expect(await problemsOf({ events, world: (look) => look })).toEqual([]);
  });

  test.each([
    ['the pool', (wait) => ({ ...waiting, waits: [wait] })],
    ['a node', (wait) => ({ ...waiting, nodes: [{ name: 'a', phase: 'Draining', wait }] })],
  ])('passes reports of an error of %s that differs with each try, unless they never slow down', async (_, showing) => {
    const reporting = (reports) => ({
      looks: 40,
      status: (look) => showing({ ...wait, message: `read tcp 127.0.0.1:${40_000 + reports(look)}: reset` }),
      events: (look) => ({ run: reports(look) * 24 }),
    });
    const slowing = (look) => Math.min(look, 10) + Math.floor(Math.log2(Math.max(1, look - 9)));
    expect(await problemsOf(reporting(slowing))).toEqual([]);
    expect(await problemsOf(reporting((look) => look))).toContainEqual(
      expect.stringContaining('while nothing happened'),
    );
  });
});
