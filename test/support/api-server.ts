import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CONTROL_PLANE_PROGRAMS, prepareControlPlane } from '../../sandbox/control-plane.js';
import { temporaryFolder } from '../../sandbox/leftovers.js';
import { findPrograms } from '../../sandbox/programs/index.js';

export type ApiServer = Awaited<ReturnType<typeof startApiServer>>;

/** A real etcd and API server alone: no CRDs, controllers or nodes. */
export async function startApiServer() {
  const folder = await temporaryFolder(join(tmpdir(), 'bootc-rollout-api-'));
  const { kube, kubeconfig, etcd, apiServer } = await prepareControlPlane(
    await findPrograms(CONTROL_PLANE_PROGRAMS),
    folder.path,
  );
  await etcd.start();
  await apiServer.start();
  return {
    kube,
    kubeconfig,
    async stop() {
      kube.close();
      await Promise.all([apiServer.kill(), etcd.kill()]);
      await folder.remove();
    },
  };
}
