import { Informer } from '../../adapters/kube/informer.js';
import { paths } from '../../adapters/kube/paths.js';
import { viewNode } from '../../adapters/kube/views.js';
import { hasDigest, type BootcNode } from '../../model/api/bootc-node.js';
import type { KubeObject } from '../../model/kube/objects.js';
import { median, sum } from './figures.js';
import type { BenchCluster } from './cluster.js';

export interface Timing {
  seconds: number;
  /** The mean time from a node's cordon to its uncordon. */
  slotSeconds: number;
  /** The median time from one node being healthy to the cordon that takes its place. */
  handOverMs: number;
  /** From the start until as many nodes have been cordoned as there are slots. */
  rampUpSeconds: number;
  mostCordoned: number;
  evictions: number;
}

/** Times a rollout from outside, and fails unless every node rebooted once into the new image. */
export async function time(cluster: BenchCluster, slots: number, roll: () => Promise<unknown>): Promise<Timing> {
  const { kube } = cluster.sandbox;
  const cordonsMs: number[] = [];
  const uncordonsMs: number[] = [];
  let evictions = 0;
  let mostCordoned = 0;
  /** A node is healthy once both its kubelet and its daemon have reported the new boot. */
  const healthyAtMs = new Map<string, number>();
  const nodes = new Informer(kube, {
    path: paths.nodes(),
    keep: viewNode,
    onChange: (now, before) => {
      if (!now || !before) return;
      if (now.cordoned !== before.cordoned) (now.cordoned ? cordonsMs : uncordonsMs).push(Date.now());
      mostCordoned = Math.max(mostCordoned, cordonsMs.length - uncordonsMs.length);
      if (now.bootId !== before.bootId) healthyAtMs.set(now.name, Date.now());
    },
  });
  const hosts = new Informer<BootcNode, string | undefined>(kube, {
    path: paths.bootcNodes(),
    keep: ({ metadata, status }) => (hasDigest(status?.booted, [cluster.image.digest]) ? metadata.name : undefined),
    onChange: (updated, before) => updated && !before && healthyAtMs.set(updated, Date.now()),
  });
  const pods = new Informer<KubeObject, string>(kube, {
    path: paths.pods(),
    keep: ({ metadata }) => metadata.uid,
    onChange: (now) => (evictions += Number(now === undefined)),
  });
  await Promise.all([nodes.ready(), hosts.ready(), pods.ready()]);
  const startedAtMs = Date.now();
  try {
    await roll();
    const seconds = (Date.now() - startedAtMs) / 1000;
    await nodes.sync();
    const wrong = cluster.fleet.nodes.find((node) => node.reboots !== 1 || node.bootedDigest !== cluster.image.digest);
    if (wrong) throw new Error(`${wrong.name} rebooted ${wrong.reboots} times and runs ${wrong.bootedDigest}.`);
    const healthyTimesMs = [...healthyAtMs.values()].sort((a, b) => a - b);
    const handOvers = cordonsMs.slice(slots).map((atMs, index) => atMs - (healthyTimesMs[index] ?? atMs));
    const slotSeconds = (sum(uncordonsMs) - sum(cordonsMs)) / cordonsMs.length / 1000;
    const rampUpSeconds = (Number(cordonsMs[slots - 1]) - startedAtMs) / 1000;
    return { seconds, slotSeconds, handOverMs: median(handOvers), rampUpSeconds, mostCordoned, evictions };
  } finally {
    for (const informer of [nodes, hosts, pods]) informer.stop();
  }
}
