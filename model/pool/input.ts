import { poolWorkflowId } from '../api/names.js';
import type { Pool } from '../api/pool.js';
import type { RolloutOptions } from '../api/requests.js';
import { describeProblems } from '../api/problems.js';
import { parsePool } from '../api/schema/pool.js';
import { parseOptions } from '../api/schema/request.js';
import type { PoolEvent, Rejection } from './effects.js';
import { newPoolState } from './rounds.js';
import type { PoolState } from './state.js';

/** The `temporal` CLI sends whatever it is given, so the arguments of a start or an update are checked here. */

type Input = { pool: Pool; options: RolloutOptions; failure?: undefined } | { failure: Rejection };

const invalid = (message: string): Input => ({ failure: { type: 'InvalidSpec', message } });

function read(manifest: unknown, options: unknown): Input {
  const parsed = parsePool(manifest);
  if (!parsed.ok) return invalid(describeProblems(parsed.problems));
  const parsedOptions = parseOptions(options);
  if (!parsedOptions.ok) return invalid(`In the second argument: ${parsedOptions.problem}`);
  return { pool: parsed.pool, options: parsedOptions.value };
}

export function firstState(
  { manifest, options, workflowId, runId }: Extract<PoolEvent, { kind: 'started' }>,
  nowMs: number,
): PoolState | Rejection {
  const input = read(manifest, options);
  if (input.failure) return input.failure;
  const { name } = input.pool.metadata;
  const { clusterUid = '' } = input.options;
  if (workflowId === poolWorkflowId(name))
    return newPoolState(input.pool, { pool: name, id: runId, clusterUid }, input.options, nowMs);
  const message = `The workflow ID is the pool's lock. Start it as ${poolWorkflowId(name)}, not ${workflowId}.`;
  return { type: 'WrongWorkflowId', message };
}

export function readUpdate(manifest: unknown, options: unknown, workflowId: string, isEnding: boolean): Input {
  const input = read(manifest, options);
  if (input.failure) return input;
  const { name } = input.pool.metadata;
  const own = workflowId.slice(poolWorkflowId('').length);
  if (name !== own) return invalid(`metadata.name: this is pool ${own}, not ${name}.`);
  if (!isEnding) return input;
  return { failure: { type: 'Closing', message: 'The rollout is ending. Start a new one once it has.' } };
}
