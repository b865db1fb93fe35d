import { ApplicationFailure, Context } from '@temporalio/activity';
import { isServed, missingPermissions, readClusterUid } from '../../adapters/kube/access.js';
import { KubeError, LASTING_REFUSAL_MS } from '../../adapters/kube/errors.js';
import { paths } from '../../adapters/kube/paths.js';
import { readPullSecret, SecretError } from '../../adapters/kube/secrets.js';
import { takeOverAbandoned } from '../../adapters/ownership.js';
import { RegistryError, resolveImage, type ResolveOptions } from '../../adapters/registry/index.js';
import { referenceTo, type ResolvedImage } from '../../model/image/image.js';
import { MAX_POOL_NODES } from '../../model/api/limits.js';
import { SEARCH_ATTRIBUTES } from '../../model/api/names.js';
import { survey, type Machine, type Survey } from '../../model/pool/planner/draft.js';
import type { PreflightOptions } from '../../model/pool/preflight.js';
import type { Pool } from '../../model/api/pool.js';
import { describeSelector } from '../../model/kube/selector.js';
import type { Refusal } from '../../model/status/status.js';
import { listSome, messageOf } from '../../model/text/text.js';
import { Attempt } from '../attempt.js';
import type { Services } from '../services.js';

/** The person who started the rollout is waiting, so a server that does not answer gets only a few tries. */
const TRIES = 4;
const OUTAGE_PAUSE_MS = 1_000;
/** A rollback does not need the registry, so it does not wait long for it. */
const REJECTED_LOOKUP_MS = 5_000;

export function refusal(type: Refusal, message: string, mayPass = false): ApplicationFailure {
  return ApplicationFailure.create({ type, message, nonRetryable: !mayPass });
}

/** Turns what can go wrong while verifying into one message for the person who started the rollout. */
export function plainly<Result>(
  { temporal }: Services,
  { onOutage }: PreflightOptions,
  verify: () => Promise<Result>,
): Promise<Result> {
  const outlastOutage = async (attempt: Attempt): Promise<Result> => {
    for (let waitUntilMs = 0; ; await attempt.sleep(OUTAGE_PAUSE_MS)) {
      try {
        return await verify();
      } catch (error) {
        // A server that is just back may refuse until it has loaded RBAC.
        if (error instanceof KubeError && error.isTransient) waitUntilMs = Date.now() + LASTING_REFUSAL_MS;
        if (onOutage !== 'wait' || Date.now() > waitUntilMs) throw error;
      }
    }
  };
  return Attempt.run({ temporal, memory: undefined }, outlastOutage).catch((error: unknown) => {
    const hasTriesLeft = Context.current().info.attempt < TRIES;
    if (error instanceof KubeError) {
      const type = onOutage && error.isTransient ? 'ClusterUnreachable' : 'ClusterNotReady';
      throw refusal(type, error.message, error.isTransient && hasTriesLeft);
    }
    if (error instanceof RegistryError) throw refusal('ImageError', error.message, error.isTransient && hasTriesLeft);
    throw error instanceof SecretError ? refusal('ImageError', error.message) : error;
  });
}

export function verifyCluster(
  services: Services,
  options: PreflightOptions = {},
): Promise<{ clusterUid: string; searchable: boolean }> {
  const { kube } = services;
  return plainly(services, options, async () => {
    const [denied, searchable] = await Promise.all([missingPermissions(kube), isSearchable(services)]);
    if (denied.length > 0) throw refusal('ClusterNotReady', `RBAC does not let the worker ${listSome(denied, 12)}.`);
    const clusterUid = await requireCluster(services, options);
    if (!(await isServed(kube, paths.bootcNodes()))) {
      throw refusal('ClusterNotReady', 'The cluster has no BootcNode CRD. Install it: kubectl apply -f deploy/crds/');
    }
    return { clusterUid, searchable };
  });
}

async function requireCluster({ kube }: Services, { clusterUid: expected }: PreflightOptions): Promise<string> {
  const uid = await readClusterUid(kube);
  if (expected === undefined || uid === expected) return uid;
  const served = `the cluster at ${kube.server} (UID ${uid})`;
  throw refusal(
    'WrongCluster',
    `It is meant for the cluster with the UID ${expected}, but the worker serves ${served}.`,
  );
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
export function verifyPool(
  services: Services,
  pool: Pool,
  known?: ResolvedImage | null,
  options: PreflightOptions = {},
): Promise<ResolvedImage | undefined> {
  const { nodeSelector } = pool.spec;
  return plainly(services, options, async () => {
    if (options.clusterUid) await requireCluster(services, options);
    const found = survey(pool.metadata.name, nodeSelector, await services.cache.fresh());
    const { selected, conflicts } = found;
    if (selected.size + conflicts.length === 0) {
      throw refusal('NoMembers', `spec.nodeSelector matches no node: ${describeSelector(nodeSelector)}`);
    }
    if (selected.size > MAX_POOL_NODES) {
      throw refusal(
        'InvalidSpec',
        `spec.nodeSelector matches ${selected.size} nodes, and a pool may have ${MAX_POOL_NODES}.`,
      );
    }
    const image = await verifyImage(services, pool, [...selected.values()], known ?? undefined, options);
    // Last, so that a spec which is refused takes no node.
    if (conflicts.length > 0) await resolveConflicts(services, pool, found);
    return image;
  });
}

async function verifyImage(
  services: Services,
  { spec }: Pool,
  members: readonly Machine[],
  known: ResolvedImage | undefined,
  { isRollback }: PreflightOptions,
): Promise<ResolvedImage | undefined> {
  const secret = spec.pullSecretRef && (await readPullSecret(services.kube, spec.pullSecretRef));
  if (spec.reboot?.keepImage) return undefined;
  const lookup = { ...secret, settings: services.registry, signal: Context.current().cancellationSignal };
  if (known) return isRollback ? withArchitectures(known, lookup) : known;
  const image = await resolveImage(spec.image.ref, lookup);
  // A node of an unknown variant is not refused here: it waits for its label, and the others go ahead.
  const { architectures } = image;
  const unserved = members.filter(
    ({ node }) => architectures && node.architecture && !architectures[node.architecture],
  );
  if (unserved.length === 0) return image;
  const names = listSome(unserved.map(({ name, node }) => `${name} (${node.architecture})`));
  throw refusal('ImageError', `${spec.image.ref} is not built for ${names}.`);
}

/** Hosts report the digest for their architecture. A bad image may have been deleted, which must stop no rollback. */
async function withArchitectures(image: ResolvedImage, lookup: ResolveOptions): Promise<ResolvedImage> {
  if (image.architectures) return image;
  const signal = AbortSignal.timeout(REJECTED_LOOKUP_MS);
  return resolveImage(referenceTo(image), { ...lookup, signal }).catch(() => image);
}

async function resolveConflicts(
  { kube, temporal }: Services,
  { metadata }: Pool,
  { machines, selected, conflicts }: Survey,
): Promise<void> {
  const wanted = conflicts.flatMap(({ node }) => machines.get(node) ?? []);
  const taken = await takeOverAbandoned(kube, temporal, metadata.name, wanted).catch((error: unknown) => {
    if (error instanceof KubeError) throw error;
    // An owner whose last spec cannot be read keeps its nodes.
    Context.current().log.warn(`No node was taken over: ${messageOf(error)}`);
    return [];
  });
  if (selected.size + taken.length > 0) return;
  const owners = [...new Set(conflicts.map(({ pool }) => pool))].sort();
  const retire = `bootc-rollout retire ${owners.length === 1 ? owners[0] : 'POOL'}`;
  throw refusal(
    'NodeConflict',
    `Every selected node belongs to pool ${listSome(owners)}. If that is a file pool that you no longer want, run: ${retire}`,
  );
}
