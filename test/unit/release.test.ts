import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { buildRelease, releaseFolder } from '../support/release.js';

test('a release whose commit is not in the clone says how to get it, and leaves no build', async () => {
  const release = { version: '0.0.1', commit: 'f'.repeat(40) };

  await expect(buildRelease(release)).rejects.toThrow(/0\.0\.1 .* not in this clone.*git fetch --unshallow/);

  expect(existsSync(releaseFolder(release))).toBe(false);
});
