import type { ClusterChoice } from '../adapters/kube/connection.js';
import { warnOfExpedite } from '../model/status/expedite.js';
import { readPoolResource } from '../starter/pool-resources.js';
import { tell } from './terminal.js';

/** A preview counts on windows and soaks that an expedite lifts. With no Temporal, only a resource's status tells. */
export async function tellOfExpedite(pool: string, choice: ClusterChoice): Promise<void> {
  const rollout = (await readPoolResource(choice, pool))?.status?.rollout;
  const message = rollout && warnOfExpedite(rollout, Date.now());
  if (message) tell({ level: 'warning', message });
}
