import { KubeClient } from '../../adapters/kube/client.js';
import { findConnection, type ClusterChoice } from '../../adapters/kube/connection.js';
import { release } from '../../starter/release.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import { renderRelease } from '../render/release.js';

export async function run(
  pool: string | undefined,
  options: ClusterChoice & { dryRun: boolean; node?: string },
): Promise<ExitCode> {
  const kube = new KubeClient(await findConnection(options));
  try {
    const result = await release(kube, pool, options.dryRun, options.node);
    console.log(renderRelease(result, options.dryRun));
    return result.nodes.some(({ problem }) => problem) ? EXIT.failed : EXIT.ok;
  } finally {
    kube.close();
  }
}
