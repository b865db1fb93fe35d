import { isServed } from '../../adapters/kube/access.js';
import { withKube, type KubeClient } from '../../adapters/kube/client.js';
import { ClusterCache } from '../../adapters/kube/cluster-cache.js';
import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { paths } from '../../adapters/kube/paths.js';
import { readPullSecret } from '../../adapters/kube/secrets.js';
import { findStranding } from '../../adapters/kube/stranding.js';
import { readImageDetails } from '../../adapters/registry/details.js';
import { registrySettingsFromEnv, resolveImage, type ResolveOptions } from '../../adapters/registry/index.js';
import { FLEET_KIND } from '../../model/api/names.js';
import { likelyToLeave } from '../../model/kube/drain.js';
import type { ResolvedImage } from '../../model/image/image.js';
import type { Pool } from '../../model/api/pool.js';
import { describeSelector } from '../../model/kube/selector.js';
import { survey } from '../../model/pool/planner/draft.js';
import { mergeBlockers } from '../../model/simulation/findings.js';
import { preview, type Preview } from '../../model/simulation/preview.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import { tellOfExpedite } from '../expedite-warning.js';
import { planFleet } from '../fleet/clusters.js';
import { readPoolOrFleet, type Choice } from '../pool-files.js';
import { renderPreview } from '../render/preview.js';
import { show } from '../terminal.js';

const USUAL_NODE_SECONDS = 300;

type PlanOptions = ClusterChoice & Choice & { output: string; nodeSeconds?: number };

export async function run(file: string, options: PlanOptions): Promise<ExitCode> {
  const pool = await readPoolOrFleet(file, options);
  if (pool.kind === FLEET_KIND) return planFleet(pool, options.nodeSeconds ?? USUAL_NODE_SECONDS, options);
  const nodeSeconds = options.nodeSeconds ?? USUAL_NODE_SECONDS + pool.spec.rollout.minReadySeconds;
  const result = await withKube(options, (kube) => previewOn(kube, pool, nodeSeconds));
  show(result, options.output, renderPreview);
  await tellOfExpedite(pool.metadata.name, options);
  return result.blockers.length > 0 ? EXIT.wouldBlock : EXIT.ok;
}

async function previewOn(kube: KubeClient, pool: Pool, nodeSeconds: number): Promise<Preview> {
  const { nodeSelector, rollout } = pool.spec;
  if (!(await isServed(kube, paths.bootcNodes()))) {
    throw new Error('The cluster has no BootcNode CRD. Install it: kubectl apply -f deploy/crds/');
  }
  const cache = new ClusterCache(kube);
  try {
    const [{ image, lookup }] = await Promise.all([imageOf(kube, pool), cache.fresh()]);
    const result = await preview({ pool, image, cluster: cache.view(), nodeSeconds, nowMs: Date.now() });
    if (result.members + result.conflicts.length === 0) {
      throw new Error(`spec.nodeSelector matches no node: ${describeSelector(nodeSelector)}`);
    }
    for (const node of result.batches.flatMap(({ nodes }) => nodes)) {
      const pods = cache.podsOn(node);
      const leaving = likelyToLeave(pods, rollout.drain);
      const cause = await findStranding(kube, cache, { ...rollout, name: node, pods, leaving });
      if (cause) result.blockers.push({ ...cause, nodes: [node] });
    }
    const members = [...survey(pool.metadata.name, nodeSelector, cache.view()).selected.values()];
    const imageDetails = image && (await readImageDetails(image, members, lookup)).details;
    return { ...result, imageDetails, blockers: mergeBlockers(result.blockers) };
  } finally {
    cache.stop();
  }
}

async function imageOf(kube: KubeClient, { spec }: Pool): Promise<{ image?: ResolvedImage; lookup: ResolveOptions }> {
  const secret = spec.pullSecretRef && (await readPullSecret(kube, spec.pullSecretRef));
  const lookup = { ...secret, settings: registrySettingsFromEnv(process.env) };
  return { lookup, image: spec.reboot?.keepImage ? undefined : await resolveImage(spec.image.ref, lookup) };
}
