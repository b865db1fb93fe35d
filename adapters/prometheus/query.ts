import { PLACEHOLDER } from '../../model/api/schema/analysis.js';

export interface NodeGroups {
  updated: readonly string[];
  pending: readonly string[];
}

/** An empty expression would not do: it matches every series that lacks the label. */
const MATCHES_NOTHING = String.raw`[^\s\S]`;

/** Each placeholder becomes one group of a regular expression, for use inside a double-quoted PromQL string. */
export function fillQuery(query: string, { updated, pending }: NodeGroups): string {
  return query.replace(PLACEHOLDER, (_, name) => {
    const nodes = name === 'updatedNodes' ? updated : pending;
    const alternatives = nodes.map((node) => node.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&')).join('|');
    return JSON.stringify(`(?:${alternatives || MATCHES_NOTHING})`).slice(1, -1);
  });
}
