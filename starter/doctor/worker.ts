import { TASK_QUEUE } from '../../model/api/names.js';
import { plural } from '../../model/text/text.js';
import { statusQuery } from '../../workflows/messages.js';
import { hasCode } from '../errors.js';
import type { Gateway } from '../gateway.js';
import { executionOf, latestRollouts } from '../runs.js';
import { failed, ok, type CheckResult } from './finding.js';

/** A poll lasts a minute at most, but Temporal lists a dead worker for five. */
const POLL_MAX_AGE_MS = 120_000;
const FIX = 'Start one with `bootc-rollout worker`, or read the log of its pod. Check its TEMPORAL_NAMESPACE.';

export async function checkWorker(gateway: Gateway): Promise<CheckResult[]> {
  const pollers = (await gateway.pollers()).filter(({ atMs }) => atMs > Date.now() - POLL_MAX_AGE_MS);
  if (pollers.length === 0) return [failed(`No worker is polling the task queue ${TASK_QUEUE}.`, FIX)];
  const polling = `${plural(pollers.length, 'worker')} polled in the last two minutes`;

  // A listed worker may have died since, so an open rollout is queried to prove that one is alive.
  const open = (await latestRollouts(gateway)).find(({ state }) => state === 'Running');
  if (!open) return [ok(`${polling}.`)];
  try {
    await gateway.query(executionOf(open), statusQuery);
    return [ok(`${polling}, and the rollout of ${open.pool} answers.`)];
  } catch (error) {
    if (!hasCode(error, 'NoWorker')) throw error;
    return [failed(`${polling}, but the rollout of ${open.pool} does not answer. ${error.message}`, FIX)];
  }
}
