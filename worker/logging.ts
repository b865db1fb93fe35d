import { DefaultLogger, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import type { Logger } from '../adapters/log.js';

/** Sends the logs of the SDK, its native core, workflows and activities through one logger. */
export function installLogger(logger: Logger): void {
  const sdkLogger = new DefaultLogger(
    logger.isLevelEnabled('debug') ? 'DEBUG' : 'INFO',
    ({ level, message, meta = {} }) => {
      // A task token would let its reader answer for the activity.
      const fields = {
        ...meta,
        taskToken: undefined,
        error: meta.error instanceof Error ? meta.error.message : (meta.error as unknown),
      };
      logger[level.toLowerCase() as Lowercase<typeof level>](fields, message);
    },
  );
  const logging = { filter: makeTelemetryFilterString({ core: 'WARN', other: 'WARN' }), forward: {} };
  Runtime.install({ logger: sdkLogger, telemetryOptions: { logging } });
}
