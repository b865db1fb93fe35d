import { CancellationScope, makeContinueAsNewFunc, workflowInfo } from '@temporalio/workflow';
import { newPoolState, type PoolState } from '../../model/pool/state.js';
import { poolWorkflowId } from '../../model/api/names.js';
import type { RolloutOptions } from '../../model/api/requests.js';
import type { RolloutSummary } from '../../model/status/status.js';
import { pack, unpack } from './carried-state.js';
import { attachHandlers } from './handlers.js';
import { readInput, refusal, unwrap } from './input.js';
import { PoolRun } from './run.js';

/** Rolls one pool. `carried` comes only from the run before this one. */
export async function poolRollout(
  manifest: unknown,
  options?: RolloutOptions,
  carried?: Uint8Array,
): Promise<RolloutSummary> {
  const isContinued = carried !== undefined && workflowInfo().continuedFromExecutionRunId !== undefined;
  const run = new PoolRun(isContinued ? unpack(carried) : begin(manifest, options));
  const scope = CancellationScope.current();
  scope.cancelRequested.catch(() => run.inbox.postRequest((state) => (state.aborting = true)));
  attachHandlers(run);

  const isVerified = isContinued || (await verify(run, scope));
  const summary = await CancellationScope.nonCancellable(async () => {
    if (!isVerified) return run.close('Aborted');
    for (;;) {
      const phase = await run.roll(() => isFull(options));
      if (phase !== 'continue') return run.close(phase);
      await run.awaitLull();
      await run.windDown();
      // A new run would not know that it was cancelled.
      if (!scope.consideredCancelled) return continueAsNew(run.state, options);
    }
  });
  if (summary.phase === 'Aborted') await scope.cancelRequested;
  return summary;
}

function begin(manifest: unknown, rawOptions: unknown): PoolState {
  const { pool, options } = readInput(manifest, rawOptions);
  const { workflowId, firstExecutionRunId } = workflowInfo();
  const { name } = pool.metadata;
  if (workflowId !== poolWorkflowId(name)) {
    throw refusal(
      'WrongWorkflowId',
      `The workflow ID is the pool's lock. Start it as ${poolWorkflowId(name)}, not ${workflowId}.`,
    );
  }
  return newPoolState(pool, { pool: name, id: firstExecutionRunId, clusterUid: '' }, options, Date.now());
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

function continueAsNew(state: PoolState, options: RolloutOptions | undefined): Promise<never> {
  const { continueAsNewAfterEvents } = options ?? {};
  return makeContinueAsNewFunc<typeof poolRollout>({})(state.pool, { continueAsNewAfterEvents }, pack(state));
}
