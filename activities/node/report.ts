import { WorkflowNotFoundError } from '@temporalio/client';
import { poolWorkflowId, REPORT_SIGNAL } from '../../model/api/names.js';
import type { Report, RolloutRef } from '../../model/node/orders.js';
import type { Services } from '../services.js';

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

export function rolloutIsOpen({ rollouts }: Services, rollout: RolloutRef): Promise<boolean> {
  return rollouts.isOpen(rollout, 0);
}
