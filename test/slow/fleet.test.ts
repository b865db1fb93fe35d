import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { Worker } from '@temporalio/worker';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { KubeClient } from '../../adapters/kube/client.js';
import { fromKubeconfigText } from '../../adapters/kube/kubeconfig.js';
import { paths } from '../../adapters/kube/paths.js';
import { createRequest } from '../../adapters/kube/requests.js';
import { findCondition } from '../../model/kube/objects.js';
import {
  addFollowingPool,
  fleetManifest,
  registerCluster,
  selfContainedKubeconfig,
  startInstallation,
} from '../../sandbox/clusters.js';
import { inPackage } from '../../sandbox/package.js';
import { startRegistry } from '../../sandbox/registry.js';
import { Stack } from '../../sandbox/stack.js';
import { startControllerProcess, startWorkerProcess } from '../../sandbox/worker-process.js';
import { createDeployment, serviceAccountPath } from '../../sandbox/workloads.js';
import { Rollouts } from '../../starter/index.js';
import { CHROMIUM, launchBrowser } from '../support/browser.js';
import { cli, temporalCli } from '../support/cli.js';
import { kstatusOf } from '../support/kstatus.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();
const FLEETS = ['bad', 'killed', 'late', 'roles'];
const only = (cluster: string) => ({ matchLabels: { cluster } });
const STAGES = [
  { name: 'canary', clusterSelector: only('lab') },
  { name: 'prod', clusterSelector: {} },
];
/** `lab` is also the hub. In `prod` the hub has only the chart's role. */
let lab, prod, registry, old, rollouts, fleets;

const run = async (program, args, env) => promisify(execFile)(program, args, { env: { ...process.env, ...env } });
const onHub = (args, manifest?) => cli(args, { env: lab.sandbox.env, input: manifest && JSON.stringify(manifest) });
const plugin = ({ sandbox }, ...args) =>
  run(process.execPath, [inPackage('dist/cli/plugin/main.js'), ...args], {
    ...sandbox.env,
    TEMPORAL_ADDRESS: 'not an address',
  }).then(
    (result) => ({ code: 0, ...result }),
    (error) => error,
  );

async function hubKubeconfig(fleet: string) {
  const { status } = await prod.sandbox.kube.create(`${serviceAccountPath('default', `os-hub-${fleet}`)}/token`, {
    spec: {},
  });
  return selfContainedKubeconfig(prod.sandbox, status.token);
}

/** A fleet with one pool of two nodes in each cluster. Fleet and pools share a name. */
async function fleetFixture(name: string, { rollout = {}, ...spec } = {}) {
  const image = await registry.push(`acme/os:${name}`);
  const pool = { name, fleet: name, nodes: 2, image: old.pinned, node: { rebootMs: 300, pullMs: 50 }, rollout };
  const [labNodes, prodNodes] = await Promise.all([lab, prod].map((each) => addFollowingPool(stack, each, pool)));
  const hub = lab.sandbox.kube;
  const clusters = [
    await registerCluster(hub, 'lab', await selfContainedKubeconfig(lab.sandbox)),
    { ...(await registerCluster(hub, `prod-${name}`, await hubKubeconfig(name))), name: 'prod' },
  ];
  const all = [...labNodes.nodes, ...prodNodes.nodes];
  const poolIn = ({ sandbox }) => sandbox.kube.get(paths.pools(name));
  return {
    ...{ image, labNodes, prodNodes, poolIn },
    manifest: (changes = {}) =>
      fleetManifest(name, { image: { ref: image.ref }, clusters, stages: STAGES, ...spec, ...changes }),
    clusters,
    digests: () => all.map(({ bootedDigest }) => bootedDigest),
    reboots: () => all.map(({ reboots }) => reboots),
    reasonIn: (cluster, reason) =>
      eventually(async () => findCondition((await poolIn(cluster)).status.conditions, 'Ready').reason === reason),
    async until(find) {
      let status;
      return eventually(async () => find((status = await fleets.status(name))) && status, { what: `${find}` }).catch(
        (error) => {
          throw new Error(`${error.message}\n${JSON.stringify(status, null, 1)}`);
        },
      );
    },
  };
}

const historiesOf = async (fleet: string) => {
  const histories = [];
  for await (const each of rollouts.client.workflow.list({ query: `WorkflowId = 'fleet/${fleet}'` }).intoHistories())
    histories.push(each);
  return histories;
};

beforeAll(async () => {
  process.env.BOOTC_ROLLOUT_TAG_INTERVAL = '2s';
  registry = stack.add(await startRegistry());
  old = await registry.push('acme/os:old');
  [lab, prod] = await Promise.all(['lab', 'prod'].map((name) => startInstallation(stack, name)));
  const values = `--set=worker.replicas=0,controller.replicas=0,daemon.enabled=false,access.fleets={${FLEETS}}`;
  await run(
    inject('sandbox').programs.helm,
    ['install', 'os', inPackage('deploy/chart'), '--skip-crds', values],
    prod.sandbox.env,
  );
  rollouts = await Rollouts.connect(lab.sandbox);
  ({ fleets } = rollouts);
  stack.add({ stop: () => rollouts.close() });
});

afterAll(() => stack.stop());

describe.concurrent('a fleet', () => {
  test('as a resource stops a bad image at the canary, rolls it back, and follows its tag to a good one', async () => {
    const fleet = await fleetFixture('bad', { rollout: { haltAfterFailures: 1 } });
    await fleet.reasonIn(prod, 'Promotion');
    for (const node of fleet.labNodes.nodes) node.comeBackOnOldImage();
    const resource = () => lab.sandbox.kube.get(paths.fleets('bad'));
    const reaches = (reason) =>
      eventually(async () => findCondition((await resource()).status.conditions, 'Ready')?.reason === reason);
    await lab.sandbox.kube.create(paths.fleets(), fleet.manifest());

    await reaches('RolloutHalted');

    const stagedInProd = async () =>
      Promise.all(
        fleet.prodNodes.nodes.map(
          async ({ name }) => (await prod.sandbox.kube.find(paths.bootcNodes(name)))?.status?.staged?.imageDigest,
        ),
      );
    await eventually(async () => (await stagedInProd()).every((digest) => digest === fleet.image.digest));
    expect(fleet.reboots()).toEqual([1, 0, 0, 0]);
    const shown = await plugin(lab, 'status', 'fleet/bad');
    expect(shown.stdout).toMatch(
      /fleet\/bad +Halted[^]*TooManyFailures[^]*kubectl bootc-rollout status fleet\/bad --cluster lab/,
    );
    expect((await onHub(['update', '-'], fleet.manifest())).stderr).toContain('A BootcFleet resource owns the spec');

    for (const node of fleet.labNodes.nodes) node.comeBackOnOldImage(false);
    expect(await plugin(lab, 'rollback', 'fleet/bad', '--wait', '--reason', 'It does not boot')).toMatchObject({
      code: 0,
    });
    await reaches('RolledBack');
    expect([await stagedInProd(), fleet.digests()]).toEqual([[undefined, undefined], Array(4).fill(old.digest)]);

    const fixed = await registry.push('acme/os:bad', { version: 'fixed' });
    await reaches('AllUpdated');
    expect([fleet.digests(), kstatusOf(await resource())]).toEqual([Array(4).fill(fixed.digest), 'Current']);
    await eventually(
      async () => (await fleets.history('bad')).map(({ phase }) => phase).join() === 'Succeeded,RolledBack',
    );
    const [, { runId }] = await fleets.history('bad');
    expect(await fleets.report('bad', runId)).toMatchObject({
      halts: [{ message: expect.stringContaining('Failed on this image: lab') }],
      requests: [{ name: 'rollback', by: 'admin', reason: 'It does not boot', result: 'Accepted' }],
    });

    await lab.sandbox.kube.delete(paths.fleets('bad'));
    await eventually(async () => !(await lab.sandbox.kube.find(paths.fleets('bad'))));
    await eventually(async () => !(await fleets.list()).includes('bad'));
  });

  test("refuses a bad Secret by name, and its hub's role reaches only its own pools", async () => {
    const fleet = await fleetFixture('roles');
    const { kube } = lab.sandbox;
    const withCommand = (await hubKubeconfig('roles')).replace(/token: .*/, 'exec: { command: id }');
    const bad = [
      await registerCluster(kube, 'command', withCommand),
      { ...fleet.clusters[0], name: 'nothing', kubeconfigSecretRef: { namespace: 'default', name: 'none' } },
    ];
    for (const command of ['plan', 'start']) {
      const { code, stderr } = await onHub([command, '-'], fleet.manifest({ clusters: [...fleet.clusters, ...bad] }));
      expect([code > 0, stderr]).toEqual([
        true,
        expect.stringContaining('Cluster command: The Secret default/command cannot be used. The kubeconfig has exec'),
      ]);
      expect(stderr).toContain('Cluster nothing: The Secret default/none does not exist.');
    }

    const asHub = new KubeClient(fromKubeconfigText(await hubKubeconfig('roles')));
    stack.add({ stop: () => asHub.close() });
    const ask = async (spec) => {
      const { metadata } = await createRequest(asHub, { generateName: 'test-' }, spec);
      return eventually(async () => (await asHub.get(paths.requests(metadata.name))).status?.message);
    };
    await addFollowingPool(stack, prod, { name: 'foreign', fleet: 'another', nodes: 0, image: old.pinned });
    const promote = { action: 'promote', digest: fleet.image.digest };
    await eventually(() =>
      ask({ pool: 'none', action: 'abort' }).then(
        () => false,
        ({ message }) => message.includes('may not abort'),
      ),
    );
    await expect(ask({ pool: 'roles', ...promote })).rejects.toThrow('may not promote roles');
    await expect(ask({ pool: 'foreign', fromFleet: 'another', ...promote })).rejects.toThrow('may not promote another');
    expect(await ask({ pool: 'foreign', fromFleet: 'roles', ...promote })).toBe(
      'Pool foreign follows fleet another, not roles.',
    );
    await expect(
      asHub.patch(paths.pools('roles'), { spec: { image: { repository: 'evil.example/os' } } }),
    ).rejects.toThrow('403');

    const twice = [
      ...fleet.clusters,
      { ...fleet.clusters[1], name: 'alias' },
      { ...fleet.clusters[0], name: 'spare', labels: {} },
    ];
    const stages = [
      { name: 'empty', clusterSelector: only('none') },
      STAGES[0],
      { name: 'prod', clusterSelector: only('prod-roles') },
    ];
    const flawed = await onHub(['plan', '-', '-o', 'json'], fleet.manifest({ clusters: twice, stages }));
    const { blockers, warnings } = JSON.parse(flawed.stdout);
    expect([flawed.code, [...blockers, ...warnings].map(({ reason }) => reason)]).toEqual([
      3,
      ['EmptyStage', 'SameCluster', 'Unmatched'],
    ]);
    const planned = await onHub(['plan', '-'], fleet.manifest());
    expect([planned.code, planned.stdout]).toEqual([0, expect.stringMatching(/Finish +about .* \(in 20m/)]);
    expect(fleet.reboots()).toEqual([0, 0, 0, 0]);
  });
});

describe('a promotion', () => {
  test('outlives its hub, names the pod that blocks it, and lifts only its own pause', async () => {
    const fleet = await fleetFixture('killed', { stages: [STAGES[0], { ...STAGES[1], approval: 'Manual' }] });
    const db = {
      namespace: 'shop',
      name: 'db',
      replicas: 1,
      nodeSelector: { pool: 'killed' },
      budget: { minAvailable: 1 },
    };
    await createDeployment(prod.sandbox.kube, db);
    const temporal = (...args) =>
      temporalCli(['workflow', ...args, '--workflow-id', 'fleet/killed'], { env: lab.sandbox.env });
    const input = [fleet.manifest(), { continueAsNewAfterEvents: 150 }].flatMap((each) => [
      '--input',
      JSON.stringify(each),
    ]);
    await temporal('start', '--type', 'fleetRollout', '--task-queue', 'bootc-rollout', ...input);
    await fleet.until(({ waits }) => waits[0]?.reason === 'Approval');
    await temporal('signal', '--name', 'approve', '--input', JSON.stringify({ digest: fleet.image.digest }));

    await fleet.until(({ clusters }) => clusters[0].message?.includes('shop/db-'));
    expect((await onHub(['status', 'fleet/killed', '--cluster', 'prod'])).stdout).toMatch(
      /DisruptionBudget: Pod shop\/db-/,
    );

    expect(await onHub(['pause', 'fleet/killed', '--reason', 'incident'])).toMatchObject({ code: 0 });
    await fleet.reasonIn(prod, 'Paused');
    expect(await plugin(prod, 'pause', 'killed', '--reason', 'ours')).toMatchObject({ code: 0 });
    await fleets.request('killed', { name: 'resume' });
    await fleet.until(
      ({ clusters: [{ phase, message }], stages }) =>
        phase === 'Waiting' && message.includes('ours') && !stages[1].slots.used,
    );
    expect(await plugin(prod, 'resume', 'killed')).toMatchObject({ code: 0 });
    await eventually(async () => (await fleet.poolIn(prod)).status.rollout.counts.active === 1);

    await Promise.all([lab.worker.kill(), lab.controller.kill(), lab.sandbox.temporal.kill()]);
    await prod.sandbox.kube.patch(paths.budgets('shop', 'db'), { spec: { minAvailable: 0 } });
    await fleet.reasonIn(prod, 'AllUpdated');
    await lab.sandbox.temporal.start();
    lab.worker = stack.add(await startWorkerProcess(lab.sandbox.env));
    lab.controller = stack.add(await startControllerProcess(lab.sandbox.env));

    expect(await rollouts.client.workflow.getHandle('fleet/killed').result()).toMatchObject({
      phase: 'Succeeded',
      behind: [],
    });
    expect([fleet.digests(), fleet.reboots()]).toEqual([Array(4).fill(fleet.image.digest), [1, 1, 1, 1]]);
    const histories = await historiesOf('killed');
    const workflowBundle = { codePath: inPackage('dist/workflow-bundle.js') };
    for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories))
      expect(error).toBeUndefined();
    const secret = await lab.sandbox.kube.get(paths.secrets('default', 'prod-killed'));
    const [, token] = /token: (\S{20})/.exec(atob(secret.data.value));
    const textOf = (value) =>
      value instanceof Uint8Array
        ? Buffer.from(value).toString()
        : typeof value === 'object'
          ? Object.values(value ?? {})
              .map(textOf)
              .join()
          : value;
    expect([
      histories.length > 1,
      textOf(histories).includes('prod-killed'),
      textOf(histories).includes(token),
    ]).toEqual([true, true, false]);
  });

  test('ends without a cluster that is offline, which catches up later, and can then be rolled back', async () => {
    const fleet = await fleetFixture('late', { stages: [{ name: 'all', clusterSelector: {}, minUpdated: '50%' }] });
    await prod.sandbox.apiServer.kill();

    const started = await onHub(['start', '-', '--wait'], fleet.manifest());

    expect([started.code, started.stdout]).toEqual([8, expect.stringContaining('Behind: prod.')]);
    const partial = await onHub(['nodes', '--fleet', 'late']);
    expect([partial.code, partial.stderr]).toEqual([1, expect.stringContaining('prod is missing')]);
    await prod.sandbox.apiServer.start();
    expect(await rollouts.client.workflow.getHandle('fleet/late').result()).toMatchObject({
      phase: 'Succeeded',
      behind: [],
    });
    const nodes = JSON.parse((await onHub(['nodes', '--fleet', 'late', '-o', 'json'])).stdout).filter(
      ({ pool }) => pool === 'late',
    );
    expect(nodes.map(({ cluster, booted }) => [cluster, booted.digest])).toEqual(
      ['lab', 'lab', 'prod', 'prod'].map((name) => [name, fleet.image.digest]),
    );

    if (CHROMIUM) {
      const browser = await launchBrowser();
      stack.add({ stop: () => browser.close() });
      const page = await browser.newPage();
      await page.setContent((await onHub(['report', 'fleet/late', '-o', 'html'])).stdout);
      const box = (cluster, phase) =>
        page.locator(`tr:has(td:text-is("${cluster}")) [data-phase=${phase}]`).first().boundingBox();
      const [offline, inLab, inProd] = [
        await box('prod', 'Offline'),
        await box('lab', 'Rolling'),
        await box('prod', 'Rolling'),
      ];
      expect([offline.x < inLab.x, inLab.x + inLab.width < inProd.x, inProd.width > 1]).toEqual([true, true, true]);
    }

    expect(await onHub(['rollback', 'fleet/late', '--wait'])).toMatchObject({ code: 0 });
    expect(fleet.digests()).toEqual(Array(4).fill(old.digest));
    expect((await fleet.poolIn(prod)).status.memory.rejectedDigests).toEqual([fleet.image.digest]);
  });
});
