import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { readOnePool } from '../pool-files.js';
import { describeImage } from '../render/status.js';
import { withRollouts } from '../session.js';
import { say } from '../terminal.js';

export async function run(file: string, options: ClusterChoice & { pool?: string }): Promise<void> {
  const pool = await readOnePool(file, options.pool);
  const { digest } = await withRollouts(options, (rollouts) => rollouts.update(pool));
  say(
    `Updated the rollout of ${pool.metadata.name}. Its image is ${describeImage({ ref: pool.spec.image.ref, digest })}.`,
  );
}
