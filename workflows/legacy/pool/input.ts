import { ActivityFailure, ApplicationFailure } from '@temporalio/workflow';
import type { Pool } from '../../../model/api/pool.js';
import { parseOptions, parsePool } from '../schema.js';
import type { RolloutOptions } from '../../../model/api/requests.js';
import type { Refusal } from '../../../model/status/status.js';

export function refusal(type: Refusal, message: string): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, type);
}

export function readInput(manifest: unknown, options: unknown): { pool: Pool; options: RolloutOptions } {
  const [pool, parsedOptions] = [parsePool(manifest), parseOptions(options)];
  if (!pool || !parsedOptions) throw refusal('InvalidSpec', 'The input is not valid.');
  return { pool, options: parsedOptions };
}

/** The activity's own words, without Temporal's wrapping. */
export function unwrap(error: unknown): unknown {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  return cause instanceof ApplicationFailure ? ApplicationFailure.nonRetryable(cause.message, cause.type) : error;
}
