import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  condition,
  patched,
  setHandler,
  upsertSearchAttributes,
} from '@temporalio/workflow';
import type { NodeActivities, Outcome } from '../model/node/activities.js';
import { runLifecycle } from '../model/node/lifecycle.js';
import type { Ending, NodeInput, Report } from '../model/node/orders.js';
import type { NodeRuntime } from '../model/node/run.js';
import { NodeSteps } from '../model/node/steps.js';
import { nodeDetails } from '../model/status/details.js';
import type { NodePhase, NodeWorkflowStatus } from '../model/status/status.js';
import { activities, localActivities } from './activities.js';
import { nodeStatusQuery, ordersSignal } from './messages.js';
import * as legacy from './legacy/index.js';
import { setResetHandler } from './resets.js';
import { searchAttributes, showDetails } from './visibility.js';

/** How long a node waits for orders before it asks whether its pool's workflow is still open. Each wait doubles. */
const POOL_CHECKS = {
  slot: { summary: 'wait for a slot', firstMs: 600_000, longestMs: 86_400_000 },
  permit: { summary: 'wait for permission', firstMs: 10_000, longestMs: 3_600_000 },
};

/** Runs one node's lifecycle. It outlives the run of the pool's workflow that started it. */
export async function nodeRollout(input: NodeInput | legacy.NodeInput): Promise<Ending> {
  if (!('firstOrders' in input)) return legacy.nodeRollout(input);
  const runtime = new TemporalRuntime(input);
  const node = new NodeSteps(input, runtime);
  setHandler(nodeStatusQuery, () => node.status);
  setHandler(ordersSignal, (orders) => {
    // Another rollout wants this node, so ours may have been terminated.
    if (!node.receive(orders)) runtime.shouldCheckPool = true;
  });
  const scope = CancellationScope.current();
  scope.cancelRequested.catch(() => node.stop());

  const lifecycle = CancellationScope.nonCancellable(() => runLifecycle(node, input.takeover));
  const ending = await Promise.race([lifecycle, failOnReset()]);
  if (scope.consideredCancelled) await scope.cancelRequested;
  return ending;
}

/** A reset run may have forgotten a reboot. The pool starts a successor, which finds out from the node. */
function failOnReset(): Promise<never> {
  const message = 'This workflow was reset, so its pool replaces it.';
  return new Promise((_, reject) => setResetHandler(() => reject(ApplicationFailure.nonRetryable(message, 'Reset'))));
}

class TemporalRuntime implements NodeRuntime {
  shouldCheckPool = false;
  readonly patched = patched;

  constructor(private readonly input: NodeInput) {}

  now(): number {
    return Date.now();
  }

  async call<Result>(
    summary: string,
    start: (activities: NodeActivities) => Promise<Outcome<Result>>,
    mustStop: () => boolean,
  ): Promise<Outcome<Result> | { kind: 'cancelled'; evictions?: number }> {
    const scope = new CancellationScope();
    let isOver = false;
    const activity = scope.run(() => start(activities('write', summary)));
    void activity.catch(() => undefined).then(() => (isOver = true));
    await condition(() => isOver || mustStop());
    if (isOver) return activity;
    scope.cancel();
    // It ends as cancelled, with what it had done in the details, or as timed out if its worker has died.
    return activity.catch((error: unknown) => {
      const cause = error instanceof ActivityFailure ? error.cause : undefined;
      const [details] = cause instanceof CancelledFailure ? cause.details : [];
      return { ...(details as { evictions?: number }), kind: 'cancelled' };
    });
  }

  async awaitOrders(what: 'slot' | 'permit', haveCome: () => boolean): Promise<boolean> {
    const { summary, firstMs, longestMs } = POOL_CHECKS[what];
    const shouldWake = (): boolean => haveCome() || this.shouldCheckPool;
    for (let ms = firstMs; ; ms = Math.min(ms * 2, longestMs)) {
      if (!shouldWake()) await condition(shouldWake, ms, { summary });
      if (haveCome()) return true;
      this.shouldCheckPool = false;
      if (!(await localActivities('is the pool still there?').rolloutIsOpen(this.input.node.rollout))) return false;
    }
  }

  report(report: Report): Promise<boolean> {
    const summary = `tell the pool: ${report.end?.ending.kind ?? report.phase}`;
    return localActivities(summary).reportToPool(this.input.node.rollout, report);
  }

  show(status: NodeWorkflowStatus, phaseBefore: NodePhase): void {
    showDetails(() => nodeDetails(status));
    const isFailed = status.phase === 'Failed';
    // Each change costs an event, so a node shows only the phase that people search for.
    if (this.input.searchable && isFailed !== (phaseBefore === 'Failed'))
      upsertSearchAttributes(searchAttributes({ phase: isFailed ? 'Failed' : null }));
  }
}
