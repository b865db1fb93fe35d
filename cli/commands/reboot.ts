import type { ClusterChoice } from '../../adapters/kube/connection.js';
import type { ExitCode } from '../exit-codes.js';
import { followStart } from '../follow.js';
import { withRollouts } from '../session.js';

export function run(
  pool: string,
  options: ClusterChoice & { onlyRequested?: boolean; wait?: boolean },
): Promise<ExitCode> {
  return withRollouts(options, async (rollouts) => {
    const started = await rollouts.reboot(pool, { onlyRequested: options.onlyRequested });
    return followStart(rollouts, started, options);
  });
}
