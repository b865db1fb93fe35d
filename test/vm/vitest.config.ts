import { defineConfig } from 'vitest/config';

const MINUTE_MS = 60_000;

export default defineConfig({
  test: {
    include: ['test/vm/*.test.ts'],
    globalSetup: 'test/vm/support/global-setup.ts',
    // An emulated guest keeps one core busy.
    maxWorkers: 2,
    testTimeout: 30 * MINUTE_MS,
    hookTimeout: 20 * MINUTE_MS,
    reporters: 'verbose',
  },
});
