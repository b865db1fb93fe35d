import { WorkflowNotFoundError } from '@temporalio/client';
import { poolWorkflowId, REPORT_SIGNAL } from '../../model/api/names.js';
import type { Report, RolloutRef } from '../../model/node/orders.js';
import type { Services } from '../services.js';

const PHASE_REPORT_DELAY_MS = 1_000;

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
export function reportSoon(services: Services, rollout: RolloutRef, report: Report): () => void {
  let isWanted = true;
  const sendLater = (): void => {
    setTimeout(() => {
      if (isWanted) reportToPool(services, rollout, report).catch(sendLater);
    }, PHASE_REPORT_DELAY_MS);
  };
  sendLater();
  return () => (isWanted = false);
}

export function rolloutIsOpen({ rollouts }: Services, rollout: RolloutRef): Promise<boolean> {
  return rollouts.isOpen(rollout, 0);
}
