/** Finds out what each pool's nodes are meant to run. */
import { poolOf } from '../model/api/bootc-node.js';
import { digestsOf } from '../model/image/image.js';
import { findCondition, isTrue } from '../model/kube/objects.js';
import type { Machine } from '../model/pool/planner/draft.js';
import type { PoolTarget } from '../model/status/inventory.js';
import { specQuery } from '../workflows/messages.js';
import { expectedStateOf } from './differences.js';
import type { Gateway } from './gateway.js';
import { lastWithImage } from './past-rollouts.js';
import { rejectedTargetOf, type PoolResource } from './pool-resources.js';
import { executionOf, findRollout, isPoolName, type RolloutRecord } from './runs.js';

export function resourceTargets(resources: readonly PoolResource[]): Map<string, PoolTarget> {
  return new Map(resources.map((resource) => [resource.metadata.name, targetOf(resource)]));
}

function targetOf(resource: PoolResource): PoolTarget {
  const { conditions, memory } = resource.status ?? {};
  const [image, approved] = [memory?.resolved?.image, memory?.approvedImages?.[0]];
  const rejected = rejectedTargetOf(resource);
  return {
    wanted: image && !rejected ? digestsOf(image) : undefined,
    rejected: rejected && digestsOf(rejected),
    approved: approved && digestsOf(approved),
    isRolling: isTrue(conditions, 'Reconciling') || findCondition(conditions, 'Stalled')?.reason === 'RolloutHalted',
  };
}

/** The pools that own nodes and have no resource. Only Temporal knows their images. */
export function filePoolsAmong(machines: readonly Machine[], resources: readonly PoolResource[]): string[] {
  const pools = new Set(machines.flatMap(({ bootc }) => (bootc && poolOf(bootc)) ?? []));
  for (const { metadata } of resources) pools.delete(metadata.name);
  return [...pools].filter(isPoolName);
}

export class FilePoolTargets {
  /** Asking about a closed rollout may have a worker replay it, and the answer never changes. */
  private readonly closed = new Map<string, { runId: string; target: PoolTarget }>();

  constructor(private readonly gateway: Gateway) {}

  async read(pools: readonly string[]): Promise<Map<string, PoolTarget>> {
    return new Map(await Promise.all(pools.map(async (pool) => [pool, await this.readOne(pool)] as const)));
  }

  private async readOne(pool: string): Promise<PoolTarget> {
    const record = await findRollout(this.gateway, pool);
    if (!record) return {};
    if (record.state === 'Running') {
      const { image, isRollback } = await this.gateway.query(executionOf(record), specQuery);
      return { ...(image ? targetFor(digestsOf(image), isRollback) : await this.lastTarget(record)), isRolling: true };
    }
    const known = this.closed.get(pool);
    const target = known?.runId === record.runId ? known.target : await this.lastTarget(record);
    this.closed.set(pool, { runId: record.runId, target });
    return target;
  }

  /** The memo needs no worker, but does not say whether an aborted rollout was a rollback. */
  private async lastTarget({ pool, outcome }: RolloutRecord): Promise<PoolTarget> {
    if (outcome?.digests && outcome.phase !== 'Aborted') {
      return targetFor(outcome.digests, outcome.phase === 'RolledBack');
    }
    const past = await lastWithImage(this.gateway, pool);
    const expected = past && expectedStateOf(past);
    return expected ? targetFor(expected.digests, expected.isRollback) : {};
  }
}

function targetFor(digests: readonly string[], isRollback: boolean | undefined): PoolTarget {
  return isRollback ? { rejected: digests } : { wanted: digests };
}
