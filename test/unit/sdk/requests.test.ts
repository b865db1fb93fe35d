import { expect, test, vi } from 'vitest';
import { Gateway } from '../../../starter/gateway.js';
import { sendAndConfirm } from '../../../starter/requests.js';

test('an earlier answer is not taken for this one, even if the notices could not be read beforehand', async () => {
  const notice = (ageMs, message) => ({ at: new Date(Date.now() - ageMs).toISOString(), message });
  const earlier = notice(60_000, 'approve: batch 1 may run.');
  const query = vi
    .fn()
    .mockRejectedValueOnce(new Error('too slow'))
    .mockResolvedValueOnce({ notices: [earlier] })
    .mockImplementation(async () => ({ notices: [earlier, notice(0, 'approve was refused')] }));
  const handle = { query, signal: async () => undefined };
  const gateway = new Gateway({ withDeadline: (_, action) => action(), workflow: { getHandle: () => handle } });

  expect((await sendAndConfirm(gateway, 'workers', { name: 'approve' })).message).toBe('approve was refused');
});
