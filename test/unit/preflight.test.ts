import { expect, test, vi } from 'vitest';
import { plainly } from '../../activities/pool/preflight.js';
import { KubeError } from '../../adapters/kube/errors.js';

vi.mock('../../activities/attempt.js', () => ({ Attempt: { run: (_, body) => body({ sleep: async () => {} }) } }));
vi.mock('@temporalio/activity', async (original) => ({
  ...(await original()),
  Context: { current: () => ({ info: { attempt: 1 } }) },
}));

/** The API server answers with these statuses, and then as it should. */
function verifyAfter(...statuses: number[]) {
  return plainly({}, { onOutage: 'wait' }, async () => {
    if (statuses.length > 0) throw new KubeError('No.', statuses.shift());
    return 'verified';
  });
}

test('a refusal just after an outage is waited out', async () => {
  expect(await verifyAfter(0, 403)).toBe('verified');
});

test('a refusal with no outage before it is final', async () => {
  await expect(verifyAfter(403)).rejects.toMatchObject({ type: 'ClusterNotReady', nonRetryable: true });
});
