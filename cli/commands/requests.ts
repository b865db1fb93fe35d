/** The commands that each send one signal and show the rollout's answer. */
import { parseDurationMs } from '../../model/api/duration.js';
import type { Request } from '../../model/api/requests.js';
import { attributionOf, showAnswer, withRollouts, type RequestOptions } from '../session.js';

export function pause(pool: string, options: RequestOptions): Promise<void> {
  return send(pool, { name: 'pause' }, options);
}

export function resume(pool: string, options: RequestOptions): Promise<void> {
  return send(pool, { name: 'resume' }, options);
}

export function skip(pool: string, node: string, options: RequestOptions): Promise<void> {
  return send(pool, { name: 'skipNode', node }, options);
}

export function clearGate(pool: string, gate: string, options: RequestOptions): Promise<void> {
  return send(pool, { name: 'clearGate', gate }, options);
}

export function approve(pool: string, options: RequestOptions & { batch?: number; digest?: string }): Promise<void> {
  return send(pool, { name: 'approve', batch: options.batch, digest: options.digest }, options);
}

export function expedite(pool: string, options: RequestOptions & { until: string }): Promise<void> {
  const aheadMs = parseDurationMs(options.until);
  const until = aheadMs === undefined ? options.until : new Date(Date.now() + aheadMs).toISOString();
  return send(pool, { name: 'expedite', until }, options);
}

async function send(pool: string, request: Request, options: RequestOptions): Promise<void> {
  showAnswer(
    await withRollouts(options, (rollouts) => rollouts.request(pool, { ...request, ...attributionOf(options) })),
  );
}
