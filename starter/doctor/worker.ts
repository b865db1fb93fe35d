import { clusterOfWorker } from '../../adapters/worker-identity.js';
import { NODE_TASK_QUEUE, TASK_QUEUE } from '../../model/api/names.js';
import { plural } from '../../model/text/text.js';
import { statusQuery } from '../../workflows/messages.js';
import { hasCode } from '../errors.js';
import type { Gateway } from '../gateway.js';
import { executionOf, latestRollouts } from '../runs.js';
import { failed, ok, type CheckResult } from './finding.js';

/** A poll lasts a minute at most, but Temporal lists a dead worker for five. */
const POLL_MAX_AGE_MS = 120_000;
const START_ONE = 'Start one with `bootc-rollout worker`, or read the log of its pod. Check its TEMPORAL_NAMESPACE.';
const READ_LOG = 'If a worker is running, read its log.';

export async function checkWorker(gateway: Gateway): Promise<CheckResult[]> {
  const pollers = await recentPollers(gateway, TASK_QUEUE);
  if (pollers.length === 0) return [failed(`No worker is polling the task queue ${TASK_QUEUE}.`, START_ONE)];
  // A worker of 0.1.0 names no cluster, and keeps nodes on their pool's queue.
  if (pollers.some(clusterOfWorker) && (await recentPollers(gateway, NODE_TASK_QUEUE)).length === 0) {
    const fix = "Read the worker's log, and check that Temporal lets it poll that queue.";
    return [failed(`No worker is polling the task queue ${NODE_TASK_QUEUE}, so no node can move.`, fix)];
  }
  const polling = `${plural(pollers.length, 'worker')} polled in the last two minutes`;

  // A listed worker may have died since, so an open rollout is queried to prove that one is alive.
  const open = (await latestRollouts(gateway)).find(({ state }) => state === 'Running');
  if (!open) return [ok(`${polling}.`)];
  try {
    await gateway.query(executionOf(open), statusQuery);
    return [ok(`${polling}, and the rollout of ${open.pool} answers.`)];
  } catch (error) {
    if (!hasCode(error, 'NoWorker')) throw error;
    return [failed(`${polling}, but the rollout of ${open.pool} does not answer. ${error.message}`, READ_LOG)];
  }
}

async function recentPollers(gateway: Gateway, taskQueue: string): Promise<string[]> {
  const pollers = await gateway.pollers(taskQueue);
  return pollers.flatMap(({ identity, atMs }) => (atMs > Date.now() - POLL_MAX_AGE_MS ? identity : []));
}
