import { readPoolFiles } from '../../adapters/pool-file.js';
import { say } from '../terminal.js';

export async function run(file: string): Promise<void> {
  for (const { metadata } of await readPoolFiles(file)) say(`Pool ${metadata.name} is valid.`);
}
