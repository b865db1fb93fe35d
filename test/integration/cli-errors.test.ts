/** What the executable says when something is missing. None of it needs a worker or a node. */
import { randomUUID } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { EXIT } from '../../cli/exit-codes.js';
import { freePort } from '../../sandbox/server.js';
import { cli, temporalCli } from '../support/cli.js';
import { manifestWith } from '../support/manifests.js';
import { eventually } from '../support/wait.js';

const poolFile = (spec: object, name?: string) =>
  stringify(manifestWith({ image: { ref: 'registry.invalid/os:1' }, ...spec }, name));
const oneLine = (text: string) => expect.stringMatching(new RegExp(`^error: [^\\n]*${text}[^\\n]*\\n$`));

describe.concurrent('one clear error', () => {
  test.for([
    {
      args: ['start', '-'],
      input: poolFile({ rollout: { maxUnavailble: 2 } }),
      says: 'input:12: spec.rollout.maxUnavailble: .*maxUnavailable',
    },
    {
      args: ['start', '-'],
      input: `${poolFile({}, 'a')}---\n${poolFile({}, 'b')}`,
      says: 'choose one with --pool: a, b',
    },
    { args: ['validate', 'missing.yaml'], says: 'missing.yaml: no such file' },
    { args: ['history', "x' OR WorkflowId != '"], says: "is not a pool's name" },
    { args: ['expedite', 'workers', '--until', 'soon'], says: 'until' },
    { args: ['approve', 'workers', '--batch', 'two'], says: 'whole number' },
  ])('for bad input: $says', async ({ args, input, says }) => {
    expect(await cli(args, { input })).toEqual({ code: EXIT.badInput, stdout: '', stderr: oneLine(says) });
  });

  test('for a pool that has no rollout', async () => {
    expect(await cli(['pause', 'nobody'])).toMatchObject({
      code: EXIT.failed,
      stderr: oneLine('no rollout of pool nobody'),
    });
  });

  test('when Temporal is unreachable', async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const ran = await cli(['list'], { env: { TEMPORAL_ADDRESS: address } });
    expect(ran).toMatchObject({ code: EXIT.unavailable, stderr: oneLine(`Cannot reach Temporal at ${address}`) });
  });

  test('when the namespace is missing', async () => {
    const ran = await cli(['list'], { env: { TEMPORAL_NAMESPACE: 'nowhere' } });
    expect(ran).toMatchObject({ code: EXIT.unavailable, stderr: oneLine('has no namespace "nowhere"') });
  });

  test('with no worker, while requests are still recorded', async () => {
    const env = { TEMPORAL_NAMESPACE: `idle-${randomUUID()}` };
    await temporalCli(['operator', 'namespace', 'create', '--namespace', env.TEMPORAL_NAMESPACE]);
    await eventually(async () => (await cli(['setup'], { env })).stdout.startsWith('Registered BootcPool'));

    const started = await cli(['start', '-', '--wait'], { env, input: poolFile({}) });
    expect(started).toMatchObject({ code: EXIT.unavailable, stderr: oneLine('is recorded.*No worker is polling') });
    const [status, paused] = await Promise.all([
      cli(['status', 'workers'], { env }),
      cli(['pause', 'workers'], { env }),
    ]);
    expect(status).toMatchObject({ code: EXIT.unavailable, stderr: oneLine('No worker is polling') });
    expect(paused).toMatchObject({ code: EXIT.unavailable, stderr: oneLine('is recorded.*No worker is polling') });

    const { requests } = JSON.parse((await cli(['report', 'workers'], { env })).stdout);
    expect(requests).toMatchObject([{ name: 'start' }, { name: 'pause' }]);
  });
});
