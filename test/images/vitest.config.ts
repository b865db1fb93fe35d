import { defineConfig } from 'vitest/config';

// `.ci/check-images` builds the images and runs these.
export default defineConfig({
  test: { include: ['test/images/*.test.ts'], reporters: ['verbose'], testTimeout: 300_000, hookTimeout: 300_000 },
});
