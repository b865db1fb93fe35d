export type RolloutErrorCode =
  /** A manifest, name or request is malformed. Nothing was sent. */
  | 'InvalidInput'
  /** The workflow turned down the rollout or the update. */
  | 'Refused'
  | 'NotFound'
  | 'NotRunning'
  | 'AlreadyRunning'
  | 'OwnedByResource'
  | 'NothingToRollBack'
  /** The workflow was terminated or timed out, so it left no summary. */
  | 'Terminated'
  /** Temporal's workers serve another cluster than the one that was named. Nothing was sent. */
  | 'WrongCluster'
  /** The cluster that was named cannot be reached. Nothing was sent. */
  | 'ClusterUnavailable'
  | 'NoWorker'
  | 'TemporalUnavailable';

/** Every failure that the SDK expects. The message is written for the person at the keyboard. */
export class RolloutError extends Error {
  override readonly name = 'RolloutError';

  constructor(
    readonly code: RolloutErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function hasCode(error: unknown, ...codes: RolloutErrorCode[]): error is RolloutError {
  return error instanceof RolloutError && codes.includes(error.code);
}

/** The worker or Temporal is away. That may end by itself, and the rollout loses nothing meanwhile. */
export function isOutage(error: unknown): error is RolloutError {
  return hasCode(error, 'NoWorker', 'TemporalUnavailable');
}

/** Temporal wraps a workflow's error in several generic ones. */
export function innermostMessage(error: Error): string {
  return error.cause instanceof Error ? innermostMessage(error.cause) : error.message;
}
