import type { ClusterChoice } from '../adapters/kube/connection.js';
import { Rollouts } from '../starter/index.js';
import { tell } from './terminal.js';

export async function withRollouts<T>(
  { kubeconfig, context }: ClusterChoice,
  use: (rollouts: Rollouts) => Promise<T>,
): Promise<T> {
  const rollouts = await Rollouts.connect({ kubeconfig, context, onNotice: tell });
  try {
    return await use(rollouts);
  } finally {
    await rollouts.close();
  }
}
