import { log } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import { poolWorkflowId, REPORT_SIGNAL } from '../../model/api/names.js';
import type { Report, RolloutRef } from '../../model/node/orders.js';
import { messageOf } from '../../model/text/text.js';
import type { Services } from '../services.js';

const PHASE_REPORT_DELAY_MS = 1_000;
const LONGEST_PHASE_REPORT_DELAY_MS = 30_000;

/**
 * Signals the pool, and says whether its rollout is still open. As a local activity this costs a child one event
 * where a signal command costs five, and a report that is sent twice does no harm.
 */
export async function reportToPool(services: Services, rollout: RolloutRef, report: Report): Promise<boolean> {
  try {
    await services.temporal.workflow.getHandle(poolWorkflowId(rollout.pool)).signal(REPORT_SIGNAL, report);
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
  if (!report.end) return services.rollouts.isOpen(rollout);
  services.telemetry.nodeFinished(report.end.story);
  return true;
}

/** Reports in the background, once the step has lasted. Returns the function that calls it off. */
export function reportSoon({ temporal }: Services, { pool }: RolloutRef, report: Report): () => void {
  const handle = temporal.workflow.getHandle(poolWorkflowId(pool));
  let isWanted = true;
  const sendAfter = (delayMs: number): void => {
    const retry = (error: unknown): void => {
      if (error instanceof WorkflowNotFoundError) return;
      log.warn('The pool was not told of a phase.', { pool, node: report.node, error: messageOf(error) });
      sendAfter(Math.min(delayMs * 2, LONGEST_PHASE_REPORT_DELAY_MS));
    };
    setTimeout(() => isWanted && void handle.signal(REPORT_SIGNAL, report).catch(retry), delayMs);
  };
  sendAfter(PHASE_REPORT_DELAY_MS);
  return () => (isWanted = false);
}

export function rolloutIsOpen({ rollouts }: Services, rollout: RolloutRef): Promise<boolean> {
  return rollouts.isOpen(rollout, 0);
}
