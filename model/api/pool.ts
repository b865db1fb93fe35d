import type { PoolSpec } from './schema/pool.js';
import type { RolloutSpec } from './schema/rollout.js';

/** A pool after validation, with every default filled in. `schema/` defines and describes each field of its spec. */
export interface Pool {
  apiVersion: 'node.bootc.dev/v1alpha1';
  kind: 'BootcNodePool';
  metadata: { name: string };
  spec: PoolSpec;
}

export type { PoolSpec, RolloutSpec };
export type { AnalysisSpec } from './schema/analysis.js';
export type { HookSpec, HookType } from './schema/hook.js';
export type { FreezeSpec, WindowSpec } from './schema/window.js';
export type RebootSpec = NonNullable<PoolSpec['reboot']>;
export type DrainSpec = RolloutSpec['drain'];
export type BatchSpec = RolloutSpec['batches'][number];

/** A count, or a percentage such as `"25%"`. */
export type Amount = number | string;

/** Percentages round up. */
export function amountOf(amount: Amount, total: number): number {
  return typeof amount === 'number' ? amount : Math.ceil((Number.parseInt(amount, 10) * total) / 100);
}
