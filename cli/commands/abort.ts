import { isOutage, RolloutError } from '../../starter/errors.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import { follow } from '../follow.js';
import { attributionOf, withRollouts, type RequestOptions } from '../session.js';
import { say } from '../terminal.js';

export function run(pool: string, options: RequestOptions & { wait?: boolean }): Promise<ExitCode> {
  return withRollouts(options, async (rollouts) => {
    await rollouts.abort(pool, attributionOf(options));
    try {
      if (options.wait) return await follow(rollouts, pool, { wanted: 'Aborted' });
      const { summary } = await rollouts.status(pool);
      say(summary?.message ?? `Aborting the rollout of ${pool}. Nodes that may be rebooting are seen through first.`);
      return EXIT.ok;
    } catch (error) {
      if (!isOutage(error)) throw error;
      throw new RolloutError(error.code, `The abort is recorded, and takes effect later. ${error.message}`);
    }
  });
}
