// A user's program. .ci/check-package compiles and runs it against the installed package.
import assert from 'node:assert/strict';
import { RolloutError, Rollouts, type PoolSpec, type RolloutStatus } from 'bootc-rollout';

export async function phaseOf(rollouts: Rollouts, pool: string): Promise<RolloutStatus['phase']> {
  return (await rollouts.status(pool)).phase;
}

// Types that had decayed to `any` would let these through.
// @ts-expect-error There is no such phase.
export const phase: Awaited<ReturnType<Rollouts['status']>>['phase'] = 'Napping';
// @ts-expect-error A reference is a string.
export const ref: PoolSpec['image']['ref'] = 7;

assert.equal(typeof Rollouts.connect, 'function');
assert.ok(new RolloutError('Refused', 'No.') instanceof Error);
console.log('The SDK imports, with its types.');
