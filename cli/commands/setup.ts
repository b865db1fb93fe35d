import { registerSearchAttributes } from '../../starter/search-attributes.js';
import { withRollouts } from '../session.js';
import { say } from '../terminal.js';

export async function run(): Promise<void> {
  const added = await withRollouts({}, ({ client }) => registerSearchAttributes(client));
  say(added.length > 0 ? `Registered ${added.join(', ')}.` : 'The search attributes are registered already.');
}
