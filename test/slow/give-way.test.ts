/** How long a node waits before it gives way depends on every pool in the cluster, so these have a cluster of their own. */
import { describe, expect, test } from 'vitest';
import { serveInTest } from '../support/http-server.js';
import { useOwnCluster } from '../support/testbed.js';

const testbed = useOwnCluster();

/** Settings with a hook that says no while another of `rivals` is out. The delay has them drained together. */
async function exclusive(rivals: string[]) {
  const { url } = await serveInTest(({ body }, response) =>
    response
      .writeHead(JSON.parse(body).nodesOut.some((name) => rivals.includes(name)) ? 409 : 200)
      .end('{"message": "34 pgs degraded"}'),
  );
  return { maxUnavailable: 2, drain: { delaySeconds: 5 }, hooks: [{ type: 'pre-reboot', name: 'ok', url }] };
}

describe('a pre-reboot hook that refuses each of two nodes while the other is out', () => {
  test('lets both through in the end', async () => {
    const rivals = [];
    const fixture = await testbed.fixture({ nodes: 2, rollout: await exclusive(rivals) });
    rivals.push(...fixture.names);
    await fixture.start();

    expect((await fixture.untilNodeWait('Hook')).wait.message).toContain('it answered 409, not 2xx: "34 pgs degraded"');
    expect(await fixture.finish()).toMatchObject({ counts: { done: 2 } });
  });

  test('sends only one of them back when they are in two pools, behind a third that waits for something else', async () => {
    const rivals = [];
    const rollout = await exclusive(rivals);
    const pools = await Promise.all([1, 2, 3].map(() => testbed.fixture({ nodes: 1, rollout })));
    const [unrelated, ...two] = pools.sort((a, b) => (a.pool < b.pool ? -1 : 1));
    rivals.push(...two.flatMap(({ names }) => names));
    await unrelated.blockDrainOf(unrelated.names[0]);
    await unrelated.start();
    await unrelated.untilNodeWait('DisruptionBudget');

    await Promise.all(two.map((fixture) => fixture.start()));
    await Promise.all(two.map((fixture) => fixture.finish()));

    expect(two.map(({ referee }) => referee.cordonOrder().length)).toEqual([1, 2]);
  });
});
