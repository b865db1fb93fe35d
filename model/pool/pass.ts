import type { ActivityKind, Effect, Operation } from './effects.js';
import { notify, type OperationName, type PoolState } from './state.js';

const FAILED_ACTIVITY_RETRY_MS = 10_000;

/** One call of `reconcile`: the state that it changes, and the effects that it has decided on so far. */
export class Pass {
  readonly effects: Effect[] = [];

  constructor(
    readonly state: PoolState,
    readonly nowMs: number,
  ) {}

  warn(message: string): void {
    notify(this.state, 'warning', message, this.nowMs);
  }

  /** For an activity that Temporal has stopped retrying. */
  fail(name: OperationName, message: string): void {
    const { run } = this.state;
    run.retryAtMs = { ...run.retryAtMs, [name]: this.nowMs + FAILED_ACTIVITY_RETRY_MS };
    this.warn(`The activity for ${name} failed: ${message}`);
  }

  isRunning(name: OperationName): boolean {
    return this.state.run.operations[name] !== undefined;
  }

  /** Starts the operation unless it is running with this key, and cancels it if it is running with another. */
  keep(name: OperationName, make: () => Operation, key: string | number = ''): void {
    const { run } = this.state;
    if (run.operations[name]?.key === key) return;
    this.cancel(name);
    const retryAtMs = run.retryAtMs?.[name] ?? 0;
    if (retryAtMs > this.nowMs) return this.wakeBy(retryAtMs, `try ${name} again`);
    const id = ++run.lastOperation;
    run.operations[name] = { id, key };
    this.effects.push({ ...make(), id });
  }

  cancel(...names: OperationName[]): void {
    const { operations } = this.state.run;
    for (const name of names) {
      if (operations[name]) this.effects.push({ kind: 'cancel', id: operations[name].id });
      delete operations[name];
    }
  }

  /** The name of an operation that has ended. Undefined if it had been cancelled. */
  ended(id: number): OperationName | undefined {
    const { operations } = this.state.run;
    const name = (Object.keys(operations) as OperationName[]).find((each) => operations[each]?.id === id);
    if (name) delete operations[name];
    return name;
  }

  /** The timer is only ever brought forward: moving one costs events, and a needless pass costs little. */
  wakeBy(atMs: number | undefined, summary: string): void {
    if (atMs === undefined || Number(this.state.run.operations.timer?.key) <= atMs) return;
    this.keep('timer', () => ({ kind: 'timer', ms: Math.max(1, atMs - this.nowMs), summary }), atMs);
  }
}

export function activity(as: ActivityKind, summary: string, name: string, ...args: unknown[]): Operation {
  // The arguments travel inside JSON, where an undefined one would become null.
  const given = args.slice(0, args.findLastIndex((arg) => arg !== undefined) + 1);
  return { kind: 'activity', as, summary, activity: name, args: given };
}
