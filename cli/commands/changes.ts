/** The commands that start a rollout or change its spec. */
import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { FLEET_KIND } from '../../model/api/names.js';
import type { Attribution } from '../../model/status/status.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import { followChange, followStart } from '../follow.js';
import { startFleet, updateFleet } from '../fleet/changes.js';
import { readPoolOrFleet, type Choice } from '../pool-files.js';
import { describeImage } from '../render/status.js';
import { withRollouts } from '../session.js';
import { say } from '../terminal.js';

type ChangeOptions = ClusterChoice & Attribution;

export async function start(file: string, options: ChangeOptions & Choice & { wait?: boolean }): Promise<ExitCode> {
  const pool = await readPoolOrFleet(file, options);
  if (pool.kind === FLEET_KIND) return startFleet(pool, options);
  const { by, reason } = options;
  return withRollouts(options, async (rollouts) =>
    followStart(rollouts, await rollouts.start(pool, { by, reason }), options),
  );
}

export async function update(file: string, options: ChangeOptions & Choice): Promise<void> {
  const pool = await readPoolOrFleet(file, options);
  if (pool.kind === FLEET_KIND) return updateFleet(pool, options);
  const { by, reason } = options;
  const { digest } = await withRollouts(options, (rollouts) => rollouts.update(pool, { by, reason }));
  say(
    `Updated the rollout of ${pool.metadata.name}. Its image is ${describeImage({ ref: pool.spec.image.ref, digest })}.`,
  );
}

export function setImage(pool: string, ref: string, options: ChangeOptions & { wait?: boolean }): Promise<ExitCode> {
  return withRollouts(options, async (rollouts) => {
    const started = await rollouts.setImage(pool, ref, { by: options.by, reason: options.reason });
    if (started) return followStart(rollouts, started, options);
    say(`The running rollout of ${pool} now goes to ${ref}.`);
    return options.wait ? followChange(rollouts, pool) : EXIT.ok;
  });
}

export function reboot(
  pool: string,
  options: ChangeOptions & { onlyRequested?: boolean; wait?: boolean },
): Promise<ExitCode> {
  return withRollouts(options, async (rollouts) => {
    const { onlyRequested, by, reason } = options;
    const started = await rollouts.reboot(pool, { onlyRequested, by, reason });
    return followStart(rollouts, started, options);
  });
}
