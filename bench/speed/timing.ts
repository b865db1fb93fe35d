import { Informer } from '../../adapters/kube/informer.js';
import { paths } from '../../adapters/kube/paths.js';
import { viewNode } from '../../adapters/kube/views.js';
import { hasDigest, type BootcNode } from '../../model/api/bootc-node.js';
import type { Pod } from '../../sandbox/pod-status.js';
import { median, sum } from './figures.js';
import type { BenchCluster } from './cluster.js';
import { SlotProfiler, type SlotProfile } from './slot-profile.js';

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
  profile: SlotProfile;
}

/** Times a rollout from outside, and fails unless every node rebooted once into the new image. */
export async function time(cluster: BenchCluster, slots: number, roll: () => Promise<unknown>): Promise<Timing> {
  const { kube } = cluster.sandbox;
  const profiler = new SlotProfiler();
  const { cordonsMs, uncordonsMs } = profiler;
  let evictions = 0;
  let mostCordoned = 0;
  /** A node is healthy once both its kubelet and its daemon have reported the new boot. */
  const healthyAtMs = new Map<string, number>();
  const reportedBoot = (name: string): void => {
    healthyAtMs.set(name, Date.now());
    profiler.reached(name, 'reboot', Date.now());
  };
  const nodes = new Informer(kube, {
    path: paths.nodes(),
    keep: viewNode,
    onChange: (now, before) => {
      if (!now || !before) return;
      if (now.cordoned !== before.cordoned) profiler[now.cordoned ? 'cordoned' : 'uncordoned'](now.name, Date.now());
      mostCordoned = Math.max(mostCordoned, cordonsMs.length - uncordonsMs.length);
      if (now.bootId !== before.bootId) reportedBoot(now.name);
    },
  });
  const hosts = new Informer(kube, {
    path: paths.bootcNodes(),
    keep: ({ metadata, spec, status }: BootcNode) => ({
      name: metadata.name,
      isPermitted: spec.desiredImageState === 'Booted',
      isUpdated: hasDigest(status?.booted, [cluster.image.digest]),
    }),
    onChange: (now, before) => {
      if (now?.isPermitted && !before?.isPermitted) profiler.reached(now.name, 'permit', Date.now());
      if (now?.isUpdated && !before?.isUpdated) reportedBoot(now.name);
    },
  });
  const pods = new Informer(kube, {
    path: paths.pods(),
    keep: ({ spec }: Pod) => ({ node: spec.nodeName }),
    onChange: (now, before) => {
      if (now || !before) return;
      evictions++;
      profiler.reached(before.node, 'drain', Date.now());
    },
  });
  await Promise.all([nodes.ready(), hosts.ready(), pods.ready()]);
  const startedAtMs = Date.now();
  try {
    await roll();
    const endedAtMs = Date.now();
    await nodes.sync();
    const wrong = cluster.fleet.nodes.find((node) => node.reboots !== 1 || node.bootedDigest !== cluster.image.digest);
    if (wrong) throw new Error(`${wrong.name} rebooted ${wrong.reboots} times and runs ${wrong.bootedDigest}.`);
    const healthyTimesMs = [...healthyAtMs.values()].sort((a, b) => a - b);
    const handOvers = cordonsMs.slice(slots).map((atMs, index) => atMs - (healthyTimesMs[index] ?? atMs));
    return {
      seconds: (endedAtMs - startedAtMs) / 1000,
      slotSeconds: (sum(uncordonsMs) - sum(cordonsMs)) / cordonsMs.length / 1000,
      handOverMs: median(handOvers),
      rampUpSeconds: (Number(cordonsMs[slots - 1]) - startedAtMs) / 1000,
      mostCordoned,
      evictions,
      profile: profiler.profile(slots, startedAtMs, endedAtMs),
    };
  } finally {
    for (const informer of [nodes, hosts, pods]) informer.stop();
  }
}
