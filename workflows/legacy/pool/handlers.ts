import { condition, defineSignal, patched, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { notify, type Ledger } from '../ledger/ledger.js';
import { applyReport } from '../ledger/reports.js';
import { applyRequest, applySpec } from '../ledger/requests.js';
import { briefOf, memberStatusOf } from '../ledger/view.js';
import type { Report } from '../orders.js';
import { parseRequest, REQUEST_NAMES } from '../schema.js';
import type { RolloutStatus } from '../../../model/status/status.js';
import { clip } from '../../../model/text/text.js';
import { checking } from '../activities.js';
import { memberQuery, requestSignal, specQuery, statusQuery, updateSpecUpdate } from '../../messages.js';
import type { Inbox } from './inbox.js';
import { readInput, refusal, unwrap } from './input.js';

export interface Handled {
  readonly ledger: Ledger;
  readonly inbox: Inbox;
  readonly isClosing: boolean;
  /** A run hands over only when it plans. */
  readonly willPlanAgain: boolean;
  /** How many updates have begun here, and how many of them have ended. */
  readonly turn: { next: number; current: number };
  status(): RolloutStatus;
}

export const HAND_OVER = 'hand-over';

/** The current handler of `updateSpec`. A new update goes there, so that it may use fields that 0.1.0 lacks. */
export interface Successor {
  validate(manifest: unknown, options: unknown, isEnding: boolean): void;
  update(manifest: unknown, options: unknown): Promise<{ digest?: string }>;
}

/** Handlers only record what was asked. The main loop acts. */
export function attachHandlers(run: Handled, successor: Successor): void {
  const { ledger, inbox } = run;
  const warn = (message: string): void => inbox.post((_, nowMs) => notify(ledger, 'warning', message, nowMs));
  setHandler(statusQuery, () => run.status());
  setHandler(memberQuery, (node) => memberStatusOf(ledger, String(node)) ?? null);
  setHandler(specQuery, () => briefOf(ledger));
  setHandler(defineSignal<[Report?]>('report'), (report) => {
    if (report?.rolloutId === ledger.rollout.id) inbox.post((_, nowMs) => applyReport(ledger, report, nowMs));
  });
  for (const name of REQUEST_NAMES) {
    setHandler(requestSignal(name), (payload) => {
      const parsed = parseRequest(name, payload);
      if (!parsed.ok) warn(`${name} was refused: ${parsed.problem}`);
      else if (run.isClosing) warn(`${name} was refused: the rollout has ended.`);
      else inbox.postRequest((_, nowMs) => applyRequest(ledger, parsed.value, nowMs));
    });
  }
  setDefaultSignalHandler((name) =>
    warn(`There is no signal "${clip(name, 50)}". There are: ${REQUEST_NAMES.join(', ')}.`),
  );
  attachUpdateSpec(run, successor);
}

function attachUpdateSpec(run: Handled, successor: Successor): void {
  const { ledger, inbox, turn } = run;
  const validator = (manifest: unknown, options?: unknown): void =>
    successor.validate(manifest, options, run.isClosing || ledger.aborting);

  setHandler(
    updateSpecUpdate,
    async (manifest, rawOptions) => {
      if (run.willPlanAgain && patched(HAND_OVER)) {
        inbox.postRequest(() => undefined);
        return successor.update(manifest, rawOptions);
      }
      const { pool, options } = readInput(manifest, rawOptions);
      // One at a time and in order, so that a slow registry cannot let an older spec win.
      const mine = turn.next++;
      await condition(() => turn.current === mine && (run.isClosing || ledger.outlook.phase !== 'Verifying'));
      try {
        const known = ledger.pool.spec.image.ref === pool.spec.image.ref ? ledger.image : undefined;
        const image = await checking('verify the new spec').verifyPool(pool, known);
        if (run.isClosing) throw refusal('Closing', 'The rollout has ended. Start a new one.');
        let isApplied = false;
        inbox.postRequest((_, nowMs) => {
          applySpec(ledger, { pool, image, options }, nowMs);
          isApplied = true;
        });
        await condition(() => isApplied);
        return { digest: image?.digest };
      } catch (error) {
        throw unwrap(error);
      } finally {
        turn.current++;
        inbox.post();
      }
    },
    { validator },
  );
}
