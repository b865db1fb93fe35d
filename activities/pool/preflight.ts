import { ApplicationFailure, Context } from '@temporalio/activity';
import { isServed, missingPermissions, readClusterUid } from '../../adapters/kube/access.js';
import { KubeError } from '../../adapters/kube/errors.js';
import { paths } from '../../adapters/kube/paths.js';
import { readPullSecret, SecretError } from '../../adapters/kube/secrets.js';
import { RegistryError, resolveImage } from '../../adapters/registry/index.js';
import type { ResolvedImage } from '../../model/image/image.js';
import { MAX_POOL_NODES } from '../../model/api/limits.js';
import { SEARCH_ATTRIBUTES } from '../../model/api/names.js';
import { targetFor } from '../../model/node/predicates.js';
import { survey } from '../../model/pool/planner/draft.js';
import type { Pool } from '../../model/api/pool.js';
import { describeSelector } from '../../model/kube/selector.js';
import type { Refusal } from '../../model/status/status.js';
import { listSome } from '../../model/text/text.js';
import { Attempt } from '../attempt.js';
import type { Services } from '../services.js';

/** The person who started the rollout is waiting, so a server that does not answer gets only a few tries. */
const TRIES = 4;

function refusal(type: Refusal, message: string, mayPass = false): ApplicationFailure {
  return ApplicationFailure.create({ type, message, nonRetryable: !mayPass });
}

/** Turns what can go wrong while verifying into one message for the person who started the rollout. */
function plainly<Result>({ temporal }: Services, verify: () => Promise<Result>): Promise<Result> {
  return Attempt.run({ temporal, memory: undefined }, verify).catch((error: unknown) => {
    const hasTriesLeft = Context.current().info.attempt < TRIES;
    if (error instanceof KubeError) throw refusal('ClusterNotReady', error.message, error.isTransient && hasTriesLeft);
    if (error instanceof RegistryError) throw refusal('ImageError', error.message, error.isTransient && hasTriesLeft);
    throw error instanceof SecretError ? refusal('ImageError', error.message) : error;
  });
}

export function verifyCluster(services: Services): Promise<{ clusterUid: string; searchable: boolean }> {
  const { kube } = services;
  return plainly(services, async () => {
    const [denied, searchable] = await Promise.all([missingPermissions(kube), isSearchable(services)]);
    if (denied.length > 0) throw refusal('ClusterNotReady', `RBAC does not let the worker ${listSome(denied, 12)}.`);
    if (!(await isServed(kube, paths.bootcNodes()))) {
      throw refusal('ClusterNotReady', 'The cluster has no BootcNode CRD. Install it: kubectl apply -f deploy/crds/');
    }
    return { clusterUid: await readClusterUid(kube), searchable };
  });
}

/** Asked with a query, which needs no operator's rights. */
function isSearchable({ temporal }: Services): Promise<boolean> {
  const query = Object.values(SEARCH_ATTRIBUTES).map((name) => `${name} = ''`);
  return temporal.workflow.count(query.join(' AND ')).then(
    () => true,
    () => false,
  );
}

/** Checks that the pool has members and that the image suits them. `known` is the image if it was resolved before. */
export function verifyPool(services: Services, pool: Pool, known?: ResolvedImage): Promise<ResolvedImage | undefined> {
  const { spec } = pool;
  return plainly(services, async () => {
    const { selected, conflicts } = survey(pool.metadata.name, spec.nodeSelector, await services.cache.fresh());
    if (selected.size + conflicts.length === 0) {
      throw refusal('NoMembers', `spec.nodeSelector matches no node: ${describeSelector(spec.nodeSelector)}`);
    }
    if (selected.size > MAX_POOL_NODES) {
      throw refusal(
        'InvalidSpec',
        `spec.nodeSelector matches ${selected.size} nodes, and a pool may have ${MAX_POOL_NODES}.`,
      );
    }
    const secret = spec.pullSecretRef && (await readPullSecret(services.kube, spec.pullSecretRef));
    if (spec.reboot?.keepImage) return undefined;
    if (known) return known;
    const signal = Context.current().cancellationSignal;
    const image = await resolveImage(spec.image.ref, { ...secret, settings: services.registry, signal });
    const unserved = [...selected.values()].filter(({ node }) => !targetFor(image, node.architecture, false));
    if (unserved.length === 0) return image;
    const names = listSome(unserved.map(({ name, node }) => `${name} (${node.architecture})`));
    throw refusal('ImageError', `${spec.image.ref} is not built for ${names}.`);
  });
}
