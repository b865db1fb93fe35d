import { NODE_WORKFLOW, nodeWorkflowId } from '../../model/api/names.js';
import { Attempt } from '../attempt.js';
import { describeIfAny } from '../open-rollouts.js';
import type { Services } from '../services.js';

const CHECK_MS = 5_000;
/** The list has the children of every pool, and each pool reads it, so a long one is read more seldom. */
const CHECK_MS_A_CHILD = 10;
/** Up to this many are asked about one by one. For more, a list of the running ones comes first. */
const FEW = 20;

/**
 * A run hears of its own children's ends, but not of those that an earlier run started. This returns the nodes among
 * those whose workflows have closed without completing, as soon as there are any.
 */
export function watchChildren({ temporal }: Services, nodes: string[]): Promise<string[]> {
  return Attempt.run({ temporal, memory: undefined, isUrgent: false }, async (attempt) => {
    const watched = new Set(nodes);
    for (;;) {
      const running = new Set<string>();
      if (watched.size > FEW) {
        const query = `WorkflowType = '${NODE_WORKFLOW}' AND ExecutionStatus = 'Running'`;
        for await (const { workflowId } of temporal.workflow.list({ query, pageSize: 1000 })) running.add(workflowId);
      }
      const lost: string[] = [];
      for (const node of [...watched].filter((name) => !running.has(nodeWorkflowId(name)))) {
        const status = (await describeIfAny(temporal, nodeWorkflowId(node)))?.status.name;
        // One that completed has sent its last report.
        if (status === 'COMPLETED') watched.delete(node);
        else if (status !== 'RUNNING') lost.push(node);
      }
      if (lost.length > 0) return lost;
      await attempt.sleep(Math.max(CHECK_MS, running.size * CHECK_MS_A_CHILD));
    }
  });
}
