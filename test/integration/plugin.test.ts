/** The plugin's exit codes. The test writes what the controller would. */
import { execFile } from 'node:child_process';
import { afterAll, expect, inject, onTestFinished, test } from 'vitest';
import { KubeClient } from '../../adapters/kube/client.js';
import { fromKubeconfig } from '../../adapters/kube/kubeconfig.js';
import { paths } from '../../adapters/kube/paths.js';
import { EXIT } from '../../cli/exit-codes.js';
import { inPackage } from '../../sandbox/package.js';
import { manifestWith } from '../support/manifests.js';
import { ago, statusWith, summaryWith, wait } from '../support/statuses.js';
import { eventually } from '../support/wait.js';

const kube = new KubeClient(fromKubeconfig(inject('sandbox')));
afterAll(() => kube.close());

const plugin = (...args: string[]) =>
  new Promise((resolve) => {
    const options = { env: { ...process.env, ...inject('sandbox').env } };
    execFile(process.execPath, [inPackage('dist/cli/plugin/main.js'), ...args], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });

async function publish(fields: object, stall?: { reason: string; message: string }) {
  const pool = `plugin-${crypto.randomUUID().slice(0, 8)}`;
  const manifest = manifestWith({ nodeSelector: { matchLabels: { pool } } });
  await kube.create(paths.pools(), { ...manifest, metadata: { name: pool } });
  onTestFinished(() => kube.delete(paths.pools(pool)));
  const conditions = Object.entries(stall ? { Ready: 'False', Stalled: 'True' } : {}).map(([type, status]) => ({
    ...{ type, status, lastTransitionTime: ago(0), ...stall },
  }));
  const rollout = { ...statusWith({ pool, ...fields }), observedAt: ago(0) };
  await kube.patch(`${paths.pools(pool)}/status`, { status: { observedGeneration: 1, conditions, rollout } });
  return pool;
}

const succeeded = (fields = {}) => ({ phase: 'Succeeded', summary: summaryWith(fields) });

test.for([
  { reason: 'TagResolutionError', message: 'The registry has no tag stabel.' },
  { reason: 'InvalidSpec', message: 'There is no pool infra.' },
])("the last rollout's success does not pass for that of a spec with $reason", async (stall) => {
  const pool = await publish(succeeded(), stall);
  const stderr = expect.stringContaining(stall.message);

  expect(await plugin('status', pool, '--watch')).toMatchObject({ code: EXIT.failed, stdout: '', stderr });
  expect(await plugin('status', pool)).toMatchObject({ code: EXIT.ok, stderr });
});

test("after the last rollout's success, status names what holds the next one up", async () => {
  const hold = { reason: 'Dependency', message: 'It waits until the update of pool control-plane has succeeded.' };

  expect(await plugin('status', await publish(succeeded(), hold))).toMatchObject({
    stderr: expect.stringContaining(`No rollout is running. Dependency: ${hold.message}`),
  });
});

test('after an abort, status says how to go on', async () => {
  const stall = { reason: 'Aborted', message: 'Edit the spec, or run: bootc-rollout retry workers' };
  const pool = await publish({ phase: 'Aborted', summary: summaryWith({ phase: 'Aborted' }) }, stall);

  expect(await plugin('status', pool, '--watch')).toMatchObject({
    code: EXIT.aborted,
    stderr: expect.stringContaining('kubectl bootc-rollout retry workers'),
  });
});

test('nodes that differ are named, with exit code 8', async () => {
  const differences = [{ nodes: ['node-7'], problem: 'Not on the image', command: 'bootc-rollout retry workers' }];
  const pool = await publish(succeeded({ differences }), { reason: 'NodeDegraded', message: 'Degraded.' });

  expect(await plugin('status', pool, '--watch')).toMatchObject({
    code: EXIT.differs,
    stdout: expect.stringContaining('node-7'),
  });
});

test('a rollback that halts ends --wait with exit code 5', async () => {
  const waits = [wait('RollbackBlocked', 'Nodes that are down hold every slot.')];
  const pool = await publish({ phase: 'Halted', isRollback: true, waits });

  const ran = plugin('rollback', pool, '--wait');
  const { metadata } = await eventually(async () =>
    (await kube.list(paths.requests())).items.find(({ spec }) => spec.pool === pool),
  );
  onTestFinished(() => kube.delete(paths.requests(metadata.name)));
  await kube.patch(`${paths.requests(metadata.name)}/status`, { status: { result: 'Accepted', rolloutId: 'run-1' } });

  expect(await ran).toMatchObject({ code: EXIT.halted, stdout: expect.stringContaining('hold every slot') });
});
