import type { Pool } from '../model/api/pool.js';
import type { RolloutBrief } from '../model/api/requests.js';
import type { ResolvedImage } from '../model/image/image.js';
import { parseReference } from '../model/image/reference.js';
import type { FinalPhase, RolloutSummary } from '../model/status/status.js';
import { specQuery, statusQuery } from '../workflows/messages.js';
import type { Gateway } from './gateway.js';
import { executionOf, rolloutsOf, type RolloutRecord } from './runs.js';

type Remembered = 'pool' | 'image' | 'rejectedDigest' | 'changed' | 'skipped' | 'unreached' | 'differences';

/** A closed rollout. A terminated one has no summary, so it remembers no changed node. */
export interface PastRollout extends Pick<RolloutSummary, Remembered> {
  phase: FinalPhase | 'Terminated';
}

/** The pool's closed rollouts that were not refused, newest first. Each is replayed only when it is asked for. */
export async function* pastRollouts(gateway: Gateway, pool: string): AsyncGenerator<PastRollout> {
  for (const record of await rolloutsOf(gateway, pool)) {
    if (record.state !== 'Running' && record.state !== 'Refused') yield await readPast(gateway, record);
  }
}

/** A reboot that keeps each node's image says nothing about what the pool should run, so it is passed over. */
export async function lastWithImage(gateway: Gateway, pool: string): Promise<PastRollout | undefined> {
  for await (const past of pastRollouts(gateway, pool)) if (past.image) return past;
  return undefined;
}

/** What the latest rollout that was not refused was told. */
export async function lastBrief(gateway: Gateway, pool: string): Promise<RolloutBrief | undefined> {
  const record = (await rolloutsOf(gateway, pool)).find(({ state }) => state !== 'Refused');
  return record && gateway.query(executionOf(record), specQuery);
}

async function readPast(gateway: Gateway, record: RolloutRecord): Promise<PastRollout> {
  const execution = executionOf(record);
  const status = await gateway.query(execution, statusQuery);
  if (status.summary) return status.summary;
  const { pool, isRollback, skipped, ...brief } = await gateway.query(execution, specQuery);
  const image = brief.image ?? imageOf(pool, status.image.digest);
  const rejectedDigest = isRollback ? image?.digest : undefined;
  return { pool: record.pool, phase: 'Terminated', image, rejectedDigest, skipped, changed: [], unreached: [] };
}

function imageOf({ spec }: Pool, digest: string | undefined): ResolvedImage | undefined {
  return digest === undefined ? undefined : { repository: parseReference(spec.image.ref).repository, digest };
}
