import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import { getExternalWorkflowHandle, startChild } from '@temporalio/workflow';
import { NODE_TASK_QUEUE, NODE_WORKFLOW, nodeWorkflowId } from '../../model/api/names.js';
import type { NodeInput, Orders } from '../../model/node/orders.js';
import type { Delivery, Effect } from '../../model/pool/effects.js';
import { label } from '../activities.js';
import { ordersSignal } from '../messages.js';
import { searchAttributes } from '../visibility.js';
import type { EventQueue } from './event-queue.js';

/** Temporal holds the pool's lock for each start and signal, and the pool's next task and its queries wait behind them. */
const DELIVERIES_PER_ROUND = 10;
/** The commands of one workflow task travel in one message, which may have 4 MB. */
const MAX_BYTES_PER_ROUND = 2_000_000;

type Queued = Delivery & { orders: Orders };

/** These are not paced, because the next decision could outdate them: a permit by a pause, a takeover by a retry. */
const isUrgent = ({ orders, start }: Queued): boolean => orders.permit !== undefined || start?.takeover !== undefined;

/** Starts children and sends them their orders. Orders are commands, so a grant cannot land without being recorded. */
export class Dispatcher {
  private readonly queued = new Map<string, Queued>();

  constructor(private readonly events: EventQueue) {}

  get isIdle(): boolean {
    return this.queued.size === 0;
  }

  /** Newer orders replace those that have not left, so a grant that is still queued goes out with its dismissal. */
  add({ rolloutId, settings, deliveries }: Extract<Effect, { kind: 'dispatch' }>): void {
    for (const { node, orders, start = this.queued.get(node)?.start } of deliveries)
      this.queued.set(node, { node, start, orders: { ...orders, rolloutId, settings } });
  }

  /** Sends what is urgent, then orders with a slot, then the rest, until `mustStop`. Returns how many rounds that took. */
  async send(mustStop: (rounds: number) => boolean): Promise<number> {
    const rank = (each: Queued): number => (isUrgent(each) ? 0 : each.orders.slot ? 1 : 2);
    const queue = [...this.queued.values()].sort((a, b) => rank(a) - rank(b));
    let rounds = 0;
    for (let first = queue[0]; first; first = queue[0]) {
      const urgent = queue.filter(isUrgent).length;
      if (urgent === 0 && rounds > 0 && mustStop(rounds)) break;
      const fitting = Math.min(urgent, Math.ceil(MAX_BYTES_PER_ROUND / JSON.stringify(first).length));
      await Promise.all(queue.splice(0, Math.max(DELIVERIES_PER_ROUND, fitting)).map((each) => this.deliver(each)));
      rounds++;
    }
    return rounds;
  }

  private async deliver({ node, orders, start }: Queued): Promise<void> {
    this.queued.delete(node);
    const workflowId = nodeWorkflowId(node);
    const lose = (how: 'closed' | 'collided'): void =>
      this.events.push({ kind: 'childLost', node, ticket: orders.ticket, how });
    const signal = (sent: Orders): Promise<void> => getExternalWorkflowHandle(workflowId).signal(ordersSignal, sent);
    if (!start) return signal(orders).catch(() => lose('closed'));

    const { summary, search, ...input } = start;
    try {
      const child = await startChild(NODE_WORKFLOW, {
        workflowId,
        taskQueue: NODE_TASK_QUEUE,
        args: [{ ...input, firstOrders: orders } satisfies NodeInput],
        // It must outlive this run, and restore its node itself if the whole rollout is terminated.
        parentClosePolicy: 'ABANDON',
        cancellationType: 'ABANDON',
        staticSummary: label(summary),
        typedSearchAttributes: search && searchAttributes(search),
      });
      // One that completes has sent its last report.
      child.result().catch(() => lose('closed'));
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      // The other workflow then ends if it is this rollout's, and else checks that its own is still open.
      await signal({ ...orders, supersedes: true }).catch(() => undefined);
      lose('collided');
    }
  }
}
