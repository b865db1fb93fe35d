import { expect, onTestFinished, test, vi } from 'vitest';
import { status } from '../../../cli/commands/views.js';
import { PublishedRollouts } from '../../../cli/plugin/published-rollouts.js';

test('with no BootcNodePool, the plugin does not claim that nothing is rolling out', async () => {
  const log = vi.spyOn(console, 'log').mockImplementation(() => undefined);
  onTestFinished(() => log.mockRestore());
  const rollouts = new PublishedRollouts({ list: async () => ({ items: [] }) });

  await status(undefined, { output: 'text' }, (_, use) => use(rollouts));

  expect(log).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(/no BootcNodePools.*started from a file/));
});
