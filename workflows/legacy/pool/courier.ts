import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import {
  ChildWorkflowCancellationType,
  getExternalWorkflowHandle,
  ParentClosePolicy,
  startChild,
} from '@temporalio/workflow';
import { inheritanceOf, ordersFor } from '../ledger/briefing.js';
import { entry, type Child, type Ledger } from '../ledger/ledger.js';
import { loseChild } from '../ledger/reports.js';
import { NODE_WORKFLOW, nodeWorkflowId } from '../../../model/api/names.js';
import type { NodeInput } from '../orders.js';
import { label, watching } from '../activities.js';
import { searchAttributes } from '../../visibility.js';
import { Background } from './background.js';
import type { Inbox } from './inbox.js';

/** Temporal holds the pool's lock for each start and signal, and the pool's next task and its queries wait behind them. */
const DELIVERIES_AT_ONCE = 10;
/** The commands of one workflow task travel in one message, which may have 4 MB. */
const MAX_BYTES_AT_ONCE = 2_000_000;

/** Starts children, brings them their orders, and notices when one is gone. */
export class Courier {
  /** Children with tickets up to this were started by earlier runs. */
  private readonly lastInheritedTicket: number;
  readonly lookout: Background;

  constructor(
    private readonly ledger: Ledger,
    private readonly inbox: Inbox,
  ) {
    this.lastInheritedTicket = ledger.lastTicket;
    this.lookout = new Background(inbox);
  }

  /**
   * Orders are commands, never activities, so a grant cannot land without being recorded. A grant that `mustStop` leaves
   * over goes out with the next plan's dismissal, if there is one.
   */
  async deliver(mustStop: (rounds: number) => boolean): Promise<{ rounds: number; isWhole: boolean }> {
    const children = Object.entries(this.ledger.children).filter(([, child]) => child.retryAtMs === undefined);
    this.watchInherited(children.filter(([, child]) => child.ticket <= this.lastInheritedTicket));
    const due = children.filter(([, child]) => child.delivered < child.sequence);
    const permits = due.filter(([, child]) => child.permit);
    const others = due.filter(([, child]) => !child.permit).sort(([, a], [, b]) => Number(b.slot) - Number(a.slot));
    const queue = [...permits, ...others];
    const deliverNext = (count: number): Promise<unknown> =>
      Promise.all(queue.splice(0, count).map(([name, child]) => this.deliverTo(name, child)));

    // Permits are not paced: they leave with their plan, before a pause or a halt can be applied.
    const [, first] = permits[0] ?? [];
    const fitting = first ? Math.ceil(MAX_BYTES_AT_ONCE / JSON.stringify(ordersFor(this.ledger, first)).length) : 0;
    let rounds = 0;
    while (queue.length > others.length || (queue.length > 0 && (rounds === 0 || !mustStop(rounds)))) {
      await deliverNext(Math.max(DELIVERIES_AT_ONCE, Math.min(fitting, queue.length - others.length)));
      rounds++;
    }
    return { rounds, isWhole: queue.length === 0 };
  }

  private deliverTo(name: string, child: Child): Promise<void> {
    const isNew = child.delivered === 0;
    child.delivered = child.sequence;
    return isNew
      ? this.start(name, child)
      : this.send(name, child).catch(() => this.lose(name, child.ticket, 'closed'));
  }

  private send(name: string, child: Child): Promise<void> {
    return getExternalWorkflowHandle(nodeWorkflowId(name)).signal('orders', ordersFor(this.ledger, child));
  }

  private async start(name: string, child: Child): Promise<void> {
    const { rollout, searchable } = this.ledger;
    const { ticket, uid, target } = child;
    const input: NodeInput = {
      node: { rollout, name, uid },
      orders: ordersFor(this.ledger, child),
      inheritance: inheritanceOf(this.ledger, name, child),
      searchable,
    };
    try {
      const handle = await startChild(NODE_WORKFLOW, {
        workflowId: nodeWorkflowId(name),
        args: [input],
        // It must outlive this run, and restore its node itself if the whole rollout goes.
        parentClosePolicy: ParentClosePolicy.ABANDON,
        cancellationType: ChildWorkflowCancellationType.ABANDON,
        staticSummary: label(`update ${name}`),
        typedSearchAttributes: searchable
          ? searchAttributes({ pool: rollout.pool, node: name, image: target.image })
          : undefined,
      });
      const closed = (): void => this.lose(name, ticket, 'closed');
      handle.result().then(closed, closed);
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      // Orders that are not its own make the other workflow check that its rollout is still there.
      await this.send(name, child).catch(() => undefined);
      this.lose(name, ticket, 'collided');
    }
  }

  private lose(name: string, ticket: number, how: 'closed' | 'collided'): void {
    if (entry(this.ledger.children, name)?.ticket !== ticket) return;
    this.inbox.post((ledger, nowMs) => loseChild(ledger, name, ticket, how, nowMs));
  }

  /** One that only waits for a slot needs no watching: its loss shows when the slot is sent. */
  private watchInherited(inherited: [string, Child][]): void {
    const isNeeded = inherited.some(([, child]) => child.phase !== 'Staged');
    this.lookout.keep(isNeeded ? 'inherited' : undefined, async () => {
      const tickets = new Map(inherited.map(([name, { ticket }]) => [name, ticket]));
      const lost = await watching('watch the children of earlier runs').watchChildren([...tickets.keys()]);
      return (ledger, nowMs) =>
        lost.forEach((name) => loseChild(ledger, name, tickets.get(name) ?? 0, 'closed', nowMs));
    });
  }
}
