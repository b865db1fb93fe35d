import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { plural } from '../../model/text/text.js';
import { withRollouts } from '../session.js';
import { say } from '../terminal.js';

export async function run(pool: string, options: ClusterChoice): Promise<void> {
  const nodes = await withRollouts(options, (rollouts) => rollouts.retire(pool));
  say(`Retired ${pool}, and freed ${plural(nodes.length, 'node')} for other pools. No image was changed.`);
}
