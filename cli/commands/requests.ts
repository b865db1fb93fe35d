/** The commands that steer a rollout. */
import { findConnection, type ClusterChoice } from '../../adapters/kube/connection.js';
import { currentUser } from '../../adapters/temporal.js';
import { nameOfChoice } from '../../adapters/worker-identity.js';
import type { Request } from '../../model/api/requests.js';
import type { Attribution, Notice } from '../../model/status/status.js';
import { ClusterAccess } from '../../starter/cluster-access.js';
import { hasCode, isOutage, RolloutError } from '../../starter/errors.js';
import { Gateway } from '../../starter/gateway.js';
import {
  annotateForRetry,
  readPoolResource,
  rejectedTargetOf,
  skippedNodesOf,
  type PoolResource,
} from '../../starter/pool-resources.js';
import { timeOrFromNow } from '../times.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import { follow, followChange, followStart } from '../follow.js';
import { readOnePool } from '../pool-files.js';
import { withRollouts } from '../session.js';
import { say, tell } from '../terminal.js';

const CAUTIOUS_SPEC =
  "Temporal has forgotten the pool's spec, so this takes the nodes whose BootcNodes name the pool, one at a time, with " +
  'no hooks or checks. A pod with no controller or with emptyDir data blocks its drain. To use your own spec, abort ' +
  'and run this again with --file.';

type RequestOptions = ClusterChoice & Attribution;

export function pause(pool: string, options: RequestOptions): Promise<void> {
  return send(pool, { name: 'pause' }, options);
}

export function resume(pool: string, options: RequestOptions): Promise<void> {
  return send(pool, { name: 'resume' }, options);
}

export function skip(pool: string, node: string, options: RequestOptions): Promise<void> {
  return send(pool, { name: 'skipNode', node }, options);
}

export function clearGate(pool: string, gate: string, options: RequestOptions): Promise<void> {
  return send(pool, { name: 'clearGate', gate }, options);
}

export function approve(pool: string, options: RequestOptions & { batch?: number; digest?: string }): Promise<void> {
  return send(pool, { name: 'approve', batch: options.batch, digest: options.digest }, options);
}

export function expedite(pool: string, options: RequestOptions & { until: string }): Promise<void> {
  return send(pool, { name: 'expedite', until: timeOrFromNow(options.until) }, options);
}

/** Sends one signal and shows the rollout's answer. */
async function send(pool: string, request: Request, options: RequestOptions): Promise<void> {
  const attributed = { ...request, ...attributionOf(options) };
  showAnswer(await withRollouts(options, (rollouts) => rollouts.request(pool, attributed)));
}

/** Signals the running rollout. If none runs and the pool is a BootcNodePool, asks the controller instead. */
export async function retry(pool: string, node: string | undefined, options: RequestOptions): Promise<void> {
  if (node === undefined) return retryRollout(pool, options);
  try {
    await send(pool, { name: 'retryNode', node }, options);
  } catch (error) {
    const resource = hasCode(error, 'NotRunning', 'NotFound') && (await findResource(pool, options));
    if (!resource) throw error;
    if (!skippedNodesOf(resource)?.includes(node)) {
      throw new RolloutError(
        'Refused',
        `No rollout of ${pool} is running, and ${node} is not among its skipped nodes.`,
      );
    }
    await annotateForRetry(options, resource, node);
    say(`Asked the controller to try ${node} again.`);
  }
}

async function retryRollout(pool: string, options: RequestOptions): Promise<void> {
  const resource = await findResource(pool, options);
  if (!resource) {
    const advice = 'Name a node to retry, or see how to carry on with: bootc-rollout doctor';
    throw new RolloutError('NotFound', `No BootcNodePool ${pool} can be read from the cluster. ${advice}`);
  }
  await annotateForRetry(options, resource);
  const rejected = rejectedTargetOf(resource);
  if (rejected)
    tell({ level: 'warning', message: `${rejected.digest} was rolled back, and will be rolled out again.` });
  say(`Asked the controller to try the rollout of ${pool} again.`);
}

/** A request to the controller goes through the cluster, so it works with no Temporal to compare that with. */
async function findResource(pool: string, options: RequestOptions): Promise<PoolResource | undefined> {
  try {
    return await withRollouts(options, async ({ client }) => {
      const access = new ClusterAccess(new Gateway(client), options, tell);
      await access.checkForRequest();
      return access.resource(pool);
    });
  } catch (error) {
    if (!hasCode(error, 'TemporalUnavailable')) throw error;
  }
  const { server } = await findConnection(options);
  tell({ level: 'info', message: `Acting on cluster ${nameOfChoice(options, server)}.` });
  return readPoolResource(options, pool);
}

export async function rollback(
  pool: string,
  options: RequestOptions & { wait?: boolean; to?: string; file?: string; digest?: string },
): Promise<ExitCode> {
  if (options.digest !== undefined)
    throw new RolloutError('InvalidInput', '--digest is for a fleet, or for the kubectl plugin.');
  const request = { ...attributionOf(options), to: options.to };
  const manifest = options.file === undefined ? undefined : await readOnePool(options.file, pool);
  return withRollouts(options, async (rollouts) => {
    if (await rollouts.isRunning(pool)) {
      showAnswer(await rollouts.request(pool, { name: 'rollback', ...request }));
    } else {
      const started = await rollouts.rollback(pool, { ...request, manifest });
      if (started?.specFrom === 'cluster') tell({ level: 'warning', message: CAUTIOUS_SPEC });
      if (started?.specFrom === 'resource') say(`Temporal has forgotten ${pool}, so the spec is its BootcNodePool's.`);
      if (started) say(`The rejected image is ${started.rejected.digest}.`);
      if (started) return followStart(rollouts, started, { wait: options.wait, wanted: 'RolledBack' });
    }
    if (manifest) tell({ level: 'warning', message: 'The file was not used, because a rollout is running.' });
    const { digest } = (await rollouts.status(pool)).image;
    if (digest) say(`The rejected image is ${digest}.`);
    return options.wait ? followChange(rollouts, pool, 'RolledBack') : EXIT.ok;
  });
}

export function abort(pool: string, options: RequestOptions & { wait?: boolean }): Promise<ExitCode> {
  return withRollouts(options, async (rollouts) => {
    await rollouts.abort(pool, attributionOf(options));
    try {
      if (options.wait) return await follow(rollouts, pool, { wanted: 'Aborted' });
      const { summary } = await rollouts.status(pool);
      say(summary?.message ?? `Aborting the rollout of ${pool}. Nodes that may be rebooting are seen through first.`);
      return EXIT.ok;
    } catch (error) {
      if (!isOutage(error)) throw error;
      throw new RolloutError(error.code, `The abort is recorded, and takes effect later. ${error.message}`);
    }
  });
}

function attributionOf({ by = currentUser(), reason }: Attribution): Attribution {
  return { by, reason };
}

function showAnswer({ level, message }: Notice): void {
  if (level === 'warning') throw new Error(message);
  say(message);
}
