/** Each test goes on from where the last left the node. */
import { expect, inject, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { findCondition } from '../../model/kube/objects.js';
import { NAMESPACE, POOL, useCluster } from './support/cluster.js';
import { until } from './support/settings.js';

const { images } = inject('vm');
const cluster = useCluster();

const untilDaemonIs = (activity: string) =>
  until(async () => findCondition((await cluster.hostReport()).conditions, 'Idle').reason === activity, activity);

/** Kills the process, so that it tidies nothing up, and waits for the next pod's. */
async function killDaemonPod() {
  const [{ metadata }] = await cluster.pods('daemon');
  await cluster.guest.sh(`kill -KILL ${await cluster.daemonPid()}`);
  await cluster.kube.delete(paths.pods(NAMESPACE, metadata.name));
  await until(async () => {
    const [pod] = await cluster.pods('daemon');
    return pod.metadata.uid !== metadata.uid && pod.status.phase === 'Running';
  });
}

test('a full disk shows the words of bootc', async () => {
  const { guest, rollouts } = cluster;
  await guest.sh('fallocate --length $(($(df --output=avail -B1 /var | tail -1) - 20000000)) /var/filler');
  await rollouts.start(cluster.manifest(images.large.ref, { rollout: { stageTimeoutSeconds: 7200 } }));
  await rollouts.pause(POOL);

  const { wait } = await cluster.untilStatus(({ nodes }) => nodes.find(({ wait }) => wait?.reason === 'StageFailed'));
  expect(wait.message).toMatch(/Insufficient free space/);
  expect(await guest.sh('journalctl -u bootc-rollout-pull')).toMatch(/Insufficient free space/);
  expect((await cluster.node()).spec.unschedulable).toBeUndefined();
});

test("a pull begins again after the daemon's pod is killed", async () => {
  const { guest, front, rollouts } = cluster;
  front.stallsLargeLayers = true;
  await guest.sh('rm /var/filler');
  await rollouts.retryNode(POOL, guest.name);
  await until(() => front.stalledPulls === 1);

  await killDaemonPod();
  await until(() => front.stalledPulls === 2);
  expect(await guest.sh('pgrep --count --exact bootc')).toBe('1');
});

test('the pull has a low weight beside the pods', async () => {
  const { guest } = cluster;

  expect(await guest.sh('cat /proc/$(pgrep --exact bootc)/cgroup')).toMatch(/^0::\/bootc_rollout\.slice\//);
  const weights = await guest.sh('cd /sys/fs/cgroup; cat bootc_rollout.slice/cpu.weight kubepods.slice/cpu.weight');
  const [pull, pods] = weights.split('\n').map(Number);
  expect(pull).toBe(10);
  expect(pods).toBeGreaterThan(pull);
});

test('a power cut during a pull comes back on the old image, and the pull then ends', async () => {
  cluster.front.stallsLargeLayers = false;
  await cluster.guest.cutPower();

  await untilDaemonIs('Staged');
  expect(await cluster.guest.bootcStatus()).toMatchObject({
    booted: { image: { imageDigest: images.old.digest } },
    staged: { image: { imageDigest: images.large.digest }, downloadOnly: true },
  });
});

test('a stray reboot with an image staged comes back on the old image, and stages it again', async ({ annotate }) => {
  await cluster.guest.reboot();

  expect(await cluster.bootedDigests()).toEqual([images.old.digest]);
  const bootId = await cluster.guest.sh('cat /proc/sys/kernel/random/boot_id');
  await until(async () => (await cluster.hostReport()).bootId === bootId);
  await untilDaemonIs('Staged');
  // The figure in docs/daemon.md.
  await annotate(await cluster.guest.sh(`grep VmRSS /proc/${await cluster.daemonPid()}/status`), 'the idle daemon');
});

test("the node reboots once when the daemon's pod is killed during the shutdown", async () => {
  const { guest, rollouts } = cluster;
  const rebootsBefore = guest.reboots;
  await guest.sh('systemd-run --unit=hold systemd-inhibit --what=shutdown --mode=delay sleep infinity');
  await rollouts.resume(POOL);
  const logind = 'org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager';
  await until(async () => (await guest.sh(`busctl get-property ${logind} PreparingForShutdown`)) === 'b true');

  await killDaemonPod();
  // The new daemon puts a wiped status back, which shows that it has looked at the host.
  await cluster.kube.patch(`${paths.bootcNodes(guest.name)}/status`, { status: { observedGeneration: null } });
  await until(async () => (await cluster.hostReport()).observedGeneration);
  expect(findCondition((await cluster.hostReport()).conditions, 'Idle').reason).toBe('Rebooting');
  await guest.run(['systemctl', 'stop', 'hold']);

  expect(await cluster.untilStatus((status) => status.summary)).toMatchObject({ phase: 'Succeeded' });
  expect(await cluster.bootedDigests()).toEqual([images.large.digest]);
  expect(guest.reboots).toBe(rebootsBefore + 1);
});

test('an image whose kubelet does not start halts the rollout, which says so', async () => {
  const { guest, rollouts } = cluster;
  await until(async () => !(await rollouts.isRunning(POOL)));
  await rollouts.start(cluster.manifest(images.broken.ref, { rollout: { rebootTimeoutSeconds: 180 } }));

  const { nodes } = await cluster.untilStatus((status) => status.phase === 'Halted' && status);
  expect(nodes).toMatchObject([
    { phase: 'Failed', wait: { reason: 'RebootTimeout', message: expect.stringMatching(/kubelet has not reported/) } },
  ]);
  expect((await cluster.node()).spec.unschedulable).toBe(true);
  expect(await cluster.bootedDigests()).toEqual([images.broken.digest]);
  // Not `is-active`, which is true for a moment at each restart.
  expect(Number(await guest.sh('systemctl show -P NRestarts kubelet'))).toBeGreaterThan(0);
  expect(await guest.sh('journalctl -b -u kubelet')).toMatch(/status=1\/FAILURE/);
});
