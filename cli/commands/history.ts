import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { renderHistory } from '../render/lists.js';
import { withRollouts } from '../session.js';
import { show } from '../terminal.js';

export async function run(pool: string, options: ClusterChoice & { output: string }): Promise<void> {
  show(await withRollouts(options, (rollouts) => rollouts.history(pool)), options.output, renderHistory);
}
