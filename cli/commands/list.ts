import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { renderList } from '../render/lists.js';
import { withRollouts } from '../session.js';
import { show } from '../terminal.js';

export async function run(options: ClusterChoice & { output: string }): Promise<void> {
  show(await withRollouts(options, (rollouts) => rollouts.list()), options.output, renderList);
}
