import { defineConfig } from 'vitest/config';
import { testsLeftOut } from './test/support/neighbours/settings.js';

const project = (name: string, more = {}) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: 600_000, hookTimeout: 300_000, ...more },
});
const onRealServers = { globalSetup: 'test/support/global-setup.ts' };

export default defineConfig({
  test: {
    // The tests mostly wait for servers, so more files than cores can run at once.
    maxWorkers: 3,
    projects: [
      project('unit'),
      project('integration', { ...onRealServers, exclude: testsLeftOut() }),
      project('slow', onRealServers),
    ],
  },
});
