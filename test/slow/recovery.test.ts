import { execFile } from 'node:child_process';
import { readFileSync, rmSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { changeSpec, writeSpec } from '../../adapters/kube/bootc-node-writes.js';
import { cordon, markCheck, markManaged, markSlot, readNode } from '../../adapters/kube/node-writes.js';
import { paths } from '../../adapters/kube/paths.js';
import {
  API_VERSION,
  MANAGED_LABEL,
  OPERATOR_STARTUP_TAINT,
  SLOT_LABELS,
  STARTUP_TAINT,
} from '../../model/api/names.js';
import { EXIT } from '../../cli/exit-codes.js';
import { inPackage } from '../../sandbox/package.js';
import { startSandbox } from '../../sandbox/sandbox.js';
import { freePort } from '../../sandbox/server.js';
import { release } from '../../starter/release.js';
import { cli } from '../support/cli.js';
import { openTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const IMAGE = `registry.example/os@sha256:${'b'.repeat(64)}`;
let sandbox, kube;

// A sandbox of its own, because these tests kill Temporal and look at every node.
beforeAll(async () => {
  sandbox = await startSandbox();
  kube = sandbox.kube;
});
afterAll(() => sandbox?.stop());

async function doctor(env) {
  const { code, stdout } = await cli(['doctor', '-o', 'json'], { env });
  return { code, ...Object.fromEntries(JSON.parse(stdout).map((finding) => [finding.check, finding])) };
}

describe('a rollout', () => {
  let testbed;
  beforeAll(async () => void (testbed = await openTestbed({ sandbox })));
  afterAll(() => testbed?.close());
  const stopEverything = () => Promise.all([...testbed.workers.map((each) => each.kill()), sandbox.temporal.kill()]);

  test('outlasts Temporal and the worker being down for a whole reboot, and takes no node meanwhile', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const [first, second] = fixture.fleet.nodes;
    first.neverReturn();
    await fixture.start();
    await eventually(() => first.reboots === 1);
    await stopEverything();

    first.bringBack();
    await eventually(
      async () => (await fixture.bootcNode(first.name)).status.booted.imageDigest === testbed.image.digest,
    );
    expect(await doctor(testbed.env)).toMatchObject({
      code: 4,
      Temporal: { state: 'failed', message: expect.stringContaining('TEMPORAL_ADDRESS') },
      Worker: { state: 'skipped' },
      Leftovers: { state: 'failed', nodes: [first.name] },
    });
    expect([await fixture.isCordoned(first.name), await fixture.isCordoned(second.name)]).toEqual([true, false]);
    expect(fixture.reboots()).toEqual([1, 0]);

    await sandbox.temporal.start();
    await testbed.startWorker();
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', counts: { done: 2 } });
    expect(fixture.reboots()).toEqual([1, 1]);
  });

  test.each([
    ['pause', 'Paused'],
    ['abort', 'Aborted'],
  ])('that was released takes no node again, if %s is sent while no worker runs', async (request, phase) => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const unblocks = await Promise.all(fixture.names.map((name, index) => fixture.blockDrainOf(name, `db-${index}`)));
    await fixture.start();
    const { name } = await fixture.untilNodeWait('DisruptionBudget');
    await stopEverything();
    expect(await cli(['release', fixture.pool], { env: testbed.env })).toMatchObject({ code: 0 });
    await Promise.all(unblocks.map((unblock) => unblock()));

    await sandbox.temporal.start();
    expect(await cli([request, fixture.pool], { env: testbed.env })).toMatchObject({
      code: EXIT.unavailable,
      stderr: expect.stringContaining('is recorded'),
    });
    await testbed.startWorker();
    await fixture.until((status) => status.phase === phase && status.slots.used === 0);
    expect(await fixture.referee.violations()).toEqual([]);
    expect(fixture.referee.cordonOrder()).toEqual([name]);
    expect(await fixture.isCordoned(name)).toBe(false);
    expect(fixture.reboots()).toEqual([0, 0]);
    expect((await fixture.pods()).map(({ metadata }) => metadata.deletionTimestamp)).toEqual([undefined, undefined]);
  });

  test("started again after Temporal's database is lost adopts the cordoned node before it takes another", async () => {
    const fixture = await testbed.fixture({ nodes: 3 });
    const [waiting, updated, cordoned] = fixture.names;
    const setPaused = (value) =>
      fixture.patchNode(waiting, { metadata: { annotations: { 'bootc.dev/reboot-paused': value } } });
    await setPaused('true');
    const unblock = await fixture.blockDrainOf(cordoned);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
    expect(await doctor(testbed.env)).toMatchObject({ code: 0, Leftovers: { state: 'ok' } });

    await stopEverything();
    for (const suffix of ['', '-wal', '-shm']) rmSync(join(sandbox.dir, `temporal.db${suffix}`), { force: true });
    await Promise.all([sandbox.temporal.start(), setPaused(null)]);
    const { namespace } = testbed.client.options;
    const retention = { workflowExecutionRetentionPeriod: { seconds: 86400 } };
    await eventually(() => testbed.client.workflowService.registerNamespace({ namespace, ...retention }));
    await eventually(() => testbed.client.workflow.count());
    expect(await doctor(testbed.env)).toMatchObject({
      code: 4,
      Worker: { state: 'failed', fix: expect.stringContaining('bootc-rollout worker') },
      Leftovers: { nodes: [cordoned], fix: expect.stringContaining(`bootc-rollout release ${fixture.pool}`) },
    });

    await testbed.startWorker();
    await fixture.referee.note({ kind: 'retarget' });
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
    const { slots, nodes } = await fixture.until((status) => status.counts.staged === 1 && status);
    expect(slots).toEqual({ used: 1, limit: 1 });
    expect(nodes.filter(({ holdsSlot }) => holdsSlot).map(({ name }) => name)).toEqual([cordoned]);
    await unblock();
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', counts: { done: 3 } });
    expect(fixture.referee.cordonOrder()).toEqual([updated, cordoned, waiting]);
    expect(fixture.reboots()).toEqual([1, 1, 1]);
  });
});

describe('with no Temporal', () => {
  const THEIR_TAINT = { key: 'theirs', effect: 'NoSchedule' };
  let env;
  beforeAll(async () => {
    const path = [dirname(inject('sandbox').programs.kubectl), process.env.PATH].join(delimiter);
    env = { ...sandbox.env, PATH: path, TEMPORAL_ADDRESS: `127.0.0.1:${await freePort()}` };
  });
  const shell = (script) => promisify(execFile)('sh', ['-c', script], { env: { ...process.env, ...env } });

  /** A node as a rollout leaves it when Temporal goes away just after the permission. */
  async function takenOut(pool, name, { labels, spec } = {}) {
    await kube.create(paths.nodes(), { metadata: { name, labels }, spec }, { fieldManager: 'admin' });
    let node = await readNode(kube, name);
    for (const write of [markManaged, cordon, markSlot]) node = await write(kube, node);
    node = await markCheck(kube, node, 'bootc.dev/before-reboot');
    await changeSpec(kube, await writeSpec(kube, node, pool, { desiredImage: IMAGE, desiredImageState: 'Staged' }), {
      desiredImageState: 'Booted',
    });
  }

  async function takeOutPool(pool) {
    const taints = [THEIR_TAINT, { key: STARTUP_TAINT, effect: 'NoSchedule' }];
    await takenOut(pool, `${pool}-1`, { spec: { taints } });
    await takenOut(pool, `${pool}-2`, { labels: SLOT_LABELS, spec: { unschedulable: true } });
    await takenOut(`${pool}-other`, `${pool}-3`);
  }

  async function stateOf(name) {
    const { labels, annotations, taints, cordoned, ours } = await readNode(kube, name);
    const bootcNode = await kube.find(paths.bootcNodes(name));
    return { labels, annotations, taints, cordoned, ours, state: bootcNode?.spec.desiredImageState };
  }

  async function expectReleased(pool) {
    const ours = { cordon: false, slot: false, checks: false, canary: false, managed: true };
    const clean = {
      labels: { [MANAGED_LABEL]: '' },
      annotations: {},
      taints: [],
      cordoned: false,
      ours,
      state: 'Staged',
    };
    expect(await stateOf(`${pool}-1`)).toEqual({ ...clean, taints: [THEIR_TAINT] });
    expect(await stateOf(`${pool}-2`)).toEqual({
      ...clean,
      labels: { ...clean.labels, ...SLOT_LABELS },
      cordoned: true,
    });
    expect(await stateOf(`${pool}-3`)).toMatchObject({ cordoned: true, state: 'Booted' });
  }

  test.concurrent("release undoes ours and nobody else's, after a dry run that changes nothing", async () => {
    await takeOutPool('web');
    const versions = () => Promise.all([paths.nodes, paths.bootcNodes].map((path) => kube.get(path('web-1'))));
    const before = await versions();
    expect((await cli(['release', 'web', '--dry-run'], { env })).stdout).toContain('Would release 2 nodes.');
    expect(await versions()).toEqual(before);

    const marks = 'our reboot permission, cordon, load balancer and autoscaler marks, check label';
    const noHooks = "Its pool's spec was not found, so no release hook is called.";
    expect(await cli(['release', 'web'], { env })).toEqual({
      code: 0,
      stderr: expect.stringMatching(/^Acting on cluster .*\n$/),
      stdout: `web-1: removed ${marks}, startup taint.
  ${noHooks}
web-2: removed ${marks}. Someone else's cordon stays.
  ${noHooks}

Released 2 nodes. If Temporal still has the rollout, it will carry on: pause or abort it.
May yet reboot: web-1, web-2
`,
    });
    await expectReleased('web');

    const rebooting = { type: 'Idle', status: 'False', reason: 'Rebooting', message: '' };
    const conditions = [{ ...rebooting, lastTransitionTime: new Date().toISOString() }];
    await kube.patch(`${paths.bootcNodes('web-1')}/status`, { status: { conditions } });
    const again = await cli(['release', 'web'], { env });
    expect(again).toMatchObject({ code: 0, stdout: 'Nothing to release.\nMay yet reboot: web-1\n' });
  });

  test.concurrent("the manual's kubectl commands do the same, and spare what kubectl apply has set", async () => {
    await takeOutPool('workers');
    await takenOut('workers', 'workers-4');
    const applied = { apiVersion: 'v1', kind: 'Node', metadata: { name: 'workers-4', labels: { rack: 'a' } } };
    await shell(`echo '${JSON.stringify(applied)}' | kubectl apply -f -`);
    const [script] = readFileSync(inPackage('docs/recovery.md'), 'utf8').match(/^pool=workers[^`]+/m);
    expect((await shell(script)).stdout).toContain('workers-4 was written with kubectl apply');
    await expectReleased('workers');
    expect(await stateOf('workers-4')).toMatchObject({ labels: { rack: 'a' }, state: 'Staged' });
  });

  test.concurrent("release lifts bootc-operator's startup taint, unless the node is still the operator's", async () => {
    const spec = { taints: [{ key: OPERATOR_STARTUP_TAINT, effect: 'NoSchedule' }] };
    const names = ['edge-ours', 'edge-new', 'edge-theirs'];
    await takenOut('edge', names[0], { spec });
    for (const name of names.slice(1)) await kube.create(paths.nodes(), { metadata: { name }, spec });
    await kube.create(paths.bootcNodes(), {
      ...{ apiVersion: API_VERSION, kind: 'BootcNode', metadata: { name: names[2] } },
      spec: { desiredImage: IMAGE, desiredImageState: 'Staged' },
    });
    for (const name of names) await release(kube, undefined, false, name);
    const states = await Promise.all(names.map(stateOf));
    expect(states.map(({ taints }) => taints)).toEqual([[], [], spec.taints]);
  });

  test.concurrent('a node whose permission cannot be revoked stays cordoned, and the others are released', async () => {
    await Promise.all(['db-1', 'db-2'].map((name) => takenOut('db', name)));
    const refusing = Object.create(kube);
    refusing.patch = (path, body) =>
      path === paths.bootcNodes('db-1') ? Promise.reject(new Error('A webhook said no.')) : kube.patch(path, body);
    const { nodes } = await release(refusing, 'db', false);
    expect(nodes.map(({ problem }) => problem)).toEqual(['A webhook said no.', undefined]);
    expect(await Promise.all(['db-1', 'db-2'].map(stateOf))).toMatchObject([{ cordoned: true }, { cordoned: false }]);
  });

  test('doctor names the daemons that do not report, and release with no pool leaves no leftover', async () => {
    await Promise.all(['lost-1', 'lost-2'].map((name) => takenOut('lost', name)));
    await kube.delete(paths.bootcNodes('lost-1'));
    const foreign = { metadata: { name: 'foreign' }, spec: { desiredImage: IMAGE, desiredImageState: 'Booted' } };
    await kube.create(paths.nodes(), { metadata: foreign.metadata });
    await kube.create(paths.bootcNodes(), { apiVersion: API_VERSION, kind: 'BootcNode', ...foreign });
    const [found, dryRun, typo] = await Promise.all([
      doctor(sandbox.env),
      cli(['release', 'lost', '--dry-run'], { env }),
      cli(['release', 'lots'], { env }),
    ]);
    expect(found.Daemons).toMatchObject({ state: 'failed', nodes: expect.arrayContaining(['lost-2']) });
    expect(dryRun.stdout).toContain('released only when no pool is named: lost-1');
    expect(typo).toMatchObject({ code: 1, stderr: expect.stringMatching(/No node is in pool lots\..* lost/) });

    expect(await cli(['release'], { env })).toMatchObject({ code: 0 });
    expect(await stateOf('lost-1')).toMatchObject({ cordoned: false });
    expect(await stateOf('foreign')).toMatchObject({ state: 'Booted' });
    await kube.delete(paths.bootcNodes('foreign'));
    expect(await doctor(sandbox.env)).toMatchObject({ Leftovers: { state: 'ok' } });
  });

  test('doctor says how to fix missing CRDs and a missing kubeconfig', async () => {
    await shell('kubectl delete crd bootcnodes.node.bootc.dev');
    const [noCrd, noCluster] = await Promise.all([
      cli(['doctor'], { env: sandbox.env }),
      doctor({ ...sandbox.env, KUBECONFIG: join(sandbox.dir, 'missing') }),
    ]);
    expect(noCrd.stdout).toMatch(/^failed +CRDs +The BootcNode CRD is not installed\.\n +Fix: Run: kubectl apply/m);
    expect(noCluster).toMatchObject({ Cluster: { state: 'failed' }, RBAC: { state: 'skipped' } });
  });
});
