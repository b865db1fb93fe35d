import { EXIT, type ExitCode } from '../exit-codes.js';
import { followChange, followStart } from '../follow.js';
import { attributionOf, showAnswer, withRollouts, type RequestOptions } from '../session.js';

export function run(pool: string, options: RequestOptions & { wait?: boolean }): Promise<ExitCode> {
  const attribution = attributionOf(options);
  return withRollouts(options, async (rollouts) => {
    if (await rollouts.isRunning(pool)) {
      showAnswer(await rollouts.request(pool, { name: 'rollback', ...attribution }));
    } else {
      const started = await rollouts.rollback(pool, attribution);
      if (started) return followStart(rollouts, started, { wait: options.wait, wanted: 'RolledBack' });
    }
    return options.wait ? followChange(rollouts, pool, 'RolledBack') : EXIT.ok;
  });
}
