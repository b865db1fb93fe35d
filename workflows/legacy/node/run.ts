import { CancellationScope, condition, upsertSearchAttributes } from '@temporalio/workflow';
import { nodeDetails } from '../../../model/status/details.js';
import { SEARCH_ATTRIBUTES } from '../../../model/api/names.js';
import { ORDINARY_WAITS } from '../../../model/status/ordinary-waits.js';
import {
  answers,
  type Dismissal,
  type Ending,
  type NodeInput,
  type NodeRef,
  type NodeSettings,
  type Orders,
  type Report,
  type Target,
} from '../orders.js';
import {
  timestamp,
  waitFor,
  type Cause,
  type NodePhase,
  type NodeStory,
  type Reason,
} from '../../../model/status/status.js';
import { locally, type Job, type Outcome } from '../activities.js';
import { showDetails } from '../../visibility.js';

const MAX_PHASES_KEPT = 50;
const MAX_FALSE_STARTS = 5;
/** News comes later and later, so that a node that is stuck for weeks does not fill its history. */
const PROMPT_NEWS = 10;
const LONGEST_NEWS_DELAY_MS = 3_600_000;
/** How long a node waits for orders before it asks whether its pool is still there. Each wait doubles. */
const SLOT_HOLDER_PATIENCE_MS = { first: 10_000, longest: 3_600_000 };
const BYSTANDER_PATIENCE_MS = { first: 600_000, longest: 86_400_000 };

/** Thrown to leave the straight path. */
export class Detour extends Error {
  constructor(readonly to: { kind: 'restart' | 'dismissed' | 'gone' } | { kind: 'setback'; cause: Cause }) {
    super(to.kind);
  }
}

/** The node before a reboot that it has not been seen well after. */
interface Unproven {
  bootId: string;
  daemonSets?: Record<string, string>;
  /** Its after-reboot checks have passed, and only its hooks remain. */
  isChecked?: true;
  /** The reboot before that one, if it was not seen well in between. */
  earlier?: Unproven;
}

export interface StepOptions {
  timeout?: { reason: Reason; seconds: (settings: NodeSettings) => number; what: string };
  newsAfterMs: number;
  /** `through`: only a skip or a new goal stops it, because a reboot may be under way. `always`: nothing does. */
  persists?: 'through' | 'always';
  /** A step that persists keeps the settings that it began with, unless this says that they will no longer do. */
  isOutdated?: (before: NodeSettings, now: NodeSettings) => boolean;
}

/** A node workflow's state, and its side of the talk with the pool. */
export class NodeRun {
  readonly ref: NodeRef;
  orders: Orders;
  /** The goal that the current pass works towards. */
  target: Target;
  private goal: number;
  /** Set from the permission until the node is seen well. */
  unproven?: Unproven;
  /** A permission may be written, and may yet be acted on. */
  permitStands = false;
  hasRebooted = false;
  isReleased = false;
  /** Kept through retries, until the node is well. */
  failure?: Cause;
  readonly story: NodeStory;
  private readonly searchable: boolean;
  private ownDismissal?: Dismissal;
  private isNudged = false;
  private reports = 0;
  private newsCount = 0;
  private falseStarts = 0;
  /** What the pool takes this node's state to be. Only a difference is worth a report. */
  private assumed: { phase: NodePhase; unproven: boolean };

  constructor({ node, orders, inheritance, searchable }: NodeInput) {
    this.ref = node;
    this.orders = orders;
    this.target = orders.target;
    this.goal = orders.goal;
    this.searchable = searchable;
    this.assumed = { phase: orders.permit ? 'Rebooting' : 'Staging', unproven: inheritance !== undefined };
    const wait = waitFor(ORDINARY_WAITS.Staging, Date.now());
    const phases = [{ phase: 'Staging' as const, at: wait.since }];
    this.story = {
      name: node.name,
      pool: node.rollout.pool,
      phase: 'Staging',
      wait,
      image: this.target.image,
      evictions: 0,
      phases,
    };
  }

  get dismissal(): Dismissal | undefined {
    return this.orders.dismissal ?? this.ownDismissal;
  }

  /** A failed node is watched with no deadline and no news, in case it recovers. */
  get isPatient(): boolean {
    return this.story.phase === 'Failed';
  }

  /** Names this pass, for hooks' idempotency keys. */
  get occasion(): string {
    return `${this.ref.name}/${this.orders.ticket}/${this.goal}`;
  }

  receive(orders: Orders | undefined): void {
    if (orders?.rolloutId !== this.ref.rollout.id || orders.ticket !== this.orders.ticket) {
      // Another rollout wants this node, so ours may be gone.
      this.isNudged = true;
      return;
    }
    if (orders.sequence <= this.orders.sequence) return;
    if (orders.slot && !this.orders.slot) this.assumed.phase = 'Draining';
    if (orders.goal !== this.orders.goal) this.assumed.phase = 'Staging';
    this.orders = orders;
  }

  /** For a cancellation, or a pool whose workflow is gone. */
  stop(): void {
    this.ownDismissal = 'abort';
  }

  /** For a last check that found the node changed. That cannot go on for ever. */
  startOver(): Detour {
    if (++this.falseStarts <= MAX_FALSE_STARTS) return new Detour({ kind: 'restart' });
    const message = 'Its pods or its BootcNode kept changing between the drain and the reboot.';
    return new Detour({ kind: 'setback', cause: { reason: 'DrainRefused', message } });
  }

  takeUpGoal(): void {
    if (this.goal !== this.orders.goal) this.falseStarts = 0;
    this.goal = this.orders.goal;
    this.target = this.orders.target;
    this.story.image = this.target.image;
  }

  async enter(phase: Exclude<NodePhase, 'Failed'>, drained?: Report['drained']): Promise<void> {
    this.show(phase, ORDINARY_WAITS[phase]);
    const isAssumed = phase === this.assumed.phase && (this.unproven !== undefined) === this.assumed.unproven;
    if (!isAssumed && phase !== 'Releasing') await this.report({ drained });
  }

  /** One activity reboots and verifies, so the story learns only afterwards where the one ended. */
  noteBoot(seenAtMs = Date.now()): void {
    // That time is by a worker's clock, and the others are by Temporal's.
    const sinceMs = Date.parse(this.story.phases.at(-1)?.at ?? '');
    this.addPhase('Verifying', Math.min(Math.max(seenAtMs, sinceMs), Date.now()));
  }

  async fail(cause: Cause): Promise<void> {
    this.failure = cause;
    this.show('Failed', cause);
    await this.report({});
  }

  async end(ending: Ending): Promise<void> {
    await this.report({ end: { ending, story: this.story } });
  }

  async awaitSlot(): Promise<void> {
    if (this.orders.slot) return;
    await this.enter('Staged');
    await this.awaitOrders(() => this.orders.slot, BYSTANDER_PATIENCE_MS, 'wait for a slot');
  }

  async awaitPermit(drained: Report['drained']): Promise<void> {
    await this.enter('Drained', drained);
    const request = { ticket: this.orders.ticket, sequence: this.reports };
    await this.awaitOrders(() => answers(this.orders.permit, request), SLOT_HOLDER_PATIENCE_MS, 'wait for permission');
    this.assumed = { phase: 'Rebooting', unproven: true };
  }

  /** Runs an activity to its result: passes its news on, and cancels it when the orders change. */
  async step<Result>(call: (job: Job) => Promise<Outcome<Result>>, options: StepOptions): Promise<Result> {
    const startedAtMs = Date.now();
    const persists = this.isPatient ? undefined : options.persists;
    let memory: object | undefined;
    for (;;) {
      this.leaveIfInterrupted(persists);
      const { settings } = this.orders;
      const seconds = this.isPatient ? 0 : (options.timeout?.seconds(settings) ?? 0);
      const afterMs = options.newsAfterMs * 2 ** Math.max(0, this.newsCount - PROMPT_NEWS);
      const { reason, message } = this.story.wait;
      const job: Job = {
        node: this.ref,
        settings,
        deadlineMs: seconds > 0 ? startedAtMs + seconds * 1000 : undefined,
        news: this.isPatient
          ? undefined
          : { known: { reason, message }, afterMs: Math.min(afterMs, LONGEST_NEWS_DELAY_MS) },
        needsParent: persists === undefined,
        memory,
      };
      const outcome = await this.callUntilInterrupted(() => call(job), { ...options, persists });
      switch (outcome?.kind) {
        case 'done':
          return outcome.result;
        case 'news':
          memory = outcome.memory;
          this.newsCount++;
          this.show(this.story.phase, outcome.cause);
          await this.report({});
          break;
        case 'timeout': {
          const message = `It was not ${options.timeout?.what} within ${seconds} s. ${outcome.cause.message}`;
          throw new Detour({
            kind: 'setback',
            cause: { reason: options.timeout?.reason ?? outcome.cause.reason, message },
          });
        }
        case 'setback':
        case 'gone':
          throw new Detour(outcome);
        case 'orphaned':
          this.stop();
          break;
        case undefined:
      }
    }
  }

  /** Undefined if it was cancelled. */
  private async callUntilInterrupted<T>(
    call: () => Promise<T>,
    { persists, isOutdated }: StepOptions,
  ): Promise<T | undefined> {
    const { settings } = this.orders;
    const hasNewSettings = (): boolean =>
      this.orders.settings !== settings &&
      (persists
        ? isOutdated?.(settings, this.orders.settings) === true
        : JSON.stringify(this.orders.settings) !== JSON.stringify(settings));
    const scope = new CancellationScope();
    let isOver = false;
    const activity = scope.run(call);
    void activity.catch(() => undefined).then(() => (isOver = true));
    await condition(() => isOver || this.interruption(persists) !== undefined || hasNewSettings());
    if (isOver) return activity;
    scope.cancel();
    // It ends as cancelled, or as timed out if its worker has died.
    return activity.catch(() => undefined);
  }

  private interruption(persists?: StepOptions['persists']): 'restart' | 'dismissed' | undefined {
    if (persists === 'always') return undefined;
    if (this.dismissal === 'skip' || (this.dismissal && !persists)) return 'dismissed';
    return this.orders.goal === this.goal ? undefined : 'restart';
  }

  private leaveIfInterrupted(persists?: StepOptions['persists']): void {
    const kind = this.interruption(persists);
    if (kind) throw new Detour({ kind });
  }

  private async awaitOrders(
    haveCome: () => boolean,
    patience: typeof BYSTANDER_PATIENCE_MS,
    summary: string,
  ): Promise<void> {
    const isStirred = (): boolean => haveCome() || this.isNudged || this.interruption() !== undefined;
    for (let ms = patience.first; ; ms = Math.min(ms * 2, patience.longest)) {
      if (!isStirred()) await condition(isStirred, ms, { summary });
      this.leaveIfInterrupted();
      if (haveCome()) return;
      this.isNudged = false;
      if (!(await locally('is the pool still there?').rolloutIsOpen(this.ref.rollout))) this.stop();
    }
  }

  private show(phase: NodePhase, cause: Cause): void {
    const { story } = this;
    if (phase !== story.phase) {
      this.addPhase(phase, Date.now());
      // Each change costs an event, so a node shows only the phase that people search for.
      if (this.searchable && [phase, story.phase].includes('Failed')) {
        const value = phase === 'Failed' ? phase : null;
        upsertSearchAttributes([{ key: { name: SEARCH_ATTRIBUTES.phase, type: 'KEYWORD' }, value }]);
      }
    }
    story.wait = waitFor(cause, Date.now(), phase === story.phase ? story.wait : undefined);
    story.phase = phase;
    showDetails(() => nodeDetails(story));
  }

  private addPhase(phase: NodePhase, atMs: number): void {
    this.story.phases = [...this.story.phases, { phase, at: timestamp(atMs) }].slice(-MAX_PHASES_KEPT);
  }

  private async report(extras: Pick<Report, 'drained' | 'end'>): Promise<void> {
    const { phase, wait } = this.story;
    const { rollout, name } = this.ref;
    this.assumed = { phase, unproven: this.unproven !== undefined };
    const report = {
      rolloutId: rollout.id,
      node: name,
      ticket: this.orders.ticket,
      sequence: ++this.reports,
      goal: this.goal,
    };
    const summary = `tell the pool: ${extras.end?.ending.kind ?? phase}`;
    if (!(await locally(summary).reportToPool(rollout, { ...report, ...this.assumed, wait, ...extras }))) this.stop();
  }
}
