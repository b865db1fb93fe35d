import { readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, inject, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { temporaryFolder } from '../../sandbox/leftovers.js';
import { inPackage } from '../../sandbox/package.js';
import { freePort } from '../../sandbox/server.js';
import { startWorkerProcess } from '../../sandbox/worker-process.js';
import { createMetrics } from '../../controller/metrics.js';
import { cli } from '../support/cli.js';
import { openTestbed } from '../support/testbed.js';
import { issueCertificates, startTemporalFront } from '../support/temporal-front.js';
import { eventually } from '../support/wait.js';

const API_KEY = 'key-for-this-test';
const folder = await temporaryFolder(join(tmpdir(), 'bootc-rollout-tls-'));
afterAll(() => folder.remove());
const certificates = issueCertificates(folder.path);
const TRUST = { TEMPORAL_TLS_SERVER_CA_CERT_PATH: certificates.ca.cert, TEMPORAL_TLS_SERVER_NAME: 'temporal.test' };
const CLIENT = {
  TEMPORAL_TLS_CLIENT_CERT_PATH: certificates.client.cert,
  TEMPORAL_TLS_CLIENT_KEY_PATH: certificates.client.key,
};

async function openFront(options, { onTestFinished }) {
  const front = await startTemporalFront(inject('sandbox').temporalAddress, { certificates, ...options });
  onTestFinished(front.close);
  return { TEMPORAL_ADDRESS: front.address };
}

describe.concurrent('a worker', () => {
  test.for([
    { name: 'TLS', front: {}, right: TRUST, wrong: { TEMPORAL_TLS: 'true' }, hint: 'TLS settings' },
    {
      name: 'mTLS',
      front: { needsClientCertificate: true },
      right: { ...TRUST, ...CLIENT },
      wrong: TRUST,
      hint: 'TLS settings',
    },
    {
      name: 'an API key',
      front: { apiKey: API_KEY },
      right: { ...TRUST, TEMPORAL_API_KEY: API_KEY },
      wrong: { ...TRUST, TEMPORAL_API_KEY: `old-${API_KEY}` },
      hint: 'TEMPORAL_API_KEY',
    },
  ])('and the CLI reach Temporal with $name, and not without', async ({ front, right, wrong, hint }, context) => {
    const address = await openFront(front, context);
    const testbed = await openTestbed({ workerEnv: { ...address, ...right } });
    context.onTestFinished(testbed.close);
    const fixture = await testbed.fixture({ nodes: 1 });
    const [started, refused] = await Promise.all([
      cli(['start', '-'], { env: { ...testbed.env, ...address, ...right }, input: JSON.stringify(fixture.manifest()) }),
      cli(['worker'], { env: { ...testbed.env, ...address, ...wrong } }),
    ]);
    expect(started).toMatchObject({ code: 0 });
    expect(refused).toMatchObject({ code: 4, stderr: expect.stringContaining(hint) });
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', counts: { done: 1 } });
    expect(refused.stderr + testbed.workers[0].log.join()).not.toContain(API_KEY);
  });

  test('shows a blocked drain in its metrics, and hands it to another on SIGTERM', async ({ onTestFinished }) => {
    const ports = [await freePort(), await freePort()];
    const get = (port, path) => fetch(`http://127.0.0.1:${port}${path}`);
    const metricsWith = (port, pattern) =>
      eventually(
        async () => {
          const text = await (await get(port, '/metrics')).text();
          return pattern.test(text) && text;
        },
        { what: `${pattern}` },
      );
    const testbed = await openTestbed({ workerArgs: [`--health-port=${ports[0]}`] });
    onTestFinished(testbed.close);
    const fixture = await testbed.fixture({ nodes: 2 });
    const unblock = await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');

    const pool = `pool="${fixture.pool}"`;
    const metrics = await metricsWith(ports[0], /wait_seconds{.*reason="DisruptionBudget"}/);
    expect(metrics.split('\n')).toEqual(
      expect.arrayContaining([
        `bootc_rollout_nodes{${pool},state="active"} 1`,
        `bootc_rollout_nodes{${pool},state="failed"} 0`,
        `bootc_rollout_slots_used{${pool}} 1`,
        `bootc_rollout_slots_limit{${pool}} 1`,
        `bootc_rollout_halted{${pool}} 0`,
        expect.stringContaining(`bootc_rollout_blocked_evictions_total{${pool}}`),
      ]),
    );
    const namesIn = (file) => readFileSync(inPackage(file), 'utf8').match(/bootc_rollout_\w+/g);
    const none = () => [];
    const exported = (metrics + (await createMetrics(none, none).registry.metrics())).match(/(?<=# TYPE )bootc_\w+/g);
    expect(new Set(namesIn('docs/deployment.md'))).toEqual(new Set(exported));
    expect(exported).toEqual(expect.arrayContaining(namesIn('deploy/alerts.yaml')));
    const statuses = ['/healthz', '/readyz', '/other'].map(async (path) => (await get(ports[0], path)).status);
    expect(await Promise.all(statuses)).toEqual([200, 200, 404]);

    const [first] = testbed.workers;
    const second = await startWorkerProcess(testbed.env, [`--health-port=${ports[1]}`]);
    onTestFinished(() => second.kill());
    await first.kill('SIGTERM');
    expect(await first.ended).toBe('exited with code 0');
    // The drain was given back, and did not wait for a heartbeat to be missed.
    const retried = await eventually(async () => {
      const { raw } = await testbed.client.workflow.getHandle(`node/${fixture.names[0]}`).describe();
      return raw.pendingActivities.find(({ attempt }) => attempt > 1);
    });
    expect(retried.lastFailure.timeoutFailureInfo).toBeFalsy();
    await metricsWith(ports[1], /blocked_evictions_total{/);
    expect(await fixture.isCordoned(fixture.names[0])).toBe(true);

    await unblock();
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
    expect(fixture.reboots()).toEqual([1, 1]);
    await metricsWith(ports[1], /node_phase_duration_seconds_count{.*phase="Draining"} 2/);
    const query = { fieldSelector: `involvedObject.name=${fixture.names[1]}` };
    const reasons = async () => (await testbed.kube.list(paths.events('default'), query)).items.map((e) => e.reason);
    await eventually(async () => (await reasons()).includes('Updated'));
    expect((await reasons()).sort()).toEqual(['Draining', 'Rebooting', 'Updated']);
    for (const line of [...first.log, ...second.log]) expect(JSON.parse(line)).toMatchObject({ component: 'worker' });
  });
});
