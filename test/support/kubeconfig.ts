import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { selfContainedKubeconfig } from '../../sandbox/clusters.js';

export const kubeconfigPath = (sandbox, name: string) => join(sandbox.dir, `${name}.kubeconfig`);

/** Writes a kubeconfig for the sandbox with this token, and returns its path. */
export async function writeKubeconfig(sandbox, name: string, token: string) {
  await writeFile(kubeconfigPath(sandbox, name), await selfContainedKubeconfig(sandbox, token));
  return kubeconfigPath(sandbox, name);
}
