import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { KubeClient } from '../../adapters/kube/client.js';
import { fromKubeconfig } from '../../adapters/kube/kubeconfig.js';
import { version } from '../../package.json';
import { Fleet } from '../../sandbox/fleet.js';
import { inPackage } from '../../sandbox/package.js';
import { Rollouts } from '../../starter/index.js';
import { buildRelease, RELEASE } from './release.js';

/** One version of the product, for a testbed to run. */
export interface Build {
  version: string;
  /** The root of the built package, which has the worker, the controller and the CLI. */
  folder: string;
  Rollouts: typeof Rollouts;
  /** Its simulated nodes run this version's daemon. */
  Fleet: typeof Fleet;
  kubeClient(cluster: { kubeconfig: string }): KubeClient;
}

export const THIS_BUILD: Build = {
  version,
  folder: inPackage('.'),
  Rollouts,
  Fleet,
  kubeClient: (cluster) => new KubeClient(fromKubeconfig(cluster)),
};

/** A module of a built package, by its path under `dist/`. */
export const importBuilt = (folder: string, path: string) => import(pathToFileURL(join(folder, 'dist', path)).href);

export async function releasedBuild(): Promise<Build> {
  const folder = await buildRelease();
  const modules = ['starter/index.js', 'sandbox/fleet.js', 'adapters/kube/client.js', 'adapters/kube/kubeconfig.js'];
  const [sdk, fleet, client, config] = await Promise.all(modules.map((path) => importBuilt(folder, path)));
  return {
    version: RELEASE.version,
    folder,
    Rollouts: sdk.Rollouts,
    Fleet: fleet.Fleet,
    kubeClient: (cluster) => new client.KubeClient(config.fromKubeconfig(cluster)),
  };
}
