import { readFile } from 'node:fs/promises';
import { freePort, LOOPBACK } from '../../sandbox/server.js';
import { startWorkerProcess } from '../../sandbox/worker-process.js';
import { Rollouts } from '../../starter/index.js';
import type { BenchCluster } from './cluster.js';
import { totalOf } from './metrics.js';

const AS_IN_IMAGE = { LOG_LEVEL: 'info', MALLOC_ARENA_MAX: '2' };

export interface Usage {
  requests: number;
  peakMegabytes: number;
}

export interface WorkerGroup {
  rollouts: Rollouts;
  pids: number[];
  /** One for each worker, since it started. */
  usage: () => Promise<Usage[]>;
}

export async function withWorkers<Result>(
  cluster: Pick<BenchCluster, 'sandbox'>,
  count: number,
  work: (group: WorkerGroup) => Promise<Result>,
): Promise<Result> {
  const { env } = cluster.sandbox;
  const workers = await Promise.all(
    Array.from({ length: count }, async () => {
      const port = await freePort();
      return { port, worker: await startWorkerProcess({ ...env, ...AS_IN_IMAGE }, ['--health-port', `${port}`]) };
    }),
  );
  const rollouts = await Rollouts.connect({ env, kubeconfig: cluster.sandbox.kubeconfig });
  try {
    return await work({
      rollouts,
      pids: workers.map(({ worker }) => worker.pid),
      usage: () => Promise.all(workers.map(({ port, worker }) => usageOf(worker.pid, port))),
    });
  } finally {
    await Promise.all([rollouts.close(), ...workers.map(({ worker }) => worker.kill())]);
  }
}

async function usageOf(pid: number, port: number): Promise<Usage> {
  const peakKilobytes = /VmHWM:\s*(\d+)/.exec(await readFile(`/proc/${pid}/status`, 'utf8'))?.[1];
  return {
    requests: await totalOf(`http://${LOOPBACK}:${port}/metrics`, /^bootc_rollout_kube_requests_total/),
    peakMegabytes: (Number(peakKilobytes) * 1024) / 1e6,
  };
}
