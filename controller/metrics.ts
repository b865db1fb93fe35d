import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';
import type { PoolResource } from '../starter/pool-resources.js';

/** A rollout's own metrics are the worker's. These cover what goes wrong while no rollout is open. */
export function createMetrics(pools: () => PoolResource[]): { registry: Registry; countError: (pool: string) => void } {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  new Gauge({
    name: 'bootc_rollout_pool_condition',
    help: 'Whether a condition of a BootcNodePool is True.',
    labelNames: ['pool', 'type', 'reason'],
    registers: [registry],
    collect() {
      this.reset();
      for (const { metadata, status } of pools()) {
        for (const { type, reason = '', status: holds } of status?.conditions ?? []) {
          this.set({ pool: metadata.name, type, reason }, Number(holds === 'True'));
        }
      }
    },
  });
  const errors = new Counter({
    name: 'bootc_rollout_controller_errors_total',
    help: 'Passes over a pool that met an error.',
    labelNames: ['pool'],
    registers: [registry],
  });
  return { registry, countError: (pool) => errors.inc({ pool }) };
}
