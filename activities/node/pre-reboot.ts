import { randomUUID } from 'node:crypto';
import { tryHook, type HookWait } from '../../adapters/hook-call.js';
import type { ClusterView } from '../../model/kube/cluster.js';
import type { Job, Outcome } from '../../model/node/activities.js';
import { giveWayAfterMs, waitingBefore } from '../../model/node/give-way.js';
import { isTakenOut } from '../../model/node/predicates.js';
import type { Services } from '../services.js';
import { nodeHookCall, paced } from './hook.js';
import { done, failed, watchNode } from './watch.js';

/** A yes is good for a minute. The rest is for the write of the permission, and for the workers' clocks. */
const VALID_MS = 50_000;
const MAX_NODES_OUT = 1_000;

/** Asks all `pre-reboot` hooks at once, until they all say yes in the same asking. */
export function askToReboot(services: Services, job: Job): Promise<Outcome<{ validUntilMs: number }>> {
  const { kube, cache } = services;
  const { name, rollout } = job.node;
  const hooks = job.settings.hooks.filter(({ type }) => type === 'pre-reboot');
  return watchNode<{ validUntilMs: number }, { giveWayAtMs?: number }>(services, job, ({ attempt }) => {
    let validUntilMs = 0;
    const ask = paced(async (): Promise<HookWait | undefined> => {
      // Of two nodes that ask at the same moment, at least one must be told of the other.
      await Promise.all([cache.nodes.syncWithEtcd(), attempt.fence()]);
      const details = { image: job.target.image, nodesOut: nodesOut(cache.view(), name) };
      validUntilMs = Date.now() + VALID_MS;
      const waits = await Promise.all(
        hooks.map((hook) => tryHook(kube, nodeHookCall(job, hook, randomUUID(), details), attempt.signal)),
      );
      return waits.find((wait) => wait?.cause.reason === 'HookFailed') ?? waits.find(Boolean);
    });
    return async () => {
      const wait = await ask();
      if (!wait) return done({ validUntilMs });
      attempt.memory.giveWayAtMs ??= Date.now() + giveWayAfterMs(cache.view(), rollout.pool);
      const other = Date.now() > attempt.memory.giveWayAtMs && waitingBefore(cache.view(), name);
      if (!other) return wait;
      const message = `It gave way to ${other}, which also waits to reboot and may be why a hook says no. ${wait.cause.message}`;
      return failed({ reason: 'DrainDeadlock', message });
    };
  });
}

function nodesOut({ nodes, bootcNodes }: ClusterView, own: string): string[] {
  const taken = nodes.filter((node) => isTakenOut(node, bootcNodes.get(node.name)));
  const names = new Set([...taken, ...nodes.filter(({ ready }) => !ready)].map(({ name }) => name));
  names.delete(own);
  return [...names].slice(0, MAX_NODES_OUT).sort();
}
