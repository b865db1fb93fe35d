import { defineConfig } from 'vitest/config';
import { testsLeftOut } from './test/support/neighbours/settings.js';

export default defineConfig({
  test: {
    // The tests mostly wait for servers, so more files than cores can run at once.
    maxWorkers: 3,
    projects: [
      { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 600_000, hookTimeout: 300_000 } },
      {
        test: {
          name: 'integration',
          include: ['test/integration/**/*.test.ts'],
          exclude: testsLeftOut(),
          globalSetup: 'test/support/global-setup.ts',
          testTimeout: 600_000,
          hookTimeout: 300_000,
        },
      },
    ],
  },
});
