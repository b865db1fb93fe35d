import { withKube } from '../../adapters/kube/client.js';
import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { nameOfChoice } from '../../adapters/worker-identity.js';
import { release } from '../../starter/release.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import { renderRelease } from '../render/release.js';
import { tell } from '../terminal.js';

export async function run(
  pool: string | undefined,
  options: ClusterChoice & { dryRun: boolean; node?: string },
): Promise<ExitCode> {
  const result = await withKube(options, (kube) => {
    tell({ level: 'info', message: `Acting on cluster ${nameOfChoice(options, kube.server)}.` });
    return release(kube, pool, options.dryRun, options.node);
  });
  console.log(renderRelease(result, options.dryRun));
  return result.nodes.some(({ problem }) => problem) ? EXIT.failed : EXIT.ok;
}
