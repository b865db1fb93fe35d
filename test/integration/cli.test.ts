/** The built executable and Temporal's own CLI, against a real worker. */
import { userInfo } from 'node:os';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { paths } from '../../adapters/kube/paths.js';
import { EXIT } from '../../cli/exit-codes.js';
import { cli, temporalCli } from '../support/cli.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();

const run = (args: string[], manifest?: object) =>
  cli(args, { env: testbed.env, input: manifest && stringify(manifest) });
const failure = (text: string, code: number = EXIT.failed) => ({ code, stderr: expect.stringContaining(text) });

async function succeed(args: string[], manifest?: object) {
  const { code, stdout, stderr } = await run(args, manifest);
  expect({ code, stderr }, stdout).toEqual({
    code: EXIT.ok,
    stderr: expect.stringMatching(/^(Acting on cluster .*\n)?$/),
  });
  return stdout;
}

test.concurrent('start, reboot, roll back after success, and set another image', async () => {
  const { pool, names, ...fixture } = await testbed.fixture({ nodes: 2, rollout: { maxUnavailable: 2 } });
  expect(await succeed(['start', '-', '--wait'], fixture.manifest())).toMatch(/is Succeeded\n.* ended: 2 of 2 nodes/);
  expect(await succeed(['status', pool, '--node', names[0]])).toMatch(/Done\n.*Draining.*Rebooting.*Verifying/s);

  await succeed(['reboot', pool, '--wait']);
  expect(fixture.reboots()).toEqual([2, 2]);
  expect(fixture.digests()).toEqual(names.map(() => testbed.image.digest));

  await succeed(['rollback', pool, '--wait']);
  expect(fixture.digests()).toEqual(names.map(() => testbed.oldImage.digest));
  await succeed(['rollback', pool, '--wait']);
  expect(fixture.reboots()).toEqual([3, 3]);

  await succeed(['set-image', pool, testbed.nextImage.ref, '--wait']);
  expect(fixture.digests()).toEqual(names.map(() => testbed.nextImage.digest));
  await fixture.finish();

  const history = JSON.parse(await succeed(['history', pool, '-o', 'json']));
  expect(history.map(({ state }) => state)).toEqual([
    'Succeeded',
    'RolledBack',
    'RolledBack',
    'Succeeded',
    'Succeeded',
  ]);
  const first = JSON.parse(await succeed(['report', pool, '--run', history.at(-1).runId]));
  expect(first.nodes.map(({ imageAfter }) => imageAfter)).toEqual(names.map(() => testbed.image.pinned));
});

test.concurrent('steer a rollout that continues as new, and read its record', async () => {
  const rollout = { gates: ['signoff'], batches: [{ size: 1 }, {}], batchPartition: 0 };
  const { pool, names, ...fixture } = await testbed.fixture({ rollout });
  await fixture.podOn(names[0]);
  await fixture.start({ continueAsNewAfterEvents: 60 });
  const watching = succeed(['status', pool, '--watch']);
  await fixture.untilWait('Gate');
  await fixture.forceContinueAsNew();
  await eventually(async () => (await succeed(['status'])).includes(`${pool}: Gate: Gate signoff is closed.`));

  const [status, again, misspelt, skipped] = await Promise.all([
    succeed(['status', pool]),
    run(['start', '-'], fixture.manifest()),
    run(['clear-gate', pool, 'singoff']),
    succeed(['skip', pool, names[2], '--reason', 'bad disk']),
  ]);
  expect(status).toContain(`$ bootc-rollout clear-gate ${pool} signoff`);
  expect(again).toMatchObject(failure('already running'));
  expect(misspelt).toMatchObject(failure('there is no gate "singoff"'));
  expect(skipped).toBe(`skipNode by ${userInfo().username} (bad disk): ${names[2]} is left out.\n`);

  await succeed(['clear-gate', pool, 'signoff', '--by', 'security']);
  await fixture.untilWait('Approval');
  await succeed(['update', '-'], fixture.manifest({ batchPartition: 1 }));
  expect(await watching).toContain(`Skipped: ${names[2]}`);
  await fixture.finish();

  const report = JSON.parse(await succeed(['report', pool]));
  expect(report.runIds.length).toBeGreaterThan(1);
  expect(report.requests.slice(-2)).toMatchObject([
    { name: 'clearGate', subject: 'gate signoff', by: 'security' },
    { name: 'updateSpec', by: expect.stringContaining(userInfo().username) },
  ]);
  const change = { ending: 'updated', imageBefore: testbed.oldImage.pinned, imageAfter: testbed.image.pinned };
  expect(report.nodes.slice(0, 2)).toMatchObject([
    { name: names[0], ...change, evictions: 1 },
    { name: names[1], ...change, evictions: 0 },
  ]);
});

test.concurrent('a pipeline hears of a refusal, a halt and an abort', async () => {
  const { pool, names, ...fixture } = await testbed.fixture({ nodes: 1 });
  const missing = fixture.manifest({}, { image: { ref: `${testbed.image.repository}:typo` } });
  expect(await run(['start', '-'], missing)).toMatchObject(failure(':typo'));

  fixture.fleet.node(names[0]).comeBackOnOldImage();
  expect(await run(['start', '-', '--wait'], fixture.manifest())).toMatchObject({
    code: EXIT.halted,
    stdout: expect.stringContaining(`[bootc-rollout retry ${pool} ${names[0]}]`),
  });
  expect(await succeed(['abort', pool, '--wait'])).toContain(`left cordoned: ${names[0]}`);
  expect(await testbed.rollouts.result(pool)).toMatchObject({ phase: 'Aborted', leftCordoned: names });
  expect(await run(['pause', pool])).toMatchObject(failure('ended as Aborted'));
});

test.concurrent('the spec of a pool that a resource owns is left alone', async ({ onTestFinished }) => {
  const { pool, ...fixture } = await testbed.fixture({ nodes: 1, rollout: { paused: true } });
  const refusal = failure(`kubectl edit bootcnodepool ${pool}`);
  await testbed.kube.create(paths.pools(), fixture.manifest({}, { nodeSelector: { matchLabels: { pool: 'none' } } }));
  onTestFinished(() => testbed.kube.delete(paths.pools(pool)));
  expect(await run(['start', '-'], fixture.manifest())).toMatchObject(refusal);

  // With no cluster to ask, the rollout itself knows its owner.
  await fixture.start({ owner: 'resource' });
  const env = { ...testbed.env, KUBECONFIG: 'no-such-kubeconfig' };
  expect(await cli(['set-image', pool, testbed.nextImage.ref], { env })).toMatchObject(refusal);
});

test.concurrent("Temporal's CLI alone starts, pauses, queries and updates a rollout", async () => {
  const { pool, names, ...fixture } = await testbed.fixture({ nodes: 2, rollout: { gates: ['signoff'] } });
  const temporal = async (...args: string[]) => {
    const ran = await temporalCli(['workflow', ...args, '--workflow-id', `pool/${pool}`], { env: testbed.env });
    expect(ran.code, ran.stderr).toBe(0);
    return ran.stdout;
  };
  await temporal(
    'start',
    '--type',
    'poolRollout',
    '--task-queue',
    'bootc-rollout',
    '--input',
    JSON.stringify(fixture.manifest()),
  );
  await temporal('signal', '--name', 'pause', '--input', '{"by": "oncall", "reason": "incident"}');
  await temporal(
    'update',
    'execute',
    '--name',
    'updateSpec',
    '--input',
    JSON.stringify(fixture.manifest({ gates: [] })),
  );
  await fixture.until(({ phase, counts }) => phase === 'Paused' && counts.staged === 2);

  const { queryResult } = JSON.parse(await temporal('query', '--name', 'status', '--output', 'json'));
  expect(queryResult).toMatchObject([{ phase: 'Paused', pause: { by: 'oncall', reason: 'incident' } }]);
  expect(fixture.reboots()).toEqual([0, 0]);

  await temporal('signal', '--name', 'resume');
  expect(await temporal('result')).toContain('2 of 2 nodes are up to date');
  expect(fixture.digests()).toEqual(names.map(() => testbed.image.digest));
  await fixture.finish();
});
