/** bootc-operator, installed from its own manifests, is stopped in the middle of a rollout as docs/migrating.md says. */
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Informer } from '../../../adapters/kube/informer.js';
import { paths } from '../../../adapters/kube/paths.js';
import { daemonIs } from '../../../model/api/bootc-node.js';
import { isTrue } from '../../../model/kube/objects.js';
import { API_VERSION, OPERATOR_SLOT_ANNOTATION } from '../../../model/api/names.js';
import { Fleet, nodeNames } from '../../../sandbox/fleet.js';
import { inPackage } from '../../../sandbox/package.js';
import { spawnOwned } from '../../../sandbox/process.js';
import { Referee } from '../../../sandbox/referee/referee.js';
import { startRegistry } from '../../../sandbox/registry.js';
import { startSandbox } from '../../../sandbox/sandbox.js';
import { answersOk, freePort, LOOPBACK } from '../../../sandbox/server.js';
import { createDeployment, serviceAccountPath } from '../../../sandbox/workloads.js';
import { adminShell, blocksOf } from '../../support/manual.js';
import { startContainer, type Running } from '../../../bench/container/container.js';
import { DaemonNode } from '../../support/neighbours/daemon-node.js';
import { pathIn } from '../../../bench/other-programs.js';
import { kubeconfigPath, writeKubeconfig } from '../../support/kubeconfig.js';
import { eventually } from '../../support/wait.js';

const CONTROLLER = pathIn('BOOTC_ROLLOUT_OPERATOR_CONTROLLER');
const MANIFESTS = pathIn('BOOTC_ROLLOUT_OPERATOR_MANIFESTS');
const NAMES = nodeNames('node', 6);
/** By where the operator leaves each. It gives out its slots in name order. */
const [UPDATED, REBOOTING, DRAINING, CORDONED_BEFORE, STAGED, STAGING] = NAMES;
const selector = { role: 'worker' };

const cleanUps: (() => unknown)[] = [];
const nodes: Record<string, DaemonNode> = {};
const containers = new Map<string, Promise<Running>>();
let log = '';
let sandbox, kube, registry, image, fleet, run;

/** Runs a pod of either product as a process, with the token that a kubelet would give it. */
async function startPod({ metadata, spec }): Promise<Running> {
  const { namespace, name, labels } = metadata;
  const request = { spec: { boundObjectRef: { apiVersion: 'v1', kind: 'Pod', name } } };
  const { token } = (await kube.create(`${serviceAccountPath(namespace, spec.serviceAccountName)}/token`, request))
    .status;
  const [{ args, env, ports, readinessProbe }] = spec.containers;
  const isDaemon = labels['app.kubernetes.io/component'] === 'daemon';
  if (namespace === 'bootc-operator') {
    const credentials = { kubeconfig: sandbox.kubeconfig, account: { namespace, token } };
    if (isDaemon) return nodes[spec.nodeName].runOperatorDaemon(credentials);
    const registryPort = registry.address.split(':')[1];
    return startContainer({ ...credentials, program: CONTROLLER, args, ports: [registryPort], log: (t) => (log += t) });
  }
  if (isDaemon) {
    await writeKubeconfig(sandbox, spec.nodeName, token);
    return nodes[spec.nodeName].runOurDaemon();
  }
  const port = await freePort();
  const local = args.map((arg) => arg.replace('$(POD_IP)', LOOPBACK).replace(ports[0].containerPort, port));
  const settings = Object.fromEntries(env.map(({ name, value }) => [name, value]));
  const { child, ended } = spawnOwned(process.execPath, [inPackage('dist/cli/main.js'), ...local], {
    env: { ...settings, HOME: sandbox.dir, KUBECONFIG: await writeKubeconfig(sandbox, name, token) },
  });
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (log += text));
  await eventually(() => answersOk(`http://${LOOPBACK}:${port}${readinessProbe.httpGet.path}`));
  return { stop: (signal) => (child.kill(signal), ended) };
}

function runPods(): void {
  const pods = new Informer(kube, {
    path: paths.pods(),
    query: {
      labelSelector: 'app.kubernetes.io/name in (bootc-operator,bootc-rollout)',
      fieldSelector: 'spec.nodeName!=',
    },
    keep: (pod) => pod,
    onChange: (now, before) => {
      const { uid, deletionTimestamp } = (now ?? before).metadata;
      const container = containers.get(uid);
      if (now && !deletionTimestamp) return void containers.set(uid, container ?? startPod(now));
      containers.delete(uid);
      void container?.then((each) => each.stop('SIGTERM'));
    },
  });
  cleanUps.push(() => {
    pods.stop();
    return Promise.all([...containers.values()].map(async (each) => (await each).stop('SIGKILL')));
  });
}

// A cluster of its own, because both controllers act on every pool.
beforeAll(async () => {
  [sandbox, registry] = await Promise.all([startSandbox({ crds: false }), startRegistry()]);
  cleanUps.push(sandbox.stop, registry.stop);
  kube = sandbox.kube;
  run = adminShell(sandbox.dir, { env: sandbox.env, cwd: inPackage('.') });
  const oldImage = await registry.push('acme/os:old');
  image = await registry.push('acme/os:new');
  await run(`kubectl apply -k '${MANIFESTS}'\nkubectl wait --for=condition=Established crd --all`);

  fleet = new Fleet(kube, { image: oldImage.pinned, leasePeriodMs: 2000 });
  cleanUps.push(() => fleet.stop());
  runPods();
  // The only node so far, so the operator's controller is not evicted by its own drains.
  await fleet.addNodes({ names: ['infra'] });
  await eventually(() => containers.size === 1);
  for (const node of await fleet.addNodes({ names: NAMES, labels: selector })) {
    const options = {
      image: oldImage.pinned,
      kubeconfig: kubeconfigPath(sandbox, node.name),
      nodeFlags: ['--jitless'],
    };
    const daemonNode = (nodes[node.name] = await DaemonNode.on(node, options));
    cleanUps.splice(2, 0, () => daemonNode.stop());
  }
});

afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

const bootcNode = (name: string) => kube.get(paths.bootcNodes(name));
const reboots = () => NAMES.map((name) => nodes[name].machine.reboots);
const where = async (check: (name: string) => Promise<boolean>) =>
  (await Promise.all(NAMES.map(async (name) => ((await check(name)) ? [name] : [])))).flat();
const cordoned = () => where(async (name) => (await kube.get(paths.nodes(name))).spec.unschedulable);
const inOperatorSlots = () =>
  where(async (name) => OPERATOR_SLOT_ANNOTATION in ((await bootcNode(name)).metadata.annotations ?? {}));

/** Puts a pod on each of these nodes, under a budget that allows no eviction. */
async function blockDrains(names: string[]): Promise<void> {
  for (const name of names) {
    const nodeSelector = { 'kubernetes.io/hostname': name };
    await createDeployment(kube, { namespace: 'default', name, replicas: 1, nodeSelector });
    const spec = { selector: { matchLabels: { app: name } }, minAvailable: 1 };
    await kube.create(paths.budgets('default'), { metadata: { name }, spec });
    await eventually(async () => (await kube.get(paths.budgets('default', name))).status.currentHealthy === 1);
  }
}

async function letOperatorRollHalfway(): Promise<void> {
  nodes[REBOOTING].machine.faults.neverReturn = true;
  nodes[STAGING].machine.settings.pullMs = Infinity;
  await blockDrains([DRAINING, CORDONED_BEFORE]);
  await run(`kubectl cordon ${CORDONED_BEFORE}`);
  const spec = {
    nodeSelector: { matchLabels: selector },
    image: { ref: image.ref },
    rollout: { maxUnavailable: 3, paused: true },
  };
  const pool = { apiVersion: API_VERSION, kind: 'BootcNodePool', metadata: { name: 'workers' }, spec };
  const apply = () => run(`echo '${JSON.stringify(pool)}' | kubectl apply -f -`);
  await apply();
  const staged = () => where(async (name) => daemonIs('Staged', await bootcNode(name)));
  await eventually(async () => (await staged()).length === 5 && nodes[STAGING].machine.units.size === 1);
  spec.rollout.paused = false;
  await apply();
  await eventually(async () => {
    expect(await inOperatorSlots()).toEqual([REBOOTING, DRAINING, CORDONED_BEFORE]);
    expect(await cordoned()).toEqual([REBOOTING, DRAINING, CORDONED_BEFORE]);
    expect(reboots()).toEqual([1, 1, 0, 0, 0, 0]);
    return true;
  });
}

/** As docs/deployment.md has it, with one replica of each part and on the node that no pool selects. */
async function install(): Promise<void> {
  const placed = ['worker', 'controller'].map(
    (part) => `--set ${part}.replicas=1 --set-json '${part}.nodeSelector={"kubernetes.io/hostname":"infra"}'`,
  );
  await run(`kubectl create namespace bootc-rollout
    kubectl label namespace bootc-rollout pod-security.kubernetes.io/enforce=privileged
    helm upgrade --install bootc-rollout deploy/chart --namespace bootc-rollout \
      --set temporal.address=${sandbox.temporalAddress} ${placed.join(' ')}`);
  await eventually(() => containers.size === NAMES.length + 2);
  await Promise.all(containers.values());
}

test('each node is rebooted once, wherever the operator had got with it', { timeout: 900_000 }, async (context) => {
  context.onTestFailed(() =>
    console.log(
      log,
      ...Object.values(nodes).map(({ name, operatorOutput, host }) => name + operatorOutput + host.output),
    ),
  );
  await letOperatorRollHalfway();

  const [stopController, applyCrds, deleteDaemons, checkInPod, follow, ...rest] = blocksOf(
    'docs/migrating.md',
    'From bootc-operator',
  );
  expect(rest).toEqual([]);
  // Simulated kubelets serve no exec.
  const [, check] = checkInPod.split(' -- ');
  await run(stopController);
  const referee = await Referee.start(kube, { nodeSelector: selector, maxUnavailable: 3 });
  cleanUps.push(() => referee.stop());
  await run(applyCrds);
  await run(deleteDaemons);
  await eventually(() => containers.size === 0);
  await install();

  // The operator's three slots become ours, so the node that is staged has to wait.
  await eventually(async () => (await inOperatorSlots()).length === 0);
  const status = async () => JSON.parse(await run('bootc-rollout status workers --output json'));
  await eventually(async () => (await status()).counts.staged === 1);
  await eventually(() => run(check));
  expect(await run(follow)).toContain('workers');
  expect([await cordoned(), reboots()]).toEqual([
    [REBOOTING, DRAINING, CORDONED_BEFORE],
    [1, 1, 0, 0, 0, 0],
  ]);
  // The operator's daemon stages with no lock, so any reboot would have applied the image.
  await eventually(() => nodes[STAGED].machine.staged?.locked);
  // Its pull is a systemd unit, which has outlived its pod.
  expect([...nodes[STAGING].machine.units.keys()]).toContain('bootc-operator-switch.service');

  nodes[STAGING].machine.settings.pullMs = 0;
  nodes[REBOOTING].machine.powerOn();
  await run('kubectl delete pdb --all');
  await eventually(async () => isTrue((await kube.get(paths.pools('workers'))).status.conditions, 'Ready'));

  expect(reboots()).toEqual([1, 1, 1, 1, 1, 1]);
  expect(NAMES.map((name) => nodes[name].machine.booted.digest)).toEqual(NAMES.map(() => image.digest));
  expect(await cordoned()).toEqual([CORDONED_BEFORE]);
  // The operator had left this one's permission standing.
  await eventually(async () => (await bootcNode(UPDATED)).spec.desiredImageState === 'Staged');
  expect(await referee.violations({ ended: true })).toEqual([]);
  expect((await kube.get(paths.pools('workers'))).status).toMatchObject({
    updatedCount: 6,
    deployedDigest: image.digest,
  });
  await run(check);
});
