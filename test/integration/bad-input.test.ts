import { readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { temporaryFolder } from '../../sandbox/leftovers.js';
import { startSandbox } from '../../sandbox/sandbox.js';
import { freePort } from '../../sandbox/server.js';
import { startWorkerProcess } from '../../sandbox/worker-process.js';
import { serviceAccountPath } from '../../sandbox/workloads.js';
import { Rollouts } from '../../starter/index.js';
import { manifestWith } from '../support/manifests.js';
import { ownNamespace, useTestbed } from '../support/testbed.js';

const testbed = useTestbed();

/** Starts it as the `temporal` CLI would, with no validation on the way. */
async function refusalOf(client, manifest, workflowId = `pool/${manifest?.metadata?.name}`) {
  const error = await client.workflow
    .execute('poolRollout', { taskQueue: 'bootc-rollout', workflowId, args: [manifest] })
    .catch((error) => error);
  return `${error.cause.type}: ${error.cause.message}`;
}

async function expectUntouched(fixture) {
  expect(await fixture.bootcNode(fixture.names[0])).toBeUndefined();
  expect((await fixture.node(fixture.names[0])).metadata.labels).not.toHaveProperty(['bootc.dev/managed']);
}

describe.concurrent('the workflow refuses, and touches no node,', () => {
  test.each([
    [
      {},
      { nodeSelector: { matchExpressions: [{ key: 'a', operator: 'Gt' }] } },
      /^InvalidSpec: spec.nodeSelector.matchExpressions/,
    ],
    [{}, { image: { ref: 'quay.io/Acme/os' } }, /^InvalidSpec: spec.image.ref: /],
    [{ maxUnavailable: '2.5%' }, {}, /^InvalidSpec: spec.rollout.maxUnavailable: /],
    [{ maxUnavailble: 2 }, {}, /^InvalidSpec: .*maxUnavailble.*maxUnavailable/],
    [
      { windows: [{ start: 'Sat 23:00', length: '1h', timeZone: 'Mars/Olympus' }] },
      {},
      /^InvalidSpec: spec.rollout.windows.*timeZone/,
    ],
    [
      {},
      { nodeSelector: { matchLabels: { role: 'nobody' } } },
      /^NoMembers: spec.nodeSelector matches no node: role=nobody$/,
    ],
    [{}, { pullSecretRef: { name: 'pull', namespace: 'nowhere' } }, /^ImageError: The Secret nowhere\/pull /],
  ])('%j %j', async (rollout, spec, expected) => {
    const fixture = await testbed.fixture({ nodes: 1 });

    expect(await refusalOf(testbed.client, fixture.manifest(rollout, spec))).toMatch(expected);

    await expectUntouched(fixture);
  });

  test("an image that lacks a member's architecture", async () => {
    const fixture = await testbed.fixture({ nodes: 1, node: { architecture: 'arm64' } });

    expect(await refusalOf(testbed.client, fixture.manifest())).toContain(
      `is not built for ${fixture.names[0]} (arm64)`,
    );

    await expectUntouched(fixture);
  });

  test('another workflow ID, and no input at all', async () => {
    expect(await refusalOf(testbed.client, manifestWith({}), 'my-rollout')).toMatch(
      /^WrongWorkflowId: .*pool\/workers/,
    );
    expect(await refusalOf(testbed.client, undefined)).toMatch(/^InvalidSpec: /);
  });
});

describe.concurrent('a worker whose cluster is not fit', () => {
  async function refusalWith(env, onTestFinished) {
    const [worker, rollouts] = await Promise.all([startWorkerProcess(env), Rollouts.connect({ env })]);
    onTestFinished(() => Promise.all([worker.kill(), rollouts.close()]));
    return refusalOf(rollouts.client, manifestWith({ image: { ref: testbed.image.ref } }));
  }

  async function withKubeconfig(edit, onTestFinished) {
    const config = parse(await readFile(inject('sandbox').kubeconfig, 'utf8'));
    await edit(config);
    const folder = await temporaryFolder(join(tmpdir(), 'bootc-rollout-test-'));
    onTestFinished(() => folder.remove());
    const KUBECONFIG = join(folder.path, 'kubeconfig');
    await writeFile(KUBECONFIG, stringify(config));
    return refusalWith({ ...(await ownNamespace()), KUBECONFIG }, onTestFinished);
  }

  test('says that it cannot be reached', async ({ onTestFinished }) => {
    const server = `https://127.0.0.1:${await freePort()}`;

    const refusal = await withKubeconfig((config) => (config.clusters[0].cluster.server = server), onTestFinished);

    expect(refusal).toContain(`ClusterNotReady: Cannot reach the Kubernetes API at ${server}`);
  });

  test('says what RBAC denies', async ({ onTestFinished }) => {
    const { pool } = await testbed.fixture({ nodes: 0 });
    const { status } = await testbed.kube.create(`${serviceAccountPath(pool, 'default')}/token`, { spec: {} });

    const refusal = await withKubeconfig((config) => (config.users[0].user = { token: status.token }), onTestFinished);

    expect(refusal).toMatch(/^ClusterNotReady: RBAC does not let the worker get nodes, list nodes/);
  });

  test('says that the CRD is missing, and refuses to work for a rollout of another cluster', async ({
    onTestFinished,
  }) => {
    const other = await startSandbox({ crds: false, searchAttributes: false });
    onTestFinished(() => other.stop());
    const fixture = await testbed.fixture({ nodes: 1, rollout: { paused: true } });
    const env = await ownNamespace();
    const [right, rollouts] = await Promise.all([startWorkerProcess(env), Rollouts.connect({ env })]);
    onTestFinished(() => rollouts.close());
    await rollouts.start(fixture.manifest());
    for await (const { counts } of rollouts.watch(fixture.pool)) if (counts.staged === 1) break;
    await right.stop();

    expect(await refusalWith({ ...env, KUBECONFIG: other.kubeconfig }, onTestFinished)).toMatch(
      /^ClusterNotReady: .*no BootcNode CRD/,
    );

    await rollouts.resume(fixture.pool);
    for await (const { waits } of rollouts.watch(fixture.pool)) {
      if (waits[0]?.message.includes('not the cluster that this rollout began in')) break;
    }
  });
});
