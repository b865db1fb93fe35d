import { CancelledFailure, Context } from '@temporalio/activity';
import { ActivityCancelledError, type Client } from '@temporalio/client';

/** Cancellation travels on heartbeats, so they are frequent unless the attempt is old, or one of too many. */
const HEARTBEATS_PER_SECOND = 100;
const SHORTEST_BEAT_MS = 1_000;
const RELAXED_BEAT_MS = 3_000;
/** A heartbeat may be this late on a busy machine, and still be in time. */
const BEAT_MARGIN_MS = 6_000;
const PAUSE_SHARE_OF_AGE = 0.1;
/** An answer this old may come from before the process was frozen. */
const FENCE_MAX_AGE_MS = 2_000;
/** Writes that follow one another this closely share one answer. */
const FENCE_SHARED_MS = 250;

let running = 0;

/** One attempt at a long activity: it heartbeats, sleeps until woken, and can prove that it is still wanted. */
export class Attempt<Memory = undefined> {
  private readonly context = Context.current();
  readonly signal = this.context.cancellationSignal;
  readonly isRetry = this.context.info.attempt > 1;
  /** Every write follows a heartbeat, so an earlier attempt that sent none has written nothing. */
  readonly earlierMayHaveWritten = this.context.info.heartbeatDetails !== undefined;
  /** Survives the attempt: the next one starts from the last heartbeat. */
  readonly memory: Memory;
  private readonly startedAtMs = performance.now();
  private readonly cleanUps: (() => unknown)[] = [];
  private beat?: NodeJS.Timeout;
  private lastFence?: { atMs: number; passed: Promise<void> };
  private woken = false;
  private endSleep?: () => void;

  private constructor(
    private readonly temporal: Client,
    memory: Memory,
    private readonly shortestBeatMs: number,
  ) {
    this.memory = (this.context.info.heartbeatDetails as Memory | undefined) ?? memory;
  }

  static async run<Memory, Result>(
    { temporal, memory, isUrgent = true }: { temporal: Client; memory: Memory; isUrgent?: boolean },
    body: (attempt: Attempt<Memory>) => Promise<Result>,
  ): Promise<Result> {
    const attempt = new Attempt(temporal, memory, isUrgent ? SHORTEST_BEAT_MS : RELAXED_BEAT_MS);
    running++;
    attempt.signal.addEventListener('abort', attempt.wake);
    attempt.scheduleBeat();
    try {
      return await body(attempt);
    } catch (error) {
      attempt.remember();
      attempt.signal.throwIfAborted();
      throw error;
    } finally {
      for (const cleanUp of attempt.cleanUps) await cleanUp();
      clearTimeout(attempt.beat);
      running--;
    }
  }

  /** Runs before the attempt ends, however it ends. */
  defer(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  readonly wake = (): void => {
    this.woken = true;
    this.endSleep?.();
  };

  /** Ends early, or at once, if `wake` was called since the last sleep. Throws once the activity is cancelled. */
  async sleep(maxMs: number): Promise<void> {
    if (!this.woken && !this.signal.aborted) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.endSleep = resolve;
        timer = setTimeout(resolve, Math.max(0, Math.min(maxMs, 2 ** 30)));
      });
      clearTimeout(timer);
    }
    this.woken = false;
    this.signal.throwIfAborted();
  }

  /**
   * Call before each write. It asks Temporal itself, so it throws for an attempt that was frozen and has been
   * retried or cancelled since, and while Temporal is down. It also saves the memory.
   */
  fence(): Promise<void> {
    this.lastFence = { atMs: performance.now(), passed: this.askTemporal() };
    return this.lastFence.passed;
  }

  /** The same for a burst of writes that need no memory saved. */
  async sharedFence(): Promise<void> {
    const last = this.lastFence;
    const isWithin = (ms: number): boolean => performance.now() - (last?.atMs ?? -Infinity) < ms;
    if (!isWithin(FENCE_SHARED_MS)) return this.fence();
    await last?.passed;
    this.signal.throwIfAborted();
    if (!isWithin(FENCE_MAX_AGE_MS)) await this.fence();
  }

  private async askTemporal(): Promise<void> {
    let askedAtMs: number;
    do {
      this.signal.throwIfAborted();
      askedAtMs = performance.now();
      try {
        await this.temporal.activity.heartbeat(this.context.info.taskToken, this.memory);
      } catch (error) {
        throw error instanceof ActivityCancelledError ? new CancelledFailure('CANCELLED') : error;
      }
    } while (performance.now() - askedAtMs > FENCE_MAX_AGE_MS);
  }

  /** Saves the memory without waiting. */
  remember(): void {
    this.context.heartbeat(this.memory);
  }

  /** How long to leave between repeats of a call. It grows with the attempt's age, so that a long wait costs little. */
  pauseMs(shortestMs: number, longestMs: number): number {
    return Math.max(shortestMs, Math.min(longestMs, (performance.now() - this.startedAtMs) * PAUSE_SHARE_OF_AGE));
  }

  private scheduleBeat(): void {
    const longestMs = (this.context.info.heartbeatTimeoutMs ?? 0) - BEAT_MARGIN_MS;
    const affordableMs = Math.min(longestMs, (running / HEARTBEATS_PER_SECOND) * 1000);
    this.beat = setTimeout(
      () => {
        this.remember();
        this.scheduleBeat();
      },
      this.pauseMs(Math.max(this.shortestBeatMs, affordableMs), longestMs),
    );
  }
}
