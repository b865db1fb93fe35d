import pLimit, { type LimitFunction } from 'p-limit';
import { evict, type EvictionResult } from '../../adapters/kube/eviction.js';
import { readNode } from '../../adapters/kube/node-writes.js';
import { nameOf, type BudgetView, type PodView } from '../../model/kube/cluster.js';
import { describeHeldPod } from '../../model/status/budget-message.js';
import { ORDINARY_WAITS } from '../../model/status/ordinary-waits.js';
import { pending, failed, type StepState, type NodeContext } from './watch.js';

/** A webhook that stays down may be one that this drain has evicted, and that needs the node back. */
const WEBHOOK_GRACE_MS = 30_000;
const CORDON_MAX_AGE_MS = 1_500;
const LONGEST_BUDGET_RETRY_MS = 60_000;

/**
 * Evictions that share a budget take turns. The API server makes the loser of a race sleep for half a second, and
 * the drain that has waited longest should win anyway.
 */
const turns = new Map<string, LimitFunction>();

async function inTurn(key: string, work: () => Promise<void>): Promise<void> {
  const turn = turns.get(key) ?? pLimit(1);
  turns.set(key, turn);
  try {
    await turn(work);
  } finally {
    if (turn.activeCount + turn.pendingCount === 0) turns.delete(key);
  }
}

export interface EvictorMemory {
  /** By this call. The count comes with every outcome, and in the details of a cancellation. */
  evictions: number;
  /** Since when evictions have met nothing but a webhook that is down. */
  webhookDownAtMs?: number;
}

interface Try {
  result: EvictionResult;
  atMs: number;
  /** The pod and its budgets as they were just before. */
  circumstances: string;
}

/** Evicts one node's pods, each as soon as it can go. A refusal is tried again when its budget changes, or in time. */
export class Evictor {
  private readonly tries = new Map<string, Try>();
  private readonly inFlight = new Map<string, Promise<void>>();
  private readonly watchedNamespaces = new Set<string>();
  private fault?: { error: unknown };
  private isClosed = false;
  private cordonRead: { atMs: number; isThere: Promise<boolean> };

  constructor(
    private readonly context: NodeContext<EvictorMemory>,
    private readonly pool: string,
    isFirstCall: boolean,
  ) {
    // The cordon is itself an event, so a quiet watch means that this drain is late, or that the watch is silent.
    const isJustCordoned = isFirstCall && !context.services.cache.nodes.isQuiet;
    this.cordonRead = { atMs: isJustCordoned ? Date.now() : 0, isThere: Promise.resolve(true) };
    // Whatever follows the drain, an uncordon for one, must not race an eviction.
    context.attempt.defer(() => {
      this.isClosed = true;
      return Promise.all(this.inFlight.values());
    });
  }

  /** Starts the evictions that are worth a try now, and says what the drain is waiting for. */
  push(leaving: readonly PodView[]): StepState<never> {
    if (this.fault) throw this.fault.error;
    const pods = leaving.toSorted((a, b) => nameOf(a).localeCompare(nameOf(b)));
    const isWebhookLost = Date.now() - (this.context.attempt.memory.webhookDownAtMs ?? Infinity) > WEBHOOK_GRACE_MS;
    const staying = pods.filter(({ deletionMs }) => deletionMs === undefined);
    for (const pod of staying) {
      const result = this.tries.get(pod.uid)?.result;
      if (result?.kind === 'denied' || (result?.kind === 'later' && result.isWebhookDown && isWebhookLost)) {
        const reason = result.kind === 'denied' ? 'DrainRefused' : 'EvictionRefused';
        return failed({ reason, message: `Pod ${nameOf(pod)} may not be evicted: ${result.message}` });
      }
    }
    for (const pod of staying) if (!this.inFlight.has(pod.uid) && this.isWorthTrying(pod)) this.launch(pod);
    return this.explain(pods);
  }

  private budgetsOf(pod: PodView): BudgetView[] {
    return this.context.services.cache.budgetsOf(pod);
  }

  private circumstancesOf(pod: PodView): string {
    return [
      pod.ready,
      pod.pending,
      pod.finished,
      ...this.budgetsOf(pod).map((budget) => budget.resourceVersion),
    ].join();
  }

  private isWorthTrying(pod: PodView): boolean {
    const last = this.tries.get(pod.uid);
    if (!last) return true;
    if ('afterMs' in last.result && Date.now() >= last.atMs + last.result.afterMs) return true;
    if (last.result.kind !== 'budget' || last.circumstances === this.circumstancesOf(pod)) return false;
    // A pod that is not Ready may go even when the budget allows nothing.
    return !pod.ready || this.budgetsOf(pod).every((budget) => budget.disruptionsAllowed > 0);
  }

  private launch(pod: PodView): void {
    const { attempt, services } = this.context;
    if (!this.watchedNamespaces.has(pod.namespace)) {
      this.watchedNamespaces.add(pod.namespace);
      attempt.defer(services.cache.subscribe(`budgets/${pod.namespace}`, attempt.wake));
    }
    const [budget] = this.budgetsOf(pod);
    const eviction = inTurn(budget ? nameOf(budget) : pod.uid, () => this.tryToEvict(pod))
      .catch((error: unknown) => void (this.fault = { error }))
      .finally(() => {
        this.inFlight.delete(pod.uid);
        attempt.wake();
      });
    this.inFlight.set(pod.uid, eviction);
  }

  private async tryToEvict(pod: PodView): Promise<void> {
    const { attempt, services } = this.context;
    // The pod or its budget may have changed while it waited for its turn.
    if (this.isClosed || !this.isWorthTrying(pod)) return;
    await attempt.sharedFence();
    if (!(await this.isStillCordoned())) return;
    const circumstances = this.circumstancesOf(pod);
    const result = await evict(services.kube, pod);
    if (result.kind === 'accepted') attempt.memory.evictions++;
    if (result.kind === 'later' && result.isWebhookDown) attempt.memory.webhookDownAtMs ??= Date.now();
    else delete attempt.memory.webhookDownAtMs;
    if (result.kind === 'budget') {
      services.telemetry.evictionBlocked(this.pool);
      result.afterMs = attempt.pauseMs(result.afterMs, LONGEST_BUDGET_RETRY_MS);
    }
    this.tries.set(pod.uid, { result, circumstances, atMs: Date.now() });
  }

  /** A watch can go silent, and would then hide an uncordon or a new Node of the same name. */
  private async isStillCordoned(): Promise<boolean> {
    const { services, observed } = this.context;
    if (Date.now() - this.cordonRead.atMs > CORDON_MAX_AGE_MS) {
      const { name, uid } = observed.node;
      const isThere = readNode(services.kube, name).then(
        (node) => node?.uid === uid && node.ours.cordon,
        () => false,
      );
      this.cordonRead = { atMs: Date.now(), isThere };
    }
    // The watch may know better than a read from a moment ago.
    if ((await this.cordonRead.isThere) && observed.latestNode.ours.cordon) return true;
    // The drain's next look then finds out why.
    this.cordonRead.atMs = 0;
    observed.distrust();
    return false;
  }

  private explain(pods: readonly PodView[]): StepState<never> {
    const nowMs = Date.now();
    const refusals = pods.flatMap((pod) => {
      const last = pod.deletionMs === undefined ? this.tries.get(pod.uid) : undefined;
      return last ? [{ pod, ...last }] : [];
    });
    const retriesAtMs = refusals.flatMap(({ result, atMs }) => ('afterMs' in result ? [atMs + result.afterMs] : []));
    const options = { recheckMs: Math.min(...retriesAtMs.filter((atMs) => atMs > nowMs).map((atMs) => atMs - nowMs)) };
    for (const { pod, result } of refusals) {
      if (result.kind === 'budget') {
        const message = describeHeldPod(pod, this.budgetsOf(pod), result.message);
        // No wait ends that, and loosening a budget does not either.
        const overlap = this.budgetsOf(pod).length > 1;
        return pending({ reason: overlap ? 'EvictionRefused' : 'DisruptionBudget', message }, options);
      }
      if (result.kind === 'later') {
        const message = `Pod ${nameOf(pod)} cannot be evicted yet. ${result.message}`;
        return pending({ reason: 'EvictionRefused', message }, options);
      }
    }
    const overdue = pods.find(({ deletionMs = Infinity }) => deletionMs < nowMs);
    if (!overdue) return pending(ORDINARY_WAITS.Draining, options);
    const message = `Pod ${nameOf(overdue)} is past its grace period. Look for a finalizer or a dead kubelet.`;
    return pending({ reason: 'PodTerminating', message }, options);
  }
}
