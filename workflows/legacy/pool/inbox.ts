import { condition } from '@temporalio/workflow';
import type { Ledger } from '../ledger/ledger.js';

type Change = (ledger: Ledger, nowMs: number) => void;

/** Handlers and background work leave their changes here, so that the ledger stands still while a plan is made. */
export class Inbox {
  private changes: Change[] = [];
  /** Someone has asked for something since the last plan began, which makes that plan void. */
  hasRequest = false;

  get isEmpty(): boolean {
    return this.changes.length === 0;
  }

  /** With no change, it only brings on a new plan. */
  post(change: Change = () => undefined): void {
    this.changes.push(change);
  }

  postRequest(change: Change): void {
    this.hasRequest = true;
    this.post(change);
  }

  applyTo(ledger: Ledger): void {
    this.hasRequest = false;
    for (const change of this.changes.splice(0)) change(ledger, Date.now());
  }

  arrival(): Promise<void> {
    return condition(() => !this.isEmpty);
  }
}
