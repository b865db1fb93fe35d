/** Starts a rollback while no rollout runs, from whatever Temporal, the pool's resource and its hosts remember. */
import { readPullSecret } from '../adapters/kube/secrets.js';
import { registrySettingsFromEnv, resolveImage } from '../adapters/registry/index.js';
import type { Pool } from '../model/api/pool.js';
import type { Requests, RolloutBrief, RolloutOptions } from '../model/api/requests.js';
import { digestsOf, referenceTo, type ResolvedImage } from '../model/image/image.js';
import type { Machine } from '../model/pool/planner/draft.js';
import type { ClusterAccess } from './cluster-access.js';
import { ownedBy } from './differences.js';
import { RolloutError } from './errors.js';
import type { Gateway } from './gateway.js';
import { cautiousManifest, rejectedByHosts, repositoryOf } from './host-memory.js';
import { launch, refuseIfOwned, validated, type Started } from './launch.js';
import { lastBrief, pastRollouts } from './past-rollouts.js';
import { pauseOf, rejectedTargetOf, type PoolResource } from './pool-resources.js';
import { refuseWhileImageWaits, undoOf, type Undo } from './undo.js';

const LOOKUP_TIMEOUT_MS = 5_000;

export type RollbackOptions = Requests['rollback'] & {
  /** The spec to go by if no rollout is running. The default is the last one. */
  manifest?: unknown;
};

export interface StartedRollback extends Started {
  rejected: ResolvedImage;
  /** `cluster`: there was no spec, so a cautious one was made from the pool's BootcNodes. */
  specFrom: 'rollout' | 'resource' | 'manifest' | 'cluster';
}

/** The workflow's arguments, and what they were made from. */
export interface PreparedRollback extends Omit<StartedRollback, keyof Started> {
  pool: Pool;
  options: RolloutOptions;
}

export async function startRollback(
  gateway: Gateway,
  access: ClusterAccess,
  name: string,
  request: RollbackOptions,
): Promise<StartedRollback> {
  const { pool, options, ...facts } = await prepareRollback(gateway, access, name, request);
  return { ...(await launch(gateway, pool, options)), ...facts };
}

/** Works out the workflow's arguments, and changes nothing. */
export async function prepareRollback(
  gateway: Gateway,
  access: ClusterAccess,
  name: string,
  { manifest, ...request }: RollbackOptions,
): Promise<PreparedRollback> {
  const given = manifest === undefined ? undefined : validated(manifest);
  if (given && given.metadata.name !== name) {
    throw new RolloutError('InvalidInput', `The manifest is of pool ${given.metadata.name}, not ${name}.`);
  }
  const checked = await access.checkForSpec();
  if (given) await refuseIfOwned(gateway, access, name);
  const [brief, resources] = await Promise.all([lastBrief(gateway, name), access.resources()]);
  const resource = resources?.find(({ metadata }) => metadata.name === name);
  if (brief?.next) refuseWhileImageWaits(name, brief.next, resources);

  const remembered = preferResource(await undoOf(pastRollouts(gateway, name), request.to), resource);
  const spec = knownSpec(given, brief, resource);
  if (remembered && remembered.changed.length > 0) await refuseIfRetired(access, name);
  const members = remembered && spec ? [] : await requireMembers(access, name);
  const undo = remembered ?? {
    rejected: rejectedByHosts(name, members, await digestsOfDestination(access, members, request.to)),
    changed: [],
  };
  const { rejected } = undo;
  if (request.to && digestsOf(rejected).includes(request.to)) {
    throw new RolloutError('InvalidInput', `${request.to} is the image that this rollback of ${name} would reject.`);
  }

  const { pool, specFrom } = spec ?? {
    pool: validated(cautiousManifest(name, members, rejected)),
    specFrom: 'cluster',
  };
  const isItsRef = specFrom === 'rollout' && brief?.image?.digest === rejected.digest;
  const image = isItsRef ? pool.spec.image : { ...pool.spec.image, ref: referenceTo(rejected) };
  const isOwned = resource !== undefined || (specFrom === 'rollout' && brief?.owner !== undefined);
  const approvedImage = resource?.status?.memory?.approvedImages?.find(({ digest }) => digest !== rejected.digest);
  const joiners = approvedImage || (await access.workers()).hasLegacyWorker ? undefined : undo.joiners;
  return {
    pool: { ...pool, spec: { ...pool.spec, image, reboot: undefined } },
    options: {
      ...checked,
      owner: isOwned ? 'resource' : undefined,
      paused: pauseOf(resource),
      approvedImage,
      rollback: { ...request, ...undo, joiners },
    },
    rejected,
    specFrom,
  };
}

/** After a rollback, the controller's later rollouts are of the approved image, and its target stays the bad one. */
function preferResource(undo: Undo | undefined, resource: PoolResource | undefined): Undo | undefined {
  const rejected = rejectedTargetOf(resource) ?? undo?.rejected ?? resource?.status?.memory?.resolved?.image;
  return !rejected || rejected.digest === undo?.rejected.digest ? undo : { rejected, changed: [] };
}

function knownSpec(
  given: Pool | undefined,
  brief: RolloutBrief | undefined,
  resource: PoolResource | undefined,
): { pool: Pool; specFrom: StartedRollback['specFrom'] } | undefined {
  if (given) return { pool: given, specFrom: 'manifest' };
  if (brief) return { pool: brief.pool, specFrom: 'rollout' };
  return resource && { pool: validated(resource), specFrom: 'resource' };
}

async function refuseIfRetired(access: ClusterAccess, pool: string): Promise<void> {
  const machines = await access.machines();
  if (!machines || ownedBy(pool, machines).length > 0) return;
  const advice = 'Roll out the image that you want with: bootc-rollout start FILE';
  throw new RolloutError('NothingToRollBack', `Pool ${pool} no longer has any node. ${advice}`);
}

async function requireMembers(access: ClusterAccess, pool: string): Promise<Machine[]> {
  const machines = await access.machines();
  const members = ownedBy(pool, machines ?? []);
  if (members.length > 0) return members;
  const why = machines ? 'no node is in it' : "its cluster's nodes cannot be read";
  throw new RolloutError('NotFound', `Temporal has no rollout of pool ${pool} with an image, and ${why}.`);
}

/** `to` may name an index, whereas hosts report the digest for their architecture. The registry may be away. */
async function digestsOfDestination(
  access: ClusterAccess,
  members: readonly Machine[],
  to: string | undefined,
): Promise<string[] | undefined> {
  if (to === undefined) return undefined;
  try {
    const secretRef = members.find(({ bootc }) => bootc?.spec.pullSecretRef)?.bootc?.spec.pullSecretRef;
    const secret = secretRef && (await access.read((kube) => readPullSecret(kube, secretRef)));
    const lookup = { settings: registrySettingsFromEnv(process.env), signal: AbortSignal.timeout(LOOKUP_TIMEOUT_MS) };
    return digestsOf(await resolveImage(`${repositoryOf(members)}@${to}`, { ...secret, ...lookup }));
  } catch {
    return [to];
  }
}
