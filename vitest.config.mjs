import { defineConfig } from 'vitest/config';

const shared = { setupFiles: ['test/support/clean-env.ts'] };

export default defineConfig({
  test: {
    // The default leaves one core idle, which on a small machine is half of it.
    maxWorkers: '100%',
    projects: [
      {
        test: {
          ...shared,
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/interop/**', '**/node_modules/**'],
          testTimeout: 30_000,
        },
      },
      {
        test: {
          ...shared,
          name: 'interop',
          include: ['test/interop/**/*.test.ts'],
          exclude: ['**/node_modules/**'],
          fileParallelism: false,
          testTimeout: 180_000,
          // A cold cache builds the Collector and Jaeger from source.
          hookTimeout: 1_800_000,
        },
      },
    ],
  },
});
