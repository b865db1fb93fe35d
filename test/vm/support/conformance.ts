import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, inject } from 'vitest';
import { temporaryFolder } from '../../../sandbox/leftovers.js';
import { hostConformance } from '../../conformance/host.js';
import { bootGuest, type Backend } from './disks.js';
import { startRegistryFront } from './registry-front.js';
import { IN_GUEST, until } from './settings.js';

/** Runs the conformance suite on a guest that is in no cluster. */
export function guestConformance(backend: Backend) {
  const { registry, disks, images } = inject('vm');
  let folder, front, guest;
  afterAll(async () => {
    await guest?.stop();
    front?.stop();
    await folder?.remove();
  });

  hostConformance(backend, async () => {
    folder = await temporaryFolder(join(tmpdir(), 'bootc-rollout-vm-'));
    front = Object.assign(await startRegistryFront(registry), { stallsLargeLayers: true });
    const forwards = { [IN_GUEST.registry]: front.address };
    guest = await bootGuest(backend, disks[backend], { name: backend, dir: folder.path, forwards });
    await guest.settle();
    return {
      images: {
        ...{ old: images.old.pinned, new: images.new.pinned, next: images.next.pinned, large: images.large.pinned },
        missing: `${IN_GUEST.registry}/os@sha256:${'0'.repeat(64)}`,
      },
      run: (argv) => guest.run(argv),
      readFile: (path) => guest.sh(`cat ${path}`).catch(() => undefined),
      reboot: () => guest.reboot(),
      cutPower: () => guest.cutPower(),
      async beginPull(start) {
        const before = front.blobRequests;
        await start();
        await until(() => front.blobRequests > before);
      },
    };
  });
}
