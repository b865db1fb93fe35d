import { paths } from '../../adapters/kube/paths.js';
import { API_VERSION, BUDGET_KIND } from '../../model/api/names.js';
import { Fleet, nodeNames, type NodeOptions } from '../../sandbox/fleet.js';
import { poolManifest } from '../../sandbox/manifest.js';
import { startRegistry, type PushedImage } from '../../sandbox/registry.js';
import { startSandbox, type Sandbox } from '../../sandbox/sandbox.js';

export const POOL = 'bench';
export const LABELS = { pool: POOL };

/** A fresh sandbox with pools on an old image, and a new image to take them to. */
export interface BenchCluster {
  sandbox: Sandbox;
  fleet: Fleet;
  /** A node's label `pool` names one of these. The first is `POOL`. */
  pools: string[];
  names: string[];
  image: PushedImage;
}

export async function withFreshCluster<Result>(
  nodes: number,
  { poolCount = 1, ...options }: Partial<NodeOptions> & { poolCount?: number },
  work: (cluster: BenchCluster) => Promise<Result>,
): Promise<Result> {
  const [sandbox, registry] = await Promise.all([startSandbox(), startRegistry()]);
  const fleet = new Fleet(sandbox.kube, options);
  try {
    const [old, image] = [await registry.push('acme/os:old'), await registry.push('acme/os:new')];
    const names = nodeNames('node', nodes);
    const pools = Array.from({ length: poolCount }, (_, index) => (index === 0 ? POOL : `${POOL}-${index + 1}`));
    for (const [index, pool] of pools.entries()) {
      const members = names.filter((_, at) => at % poolCount === index);
      await fleet.addNodes({ names: members, image: old.pinned, labels: { pool } });
    }
    return await work({ sandbox, fleet, pools, names, image });
  } finally {
    await fleet.stop();
    await Promise.all([sandbox.stop(), registry.stop()]);
  }
}

export function manifestFor({ image }: BenchCluster, rollout: object, pool = POOL): object {
  return poolManifest(pool, { nodeSelector: { matchLabels: { pool } }, image: { ref: image.ref }, rollout });
}

/** A BootcDisruptionBudget over every node. */
export async function createBudget({ sandbox }: BenchCluster, maxUnavailable: number): Promise<void> {
  const resource = { apiVersion: API_VERSION, kind: BUDGET_KIND, metadata: { name: 'all' }, spec: { maxUnavailable } };
  await sandbox.kube.create(paths.disruptionBudgets(), resource);
}

/** Rollout settings whose only window opens in 12 hours. */
export function closedWindow(): object {
  const start = new Date(Date.now() + 12 * 3_600_000).toISOString().slice(11, 16);
  return { windows: [{ start, length: '1h' }] };
}
