import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, inject } from 'vitest';
import { parse, stringify } from 'yaml';
import { paths } from '../../../adapters/kube/paths.js';
import { isTrue, type Labels } from '../../../model/kube/objects.js';
import { inPackage } from '../../../sandbox/package.js';
import { findPrograms } from '../../../sandbox/programs/index.js';
import { Referee } from '../../../sandbox/referee/referee.js';
import { startSandbox } from '../../../sandbox/sandbox.js';
import { startWorkerProcess } from '../../../sandbox/worker-process.js';
import { createDeployment } from '../../../sandbox/workloads.js';
import { hasCode } from '../../../starter/errors.js';
import { Rollouts } from '../../../starter/index.js';
import { manifestWith } from '../../support/manifests.js';
import { bootGuest, type Backend } from './disks.js';
import { joinCluster, NODE_LABELS, SLEEP_IMAGE } from './join.js';
import { startRegistryFront } from './registry-front.js';
import { startKubeProxy, startServiceControllers } from './services.js';
import { BUNDLED_IMAGES, IN_GUEST, local, STEP_MS, until } from './settings.js';

export const NAMESPACE = 'bootc-rollout';
export const POOL = 'workers';
export const LOGIN = { username: 'puller', password: 'a password for the test' };

export const isReady = (object) => isTrue(object.status?.conditions, 'Ready');

interface ClusterOptions {
  backend?: Backend;
  nodes?: number;
  /** In pods, from the chart with these values files. Otherwise it is a process beside the sandbox, which is quicker. */
  workerInPods?: string[];
  /** The chart installs Temporal too, and the sandbox's is stopped. Its pod and those that need it are left unready. */
  bundled?: boolean;
  kubelet?: object;
  cpus?: number;
}

const unreadyStatuses = (pods) => pods.filter((pod) => !isReady(pod)).map(({ status }) => status);

/** Fails with the statuses, because nothing else describes a cluster whose set-up failed. */
function expectReady(pods) {
  const unready = unreadyStatuses(pods);
  if (unready.length > 0) throw new Error(stringify(unready));
  return true;
}

/** A sandbox with guests as its nodes and the chart installed, for a whole test file. */
export function useCluster(options: ClusterOptions = {}) {
  const cluster = {} as Awaited<ReturnType<typeof startCluster>>;
  const cleanUps = [];
  beforeAll(async () => void Object.assign(cluster, await startCluster(options, cleanUps)));
  beforeEach(({ onTestFailed }) => onTestFailed(async () => console.error(await cluster.describe())));
  afterAll(async () => {
    for (const cleanUp of cleanUps.toReversed()) await cleanUp();
  });
  return cluster;
}

async function startCluster(options: ClusterOptions, cleanUps) {
  const { backend = 'ostree', nodes = 1, workerInPods, bundled, kubelet, cpus } = options;
  const { registry, disks } = inject('vm');
  const owned = async <T extends { stop(): unknown }>(starting: Promise<T>) => {
    const started = await starting;
    cleanUps.push(() => started.stop());
    return started;
  };
  const sandbox = await owned(startSandbox({ crds: false, realKubelets: true }));
  const { kube, dir, kubeconfig, env } = sandbox;
  const front = await owned(startRegistryFront(registry));
  const privateFront = await owned(startRegistryFront(registry, `${LOGIN.username}:${LOGIN.password}`));
  const registries = { [IN_GUEST.registry]: front.address, [IN_GUEST.privateRegistry]: privateFront.address };
  const apiServer = new URL(parse(await readFile(kubeconfig, 'utf8')).clusters[0].cluster.server).host;
  const forwards = { ...registries, [IN_GUEST.apiServer]: apiServer, [IN_GUEST.temporal]: sandbox.temporalAddress };
  const names = Array.from({ length: nodes }, (_, index) => `node-${index + 1}`);
  const guests = await Promise.all(
    names.map((name) => owned(bootGuest(backend, disks[backend], { name, dir, forwards, cpus }))),
  );

  await installChart(sandbox, options);
  if (!workerInPods) {
    const mirrors = Object.entries(registries).map((pair) => pair.join('='));
    await owned(startWorkerProcess({ ...env, BOOTC_ROLLOUT_REGISTRY_MIRRORS: mirrors.join(',') }));
  }
  const rollouts = await Rollouts.connect({ env, kubeconfig });
  cleanUps.push(() => rollouts.close());
  if (bundled) {
    await sandbox.temporal.kill();
    await owned(startServiceControllers(sandbox));
  }

  await Promise.all(guests.map((guest) => joinCluster(guest, kubeconfig, kubelet)));
  const pods = async (component?: string) => {
    const query = component && { labelSelector: `app.kubernetes.io/component=${component}` };
    return (await kube.list(paths.pods(NAMESPACE), query)).items;
  };
  await until(async () => (await kube.list(paths.nodes())).items.filter(isReady).length === nodes);
  if (bundled) await Promise.all(guests.map((guest) => startKubeProxy(guest, kube)));
  else await until(async () => expectReady(await pods()), "the chart's pods");

  const cluster = {
    ...{ sandbox, kube, guests, front, privateFront, rollouts, pods },
    guest: guests[0],
    node: (name = names[0]) => kube.get(paths.nodes(name)),
    hostReport: async (name = names[0]) => (await kube.get(paths.bootcNodes(name))).status,
    manifest: (ref: string, spec: object = {}) => manifestWith({ image: { ref }, ...spec }, POOL),
    bootedDigests: () => Promise.all(guests.map(async (guest) => (await guest.bootcStatus()).booted.image.imageDigest)),
    daemonPid: () => guests[0].sh(`pgrep --full 'node .*/bootc-rollout daemon$'`),
    reboots: () => guests.map((guest) => guest.reboots),

    /** Real pods, which sleep. */
    async deployment(options: { name: string; replicas: number; budget?: object; labels?: Labels }) {
      const podSpec = { containers: [{ name: 'main', image: SLEEP_IMAGE }] };
      await createDeployment(kube, { namespace: 'apps', podSpec, wait: false, ...options });
      const readyPods = async () => (await kube.list(paths.pods('apps'))).items.filter(isReady).length;
      await until(async () => (await readyPods()) === options.replicas);
      return { readyPods };
    },

    /** Resolves with what `find` first finds in the rollout's status. */
    async untilStatus(find) {
      // A worker in a pod may be away for minutes, but a refused rollout is not worth waiting for.
      const check = () => rollouts.status(POOL).then(find, (error) => hasCode(error, 'Refused') && error);
      const found = await until(check, find.toString(), 2 * STEP_MS);
      if (found instanceof Error) throw found;
      return found;
    },

    /** Runs `start`, and returns the summary of its rollout once the referee has found no rule broken. */
    async refereed(start: () => Promise<unknown>, terms: object = {}) {
      const referee = await owned(Referee.start(kube, { nodeSelector: NODE_LABELS, maxUnavailable: 1, ...terms }));
      const before = await rollouts.history(POOL).catch(() => []);
      await start();
      await until(async () => (await rollouts.history(POOL)).length > before.length);
      const { summary } = await cluster.untilStatus(
        (status) => (status.summary || status.phase === 'Halted') && status,
      );
      expect(summary, 'the summary of a rollout that must not halt').toBeDefined();
      await until(async () => !(await rollouts.isRunning(POOL)));
      expect(await referee.violations({ ended: true, leftCordoned: summary.leftCordoned })).toEqual([]);
      return summary;
    },

    async describe() {
      const status = await (bundled ? kube.get(paths.pools(POOL)) : rollouts.status(POOL)).catch(String);
      const { items } = await kube.list(paths.bootcNodes());
      const unreadyPods = unreadyStatuses(await pods());
      return stringify({ status, bootcNodes: items.map(({ spec, status }) => ({ spec, status })), unreadyPods });
    },
  };
  return cluster;
}

async function installChart({ dir, kubeconfig }, { workerInPods, bundled }: ClusterOptions) {
  const { helm } = await findPrograms(['helm']);
  const images = Object.keys(BUNDLED_IMAGES).map((part) => [part, `${IN_GUEST.registry}/bundled:${part}`]);
  const values = {
    image: { repository: `${IN_GUEST.registry}/bootc-rollout`, tag: 'test' },
    daemon: { image: { repository: `${IN_GUEST.registry}/bootc-rollout-daemon`, tag: 'test' } },
    temporal: bundled
      ? { bundled: { enabled: true, images: Object.fromEntries(images) } }
      : { address: IN_GUEST.temporal },
    registry: { insecure: [IN_GUEST.registry] },
    secretAccess: [{ namespace: 'default', pullSecrets: ['pull'] }],
    ...(workerInPods ? { controller: { replicas: 1 } } : { controller: { enabled: false }, worker: { replicas: 0 } }),
  };
  await writeFile(join(dir, 'values.yaml'), stringify(values));
  const files = [...(workerInPods ?? []).map((file) => inPackage(`deploy/chart/${file}`)), join(dir, 'values.yaml')];
  const where = [`--kubeconfig=${kubeconfig}`, `--namespace=${NAMESPACE}`, '--create-namespace'];
  await local(helm, 'install', 'rollout', inPackage('deploy/chart'), ...where, `--values=${files.join(',')}`);
}
