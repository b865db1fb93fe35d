import { describe, expect, test } from 'vitest';
import { LivenessCheck } from '../../sandbox/referee/liveness.js';

const wait = { reason: 'Window', message: 'No window is open.', since: '' };
const waiting = { phase: 'Waiting', waits: [wait], nodes: [] };

/** Looks every 3 s, for half a minute. */
async function problemsOf({ status = waiting, world = () => 0, events = () => ({ run: 40 }) }) {
  const check = new LivenessCheck();
  for (let look = 0; look < 10; look++)
    await check.add({ atMs: look * 3_000, status, world: world(look), countEvents: async () => events(look) });
  return [...check.problems];
}

describe('the check of rule 14', () => {
  test('passes a wait that has a reason and adds no history', async () => {
    expect(await problemsOf({})).toEqual([]);
  });

  test('fails a pool or a node that waits in silence', async () => {
    expect(await problemsOf({ status: { ...waiting, waits: [] } })).toEqual([expect.stringContaining('The pool is')]);
    const nodes = [{ name: 'a', phase: 'Draining' }];
    expect(await problemsOf({ status: { ...waiting, nodes } })).toEqual([expect.stringContaining('a is Draining')]);
  });

  test('passes one burst of events', async () => {
    expect(await problemsOf({ events: (look) => ({ run: look < 5 ? 40 : 140 }) })).toEqual([]);
  });

  test('fails a history that grows, unless something happens', async () => {
    const events = (look) => ({ run: look * 12 });
    expect(await problemsOf({ events })).toContainEqual(expect.stringContaining('while nothing happened'));
    expect(await problemsOf({ events, world: (look) => look })).toEqual([]);
  });
});
