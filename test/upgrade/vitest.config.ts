import { defineConfig } from 'vitest/config';
import { RELEASED_MODULES } from '../support/release.js';

/** No part of `npm test`, because it builds the last release from the repository's history. */
export default defineConfig({
  test: {
    include: ['test/upgrade/*.test.ts'],
    fileParallelism: false,
    globalSetup: 'test/support/global-setup.ts',
    server: { deps: { external: [RELEASED_MODULES] } },
    reporters: 'verbose',
    // The tests share one upgrade, and each of its stages waits for them all.
    maxConcurrency: Infinity,
    testTimeout: 900_000,
    hookTimeout: 180_000,
  },
});
