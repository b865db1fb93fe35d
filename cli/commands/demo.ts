import { setTimeout as sleep } from 'node:timers/promises';
import { paths } from '../../adapters/kube/paths.js';
import type { RawNode, RawPod } from '../../adapters/kube/views.js';
import { listSome } from '../../model/text/text.js';
import {
  DEMO_NAMESPACE,
  DEMO_POOL,
  startDemoCluster,
  WHAT_IS_SIMULATED,
  type DemoCluster,
} from '../../sandbox/demo-cluster.js';
import { Rollouts } from '../../starter/index.js';
import { runFleetDemo } from '../fleet/demo.js';
import { openProgress, type Progress } from '../progress.js';
import { wrap } from '../render/layout.js';
import { say, viewOf } from '../terminal.js';

const NODES = 12;
/** The worker is killed in the first drain after this many reboots. */
const REBOOTS_BEFORE_KILL = 2;
const DRAIN_POLL_MS = 100;
const WORKER_DOWN_MS = 3_000;
const TIME_LIMIT_MS = 10 * 60_000;

export async function run(options: { fleet?: boolean }): Promise<void> {
  if (options.fleet) return runFleetDemo();
  const cluster = await startDemoCluster(NODES, say);
  try {
    console.log(`\n${wrap(WHAT_IS_SIMULATED, 0, viewOf()).join('\n')}\nTemporal Web: ${cluster.sandbox.uiUrl}\n`);
    const problems = [...(await rollOut(cluster)), ...(await inspectNodes(cluster))];
    if (problems.length > 0) throw new Error(`The demo failed: ${listSome(problems)}.`);
    console.log(`\nAll ${NODES} nodes run the new image. Each rebooted once, and none is left cordoned.`);
  } finally {
    await cluster.stop();
  }
}

/** Returns what went wrong. */
async function rollOut(cluster: DemoCluster): Promise<string[]> {
  const rollouts = await Rollouts.connect({ env: cluster.sandbox.env, kubeconfig: cluster.sandbox.kubeconfig });
  const progress = openProgress();
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(), TIME_LIMIT_MS);
  const watch = async (): Promise<string> => {
    let phase = 'unknown';
    const onOutage = (): void => progress.warn('No worker is running. Temporal keeps the rollout where it was.');
    for await (const status of rollouts.watch(DEMO_POOL, { signal: over.signal, onOutage })) {
      progress.update(status);
      phase = status.phase;
      if (phase === 'Halted') break;
    }
    over.abort();
    return phase;
  };
  try {
    await rollouts.start(cluster.manifest);
    const [phase, wasKilled] = await Promise.all([watch(), killWorkerMidDrain(cluster, progress, over.signal)]);
    return [...(phase === 'Succeeded' ? [] : [`the rollout is ${phase}`]), ...(wasKilled ? [] : ['no drain was seen'])];
  } finally {
    over.abort();
    clearTimeout(timer);
    progress.end();
    await rollouts.close();
  }
}

async function killWorkerMidDrain(cluster: DemoCluster, progress: Progress, signal: AbortSignal): Promise<boolean> {
  const { fleet, sandbox, worker } = cluster;
  for (; !signal.aborted; await sleep(DRAIN_POLL_MS)) {
    if (fleet.nodes.filter(({ reboots }) => reboots > 0).length < REBOOTS_BEFORE_KILL) continue;
    const pods = await sandbox.kube.list<RawPod>(paths.pods(DEMO_NAMESPACE));
    const evicted = pods.items.find(({ metadata }) => metadata.deletionTimestamp);
    if (!evicted) continue;
    await worker.kill('SIGKILL');
    progress.note(`>>> Killed the worker with SIGKILL while it drained ${evicted.spec.nodeName}.`);
    await sleep(WORKER_DOWN_MS);
    await cluster.startWorker();
    progress.note('>>> Started a new worker. It carries on from the history in Temporal.');
    return true;
  }
  return false;
}

/** Checks the result on the hosts and the API server, independently of what the workflow reports. */
async function inspectNodes({ fleet, sandbox, images }: DemoCluster): Promise<string[]> {
  const { items } = await sandbox.kube.list<RawNode>(paths.nodes());
  return [
    ...fleet.nodes
      .filter((node) => node.bootedDigest !== images.new.digest)
      .map(({ name }) => `${name} has the old image`),
    ...fleet.nodes.filter(({ reboots }) => reboots > 1).map(({ name, reboots }) => `${name} rebooted ${reboots} times`),
    ...items.filter(({ spec }) => spec.unschedulable).map(({ metadata }) => `${metadata.name} is cordoned`),
  ];
}
