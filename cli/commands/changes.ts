/** The commands that start a rollout or change its spec. */
import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import { followChange, followStart } from '../follow.js';
import { readOnePool } from '../pool-files.js';
import { describeImage } from '../render/status.js';
import { withRollouts } from '../session.js';
import { say } from '../terminal.js';

export async function start(
  file: string,
  options: ClusterChoice & { pool?: string; wait?: boolean },
): Promise<ExitCode> {
  const pool = await readOnePool(file, options.pool);
  return withRollouts(options, async (rollouts) => followStart(rollouts, await rollouts.start(pool), options));
}

export async function update(file: string, options: ClusterChoice & { pool?: string }): Promise<void> {
  const pool = await readOnePool(file, options.pool);
  const { digest } = await withRollouts(options, (rollouts) => rollouts.update(pool));
  say(
    `Updated the rollout of ${pool.metadata.name}. Its image is ${describeImage({ ref: pool.spec.image.ref, digest })}.`,
  );
}

export function setImage(pool: string, ref: string, options: ClusterChoice & { wait?: boolean }): Promise<ExitCode> {
  return withRollouts(options, async (rollouts) => {
    const started = await rollouts.setImage(pool, ref);
    if (started) return followStart(rollouts, started, options);
    say(`The running rollout of ${pool} now goes to ${ref}.`);
    return options.wait ? followChange(rollouts, pool) : EXIT.ok;
  });
}

export function reboot(
  pool: string,
  options: ClusterChoice & { onlyRequested?: boolean; wait?: boolean },
): Promise<ExitCode> {
  return withRollouts(options, async (rollouts) => {
    const started = await rollouts.reboot(pool, { onlyRequested: options.onlyRequested });
    return followStart(rollouts, started, options);
  });
}
