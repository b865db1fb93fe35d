import { defineConfig } from 'vitest/config';
import { RELEASED_MODULES } from '../support/release.js';

/** The recorder runs under Vitest for the sake of the tests' sandbox and fixtures. It is no part of `npm test`. */
export default defineConfig({
  test: {
    include: ['test/recorder/*scenarios.ts'],
    fileParallelism: false,
    server: { deps: { external: [RELEASED_MODULES] } },
    globalSetup: 'test/support/global-setup.ts',
    env: { OVERWRITE_HISTORIES: process.argv.includes('--update') ? 'yes' : '' },
    reporters: 'verbose',
    maxConcurrency: 6,
    testTimeout: 300_000,
    hookTimeout: 180_000,
  },
});
