import { beforeAll, describe, expect, test } from 'vitest';
import { BUDGET_NEEDS, LEASE_NEEDS, WORKER_NEEDS } from '../../adapters/kube/access.js';
import { paths } from '../../adapters/kube/paths.js';
import { createNamespace, serviceAccountPath } from '../../sandbox/workloads.js';
import { cli } from '../support/cli.js';
import { openTestbed, useOwnCluster } from '../support/testbed.js';
import { writeKubeconfig } from '../support/kubeconfig.js';
import { eventually } from '../support/wait.js';

const NAMESPACE = 'medik8s-leases';
const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const testbed = useOwnCluster();
beforeAll(() => createNamespace(testbed.kube, NAMESPACE));

const pathOf = (node: string) => paths.leases(NAMESPACE, `node-${node}`);
const leaseOf = (node: string) => testbed.kube.find(pathOf(node));
const microTime = (ms: number) => new Date(ms).toISOString().replace('Z', '000Z');
const leaseTo = (holderIdentity: string, node: string, renewedAtMs = Date.now()) =>
  testbed.kube.create(paths.leases(NAMESPACE), {
    metadata: { name: `node-${node}` },
    spec: { holderIdentity, leaseDurationSeconds: 3600, renewTime: microTime(renewedAtMs) },
  });

describe.concurrent("a node's Lease", () => {
  test('is taken before the cordon, is renewed while the node is down, and goes with the release', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const [name] = fixture.names;
    await leaseTo('a holder that let it run out', name, Date.now() - 7_200_000);
    const unblock = await fixture.blockDrainOf(name);
    fixture.fleet.node(name).neverReturn();
    const startedAtMs = Date.now();
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
    const [{ metadata, spec }, node] = [await leaseOf(name), await fixture.node(name)];
    expect(spec.holderIdentity).toBe('bootc-rollout');
    // It is dated a minute back, since medik8s takes one from the future for void.
    expect(Date.parse(spec.renewTime) + 60_000).toBeGreaterThanOrEqual(startedAtMs);
    expect(Date.parse(spec.renewTime) + 60_000).toBeLessThanOrEqual(Date.now());
    expect(metadata.ownerReferences).toMatchObject([{ kind: 'Node', uid: node.metadata.uid }]);
    expect(Number(metadata.resourceVersion)).toBeLessThan(Number(node.metadata.resourceVersion));

    await unblock();
    await eventually(() => fixture.reboots()[0] === 1);
    const old = Date.now() - 1_800_000;
    await testbed.kube.patch(pathOf(name), { spec: { renewTime: microTime(old) } });
    await eventually(async () => Date.parse((await leaseOf(name)).spec.renewTime) > old);
    fixture.fleet.node(name).bringBack();

    await fixture.finish();
    expect(await leaseOf(name)).toBeUndefined();
  });

  test('that another holds is stepped round and named, until it is given up', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    await leaseTo('node-maintenance', fixture.names[0]);
    await fixture.start();

    await fixture.untilWait('NodesPutOff');
    expect(fixture.reboots()).toEqual([0, 1]);
    expect((await fixture.untilNodeWait('Maintenance')).wait.message).toContain('held by node-maintenance');
    await testbed.kube.delete(pathOf(fixture.names[0]));

    await fixture.finish();
  });

  test('that another has taken during the drain stops the reboot, and stays theirs', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const [name] = fixture.names;
    const unblock = await fixture.blockDrainOf(name);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
    await testbed.kube.patch(pathOf(name), { spec: { holderIdentity: 'node-healthcheck' } });
    await unblock();

    await fixture.until(({ nodes }) => nodes[0]?.phase === 'PutOff');

    expect([fixture.reboots(), await fixture.isCordoned(name)]).toEqual([[0], false]);
    await testbed.rollouts.abort(fixture.pool);
    await fixture.finish();
    expect((await leaseOf(name)).spec.holderIdentity).toBe('node-healthcheck');
  });
});

test('a worker that may not read the budgets or the Leases waits, and names the permission', async ({
  onTestFinished,
}) => {
  const { kube, sandbox } = testbed;
  const grant = async (name: string, needs) => {
    const rules = needs.map(({ group, resource, verbs }) => ({ apiGroups: [group], resources: [resource], verbs }));
    await kube.create(`${RBAC}/clusterroles`, { metadata: { name }, rules });
    await kube.create(`${RBAC}/clusterrolebindings`, {
      metadata: { name },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name },
      subjects: [{ kind: 'ServiceAccount', name: 'default', namespace: NAMESPACE }],
    });
  };
  const isLeases = ({ resource }) => resource === 'leases';
  await grant(
    'basic',
    WORKER_NEEDS.filter((need) => !isLeases(need)),
  );
  const { group, resource, verbs, namespace } = WORKER_NEEDS.find(isLeases);
  const own = `${RBAC}/namespaces/${namespace}`;
  await kube.create(`${own}/roles`, {
    metadata: { name: 'leases' },
    rules: [{ apiGroups: [group], resources: [resource], verbs }],
  });
  await kube.create(`${own}/rolebindings`, {
    metadata: { name: 'leases' },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'leases' },
    subjects: [{ kind: 'ServiceAccount', name: 'default', namespace: NAMESPACE }],
  });
  const { status } = await kube.create(`${serviceAccountPath(NAMESPACE, 'default')}/token`, { spec: {} });
  const KUBECONFIG = await writeKubeconfig(sandbox, 'limited', status.token);
  const limited = await openTestbed({ sandbox, workerEnv: { KUBECONFIG } });
  onTestFinished(() => limited.close());
  const fixture = await limited.fixture({ nodes: 1 });
  await fixture.start();

  for (const [name, needs] of [
    ['bootcdisruptionbudgets', BUDGET_NEEDS],
    ['leases', LEASE_NEEDS],
  ]) {
    await fixture.until(({ waits }) => waits.some(({ message }) => message.includes(`cannot list resource "${name}"`)));
    expect(fixture.reboots()).toEqual([0]);
    await grant(name, needs);
  }
  await fixture.finish();
});

test("doctor warns of kured and of bootc-operator's controller, and not of its daemon", async () => {
  const fixture = await testbed.fixture({ nodes: 1 });
  const warnings = async () => {
    const { stdout } = await cli(['doctor', '-o', 'json'], { env: testbed.env });
    return JSON.parse(stdout)
      .filter(({ check, state }) => check === 'Other tools' && state === 'warning')
      .map(({ message }) => message);
  };
  const running = (name: string, image: string) => ({ name, podSpec: { containers: [{ name: 'main', image }] } });
  await fixture.daemonSet(running('operator-daemon', 'ghcr.io/bootc-dev/bootc-operator:latest'));
  expect(await warnings()).toEqual([]);

  await fixture.daemonSet(running('kured', 'ghcr.io/kubereboot/kured:1.20.0'));
  await fixture.deployment({ ...running('operator', 'ghcr.io/bootc-dev/bootc-operator:latest'), replicas: 1 });

  expect(await warnings()).toEqual([
    expect.stringMatching(/^kured /),
    expect.stringMatching(/^bootc-operator's controller /),
  ]);
});
