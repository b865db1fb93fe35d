import { ActivityFailure, ApplicationFailure } from '@temporalio/workflow';
import { describeProblems, parsePool } from '../../model/api/schema/pool.js';
import type { Pool } from '../../model/api/pool.js';
import { parseOptions } from '../../model/api/schema/request.js';
import type { RolloutOptions } from '../../model/api/requests.js';
import type { Refusal } from '../../model/status/status.js';

export function refusal(type: Refusal, message: string): ApplicationFailure {
  return ApplicationFailure.nonRetryable(message, type);
}

/** The `temporal` CLI sends whatever it is given, so the workflow is the one to check it. */
export function readInput(manifest: unknown, options: unknown): { pool: Pool; options: RolloutOptions } {
  const parsed = parsePool(manifest);
  if (!parsed.ok) throw refusal('InvalidSpec', describeProblems(parsed.problems));
  const parsedOptions = parseOptions(options);
  if (!parsedOptions.ok) throw refusal('InvalidSpec', `In the second argument: ${parsedOptions.problem}`);
  return { pool: parsed.pool, options: parsedOptions.value };
}

/** The activity's own words, without Temporal's wrapping. */
export function unwrap(error: unknown): unknown {
  const cause = error instanceof ActivityFailure ? error.cause : undefined;
  return cause instanceof ApplicationFailure ? ApplicationFailure.nonRetryable(cause.message, cause.type) : error;
}
