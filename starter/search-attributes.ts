import type { Client, Connection } from '@temporalio/client';
import { SEARCH_ATTRIBUTES } from '../model/api/names.js';
import { innermostMessage, RolloutError } from './errors.js';
import { Gateway } from './gateway.js';

/** Temporal's `INDEXED_VALUE_TYPE_KEYWORD`. */
const KEYWORD = 2;

/** Returns the names that were missing. */
export async function registerSearchAttributes(client: Client): Promise<string[]> {
  const gateway = new Gateway(client);
  const { operatorService } = client.connection as Connection;
  const { namespace } = client.options;
  const names = Object.values(SEARCH_ATTRIBUTES);
  try {
    const { customAttributes } = await gateway.call(() => operatorService.listSearchAttributes({ namespace }));
    const typeOf = (name: string): number | undefined => customAttributes[name];
    const clash = names.find((name) => (typeOf(name) ?? KEYWORD) !== KEYWORD);
    if (clash) throw new Error(`${clash} exists with a type other than Keyword`);
    const missing = names.filter((name) => typeOf(name) === undefined);
    const searchAttributes = Object.fromEntries(missing.map((name) => [name, KEYWORD]));
    if (missing.length > 0)
      await gateway.call(() => operatorService.addSearchAttributes({ namespace, searchAttributes }));
    return missing;
  } catch (error) {
    if (error instanceof RolloutError || !(error instanceof Error)) throw error;
    const advice = `Rollouts work without them. To search by them, have an admin add ${names.join(', ')} as Keywords.`;
    throw new RolloutError('Refused', `Cannot register the search attributes: ${innermostMessage(error)}. ${advice}`);
  }
}
