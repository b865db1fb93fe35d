import { expect, test, vi } from 'vitest';
import { status } from '../../../cli/commands/views.js';
import { EXIT } from '../../../cli/exit-codes.js';
import { readPoolResource } from '../../../starter/pool-resources.js';
import { statusWith, summaryWith } from '../../support/statuses.js';

vi.mock('../../../starter/pool-resources.js');
vi.mock('node:timers/promises');
const warnings = vi.spyOn(console, 'error').mockImplementation(() => undefined);
vi.spyOn(console, 'log').mockImplementation(() => undefined);

const succeeded = statusWith({ phase: 'Succeeded', summary: summaryWith({}) });

function resourceWith(stalled, rolloutId = succeeded.rolloutId, reason = 'TagResolutionError') {
  const conditions = [
    { type: 'Ready', status: 'False', reason, message: 'There is no tag stabel.' },
    { type: 'Stalled', status: stalled },
  ];
  return {
    metadata: { name: 'workers', generation: 3 },
    status: { observedGeneration: 3, conditions, rollout: { ...succeeded, rolloutId } },
  };
}

/** Watches a pool whose last rollout Temporal knows as a success. */
function watch(resource) {
  vi.mocked(readPoolResource).mockResolvedValue(resource);
  const temporal = { isRunning: async () => false, observedStatus: async () => succeeded };
  return status('workers', { output: 'json', watch: true }, (_, use) => use(temporal));
}

test("the last rollout's success does not pass for that of a stalled spec", async () => {
  await expect(watch(resourceWith('True'))).rejects.toMatchObject({
    code: 'Refused',
    message: 'The spec of workers is not rolled out. TagResolutionError: There is no tag stabel.',
  });
});

test.each([
  ['cannot be read', undefined],
  ['is not stalled', resourceWith('False')],
  ['has only a Degraded node', resourceWith('True', undefined, 'NodeDegraded')],
  ["is another cluster's", resourceWith('True', 'other')],
])('a success stands if the resource %s', async (_, resource) => {
  expect(await watch(resource)).toBe(EXIT.ok);
});

const waiting = { reason: 'Dependency', message: 'It waits for base.' };
const conditions = [
  { type: 'Ready', status: 'False', ...waiting },
  { type: 'Reconciling', status: 'True', ...waiting },
];

test.each([
  ['waits for another pool', { observedGeneration: 3, conditions }, 'Dependency: It waits for base.'],
  ['is yet to be seen', { observedGeneration: 2 }, 'The controller has yet to see this spec.'],
])('with a spec that %s, it ends as the next rollout does', async (_, given, why) => {
  warnings.mockClear();
  const resource = { metadata: { name: 'workers', generation: 3 }, status: { ...given, rollout: succeeded } };
  vi.mocked(readPoolResource).mockResolvedValue(resource);
  const temporal = {
    isRunning: vi.fn().mockResolvedValueOnce(false).mockResolvedValueOnce(false).mockResolvedValue(true),
    observedStatus: async () => succeeded,
    watch: () => [statusWith({ phase: 'RolledBack', summary: summaryWith({}) })],
  };

  expect(await status('workers', { output: 'json', watch: true }, (_, use) => use(temporal))).toBe(EXIT.rolledBack);
  expect(warnings.mock.calls).toEqual([[expect.stringContaining(`No rollout yet. ${why}`)]]);
});
