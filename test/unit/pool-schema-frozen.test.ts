import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { parsePool } from '../../model/api/schema/pool.js';
import { EVERY_FIELD, manifestWith } from '../support/manifests.js';

function deepFreeze(value) {
  if (Object.isFrozen(value)) return;
  Object.freeze(value);
  if (typeof value === 'object') for (const key of Reflect.ownKeys(value)) deepFreeze(value[key]);
}

// In a file of its own, because the modules stay frozen.
test('parses with the exports of its modules frozen, as they are in the workflow bundle', async () => {
  const files = new Set([resolve('model/api/schema/pool.ts')]);
  for (const file of files) {
    for (const [, used] of readFileSync(file, 'utf8').matchAll(/from '(\..+)\.js'/g))
      files.add(resolve(dirname(file), `${used}.ts`));
    Object.values(await import(file)).forEach(deepFreeze);
  }
  expect(parsePool(EVERY_FIELD).ok).toBe(true);
  expect(
    parsePool(manifestWith({ rollout: { windows: [{ start: 'x', length: 'y' }], gate: 1 } })).problems,
  ).toHaveLength(3);
});
