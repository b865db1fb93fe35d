import { randomUUID } from 'node:crypto';
import { tryHook } from '../adapters/hook-call.js';
import type { KubeClient } from '../adapters/kube/client.js';
import { ignoreStatus } from '../adapters/kube/errors.js';
import { paths } from '../adapters/kube/paths.js';
import { connectToTemporal } from '../adapters/temporal.js';
import { poolOf } from '../model/api/bootc-node.js';
import { poolWorkflowId } from '../model/api/names.js';
import type { HookSpec, Pool } from '../model/api/pool.js';
import { parsePool } from '../model/api/schema/pool.js';
import type { Machine } from '../model/pool/planner/draft.js';
import { specQuery } from '../workflows/messages.js';

const QUERY_TIMEOUT_MS = 5_000;

/** Calls the `release` hooks of nodes that are released by hand, once each, as far as that can be done from here. */
export class ReleaseHooks {
  private readonly rolloutId = randomUUID();
  private readonly pools = new Map<string, Promise<Pool | undefined>>();

  constructor(private readonly kube: KubeClient) {}

  /** Returns a sentence for each hook that was not called, or did not pass. */
  async call({ name, node, bootc }: Machine, dryRun: boolean): Promise<string[]> {
    const pool = bootc && poolOf(bootc);
    const hooks = pool === undefined ? undefined : await this.hooksOf(pool);
    if (pool === undefined || !hooks) return ["Its pool's spec was not found, so no release hook is called."];
    if (dryRun) return hooks.map((hook) => `The release hook ${hook.name} would be called.`);
    const problems: string[] = [];
    for (const hook of hooks) {
      const wait = await tryHook(this.kube, {
        rollout: { pool, id: this.rolloutId, clusterUid: '' },
        hook,
        occasion: name,
        phase: 'nodeReleased',
        node: { name, uid: node.uid },
        isLast: true,
        details: { image: bootc?.spec.desiredImage, nodes: [name], nodeCount: 1, outcome: 'Restored' },
      });
      if (wait) problems.push(wait.cause.message);
    }
    return problems;
  }

  private async hooksOf(pool: string): Promise<HookSpec[] | undefined> {
    if (!this.pools.has(pool)) this.pools.set(pool, this.readPool(pool));
    return (await this.pools.get(pool))?.spec.rollout.hooks.filter(({ type }) => type === 'release');
  }

  /** From its resource, or else from its last rollout. This command is for when Temporal is lost, so that may fail. */
  private async readPool(pool: string): Promise<Pool | undefined> {
    const parsed = parsePool(await this.kube.get(paths.pools(pool)).catch(ignoreStatus(403, 404)));
    if (parsed.ok) return parsed.pool;
    const temporal = await connectToTemporal().catch(() => undefined);
    const ask = (): Promise<{ pool: Pool }> | undefined =>
      temporal?.workflow.getHandle(poolWorkflowId(pool)).query(specQuery);
    const brief = await temporal?.withDeadline(Date.now() + QUERY_TIMEOUT_MS, async () => ask()).catch(() => undefined);
    await temporal?.connection.close();
    return brief?.pool;
  }
}
