import type { ClusterChoice } from '../adapters/kube/connection.js';
import { currentUser } from '../adapters/temporal.js';
import type { Attribution, Notice } from '../model/status/status.js';
import { Rollouts } from '../starter/index.js';
import { say } from './terminal.js';

export type RequestOptions = ClusterChoice & Attribution;

export async function withRollouts<T>(
  { kubeconfig, context }: ClusterChoice,
  use: (rollouts: Rollouts) => Promise<T>,
): Promise<T> {
  const rollouts = await Rollouts.connect({ kubeconfig, context });
  try {
    return await use(rollouts);
  } finally {
    await rollouts.close();
  }
}

export function attributionOf({ by = currentUser(), reason }: Attribution): Attribution {
  return { by, reason };
}

export function showAnswer({ level, message }: Notice): void {
  if (level === 'warning') throw new Error(message);
  say(message);
}
