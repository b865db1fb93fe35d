import { condition, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { notify, type PoolState } from '../../model/pool/state.js';
import { applyReport } from '../../model/pool/reports.js';
import { applyRequest, applySpec } from '../../model/pool/requests.js';
import { briefOf, memberStatusOf } from '../../model/status/views.js';
import type { Report } from '../../model/node/orders.js';
import { parseRequest, REQUEST_NAMES } from '../../model/api/schema/request.js';
import type { RolloutStatus } from '../../model/status/status.js';
import { clip } from '../../model/text/text.js';
import { checking } from '../activities.js';
import { memberQuery, reportSignal, requestSignal, specQuery, statusQuery, updateSpecUpdate } from '../messages.js';
import type { Inbox } from './inbox.js';
import { readInput, refusal, unwrap } from './input.js';

export interface Handled {
  readonly state: PoolState;
  readonly inbox: Inbox;
  readonly isClosing: boolean;
  status(): RolloutStatus;
}

/** Handlers only record what was asked. The main loop acts. */
export function attachHandlers(run: Handled): void {
  const { state, inbox } = run;
  const warn = (message: string): void => inbox.post((_, nowMs) => notify(state, 'warning', message, nowMs));
  setHandler(statusQuery, () => run.status());
  setHandler(memberQuery, (node) => memberStatusOf(state, String(node)) ?? null);
  setHandler(specQuery, () => briefOf(state));
  setHandler(reportSignal, (report: Report | undefined) => {
    if (report?.rolloutId === state.rollout.id) inbox.post((_, nowMs) => applyReport(state, report, nowMs));
  });
  for (const name of REQUEST_NAMES) {
    setHandler(requestSignal(name), (payload) => {
      const parsed = parseRequest(name, payload);
      if (!parsed.ok) warn(`${name} was refused: ${parsed.problem}`);
      else if (run.isClosing) warn(`${name} was refused: the rollout has ended.`);
      else inbox.postRequest((_, nowMs) => applyRequest(state, parsed.value, nowMs));
    });
  }
  setDefaultSignalHandler((name) =>
    warn(`There is no signal "${clip(name, 50)}". There are: ${REQUEST_NAMES.join(', ')}.`),
  );
  attachUpdateSpec(run);
}

function attachUpdateSpec(run: Handled): void {
  const { state, inbox } = run;
  const turn = { next: 0, current: 0 };

  const validator = (manifest: unknown, options?: unknown): void => {
    const { name } = readInput(manifest, options).pool.metadata;
    if (name !== state.rollout.pool)
      throw refusal('InvalidSpec', `metadata.name: this is pool ${state.rollout.pool}, not ${name}.`);
    if (run.isClosing || state.aborting)
      throw refusal('Closing', 'The rollout is ending. Start a new one once it has.');
  };

  setHandler(
    updateSpecUpdate,
    async (manifest, rawOptions) => {
      const { pool, options } = readInput(manifest, rawOptions);
      // One at a time and in order, so that a slow registry cannot let an older spec win.
      const mine = turn.next++;
      await condition(() => turn.current === mine && (run.isClosing || state.status.phase !== 'Verifying'));
      try {
        const known = state.pool.spec.image.ref === pool.spec.image.ref ? state.image : undefined;
        const image = await checking('verify the new spec').verifyPool(pool, known);
        if (run.isClosing) throw refusal('Closing', 'The rollout has ended. Start a new one.');
        let isApplied = false;
        inbox.postRequest((_, nowMs) => {
          applySpec(state, { pool, image, options }, nowMs);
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
