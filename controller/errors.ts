/** The errors that the controller's loops expect. */
import { ApplicationFailure } from '@temporalio/common';
import { hasStatus } from '../adapters/kube/errors.js';
import { SecretError } from '../adapters/kube/secrets.js';
import type { Logger } from '../adapters/log.js';
import { RegistryError } from '../adapters/registry/index.js';
import type { Refusal } from '../model/status/status.js';
import { messageOf } from '../model/text/text.js';
import { hasCode } from '../starter/errors.js';

/** Another replica, a person or the workflow acted first. The next pass reads the new state and decides again. */
export function isLostRace(error: unknown): boolean {
  return hasStatus(error, 404, 409) || hasCode(error, 'AlreadyRunning', 'NotRunning') || refusalIn(error) === 'Closing';
}

/** The worker could not reach the API server, which says nothing about the spec. The next pass offers it again. */
export function isClusterUnreachable(error: unknown): boolean {
  return refusalIn(error) === 'ClusterUnreachable';
}

function refusalIn(error: unknown): Refusal | undefined {
  if (error instanceof ApplicationFailure) return error.type as Refusal;
  return error instanceof Error ? refusalIn(error.cause) : undefined;
}

/** The registry or the pull Secret could not be read. That is shown in the resource's status. */
export function isLookupFailure(error: unknown): error is Error {
  return error instanceof RegistryError || error instanceof SecretError || hasStatus(error, 403);
}

/** An informer's `onError` for a kind whose CRD is optional. The informer keeps trying, so a later install is found. */
export function warnUnlessCrdIsMissing(logger: Logger, resources: string): (error: unknown) => void {
  let lastWarning: string | undefined;
  return (error) => {
    const warning = `${resources} cannot be read. ${messageOf(error)}`;
    if (hasStatus(error, 404) || warning === lastWarning) return;
    lastWarning = warning;
    logger.warn(warning);
  };
}
