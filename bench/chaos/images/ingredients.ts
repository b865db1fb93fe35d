import { FLAWS } from './scenario.js';

/** The situations that the seeds which judge an image should cover. A seed counts only if it really met one. */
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
