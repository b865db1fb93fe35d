import { defineConfig } from 'vitest/config';

/** The recorder runs under Vitest for the sake of the tests' sandbox and fixtures. It is no part of `npm test`. */
export default defineConfig({
  test: {
    include: ['test/recorder/scenarios.ts'],
    globalSetup: 'test/support/global-setup.ts',
    env: { OVERWRITE_HISTORIES: process.argv.includes('--update') ? 'yes' : '' },
    reporters: 'verbose',
    maxConcurrency: 10,
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
