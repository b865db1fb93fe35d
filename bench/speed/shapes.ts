import pLimit from 'p-limit';
import { POD_ANNOTATIONS } from '../../sandbox/fleet.js';
import { createDeployment, createNamespace, createPinnedStatefulSet } from '../../sandbox/workloads.js';
import { LABELS, POOL, type BenchCluster } from './cluster.js';

export const NODES = 30;
export const SLOTS = 6;
export const TIMINGS = { rebootMs: 5_000, shutdownMs: 0, podStartMs: 1_000, podStopMs: 500 };

const PODS_CREATED_AT_ONCE = 600;
const PODS_A_NAMESPACE = 200;
const DATABASES = 6;
const DATABASE_START_MS = 10_000;
const SLOT_MS = TIMINGS.podStopMs + TIMINGS.rebootMs;
const REPLICAS = NODES / DATABASES;
const placed = { namespace: POOL, nodeSelector: LABELS, budget: { maxUnavailable: 1 } };

export interface Shape {
  name: string;
  pods: number;
  floorSeconds: number;
  /** The most that ours may take, as a multiple of each. */
  target: { floor: number; baseline?: number };
  create(cluster: BenchCluster): Promise<unknown>;
}

export async function createDeployments(
  { sandbox: { kube } }: BenchCluster,
  count: number,
  replicas: number,
  budget = placed.budget,
): Promise<void> {
  const limit = pLimit(Math.ceil(PODS_CREATED_AT_ONCE / replicas));
  const create = (_: unknown, index: number): Promise<unknown> =>
    limit(async () => {
      // The controllers go through a whole namespace for each change in it.
      const namespace = `${POOL}-${Math.floor((index * replicas) / PODS_A_NAMESPACE)}`;
      await createNamespace(kube, namespace);
      return createDeployment(kube, { ...placed, namespace, name: `app-${index}`, replicas, budget });
    });
  await Promise.all(Array.from({ length: count }, create));
}

function deployments(count: number, replicas: number, target: Shape['target']): Shape {
  return {
    name: `${count} Deployments of ${replicas} replicas`,
    pods: count * replicas,
    floorSeconds: ((NODES / SLOTS) * SLOT_MS) / 1000,
    target,
    create: (cluster) => createDeployments(cluster, count, replicas),
  };
}

const databases: Shape = {
  name: `${DATABASES} databases, each pinned to ${REPLICAS} nodes`,
  pods: NODES,
  // A database's nodes go one after another, and each but the last must wait for its replica to be ready again.
  floorSeconds: (REPLICAS * SLOT_MS + (REPLICAS - 1) * DATABASE_START_MS) / 1000,
  target: { floor: 1.3 },
  create: ({ sandbox: { kube }, names }) =>
    Promise.all(
      Array.from({ length: DATABASES }, (_, index) =>
        createPinnedStatefulSet(kube, {
          ...placed,
          name: `db-${index}`,
          nodes: names.slice(index * REPLICAS, (index + 1) * REPLICAS),
          annotations: { [POD_ANNOTATIONS.startMs]: `${DATABASE_START_MS}` },
        }),
      ),
    ),
};

export const SHAPES: Shape[] = [
  deployments(15, 10, { floor: 1.3, baseline: 0.6 }),
  deployments(30, 3, { floor: 1.2, baseline: 0.75 }),
  databases,
];
