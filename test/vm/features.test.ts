/** Each test goes on from where the last left the node. */
import { expect, inject, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { LOGIN, POOL, useCluster } from './support/cluster.js';
import { IN_GUEST, until } from './support/settings.js';

const { images } = inject('vm');
const cluster = useCluster();

const bootId = () => cluster.guest.sh('cat /proc/sys/kernel/random/boot_id');

test('the guest reaches a forwarded port, and no other port of this machine', async () => {
  const connects = async (address: string) =>
    (await cluster.guest.run(['timeout', '10', 'bash', '-c', `: </dev/tcp/${address.replace(':', '/')}`])).code === 0;
  const { port } = new URL(`http://${cluster.front.address}`);

  expect(await connects(IN_GUEST.registry)).toBe(true);
  // On a network without restrictions, QEMU leads this address to our loopback.
  expect(await connects(`10.96.2.2:${port}`)).toBe(false);
});

test('pulls with a Secret, and reboots softly', async () => {
  const { guest, kube, rollouts } = cluster;
  const ref = `${IN_GUEST.privateRegistry}/os:${images.new.tag}`;
  expect((await guest.run(['bootc', 'switch', ref])).stderr).toMatch(/authentication required|unauthorized/);
  // The worker is not in a guest, so it knows the registry by its loopback address.
  const auths = { [IN_GUEST.privateRegistry]: LOGIN, [cluster.privateFront.address]: LOGIN };
  const stringData = { '.dockerconfigjson': JSON.stringify({ auths }) };
  await kube.create(paths.secrets('default'), { metadata: { name: 'pull' }, stringData });
  const spec = {
    pullSecretRef: { namespace: 'default', name: 'pull' },
    disruption: { rebootPolicy: 'AllowSoftReboot' },
  };
  const bootIdBefore = await bootId();

  const summary = await cluster.refereed(() => rollouts.start(cluster.manifest(ref, spec)), {
    secrets: [LOGIN.password],
  });
  expect(summary.phase).toBe('Succeeded');
  expect(await cluster.bootedDigests()).toEqual([images.new.digest]);
  expect(await guest.sh('cat /usr/share/test-image/name')).toBe(images.new.tag);
  expect([guest.reboots, await guest.sh('systemctl show -P SoftRebootsCount'), await bootId()]).toEqual([
    1,
    '1',
    bootIdBefore,
  ]);
});

test('reboots in full, on the same image, when only a reboot is asked for', async () => {
  const bootIdBefore = await bootId();

  expect((await cluster.refereed(() => cluster.rollouts.reboot(POOL))).phase).toBe('Succeeded');
  expect(await cluster.bootedDigests()).toEqual([images.new.digest]);
  expect(cluster.reboots()).toEqual([2]);
  expect(await bootId()).not.toBe(bootIdBefore);
});

test("locks an image that was staged by hand, and the manual's command boots it", async () => {
  const { guest } = cluster;
  await guest.sh(`bootc switch ${images.next.ref}`);
  await until(async () => (await cluster.hostReport()).staged?.downloadOnly);

  await guest.reboot(['bootc', 'upgrade', '--from-downloaded', '--apply']);

  expect(await cluster.bootedDigests()).toEqual([images.next.digest]);
});
