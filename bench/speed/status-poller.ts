/** Asks for a pool's status once a second. It has a thread of its own, because the simulated nodes keep the main one busy. */
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { connectToTemporal, temporalSettings } from '../../adapters/temporal.js';
import { poolWorkflowId } from '../../model/api/names.js';
import type { EnvOverrides } from '../../sandbox/sandbox.js';
import { innermostMessage } from '../../starter/errors.js';

const INTERVAL_MS = 1_000;

export interface StatusSample {
  askedAtMs: number;
  /** Infinite if the query failed. */
  ms: number;
  bytes: number;
  error?: string;
}

export interface StatusPoller {
  samples: StatusSample[];
  start(): void;
  /** Waits for the query in flight, which may be the slowest. */
  stop(): Promise<unknown>;
}

/** Resolves once it is connected, so that its own start does not slow the rollout's. */
export async function connectStatusPoller(env: EnvOverrides, pool: string): Promise<StatusPoller> {
  const thread = new Worker(new URL(import.meta.url), { workerData: { env, pool } });
  await once(thread, 'message');
  const samples: StatusSample[] = [];
  thread.on('message', (sample: StatusSample) => samples.push(sample));
  const exited = once(thread, 'exit');
  const stop = (): Promise<unknown> => (thread.postMessage('stop'), exited);
  return { samples, start: () => thread.postMessage('start'), stop };
}

if (!isMainThread && parentPort) {
  const { env, pool } = workerData as { env: EnvOverrides; pool: string };
  const handle = (await connectToTemporal(temporalSettings(env))).workflow.getHandle(poolWorkflowId(pool));
  parentPort.postMessage('connected');
  let isPolling = false;
  parentPort.on('message', (message) => (isPolling = message === 'start'));
  await once(parentPort, 'message');
  for (await sleep(INTERVAL_MS); isPolling; await sleep(INTERVAL_MS)) {
    const askedAtMs = Date.now();
    // A bare query, with no second try.
    const sample: StatusSample = await handle.query('status').then(
      (status) => ({ askedAtMs, ms: Date.now() - askedAtMs, bytes: JSON.stringify(status).length }),
      (error: Error) => ({ askedAtMs, ms: Infinity, bytes: 0, error: innermostMessage(error) }),
    );
    parentPort.postMessage(sample);
  }
  // This ends the thread alone.
  process.exit();
}
