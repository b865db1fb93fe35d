import { FLAWS } from './scenario.js';

/** What the seeds that judge an image are made of. A seed counts towards one only if it really happened there. */
export const INGREDIENTS = [
  'good image',
  ...FLAWS,
  'batches with soaks',
  'onFailure: Halt',
  'onFailure: Rollback',
  'owned by a resource',
  'window',
  'freeze',
  'hooks',
  'hook server away',
  'pre-drain hook refuses',
  'analysis',
  'Prometheus away',
  'partial answer',
  'app that fails everywhere',
  'autoscaler removes a node',
  'autoscaler spares a canary',
  'preemption',
  'updated node blips',
  'rebooting Node deleted, and registers again',
  'rolled back by itself',
  'halted, then rolled back on request',
  'rollback blocked',
] as const;

export type Ingredient = (typeof INGREDIENTS)[number];
