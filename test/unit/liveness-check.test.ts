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

  describe('with an error that differs with each try', () => {
    const failing = (report) => ({ ...wait, message: `read tcp 127.0.0.1:${40_000 + report}: connection reset` });
    const slowing = (look) => Math.min(Math.max(0, look), 10) + Math.floor(Math.log2(Math.max(1, look - 9)));
    const grows = [expect.stringContaining('while nothing happened')];
    const reporting = (reports, eventsEach) => ({
      looks: 40,
      status: (look) => ({ ...waiting, waits: [failing(reports(look))] }),
      events: (look) => ({ run: reports(look) * eventsEach }),
    });

    test('passes reports that slow down', async () => {
      expect(await problemsOf(reporting(slowing, 12))).toEqual([]);
    });

    test('passes those of several nodes, one after another', async () => {
      const reports = (look) => [0, 20, 40, 60].map((first) => slowing(look - first));
      const status = (look) => ({
        ...waiting,
        nodes: reports(look).map((report, index) => ({ name: `${index}`, phase: 'Draining', wait: failing(report) })),
      });
      const events = (look) => ({ ...reports(look).map((report) => report * 12) });
      expect(await problemsOf({ looks: 90, status, events })).toEqual([]);
    });

    test('fails reports that never slow down, and more events than the reports explain', async () => {
      expect(await problemsOf(reporting((look) => look, 12))).toEqual(expect.arrayContaining(grows));
      expect(await problemsOf(reporting(slowing, 40))).toEqual(expect.arrayContaining(grows));
    });
  });
});
