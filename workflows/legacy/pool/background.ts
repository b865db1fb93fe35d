import { CancellationScope, sleep } from '@temporalio/workflow';
import type { Ledger } from '../ledger/ledger.js';
import type { Inbox } from './inbox.js';

type Result = ((ledger: Ledger, nowMs: number) => void) | void;

/** One piece of work at a time beside the main loop. Its end brings on a new plan. */
export class Background {
  private current?: { key: string; scope: CancellationScope; ended: Promise<void> };
  private allEnded = Promise.resolve();

  constructor(private readonly inbox: Inbox) {}

  get isBusy(): boolean {
    return this.current !== undefined;
  }

  /** Starts `work` unless work with this key is under way, and cancels any other. No key means no work. */
  keep(key: string | undefined, work: () => Promise<Result>): void {
    if (key === this.current?.key) return;
    void this.stop();
    if (key === undefined) return;
    const scope = new CancellationScope();
    const finish = (result: Result): void =>
      this.inbox.post((ledger, nowMs) => {
        if (this.current?.scope !== scope) return;
        this.current = undefined;
        result?.(ledger, nowMs);
      });
    const ended = scope.run(work).then(finish, (error: unknown) => {
      if (!scope.consideredCancelled) throw error;
    });
    this.current = { key, scope, ended };
  }

  /** Also waits for work that `keep` cancelled earlier. */
  async stop(): Promise<void> {
    const { current } = this;
    this.current = undefined;
    current?.scope.cancel();
    await (this.allEnded = this.allEnded.then(() => current?.ended));
  }
}

/** A timer that is only ever brought forward: moving one costs events, and a plan too many costs little. */
export class Alarm {
  readonly timer: Background;
  private atMs = Infinity;

  constructor(inbox: Inbox) {
    this.timer = new Background(inbox);
  }

  ringBy(atMs: number | undefined, summary: string): void {
    if (atMs === undefined || (this.timer.isBusy && this.atMs <= atMs)) return;
    this.atMs = atMs;
    this.timer.keep(`${atMs}`, () => sleep(Math.max(1, atMs - Date.now()), { summary }));
  }
}
