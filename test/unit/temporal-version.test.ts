import { expect, test, vi } from 'vitest';
import { requireTemporalVersion } from '../../worker/temporal-version.js';

const clientOf = (getSystemInfo) => ({
  connection: { withDeadline: (_, call) => call(), workflowService: { getSystemInfo }, close: vi.fn() },
});
const running = (serverVersion) => clientOf(async () => ({ serverVersion }));

test.each(['1.24.3', '1.9.0', '0.30.0'])('a worker does not start on Temporal %s', async (version) => {
  const client = running(version);
  await expect(requireTemporalVersion(client)).rejects.toMatchObject({
    name: 'TemporalUnavailable',
    message: `The Temporal server has version ${version}, and the worker needs 1.25 or later.`,
  });
  expect(client.connection.close).toHaveBeenCalled();
});

test.each(['1.25.0', '1.31.0-151.2', '1.100.0', '2.0.0', ''])('it starts on %j', async (version) => {
  await expect(requireTemporalVersion(running(version))).resolves.toBeUndefined();
});

test('it starts behind a proxy that refuses the question', async () => {
  await expect(requireTemporalVersion(clientOf(() => Promise.reject(new Error('denied'))))).resolves.toBeUndefined();
});
