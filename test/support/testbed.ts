import { randomBytes } from 'node:crypto';
import { Connection } from '@temporalio/client';
import { afterAll, beforeAll, expect, inject } from 'vitest';
import { KubeClient } from '../../adapters/kube/client.js';
import { fromKubeconfig } from '../../adapters/kube/kubeconfig.js';
import { paths } from '../../adapters/kube/paths.js';
import { nodeNames } from '../../sandbox/fleet.js';
import { claimOfSummary, Referee } from '../../sandbox/referee/referee.js';
import { startRegistry } from '../../sandbox/registry.js';
import { startSandbox, type Sandbox } from '../../sandbox/sandbox.js';
import { startWorkerProcess } from '../../sandbox/worker-process.js';
import { createDaemonSet, createDeployment, createNamespace, podTemplate } from '../../sandbox/workloads.js';
import { THIS_BUILD } from './build.js';
import { eventually } from './wait.js';

const uniqueName = (prefix: string) => `${prefix}-${randomBytes(3).toString('hex')}`;

/** A Temporal namespace that no other test's worker polls. Returns the environment that points at it. */
export async function ownNamespace(sandbox = inject('sandbox')) {
  const namespace = uniqueName('test');
  const connection = await Connection.connect({ address: sandbox.temporalAddress });
  await connection.workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86400 },
  });
  await eventually(() => connection.workflowService.countWorkflowExecutions({ namespace }));
  await connection.close();
  return { ...sandbox.env, TEMPORAL_NAMESPACE: namespace };
}

/** A worker, a registry and a client in a namespace of their own, on the shared cluster. */
export async function openTestbed({
  sandbox = inject('sandbox'),
  env = undefined,
  workerEnv = {},
  workerArgs = [],
  build = THIS_BUILD,
} = {}) {
  env ??= await ownNamespace(sandbox);
  const kube = new KubeClient(fromKubeconfig(sandbox));
  // A build knows only its own client's errors.
  const nodesKube = build.kubeClient(sandbox);
  const workers = [];
  const startWorker = async () => {
    const worker = await startWorkerProcess({ ...env, ...workerEnv }, workerArgs, build.folder);
    workers.push(worker);
    return worker;
  };
  const [registry, rollouts] = await Promise.all([
    startRegistry(),
    build.Rollouts.connect({ ...sandbox, env }),
    startWorker(),
  ]);
  const [oldImage, image, nextImage] = await Promise.all(
    ['old', 'new', 'next'].map((tag) => registry.push(`acme/os:${tag}`)),
  );
  const fixtures = [];
  const testbed = {
    ...{ env, kube, registry, rollouts, client: rollouts.client, workers, startWorker, oldImage, image, nextImage },
    newFleet: (defaults) => new build.Fleet(nodesKube, defaults),
    async fixture(options?: FixtureOptions) {
      const fixture = await createFixture(testbed, options);
      fixtures.push(fixture);
      return fixture;
    },
    async close() {
      await Promise.all([...workers.map((worker) => worker.kill()), ...fixtures.map((fixture) => fixture.stop())]);
      await Promise.all([registry.stop(), rollouts.close()]);
      kube.close();
      nodesKube.close();
    },
  };
  return testbed;
}

/** One testbed for a whole test file. Its fields are there once the tests run. */
export function useTestbed(options?: Parameters<typeof openTestbed>[0]) {
  const testbed = {} as Awaited<ReturnType<typeof openTestbed>>;
  beforeAll(async () => void Object.assign(testbed, await openTestbed(options)));
  afterAll(() => testbed.close?.());
  return testbed;
}

/** The same on a cluster of the file's own, for what binds every pool in a cluster. */
export function useOwnCluster(options?: () => Promise<Parameters<typeof openTestbed>[0]>) {
  const testbed = {} as Awaited<ReturnType<typeof openTestbed>> & { sandbox: Sandbox };
  beforeAll(async () => {
    testbed.sandbox = await startSandbox();
    Object.assign(testbed, await openTestbed({ sandbox: testbed.sandbox, ...(await options?.()) }));
  });
  afterAll(async () => {
    await testbed.close?.();
    await testbed.sandbox?.stop();
  });
  return testbed;
}

interface FixtureOptions {
  nodes?: number;
  /** For each simulated node. */
  node?: object;
  spec?: object;
  rollout?: object;
  /** Laid over what the referee takes from `rollout`. */
  referee?: object;
}

/** A pool of simulated nodes on the old image, with a referee. Pool, label and Kubernetes namespace share one name. */
async function createFixture(
  testbed,
  { nodes = 3, node = {}, spec = {}, rollout = {}, referee: rules = {} }: FixtureOptions = {},
) {
  const { kube, rollouts, client } = testbed;
  const pool = uniqueName('p');
  const selector = { pool };
  const names = nodeNames(pool, nodes);
  const fleet = testbed.newFleet({
    image: testbed.oldImage.pinned,
    rebootMs: 300,
    pullMs: 50,
    leasePeriodMs: 2000,
    labels: selector,
    ...node,
  });
  const { maxUnavailable = 1, countAsUnavailable, haltAfterFailures, minReadySeconds, drain } = rollout;
  const referee = await Referee.start(kube, {
    ...{
      nodeSelector: selector,
      maxUnavailable,
      countAsUnavailable,
      haltAfterFailures,
      minReadySeconds,
      failureGraceSeconds: rollout.failureGraceSeconds,
      skipPods: drain?.skipPods,
    },
    ...rules,
  });
  await Promise.all([fleet.addNodes({ names }), createNamespace(kube, pool)]);
  const placed = { namespace: pool, nodeSelector: selector };
  let nodeSelector = spec.nodeSelector;

  const fixture = {
    ...{ pool, selector, names, fleet, referee, placed },
    handle: client.workflow.getHandle(`pool/${pool}`),
    manifest: (rolloutChanges = {}, specChanges = {}) => ({
      apiVersion: 'node.bootc.dev/v1alpha1',
      kind: 'BootcNodePool',
      metadata: { name: pool },
      spec: {
        ...{ nodeSelector: { matchLabels: selector }, image: { ref: testbed.image.ref }, ...spec, ...specChanges },
        rollout: { order: 'Name', ...rollout, ...rolloutChanges },
      },
    }),
    start: (options?: object) => rollouts.start(fixture.manifest(), options),
    async update(rolloutChanges?: object, specChanges?: object) {
      const manifest = fixture.manifest(rolloutChanges, specChanges);
      const result = await rollouts.update(manifest);
      nodeSelector = manifest.spec.nodeSelector;
      return result;
    },
    status: () => rollouts.status(pool),

    /** Resolves with what `find` first finds in the status. */
    async until(find) {
      let status;
      return eventually(async () => find((status = await fixture.status())), {
        what: find.toString(),
      }).catch((error) => {
        throw new Error(`${error.message}\n${JSON.stringify(status, null, 1)}`);
      });
    },
    untilPhase: (phase: string) => fixture.until((status) => status.phase === phase && status),
    untilWait: (reason: string) => fixture.until(({ waits }) => waits.find((wait) => wait.reason === reason)),
    untilNodeWait: (reason: string) => fixture.until(({ nodes }) => nodes.find(({ wait }) => wait?.reason === reason)),

    /** Repeats a signal that adds a few events and changes nothing else, as an unknown one does. */
    async forceContinueAsNew(signal = 'filler') {
      const { runId } = await fixture.handle.describe();
      await eventually(async () => {
        await fixture.handle.signal(signal);
        return (await fixture.handle.describe()).runId !== runId;
      });
    },

    /** Waits for the end, and fails if the referee saw a rule broken, a false summary or anything of ours left behind. */
    async finish() {
      const summary = await fixture.until((status) => status.summary);
      await eventually(async () => !(await rollouts.isRunning(pool)));
      await referee.note({ ...claimOfSummary(summary), nodeSelector });
      expect(await referee.violations({ ended: true, leftCordoned: summary.leftCordoned })).toEqual([]);
      return summary;
    },

    reboots: () => fleet.nodes.map((each) => each.reboots),
    digests: () => fleet.nodes.map((each) => each.bootedDigest),
    node: (name: string) => kube.get(paths.nodes(name)),
    bootcNode: (name: string) => kube.find(paths.bootcNodes(name)),
    patchNode: (name: string, patch: object) => kube.patch(paths.nodes(name), patch, { fieldManager: 'admin' }),
    isCordoned: async (name: string) => (await fixture.node(name)).spec.unschedulable === true,
    pods: async () => (await kube.list(paths.pods(pool))).items,
    deployment: (options) => createDeployment(kube, { ...placed, name: 'web', ...options }),
    daemonSet: (options = {}) => createDaemonSet(kube, { ...placed, name: 'agent', ...options }),

    /** A Ready pod with no controller, scheduled to this node. */
    async podOn(name: string, { metadata: extra = {}, ...options } = {}) {
      const podName = options.name ?? 'loner';
      const { metadata, spec } = podTemplate({
        namespace: pool,
        name: podName,
        nodeSelector: { 'kubernetes.io/hostname': name },
        ...options,
      });
      await kube.create(paths.pods(pool), { metadata: { ...metadata, name: podName, ...extra }, spec });
      const isReady = ({ type, status }) => type === 'Ready' && status === 'True';
      await eventually(async () => (await kube.get(paths.pods(pool, podName))).status.conditions?.some(isReady));
    },

    /** Holds up this node's drain with a disruption budget. Returns the function that lets it go on. */
    async blockDrainOf(name: string, app = 'db') {
      await fixture.podOn(name, { name: app });
      const spec = { selector: { matchLabels: { app } }, minAvailable: 1 };
      await kube.create(paths.budgets(pool), { metadata: { name: app }, spec });
      await eventually(async () => (await kube.get(paths.budgets(pool, app))).status.currentHealthy === 1);
      return () => kube.patch(paths.budgets(pool, app), { spec: { minAvailable: 0 } });
    },

    stop: () => Promise.all([fleet.stop(), referee.stop()]),
  };
  return fixture;
}
