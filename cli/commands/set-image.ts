import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import { followChange, followStart } from '../follow.js';
import { withRollouts } from '../session.js';
import { say } from '../terminal.js';

export function run(pool: string, ref: string, options: ClusterChoice & { wait?: boolean }): Promise<ExitCode> {
  return withRollouts(options, async (rollouts) => {
    const started = await rollouts.setImage(pool, ref);
    if (started) return followStart(rollouts, started, options);
    say(`The running rollout of ${pool} now goes to ${ref}.`);
    return options.wait ? followChange(rollouts, pool) : EXIT.ok;
  });
}
