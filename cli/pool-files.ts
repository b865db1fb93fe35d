import { readPoolFiles } from '../adapters/pool-file.js';
import type { Pool } from '../model/api/pool.js';
import { listSome } from '../model/text/text.js';
import { RolloutError } from '../starter/errors.js';

/** Acting on several pools could stop half way, so a command takes one, by name if the file has more. */
export async function readOnePool(file: string, name: string | undefined): Promise<Pool> {
  const pools = await readPoolFiles(file);
  const [pool, another] = pools.filter(({ metadata }) => name === undefined || metadata.name === name);
  if (pool && !another) return pool;
  const names = listSome(
    pools.map(({ metadata }) => metadata.name),
    10,
  );
  const problem = pool ? 'holds several pools; choose one with --pool' : `has no pool ${name}, only`;
  throw new RolloutError('InvalidInput', `${file === '-' ? 'standard input' : file} ${problem}: ${names}`);
}
