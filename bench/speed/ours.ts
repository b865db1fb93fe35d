import type { Client } from '@temporalio/client';
import { POOL_WORKFLOW, poolWorkflowId } from '../../model/api/names.js';
import { Recording, Referee } from '../../sandbox/referee/referee.js';
import { waitFor } from '../../sandbox/wait.js';
import { manifestFor, POOL, type BenchCluster } from './cluster.js';
import { startCpuProfile, type CpuProfile } from './cpu.js';
import { totalOf } from './metrics.js';
import { connectStatusPoller, type StatusSample } from './status-poller.js';
import { taskSpansOf, type TaskSpan } from './status-profile.js';
import { time, type Timing } from './timing.js';
import { withWorkers, type Usage } from './workers.js';

export const MAX_EVENTS_A_NODE = 100;
/** A worker asks for a workflow's history when it gets a task of one that has left its cache. */
const HISTORY_READS = /^service_requests\{.*operation="GetWorkflowExecutionHistory".*service_name="frontend"/;

export interface Measured extends Timing {
  usage: Usage[];
  cpu: CpuProfile;
  cacheMisses: number;
  /** In the pools' and the nodes' histories together. */
  events: number;
  longestHistory: number;
  largestPayloadBytes: number;
  /** Of the first pool. */
  statuses: StatusSample[];
  taskSpans: TaskSpan[];
}

/** Rolls every pool at once with the default settings, each with this many slots and under a referee. */
export function rollOurs(cluster: BenchCluster, slots: number, workers = 1): Promise<Measured> {
  const { sandbox, pools } = cluster;
  return withWorkers(cluster, workers, async ({ rollouts, pids, usage }) => {
    const recording = await Recording.start(sandbox.kube);
    const poller = await connectStatusPoller(sandbox.env, POOL);
    try {
      const readCpu = startCpuProfile(sandbox, pids);
      const timing = await time(cluster, slots * pools.length, async () => {
        await Promise.all(pools.map((pool) => rollouts.start(manifestFor(cluster, { maxUnavailable: slots }, pool))));
        poller.start();
        await Promise.all(pools.map((pool) => rollouts.client.workflow.getHandle(poolWorkflowId(pool)).result()));
      });
      const cpu = readCpu();
      await poller.stop();
      const cacheMisses = sandbox.temporal.pid ? await totalOf(sandbox.temporalMetricsUrl, HISTORY_READS) : NaN;
      const measured = { ...timing, cpu, cacheMisses, usage: await usage(), statuses: poller.samples };
      for (const pool of pools) {
        const referee = new Referee(recording, { nodeSelector: { pool }, maxUnavailable: slots });
        const [violation] = await referee.violations({ ended: true });
        if (violation) throw new Error(`Rule ${violation.rule} was broken on ${violation.node}: ${violation.message}`);
      }
      return { ...measured, ...(await measureHistories(rollouts.client)) };
    } finally {
      recording.stop();
      await poller.stop();
    }
  });
}

async function measureHistories(
  client: Client,
): Promise<Pick<Measured, 'events' | 'longestHistory' | 'largestPayloadBytes' | 'taskSpans'>> {
  await waitFor(async () => (await client.workflow.count("ExecutionStatus = 'Running'")).count === 0);
  const result = { events: 0, longestHistory: 0, largestPayloadBytes: 0, taskSpans: [] as TaskSpan[] };
  for await (const { type, workflowId, runId, historyLength } of client.workflow.list({ pageSize: 1000 })) {
    result.events += historyLength;
    result.longestHistory = Math.max(result.longestHistory, historyLength);
    // A node's payloads do not grow with the pool, and each is in a report to it.
    if (type !== POOL_WORKFLOW) continue;
    const history = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    result.largestPayloadBytes = Math.max(result.largestPayloadBytes, largestBytesIn(history));
    if (workflowId === poolWorkflowId(POOL)) result.taskSpans.push(...taskSpansOf(history.events ?? []));
  }
  return result;
}

function largestBytesIn(value: unknown): number {
  if (value instanceof Uint8Array) return value.length;
  if (typeof value !== 'object' || value === null) return 0;
  return Object.values(value).reduce<number>((largest, part) => Math.max(largest, largestBytesIn(part)), 0);
}
