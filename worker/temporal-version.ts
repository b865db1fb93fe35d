import type { Client } from '@temporalio/client';
import { TemporalUnavailable } from '../adapters/temporal.js';

/** Earlier servers do not tell a workflow's first run ID, so each node would take its pool's rollout for gone. */
const OLDEST = { major: 1, minor: 25 };
const TIMEOUT_MS = 5_000;

/** Closes the connection and throws if the server is too old. One that tells no version, as behind a proxy, passes. */
export async function requireTemporalVersion({ connection }: Pick<Client, 'connection'>): Promise<void> {
  const info = await connection
    .withDeadline(Date.now() + TIMEOUT_MS, () => connection.workflowService.getSystemInfo({}))
    .catch(() => undefined);
  const [version, major, minor] = /(\d+)\.(\d+)(?:\.\d+)?/.exec(info?.serverVersion ?? '') ?? [];
  if (!version || (Number(major) - OLDEST.major || Number(minor) - OLDEST.minor) >= 0) return;
  await connection.close();
  throw new TemporalUnavailable(
    `The Temporal server has version ${version}, and the worker needs ${OLDEST.major}.${OLDEST.minor} or later.`,
  );
}
