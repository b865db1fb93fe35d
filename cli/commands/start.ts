import type { ClusterChoice } from '../../adapters/kube/connection.js';
import type { ExitCode } from '../exit-codes.js';
import { followStart } from '../follow.js';
import { readOnePool } from '../pool-files.js';
import { withRollouts } from '../session.js';

export async function run(file: string, options: ClusterChoice & { pool?: string; wait?: boolean }): Promise<ExitCode> {
  const pool = await readOnePool(file, options.pool);
  return withRollouts(options, async (rollouts) => followStart(rollouts, await rollouts.start(pool), options));
}
