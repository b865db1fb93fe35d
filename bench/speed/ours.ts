import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, WorkflowHandle } from '@temporalio/client';
import { poolWorkflowId } from '../../model/api/names.js';
import { Referee } from '../../sandbox/referee/referee.js';
import { freePort, LOOPBACK } from '../../sandbox/server.js';
import { waitFor } from '../../sandbox/wait.js';
import { startWorkerProcess } from '../../sandbox/worker-process.js';
import { Rollouts } from '../../starter/index.js';
import { sum } from './figures.js';
import { time, type Timing } from './stopwatch.js';
import { LABELS, manifestFor, POOL, type Track } from './track.js';

const STATUS_INTERVAL_MS = 1_000;
export const MAX_EVENTS_A_NODE = 70;

export interface Usage {
  cpuSeconds: number;
  requests: number;
  peakMegabytes: number;
}

export interface Crew {
  rollouts: Rollouts;
  /** One for each worker, since it started. */
  usage(): Promise<Usage[]>;
}

export async function withWorkers<Result>(
  track: Track,
  count: number,
  work: (crew: Crew) => Promise<Result>,
): Promise<Result> {
  const { env } = track.sandbox;
  const workers = await Promise.all(
    Array.from({ length: count }, async () => {
      const port = await freePort();
      return { port, worker: await startWorkerProcess({ ...env, LOG_LEVEL: 'info' }, ['--health-port', `${port}`]) };
    }),
  );
  const rollouts = await Rollouts.connect({ env, kubeconfig: track.sandbox.kubeconfig });
  try {
    return await work({
      rollouts,
      usage: () => Promise.all(workers.map(({ port, worker }) => usageOf(worker.pid, port))),
    });
  } finally {
    await Promise.all([rollouts.close(), ...workers.map(({ worker }) => worker.kill())]);
  }
}

async function usageOf(pid: number, port: number): Promise<Usage> {
  const metrics = await (await fetch(`http://${LOOPBACK}:${port}/metrics`)).text();
  const total = (name: string): number =>
    sum(metrics.split('\n').flatMap((line) => (line.startsWith(name) ? [Number(line.split(' ').at(-1))] : [])));
  const peakKilobytes = /VmHWM:\s*(\d+)/.exec(await readFile(`/proc/${pid}/status`, 'utf8'))?.[1];
  return {
    cpuSeconds: total('process_cpu_seconds_total'),
    requests: total('bootc_rollout_kube_requests_total'),
    peakMegabytes: (Number(peakKilobytes) * 1024) / 1e6,
  };
}

export interface Measured extends Timing {
  usage: Usage[];
  /** In the pool's and the nodes' histories together. */
  events: number;
  longestHistory: number;
  largestPayloadBytes: number;
  statuses: Answer[];
}

interface Answer {
  /** Infinite if the query failed. */
  ms: number;
  bytes: number;
}

/** One bare query at a time, with no second try. */
async function keepAsking(handle: WorkflowHandle, signal: AbortSignal): Promise<Answer[]> {
  const answers: Answer[] = [];
  while (await sleep(STATUS_INTERVAL_MS, true, { signal }).catch(() => false)) {
    const askedAtMs = Date.now();
    const status = await handle.query('status').catch(() => undefined);
    answers.push({ ms: status ? Date.now() - askedAtMs : Infinity, bytes: JSON.stringify(status ?? '').length });
  }
  return answers;
}

/** Rolls the pool with the default settings, under the referee. */
export function rollOurs(track: Track, slots: number, workers = 1): Promise<Measured> {
  return withWorkers(track, workers, async (crew) => {
    const { rollouts } = crew;
    const referee = await Referee.start(track.sandbox.kube, { nodeSelector: LABELS, maxUnavailable: slots });
    const handle = rollouts.client.workflow.getHandle(poolWorkflowId(POOL));
    const asking = new AbortController();
    try {
      let answers = Promise.resolve<Answer[]>([]);
      const timing = await time(track, slots, async () => {
        await rollouts.start(manifestFor(track, { maxUnavailable: slots }));
        answers = keepAsking(handle, asking.signal);
        await handle.result();
      });
      asking.abort();
      const usage = await crew.usage();
      const [violation] = await referee.violations({ ended: true });
      if (violation) throw new Error(`Rule ${violation.rule} was broken on ${violation.node}: ${violation.message}`);
      return { ...timing, usage, statuses: await answers, ...(await measureHistories(rollouts.client)) };
    } finally {
      asking.abort();
      referee.stop();
    }
  });
}

async function measureHistories(
  client: Client,
): Promise<Pick<Measured, 'events' | 'longestHistory' | 'largestPayloadBytes'>> {
  await waitFor(async () => (await client.workflow.count("ExecutionStatus = 'Running'")).count === 0);
  const result = { events: 0, longestHistory: 0, largestPayloadBytes: 0 };
  for await (const { workflowId, runId, historyLength } of client.workflow.list({ pageSize: 1000 })) {
    result.events += historyLength;
    result.longestHistory = Math.max(result.longestHistory, historyLength);
    // A node's payloads do not grow with the pool, and each is in a report to it.
    if (workflowId !== poolWorkflowId(POOL)) continue;
    const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    result.largestPayloadBytes = Math.max(result.largestPayloadBytes, largestBytesIn(history));
  }
  return result;
}

function largestBytesIn(value: unknown): number {
  if (value instanceof Uint8Array) return value.length;
  if (typeof value !== 'object' || value === null) return 0;
  return Object.values(value).reduce<number>((largest, part) => Math.max(largest, largestBytesIn(part)), 0);
}
