import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parsePool } from '../../model/pool-schema.js';
import { EVERY_FIELD, manifestWith } from '../support/manifests.js';

function deepFreeze(value) {
  if (Object.isFrozen(value)) return;
  Object.freeze(value);
  if (typeof value === 'object') for (const key of Reflect.ownKeys(value)) deepFreeze(value[key]);
}

// In a file of its own, because the modules stay frozen.
test('parses with the exports of its modules frozen, as they are in the workflow bundle', async () => {
  const names = new Set(['pool-schema']);
  for (const name of names) {
    for (const [, used] of readFileSync(`model/${name}.ts`, 'utf8').matchAll(/from '\.\/(.+)\.js'/g)) names.add(used);
    Object.values(await import(`../../model/${name}.ts`)).forEach(deepFreeze);
  }
  expect(parsePool(EVERY_FIELD).ok).toBe(true);
  expect(
    parsePool(manifestWith({ rollout: { windows: [{ start: 'x', length: 'y' }], gate: 1 } })).problems,
  ).toHaveLength(3);
});
