import { CancellationScope, makeContinueAsNewFunc, workflowInfo } from '@temporalio/workflow';
import { newLedger, type Ledger } from '../ledger/ledger.js';
import { poolWorkflowId } from '../../../model/api/names.js';
import type { RolloutOptions } from '../../../model/api/requests.js';
import type { RolloutSummary } from '../../../model/status/status.js';
import { pack, unpack } from '../../../model/pool/packing.js';
import { attachHandlers, type Successor } from './handlers.js';
import { readInput, refusal, unwrap } from './input.js';
import { PoolRun } from './run.js';

/** Returns the summary of a rollout that has ended, or else its state at the first decision that is not on record. */
export async function poolRollout(
  [manifest, options, carried]: [unknown, RolloutOptions | undefined, Uint8Array | undefined],
  successor: Successor,
): Promise<RolloutSummary | { version: 1; ledger: Ledger }> {
  const isContinued = carried !== undefined && workflowInfo().continuedFromExecutionRunId !== undefined;
  const run = new PoolRun(isContinued ? unpack<{ ledger: Ledger }>(carried).ledger : begin(manifest, options));
  const scope = CancellationScope.current();
  scope.cancelRequested.catch(() => run.inbox.postRequest((ledger) => (ledger.aborting = true)));
  attachHandlers(run, successor);

  const isVerified = isContinued || (await verify(run, scope));
  const summary = await CancellationScope.nonCancellable(async () => {
    if (!isVerified) return run.close('Aborted');
    for (;;) {
      const phase = await run.roll(() => isFull(options));
      if (phase === 'handOver') return run.handOver();
      if (phase !== 'continue') return run.close(phase);
      await run.awaitLull();
      await run.windDown();
      // A new run would not know that it was cancelled.
      if (!scope.consideredCancelled) return continueAsNew(run.ledger, options);
    }
  });
  if (!summary) return { version: 1, ledger: run.ledger };
  if (summary.phase === 'Aborted') await scope.cancelRequested;
  return summary;
}

function begin(manifest: unknown, rawOptions: unknown): Ledger {
  const { pool, options } = readInput(manifest, rawOptions);
  const { workflowId, firstExecutionRunId } = workflowInfo();
  const { name } = pool.metadata;
  if (workflowId !== poolWorkflowId(name)) {
    throw refusal(
      'WrongWorkflowId',
      `The workflow ID is the pool's lock. Start it as ${poolWorkflowId(name)}, not ${workflowId}.`,
    );
  }
  return newLedger(pool, { pool: name, id: firstExecutionRunId, clusterUid: '' }, options, Date.now());
}

/** False if it was cancelled meanwhile. */
async function verify(run: PoolRun, scope: CancellationScope): Promise<boolean> {
  try {
    await run.verify();
    return true;
  } catch (error) {
    if (scope.consideredCancelled) return false;
    await CancellationScope.nonCancellable(() => run.giveUp(unwrap(error)));
    throw unwrap(error);
  }
}

function isFull(options: RolloutOptions | undefined): boolean {
  const { continueAsNewSuggested, historyLength } = workflowInfo();
  return continueAsNewSuggested || historyLength >= (options?.continueAsNewAfterEvents ?? Infinity);
}

function continueAsNew(ledger: Ledger, options: RolloutOptions | undefined): Promise<never> {
  const { continueAsNewAfterEvents } = options ?? {};
  return makeContinueAsNewFunc({})(ledger.pool, { continueAsNewAfterEvents }, pack({ version: 1, ledger }));
}
