import { expect, onTestFinished, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { runOn } from '../../sandbox/host/programs.js';
import { freePort } from '../../sandbox/server.js';
import { startControllerProcess } from '../../sandbox/worker-process.js';
import { cli } from '../support/cli.js';
import { answer, serveInTest } from '../support/http-server.js';
import { useOwnCluster } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

// A cluster of its own, because a controller acts on every pool.
const testbed = useOwnCluster();

async function run(args: string[], input?: object) {
  const ran = await cli(args, { env: testbed.env, input: input && JSON.stringify(input) });
  expect(ran, ran.stderr).toMatchObject({ code: 0 });
  return ran.stdout;
}

test('the details show in an approval wait, in plan and in the report, and improve once daemons report', async () => {
  const image = await testbed.registry.push('acme/os:older', { version: '0.9', labels: { 'ostree.linux': '5.14.0' } });
  const { layers } = await (await fetch(`http://${testbed.registry.address}/v2/acme/os/manifests/older`)).json();
  const fixture = await testbed.fixture({ nodes: 2, spec: { image: { ref: image.ref } } });
  const { pool, names } = fixture;
  await fixture.start({ needsApproval: true, paused: {} });
  const waiting = await fixture.until((status) => status.imageDetails && status);
  expect(waiting.waits.map(({ reason }) => reason)).toContain('ImageApproval');
  expect(waiting.imageDetails.pulls).toMatchObject([{ bytes: layers[0].size + layers[1].size, isUpperBound: true }]);
  // Staging starts the daemons.
  await testbed.rollouts.approve(pool);

  const details = await fixture.until(({ imageDetails }) => imageDetails?.pulls[0].from && imageDetails);

  expect(details).toEqual({
    digest: image.digest,
    versions: ['0.9'],
    kernels: ['5.14.0'],
    pulls: [
      {
        from: testbed.oldImage.pinned,
        bytes: layers[1].size,
        isUpperBound: false,
        nodeCount: 2,
        nodes: expect.arrayContaining(names),
      },
    ],
    warnings: [
      { reason: 'NotBootc', message: expect.any(String) },
      { reason: 'Downgrade', message: expect.stringContaining('version 0.9 is older than 1.1') },
    ],
  });
  const screens = await Promise.all([run(['status', pool]), run(['plan', '-'], fixture.manifest())]);
  await testbed.rollouts.resume(pool);
  expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
  expect((await testbed.rollouts.report(pool)).images).toEqual([details]);
  for (const screen of [...screens, await run(['report', pool, '-o', 'html'])]) {
    expect(screen).toMatch(/Version\W[^]*0\.9[^]*Kernel\W[^]*5\.14\.0/);
    for (const text of [`${layers[1].size} B`, 'This is a downgrade', 'This is not a bootc image']) {
      expect(screen).toContain(text);
    }
  }
});

test('a registry that is down holds nothing up, and is asked again', async () => {
  let isDown = true;
  const { host } = await serveInTest(async (request, response) => {
    if (isDown) return answer(503)(request, response);
    const reply = await fetch(`http://${testbed.registry.address}${request.url}`);
    response.writeHead(reply.status).end(Buffer.from(await reply.arrayBuffer()));
  });
  const fixture = await testbed.fixture({
    nodes: 2,
    spec: { image: { ref: `${host}/acme/os@${testbed.image.digest}` } },
    rollout: { batches: [{ size: 1 }, {}], batchPartition: 0 },
  });
  await fixture.start();

  await fixture.untilWait('Approval');
  expect(fixture.reboots()).toEqual([1, 0]);
  expect(await fixture.until(({ imageDetails }) => imageDetails?.problem)).toContain('answered 503');
  isDown = false;
  await fixture.until(({ imageDetails }) => imageDetails.versions.includes('1.2'));
  await testbed.rollouts.approve(fixture.pool);
  expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
});

test('nodes and the metric show drift and unknown nodes while no rollout runs', async () => {
  const port = await freePort();
  const controller = await startControllerProcess(testbed.env, [`--health-port=${port}`]);
  onTestFinished(() => controller.kill());
  const [file, resource, spare] = await Promise.all([2, 1, 1].map((nodes) => testbed.fixture({ nodes })));
  await testbed.kube.apply(paths.pools(resource.pool), resource.manifest(), 'git');
  await file.start();
  await Promise.all([file.finish(), resource.finish()]);
  const drifter = file.fleet.node(file.names[1]);
  await runOn(drifter.host.machine, ['bootc', 'rollback']);
  drifter.reboot();

  const [{ digest }, old] = [testbed.image, testbed.oldImage.digest];
  const expected = [
    [file.names[0], file.pool, 'UpToDate', digest],
    [file.names[1], file.pool, 'Drifted', old],
    [resource.names[0], resource.pool, 'UpToDate', digest],
    [spare.names[0], '', 'Unknown', ''],
  ];
  await eventually(async () => {
    const metrics = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
    return expected.every(([node, pool, state, booted]) =>
      metrics.includes(`bootc_rollout_node_info{node="${node}",pool="${pool}",state="${state}",digest="${booted}"`),
    );
  });
  const rowsIn = (json) =>
    JSON.parse(json).map((each) => [each.name, each.pool ?? '', each.state, each.booted?.digest ?? '']);
  expect(rowsIn(await run(['nodes', '-o', 'json']))).toEqual(expect.arrayContaining(expected));

  // A command that tries Temporal fails on this profile before it connects to anything.
  const alone = await cli(['nodes', '-o', 'json'], { env: { ...testbed.env, TEMPORAL_PROFILE: 'none-such' } });
  expect(alone).toMatchObject({ code: 0, stderr: expect.stringContaining('only with their own BootcNodes') });
  expect(rowsIn(alone.stdout)).toEqual(expect.arrayContaining(expected));
});
