/** One incident, and all that tells of it afterwards. */
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { paths } from '../../adapters/kube/paths.js';
import { EXIT } from '../../cli/exit-codes.js';
import { cli } from '../support/cli.js';
import { serveInTest } from '../support/http-server.js';
import { ago, statusWith } from '../support/statuses.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed({ workerEnv: { BOOTC_ROLLOUT_CLUSTER_NAME: 'store-12' } });
const run = (args: string[], manifest?: object) =>
  cli(args, { env: testbed.env, input: manifest && stringify(manifest) });

test('the report, the Events and the event hooks tell of a full /boot, and of what was done about it', async () => {
  let refusals = 1;
  const { url, requests: calls } = await serveInTest(
    ({ url }, response) =>
      url === '/pre-reboot' && refusals-- > 0
        ? response.writeHead(409).end('{"message": "34 pgs degraded"}')
        : response.writeHead(204).end(),
    undefined,
    onTestFinished,
  );
  const types = ['event', 'pre-drain', 'pre-reboot', 'post-reboot', 'release'];
  const hooks = types.map((type) => ({ type, name: 'ops', url: `${url}/${type}` }));
  const { pool, names, ...fixture } = await testbed.fixture({ nodes: 1, rollout: { hooks } });
  const [name] = names;
  const cause = expect.stringMatching(/^The host rebooted .*Installing kernel: No space left on device$/);
  fixture.fleet.node(name).comeBackOnOldImage();

  const started = await run(['start', '-', '--wait', '--by', 'alice', '--reason', 'CHG-1042'], fixture.manifest());
  expect(started.code).toBe(EXIT.halted);
  const { rollouts } = testbed;
  await rollouts.request(pool, { name: 'pause', by: 'oncall' });
  await rollouts.request(pool, { name: 'clearGate', gate: 'none' });
  await run(['update', '-', '--reason', 'more time'], fixture.manifest({ rebootTimeoutSeconds: 1234 }));
  await rollouts.request(pool, { name: 'resume' });
  await fixture.referee.note({ kind: 'retarget' });
  await rollouts.request(pool, { name: 'rollback' });
  await fixture.finish();

  const report = await rollouts.report(pool);
  expect(report.requests).toMatchObject([
    { name: 'start', by: 'alice', reason: 'CHG-1042', result: 'Accepted', verified: false },
    { name: 'pause', by: 'oncall', result: 'Accepted' },
    { name: 'clearGate', result: 'Refused', message: expect.stringContaining('there is no gate') },
    { name: 'updateSpec', reason: 'more time', changes: [{ path: 'spec.rollout.rebootTimeoutSeconds', to: 1234 }] },
    { name: 'resume', result: 'Accepted' },
    { name: 'rollback', result: 'Accepted' },
  ]);
  expect(report.halts).toMatchObject([{ nodes: [{ node: name, message: cause }] }]);
  expect(report.failures).toMatchObject([{ node: name, reason: 'OldImage', message: cause }]);
  expect(report.nodes[0].hooks).toMatchObject([
    { name: 'pre-drain ops', passed: true },
    { name: 'pre-reboot ops', passed: false, problem: expect.stringContaining('34 pgs degraded') },
    { name: 'pre-reboot ops', passed: true },
    { name: 'post-reboot ops', passed: true },
    { name: 'release ops', passed: true },
  ]);

  const query = { fieldSelector: `involvedObject.name=${name},type=Warning` };
  const warning = await eventually(async () => (await testbed.kube.list(paths.events('default'), query)).items[0]);
  expect(warning).toMatchObject({ reason: 'OldImage', message: cause });

  const events = calls.filter(({ url }) => url === '/event').map(({ body }) => JSON.parse(body));
  expect(events.map(({ event }) => event).sort()).toEqual(['Halted', 'Paused', 'Resumed', 'RolledBack', 'Started']);
  expect(events[0].text).toContain('Started by alice (CHG-1042).');
  for (const event of events)
    expect(event).toMatchObject({ cluster: 'store-12', text: expect.stringContaining('Cluster: store-12') });
});

test('plan warns of a long expedite in the status of the pool', async () => {
  const { pool, ...fixture } = await testbed.fixture({ nodes: 1 });
  await testbed.kube.create(paths.pools(), fixture.manifest({}, { nodeSelector: { matchLabels: { pool: 'none' } } }));
  onTestFinished(() => testbed.kube.delete(paths.pools(pool)));
  const rollout = { ...statusWith({ pool, expeditedUntil: '2999-01-01T00:00:00Z' }), observedAt: ago(0) };
  await testbed.kube.patch(`${paths.pools(pool)}/status`, { status: { rollout } });

  const { code, stderr } = await run(['plan', '-'], fixture.manifest());

  expect([code, stderr]).toEqual([EXIT.ok, expect.stringContaining(`expedite ${pool} --until now`)]);
});
