import { Informer } from '../../adapters/kube/informer.js';
import { paths } from '../../adapters/kube/paths.js';
import { viewNode } from '../../adapters/kube/views.js';
import { hasDigest, type BootcNode } from '../../model/bootc-node.js';
import type { KubeObject } from '../../model/kube.js';
import { API_VERSION } from '../../model/names.js';
import { Fleet, nodeNames, type NodeOptions } from '../../sandbox/fleet.js';
import { startRegistry, type PushedImage } from '../../sandbox/registry.js';
import { startSandbox, type Sandbox } from '../../sandbox/sandbox.js';

export const POOL = 'bench';
export const LABELS = { pool: POOL };

/** A fresh sandbox with a pool on an old image, and a new image to take it to. */
export interface Track {
  sandbox: Sandbox;
  fleet: Fleet;
  names: string[];
  image: PushedImage;
}

export async function onFreshTrack<Result>(
  nodes: number,
  options: Partial<NodeOptions>,
  race: (track: Track) => Promise<Result>,
): Promise<Result> {
  const [sandbox, registry] = await Promise.all([startSandbox(), startRegistry()]);
  const fleet = new Fleet(sandbox.kube, options);
  try {
    const [old, image] = [await registry.push('acme/os:old'), await registry.push('acme/os:new')];
    const names = nodeNames('node', nodes);
    await fleet.addNodes({ names, image: old.pinned, labels: LABELS });
    return await race({ sandbox, fleet, names, image });
  } finally {
    await fleet.stop();
    await Promise.all([sandbox.stop(), registry.stop()]);
  }
}

export function manifestFor({ image }: Track, rollout: object): object {
  const spec = { nodeSelector: { matchLabels: LABELS }, image: { ref: image.ref }, rollout };
  return { apiVersion: API_VERSION, kind: 'BootcNodePool', metadata: { name: POOL }, spec };
}

export interface Timing {
  seconds: number;
  /** The mean time from a node's cordon to its uncordon. */
  slotSeconds: number;
  /** The median time from one node being well to the cordon that takes its place. */
  handOverMs: number;
  evictions: number;
}

/** Times a rollout from outside, and fails unless every node rebooted once into the new image. */
export async function time(track: Track, slots: number, roll: () => Promise<unknown>): Promise<Timing> {
  const { kube } = track.sandbox;
  const cordonsMs: number[] = [];
  const uncordonsMs: number[] = [];
  let evictions = 0;
  /** A node is well once both its kubelet and its daemon have reported the new boot. */
  const wellAtMs = new Map<string, number>();
  const nodes = new Informer(kube, {
    path: paths.nodes(),
    keep: viewNode,
    onChange: (now, before) => {
      if (!now || !before) return;
      if (now.cordoned !== before.cordoned) (now.cordoned ? cordonsMs : uncordonsMs).push(Date.now());
      if (now.bootId !== before.bootId) wellAtMs.set(now.name, Date.now());
    },
  });
  const hosts = new Informer<BootcNode, string | undefined>(kube, {
    path: paths.bootcNodes(),
    keep: ({ metadata, status }) => (hasDigest(status?.booted, [track.image.digest]) ? metadata.name : undefined),
    onChange: (updated, before) => updated && !before && wellAtMs.set(updated, Date.now()),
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
    const wrong = track.fleet.nodes.find((node) => node.reboots !== 1 || node.bootedDigest !== track.image.digest);
    if (wrong) throw new Error(`${wrong.name} rebooted ${wrong.reboots} times and runs ${wrong.bootedDigest}.`);
    const wellsMs = [...wellAtMs.values()].sort((a, b) => a - b);
    const handOvers = cordonsMs.slice(slots).map((atMs, index) => atMs - (wellsMs[index] ?? atMs));
    const slotSeconds = (sum(uncordonsMs) - sum(cordonsMs)) / cordonsMs.length / 1000;
    return { seconds, slotSeconds, handOverMs: median(handOvers), evictions };
  } finally {
    for (const informer of [nodes, hosts, pods]) informer.stop();
  }
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;
}

export function judge(what: string, figure: number, most: number | undefined): void {
  if (Number.isNaN(figure)) return;
  const verdict = most === undefined ? '' : ` (target ${most}: ${figure <= most ? 'met' : 'MISSED'})`;
  console.log(`${what}: ${Number(figure.toFixed(3))}${verdict}`);
}
