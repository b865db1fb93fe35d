import { findCondition } from '../model/kube/objects.js';
import { describeProblems } from '../model/api/problems.js';
import { parsePool } from '../model/api/schema/pool.js';
import type { Pool } from '../model/api/pool.js';
import { parseReference } from '../model/image/reference.js';
import type { PoolResource } from '../starter/pool-resources.js';

type Pools = ReadonlyMap<string, PoolResource>;

/** A pool's valid spec, and the state of the pools that it depends on. */
export interface ValidPool {
  pool: Pool;
  /** The fleet that chose its image. */
  fleet?: string;
  /** The pools before it, directly or not, that are not Ready. */
  heldBy: string[];
  /** The nearest dependency with the same tag. Its digest is used, so both pools get one image if the tag moves. */
  digestSource?: PoolResource;
}

/** Validates a resource, its `dependsOn` included. */
export function validatePool(
  resource: PoolResource,
  pools: Pools,
): ValidPool | { problem: string; awaitsFleet?: string } {
  const parsed = parsePool(resource);
  if (!parsed.ok) return { problem: describeProblems(parsed.problems), awaitsFleet: parsed.awaitsFleet };
  const { pool, fleet } = parsed;
  const unknown = pool.spec.dependsOn.find((name) => !pools.has(name));
  if (unknown) return { problem: `spec.dependsOn: there is no BootcNodePool ${unknown}.` };

  const ancestors = ancestorsOf(pool, pools);
  const cycle = ancestors.get(pool.metadata.name)?.path;
  if (cycle) return { problem: `spec.dependsOn: these pools wait for each other: ${cycle.join(', ')}.` };
  const { ref } = pool.spec.image;
  const digestSource = isTag(ref) ? [...ancestors.values()].find((each) => each.ref === ref)?.resource : undefined;
  const heldBy = [...ancestors].flatMap(([name, each]) => (isReady(each.resource) ? [] : [name]));
  return { pool, fleet, heldBy: heldBy.sort(), digestSource };
}

export function isTag(ref: string): boolean {
  return parseReference(ref).digest === undefined;
}

interface Ancestor {
  resource?: PoolResource;
  ref?: string;
  /** How it is reached, from the pool itself. */
  path: string[];
}

/** Nearest first. A pool in a cycle is its own ancestor. */
function ancestorsOf({ metadata, spec }: Pool, pools: Pools): Map<string, Ancestor> {
  const found = new Map<string, Ancestor>();
  const queue = spec.dependsOn.map((name) => ({ name, path: [metadata.name] }));
  for (const { name, path } of queue) {
    if (found.has(name)) continue;
    const resource = pools.get(name);
    const parsed = parsePool(resource);
    const its = parsed.ok ? parsed.pool.spec : undefined;
    found.set(name, { resource, ref: its?.image.ref, path });
    for (const next of its?.dependsOn ?? []) queue.push({ name: next, path: [...path, name] });
  }
  return found;
}

/** A Ready condition from an earlier generation does not count. */
function isReady(resource: PoolResource | undefined): boolean {
  const ready = findCondition(resource?.status?.conditions, 'Ready');
  return ready?.status === 'True' && ready.observedGeneration === resource?.metadata.generation;
}
