import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { jsonSchemaOf } from '../../model/api/schema/json-schema.js';
import { parsePool, poolSpecSchema } from '../../model/api/schema/pool.js';

const page = readFileSync('docs/pool-spec.md', 'utf8');

/** Selectors, Secret references and a batch's hooks have one shape, which the page gives once. */
function fieldsOf(schema, prefix = '') {
  return Object.entries(schema.properties).flatMap(([name, field]) => {
    const path = prefix + name;
    const inner = field.items ?? field;
    const isShared = inner.properties?.matchLabels || inner.properties?.namespace || path.endsWith('[].hooks');
    const children = inner.properties && !isShared ? fieldsOf(inner, `${path}${field.items ? '[]' : ''}.`) : [];
    if (children.length > 0) return children;
    return [[path.replace(/^rollout\./, ''), schema.required?.includes(name) ? 'required' : field.default]];
  });
}

test('the page has every field with its default, and no other', () => {
  const rows = [...page.matchAll(/^\| `([a-z][\w.[\]]*)` +\| (required|none|`.*?`) +\|/gm)];
  const defaultIn = (cell) => (cell === 'none' ? undefined : parse(cell.replaceAll('`', '')));
  const documented = rows.map(([, name, cell]) => [name, defaultIn(cell)]);
  expect(Object.fromEntries(documented)).toStrictEqual(Object.fromEntries(fieldsOf(jsonSchemaOf(poolSpecSchema()))));
});

test("the page's manifest is valid", () => {
  expect(parsePool(parse(/```yaml\n([^`]*)/.exec(page)[1])).ok).toBe(true);
});
